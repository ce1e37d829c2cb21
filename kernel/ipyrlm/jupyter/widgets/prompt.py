"""One thing that the kernel is waiting to hear from the user, and the controls that say it."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from uuid import uuid4
from weakref import WeakValueDictionary

from ipyrlm.core.text import keys_in, redact
from ipyrlm.jupyter.render.bundles import render
from ipyrlm.jupyter.typed_replies import is_an_approval
from ipyrlm.rpc.pipe import POLL_SECONDS

_waiting: "WeakValueDictionary[str, Prompt]" = WeakValueDictionary()


@dataclass
class Prompt:
    text: str
    options: tuple[str, ...] = ()
    reasons: str = ""
    code: str = ""
    """Of the step that is to be approved."""
    request: str = ""
    """HTML of ours, for the person who plays the model."""
    problem: str = ""
    """What was wrong with the last reply."""
    id: str = field(init=False, default_factory=lambda: uuid4().hex[:12])
    """Each action names it, so that a second click does not answer the next prompt."""
    _replies: SimpleQueue[str | None] = field(init=False, default_factory=SimpleQueue)

    def __post_init__(self) -> None:
        _waiting[self.id] = self

    def html(self, *, with_stop: bool) -> str:
        approval = is_an_approval(self.options)
        html = render("prompt", prompt=self, approval=approval, with_stop=with_stop)
        return redact(html, keys_in(os.environ))

    def wait(self) -> str:
        """What the user types, or the option that they press. Stop interrupts it."""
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
