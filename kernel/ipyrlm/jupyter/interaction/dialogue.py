"""Ask the user to approve, choose or confirm, and work out what their reply means."""

import os
import re
import textwrap
from dataclasses import replace
from typing import Any

from ipyrlm.core.text import keys_in, one_line, printable, redact
from ipyrlm.jupyter.interaction.front_end import FrontEnd
from ipyrlm.jupyter.widgets.prompt import Prompt
from ipyrlm.rpc.protocol import APPROVAL_CHOICES, Approve, Choose

_YES = ("y", "yes", "ok", "approve", "run it again")
_NO = ("n", "no", "decline", "cancel", "stop")
_REST = ("a", "all", "approve all", "approve the rest", "approve the rest of this run")
_NO_WITH_A_REASON = re.compile(r"(n|no|decline)\s*[,:;.]\s*\S", re.IGNORECASE)
_HOW_TO_DECIDE = "Type yes or no. To decline and tell the model why, type: no, and then the reason."


def approve(front_end: FrontEnd, order: Approve) -> str | None:
    """An option, or a refusal with its reason. None if there is no one to ask."""
    reasons = f"It {', '.join(order.reasons)}." if order.reasons else ""
    question = f"Run step {order.step}?"
    return _decide(front_end, Prompt(question, APPROVAL_CHOICES, reasons, order.code))


def choose(front_end: FrontEnd, order: Choose) -> str | None:
    """An option, or the user's own words. None if there is no one to ask."""
    return _decide(front_end, Prompt(order.text, order.options))


def read(front_end: FrontEnd, text: object = "", request: str = "") -> str:
    """Like `input`. Where the page has our controls, the HTML `request` is shown above them."""
    return front_end.ask(Prompt(str(text), request=request), str(text))


def confirm(kernel: Any, text: str, *, unattended: bool = False) -> bool:
    """Enter alone means no. `unattended` is the result where the front end takes no input."""
    try:
        while typed := kernel.raw_input(f"{text} [y/N] ").strip():
            if (reply := _understand(typed, Prompt(text, ("Yes", "No")))) in ("Yes", "No"):
                return reply == "Yes"
            text = f"{_not_understood(typed)}Type yes or no."
    except NotImplementedError:
        return unattended
    except EOFError:
        pass
    return False


def _decide(front_end: FrontEnd, prompt: Prompt) -> str | None:
    while front_end.takes_input:
        try:
            # Our extension makes the step a cell of its own, which may be far from the input box.
            typed = front_end.ask(prompt, _as_text(prompt, with_code=bool(front_end.view.origin)))
        except EOFError:
            break
        if (reply := _understand(typed, prompt)) is not None:
            return reply
        how = _HOW_TO_DECIDE if prompt.is_approval else "Type a reply."
        prompt = replace(prompt, problem=f"{_not_understood(typed)}{how}")
    return None


def _understand(typed: str, prompt: Prompt) -> str | None:
    """An option, or the user's own words. None if they must be asked again."""
    options = prompt.options
    if typed in options:
        return typed
    typed = typed.strip()
    named = {str(number): option for number, option in enumerate(options, start=1)}
    # Synonyms apply only to a yes-or-no question. In any other, "no" may not mean "Stop".
    if options and options[0].lower() in _YES:
        for synonyms in (_YES, _NO, _REST):
            for option in options:
                if option.lower() in synonyms:
                    named |= dict.fromkeys(synonyms, option)
    named |= {option.lower(): option for option in options}
    if meant := named.get(typed.lower()) or named.get(typed.lower().rstrip(".!")):
        return meant
    # At an approval, free text declines the step, so it counts only if it begins with a no.
    if prompt.is_approval and not _NO_WITH_A_REASON.match(typed):
        return None
    return typed or None


def _not_understood(typed: str) -> str:
    return f"“{one_line(typed, 60)}” was not understood. " if typed.strip() else ""


def _as_text(prompt: Prompt, *, with_code: bool) -> str:
    if prompt.problem:
        return f"{prompt.problem}\n> "
    listed = "".join(f"\n[{n}] {option}" for n, option in enumerate(prompt.options, start=1))
    if with_code and prompt.code:
        code = printable(redact(prompt.code, keys_in(os.environ)))
        listed = "\n" + textwrap.indent(code, "  │ ", lambda _: True) + listed
    return f"{prompt.text} {prompt.reasons}".rstrip() + f"{listed}\n> "
