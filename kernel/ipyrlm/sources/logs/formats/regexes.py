"""Our own patterns run in `re` on the sample and in Polars on the log, and must match alike."""

import re
from collections.abc import Collection
from functools import lru_cache

QUOTED = r'"(?:[^"\\]|\\.)*"'

_GROUP = re.compile(r"\(\?P<(\w+)>")
_ESCAPE = re.compile(r"\\.")
# Polars' engine reads these as Unicode classes, which are many times slower to build and to run.
_ASCII = {r"\d": "[0-9]", r"\w": "[0-9A-Za-z_]", r"\b": r"(?-u:\b)"}


@lru_cache(maxsize=1024)
def for_python(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


@lru_cache(maxsize=1024)
def for_polars(pattern: str) -> str:
    return _ESCAPE.sub(lambda escape: _ASCII.get(escape[0], escape[0]), pattern)


def groups(pattern: str) -> list[str]:
    return _GROUP.findall(pattern)


def capturing(pattern: str, names: Collection[str] = ()) -> str:
    """The same pattern, capturing only the groups of these names, since each capture costs time."""
    return _GROUP.sub(lambda group: group[0] if group[1] in names else "(?:", pattern)


# What may come before the time of day: a date, a level, an address, but no words and no quotation.
_BEFORE_A_CLOCK = r"""(?:[^a-z'"=<>(,]|[a-z]{1,2}\b)"""
HEADER_LIKE = for_polars(
    rf"^(?:(?:<\d+>|[^a-z\s{{]|[a-z]{{1,2}}\b){_BEFORE_A_CLOCK}*)?\d\d:\d\d:\d\d"
    r'|^(?:[^\s{][^{]{0,80})?\{.*"@?(?i:level|severity)"|^(?:ts?|time|level)=[^ ]+ [^ =]+='
    r"|^(?:DEBUG|INFO|WARNING|ERROR|CRITICAL):[^ :]+:"
)
"""Matches most lines that begin a record in some format, and few that continue one."""
