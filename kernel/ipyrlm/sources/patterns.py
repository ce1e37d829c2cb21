"""From a user's pattern to a regular expression for Polars' engine."""

import re

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line

Pattern = str | re.Pattern[str]

_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_FLAGS = {re.IGNORECASE: "i", re.VERBOSE: "x"}


def regex_of(pattern: Pattern, ignore_case: bool = False, literal: bool = False) -> str:
    regex = unchecked_regex(pattern, ignore_case, literal)
    check_syntax(regex, pattern)
    return regex


def unchecked_regex(pattern: Pattern, ignore_case: bool, literal: bool) -> str:
    """Checking imports Polars, which a search for a plain word does without."""
    flags = "i" if ignore_case else ""
    if isinstance(pattern, re.Pattern):
        letters = (letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
        pattern, flags = pattern.pattern, "".join(sorted({*flags, *letters}))
    if not isinstance(pattern, str):
        raise SourceError(
            f"A pattern is a string, not {type(pattern).__name__}. For any of several words, "
            "join them with |, as in 'timeout|refused'."
        )
    if pattern == r"\n" or ("\n" in pattern and "x" not in flags and "(?x" not in pattern):
        raise SourceError(
            "A pattern is matched within one line, so it cannot hold a newline. len(log) "
            "counts lines, and the column text in sql() holds whole records."
        )
    regex = _SPECIAL.sub(r"\\\g<0>", pattern) if literal else pattern
    return f"(?{flags}){regex}" if flags else regex


def check_syntax(regex: str, pattern: Pattern) -> None:
    import polars as pl

    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.PolarsError as error:
        cause = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        reason = cause[1] if cause else one_line(str(error), 200)
        if "look-around" in reason or "backreference" in reason:
            advice = "Chain two greps. To leave lines out, pass invert=True to one."
        else:
            advice = "To search for the text as it stands, pass literal=True."
        text = pattern if isinstance(pattern, str) else pattern.pattern
        raise SourceError(
            f"Cannot search for {one_line(text, 100)!r}: {reason}. {advice}"
        ) from None
