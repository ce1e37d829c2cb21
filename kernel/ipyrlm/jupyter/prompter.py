"""Ask the user: on the step that waits, or else in the run panel, or else through `input()`."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ipyrlm.core.text import one_line
from ipyrlm.jupyter.typed_replies import is_an_approval, understand
from ipyrlm.jupyter.widgets.prompt import Prompt
from ipyrlm.rpc.protocol import APPROVAL_CHOICES, Approve, Choose

if TYPE_CHECKING:
    from ipyrlm.jupyter.front_end import FrontEnd
    from ipyrlm.jupyter.widgets.run_panel import RunPanel

_HOW_TO_DECIDE = "Type yes or no. To decline and tell the model why, type: no, and then the reason."


class Prompter:
    """Asks on behalf of one of the user's cells. None means that there is no one to ask."""

    def __init__(self, kernel: Any, front_end: "FrontEnd") -> None:
        self.panel: RunPanel | None = None
        self._input = kernel.raw_input
        self._front_end = front_end
        self._one_at_a_time = threading.Lock()
        self._prompt: Prompt | None = None

    def approve(self, order: Approve) -> str | None:
        """An option, or a refusal with its reason."""
        reasons = f"It {', '.join(order.reasons)}." if order.reasons else ""
        question = f"Run step {order.step}?"
        return self._decide(Prompt(question, APPROVAL_CHOICES, reasons, order.code))

    def choose(self, order: Choose) -> str | None:
        """An option, or the user's own words."""
        return self._decide(Prompt(order.text, order.options))

    def read(self, text: object = "", request: str = "") -> str:
        """As `input`. `request` is shown above the box, if it is one of ours."""
        return self._ask(Prompt(str(text), request=request))

    @property
    def has_controls(self) -> bool:
        """Whether prompts are ours, and not the front end's box for `input()`."""
        front_end = self._front_end
        return front_end.takes_input and (
            front_end.shows_prompts() or (self.panel is not None and front_end.shows(self.panel))
        )

    def withdraw(self) -> None:
        """A thread that the run left behind may still be waiting."""
        if prompt := self._prompt:
            prompt.stop()

    def _decide(self, prompt: Prompt) -> str | None:
        while self._front_end.takes_input:
            try:
                typed = self._ask(prompt, lists_options=True)
            except EOFError:
                break
            if (reply := understand(typed, prompt.options)) is not None:
                return reply
            how = _HOW_TO_DECIDE if is_an_approval(prompt.options) else "Type a reply."
            prompt = replace(prompt, problem=f"{_not_understood(typed)}{how}")
        return None

    def _ask(self, prompt: Prompt, *, lists_options: bool = False) -> str:
        with self._one_at_a_time, self.panel.waiting() if self.panel else nullcontext():
            if not self.has_controls:
                return str(self._input(_as_text(prompt) if lists_options else prompt.text))
            self._prompt = prompt
            with self._showing(prompt):
                return prompt.wait()

    def _showing(self, prompt: Prompt) -> AbstractContextManager[None]:
        if self.panel is None or self._front_end.shows_prompts():
            return self._front_end.view.prompting(prompt)
        return self.panel.prompting(prompt)


def confirm(kernel: Any, text: str, *, unattended: bool = False) -> bool:
    """Enter alone means no, as the prompt says."""
    try:
        while typed := kernel.raw_input(f"{text} [y/N] ").strip():
            if (reply := understand(typed, ("Yes", "No"))) in ("Yes", "No"):
                return reply == "Yes"
            text = f"{_not_understood(typed)}Type yes or no."
    except NotImplementedError:
        return unattended
    except EOFError:
        pass
    return False


def _not_understood(typed: str) -> str:
    return f"“{one_line(typed, 60)}” was not understood. " if typed.strip() else ""


def _as_text(prompt: Prompt) -> str:
    if prompt.problem:
        return f"{prompt.problem}\n> "
    listed = "".join(f"\n[{n}] {option}" for n, option in enumerate(prompt.options, start=1))
    return f"{prompt.text} {prompt.reasons}".rstrip() + f"{listed}\n> "
