"""A question that the kernel puts to the user, with its buttons and its text box."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from uuid import uuid4
from weakref import WeakValueDictionary

from ipyrlm.core.text import keys_in, redact
from ipyrlm.jupyter.render.bundles import render
from ipyrlm.rpc.pipe import POLL_SECONDS
from ipyrlm.rpc.protocol import APPROVE, DECLINE

_waiting: "WeakValueDictionary[str, Prompt]" = WeakValueDictionary()


@dataclass
class Prompt:
    text: str
    options: tuple[str, ...] = ()
    reasons: str = ""
    code: str = ""
    """The code that is to be approved."""
    request: str = ""
    """The model's request as trusted HTML, for a person who plays the model."""
    problem: str = ""
    """What was wrong with the last reply."""
    id: str = field(init=False, default_factory=lambda: uuid4().hex[:12])
    """Each action names it, so that a second click does not answer the next prompt."""
    _replies: SimpleQueue[str | None] = field(init=False, default_factory=SimpleQueue)

    def __post_init__(self) -> None:
        _waiting[self.id] = self

    @property
    def is_approval(self) -> bool:
        return APPROVE in self.options and DECLINE in self.options

    def html(self, *, with_stop: bool) -> str:
        html = render("prompt", prompt=self, with_stop=with_stop)
        return redact(html, keys_in(os.environ))

    def wait(self) -> str:
        """What the user types, or the option that they press. Stop raises KeyboardInterrupt."""
        while True:
            with suppress(Empty):
                if (reply := self._replies.get(timeout=POLL_SECONDS)) is None:
                    raise KeyboardInterrupt
                return reply

    def stop(self) -> None:
        self._replies.put(None)


def deliver(action: str, value: str) -> None:
    """An action is `reply ID` or `stop ID`. Only the first for a prompt counts."""
    verb, _, name = action.partition(" ")
    if verb in ("reply", "stop") and (prompt := _waiting.pop(name, None)):
        prompt._replies.put(value if verb == "reply" else None)
