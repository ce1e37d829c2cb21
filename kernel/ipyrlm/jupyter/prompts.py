"""Ask the user through `input()`, which every front end that has a user supports."""

from typing import Any

from ipyrlm.core.protocol import Approve, Choose, Verdict

_VERDICTS: dict[str, Verdict] = {"y": "yes", "yes": "yes", "a": "all", "all": "all"}


def ask_approval(kernel: Any, order: Approve, can_ask: bool) -> Verdict:
    if not can_ask:
        return "nobody"
    why = f" It {', '.join(order.reasons)}." if order.reasons else ""
    prompt = f"Run step {order.step}?{why}\n[y]es, [n]o, or [a]pprove the rest of this run: "
    try:
        typed = kernel.raw_input(prompt).strip().lower()
    except EOFError:
        return "no"
    return "all" if typed.startswith("approve") else _VERDICTS.get(typed, "no")


def ask_choice(kernel: Any, order: Choose) -> str | None:
    """An option, by its number or its name; anything else is the user's own words."""
    options = {str(number): option for number, option in enumerate(order.options, start=1)}
    listed = "".join(f"\n[{number}] {option}" for number, option in options.items())
    try:
        typed = str(kernel.raw_input(f"{order.text}{listed}\n> ")).strip()
    except EOFError:
        return None
    options |= {option.lower(): option for option in order.options}
    return options.get(typed.lower(), typed) or None


def confirm(kernel: Any, text: str, *, unattended: bool = False) -> bool:
    try:
        return kernel.raw_input(f"{text} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
    except NotImplementedError:
        return unattended
