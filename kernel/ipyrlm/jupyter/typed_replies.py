"""What the user means by the words that they type at a prompt."""

import re
from collections.abc import Sequence

from ipyrlm.rpc.protocol import APPROVE, DECLINE

_YES = ("y", "yes", "ok", "approve", "run it again")
_NO = ("n", "no", "decline", "cancel", "stop")
_REST = ("a", "all", "approve all", "approve the rest", "approve the rest of this run")
_NO_WITH_A_REASON = re.compile(r"(n|no|decline)\s*[,:;.]\s*\S", re.IGNORECASE)


def is_an_approval(options: Sequence[str]) -> bool:
    """There, any reply that is not an option refuses, so it must have been meant to."""
    return APPROVE in options and DECLINE in options


def understand(typed: str, options: Sequence[str]) -> str | None:
    """An option, or the user's own words. None if they must be asked again."""
    if typed in options:
        return typed
    typed = typed.strip()
    named = {str(number): option for number, option in enumerate(options, start=1)}
    if options and options[0].lower() in _YES:  # Else "no" may not mean the option "Stop".
        for synonyms in (_YES, _NO, _REST):
            for option in options:
                if option.lower() in synonyms:
                    named |= dict.fromkeys(synonyms, option)
    named |= {option.lower(): option for option in options}
    if meant := named.get(typed.lower()) or named.get(typed.lower().rstrip(".!")):
        return meant
    if is_an_approval(options) and not _NO_WITH_A_REASON.match(typed):
        return None
    return typed or None
