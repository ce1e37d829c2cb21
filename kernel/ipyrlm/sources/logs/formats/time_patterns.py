"""The ways in which timestamps are written, as patterns with groups named as in strftime."""

import re
from collections.abc import Sequence

from ipyrlm.sources.logs.formats.regexes import for_python
from ipyrlm.sources.logs.formats.time_parser import MONTHS, NAMED_OFFSETS

_MONTH = r"(?P<b>[A-Za-z]{3})[a-z]*"
_WEEKDAY = r"(?:[MTWFS][a-z]{2,8},? )?"
_YEAR = r"(?P<Y>[12]\d{3})"
# With no punctuation to go by, 1741003170000000 is microseconds since 1970, not a day in 1741.
_COMPACT_DATE = r"(?P<Y>19[7-9]\d|2\d{3})(?P<m>[01]\d)(?P<d>[0-3]\d)"
_BETWEEN = r'(?:"?[,;\t]"? ?|[T_:-]| +(?:- |at |@ )?)'
_FRACTION = r"(?:[.,](?P<f>\d{1,9})|:(?P<ms>\d{1,3}))?"
_OFFSET = r"[+-]\d\d(?::?\d\d)?"
_ZONE = rf"(?P<z>Z|{_OFFSET}| ?(?:[+-]\d\d:?\d\d|(?:{'|'.join(NAMED_OFFSETS)})\b))?"
_ATTACHED_ZONE = rf"(?P<z>Z|{_OFFSET})?"
_AM_PM = r"(?: ?(?P<p>[AP]M|[ap]m)\b)?"
_TIME = rf"(?P<H>\d\d?)[:.-](?P<M>\d\d?)[:.-](?P<S>\d\d?){_FRACTION}{_AM_PM}{_ZONE}"
_COMPACT = rf"(?P<H>\d\d):?(?P<M>\d\d):?(?P<S>\d\d){_FRACTION}{_ZONE}"
_MINUTES = rf"(?P<H>\d\d?):(?P<M>\d\d){_AM_PM}{_ZONE}"
_ISO = rf"{_YEAR}[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)"
# Groups n1 to n3 are the parts of a date whose order only the values can tell.
_PAIR = r"(?P<n1>\d\d?)[-/.](?P<n2>\d\d?)"

EPOCH = r"(?P<epoch>(?:1\d|9)\d{8}(?:\d{3}){0,3})(?:\.(?P<f>\d{1,9})\d*)?\b"
TIME_OF_DAY = rf"(?P<H>\d\d?):(?P<M>\d\d):(?P<S>\d\d){_FRACTION}{_AM_PM}"
# The most specific first, since the first wins a tie.
DATED = (
    _ISO + _BETWEEN + _TIME,
    rf"{_WEEKDAY}(?P<d>\d\d?)[-/ ]{_MONTH}[-/ ]{_YEAR}{_BETWEEN}{_TIME}",
    rf"{_WEEKDAY}{_MONTH}[ /-]+(?P<d>\d\d?)[,/ -] ?{_YEAR}{_BETWEEN}{_TIME}",
    rf"{_YEAR}[-/ ]{_MONTH}[-/ ]+(?P<d>\d\d?){_BETWEEN}{_TIME}",
    rf"[MTWFS][a-z]{{2}} {_MONTH} +(?P<d>\d\d?) {_TIME} {_YEAR}\b",
    rf"{_PAIR}[-/.]{_YEAR}{_BETWEEN}{_TIME}",
    rf"{_COMPACT_DATE}[T _-]{_TIME}",
    rf"{_COMPACT_DATE}[T _-]?{_COMPACT}",
    rf"{_PAIR}[-/.](?P<n3>\d\d){_BETWEEN}{_TIME}",
    rf"(?P<d>\d\d?)[-/ ]{_MONTH}[-/ ](?P<y>\d\d){_BETWEEN}{_TIME}",
    rf"(?P<y>\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)(?: +|[T_-]){_COMPACT}",
    rf"{_WEEKDAY}{_MONTH} +(?P<d>\d\d?) +{_TIME}",
    rf"{_WEEKDAY}(?P<d>\d\d?)[ /-]{_MONTH} +{_TIME}",
    rf"{_PAIR}[ T]+{_TIME}",
    rf"(?P<m>[01]\d)(?P<d>[0-3]\d)[ /]{_COMPACT}",
    _ISO + _BETWEEN + _MINUTES,
    rf"{_PAIR}[-/.]{_YEAR}{_BETWEEN}{_MINUTES}",
)
PATTERNS = (*DATED, EPOCH, TIME_OF_DAY, _ISO + r"\b")


def match(pattern: str, text: str, at: int = 0) -> re.Match[str] | None:
    timestamp = for_python(pattern).match(text, at)
    if timestamp and "<b>" in pattern and timestamp["b"].lower() not in MONTHS:
        return None
    return timestamp


def narrowed(pattern: str, timestamps: Sequence[re.Match[str]]) -> str:
    """The pattern without the endings that this log does not use, which a message could match."""

    def share(part: str, opening: str = "") -> float:
        if part not in timestamps[0].re.groupindex:
            return 0
        before = (s.string[s.start(part) - 1 : s.start(part) + 1] for s in timestamps if s[part])
        return sum(opening in text for text in before) / len(timestamps)

    if share("p") < 0.5:
        pattern = pattern.replace(_AM_PM, "")
    if share("z", " ") < 0.1:
        pattern = pattern.replace(_ZONE, _ATTACHED_ZONE)
    if share("ms") < 0.5:
        marks = ".," if share("f", ",") else "."
        pattern = pattern.replace(_FRACTION, rf"(?:[{marks}](?P<f>\d{{1,9}}))?")
    return pattern


def month_of(timestamp: re.Match[str]) -> int:
    return (
        MONTHS.index(timestamp["b"].lower()) + 1
        if "b" in timestamp.re.groupindex
        else int(timestamp["m"])
    )
