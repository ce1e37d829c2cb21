"""The ways in which timestamps are written, as patterns with groups named as in strftime."""

import re
from collections.abc import Sequence

from ipyrlm.sources.logs.formats.regexes import for_python
from ipyrlm.sources.logs.formats.time_words import (
    MORNING_OR_AFTERNOON,
    WEEKDAYS,
    ZONES,
    month_number,
)

# Word processors, web pages and some locales write a no-break space for a space.
SPACE = "[ \xa0\u202f]"
# Whatever is not ASCII counts as a letter: a true Unicode class is slow to build in Polars.
LETTER = r"[^\x00-@\[-`{-\xa0]"

# These take any word. `match` checks it, since a pattern that listed the names would be slow.
_MONTH = rf"(?P<b>{LETTER}{{2,12}}| ?\d\d?[月월])\.?"
_WEEKDAY = rf"(?:(?P<a>{LETTER}{{1,13}}(?:-feira)?)\.?,?[ \xa0]+(?:den )?)?"
_YEAR = r"(?P<Y>[12]\d{3})"
_DAY = r"(?P<d>\d\d?)(?:\.|st|nd|rd|th|er)?"
_DAY_MONTH = rf"{_WEEKDAY}{_DAY}[-/ \xa0]?(?:de )?{_MONTH}"
_MONTH_DAY = rf"{_WEEKDAY}{_MONTH}[-/ \xa0]+{_DAY}"
_DAY_MONTH_YEAR = rf"{_DAY_MONTH},?[-/ \xa0]?(?:de )?{_YEAR}(?:{SPACE}[\u0433\u0440]\.)?"
_MONTH_DAY_YEAR = rf"{_MONTH_DAY}[-,/ \xa0] ?{_YEAR}"
# With no punctuation to go by, 1741003170000000 is microseconds since 1970, not a day in 1741.
_COMPACT_DATE = r"(?P<Y>19[7-9]\d|2\d{3})(?P<m>[01]\d)(?P<d>[0-3]\d)"
_DASH_OR_DOT = r"(?:[-/]|\. ?)"
_ISO = rf"{_WEEKDAY}{_YEAR}{_DASH_OR_DOT}(?P<m>\d\d?){_DASH_OR_DOT}(?P<d>\d\d?)"
# Groups n1 to n3 are the parts of a date whose order only the values can tell.
_PAIR = r"(?P<n1>\d\d?)[-/.](?P<n2>\d\d?)"
_PAIR_YEAR = rf"{_WEEKDAY}(?P<n1>\d\d?){_DASH_OR_DOT}(?P<n2>\d\d?){_DASH_OR_DOT}{_YEAR}"
_TRIPLE = rf"{_PAIR}[-/.](?P<n3>\d\d)"
_SHORT_YEAR = rf"(?P<d>\d\d?)-{_MONTH}-(?P<y>\d\d)"

_DAY_NAME = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*"
_AT = rf"(?:--?|[@à]|at|um|om|às|alle(?: ore)?|a las|kl\.?|klo|{_DAY_NAME})"
_USUALLY_BETWEEN = f"(?:[T_:-]|{SPACE}+)"
_BETWEEN = rf'(?:[T_:|/@-]|[.,]?{SPACE}+(?:{_AT} )?|"?[,;\t]"? ?|\] ?\[)'
_FRACTION = r"(?:[.,](?P<f>\d{1,9})|:(?P<ms>\d{1,3}))?"
_OFFSET = r"[+-]\d\d(?::?\d\d|\b)"
_SHIFTED = r"(?:UTC|GMT)[+-](?:1[0-4]|0?\d)(?::?(?:00|30|45))?"
_HOURS_ALONE = r"| [+-](?:0\d|1[0-4])\b"
_ZONE = (
    rf"(?P<z>Z|{_OFFSET}|[ \xa0]?(?:[+-]\d\d:?\d\d|(?:{_SHIFTED}|{'|'.join(ZONES)})\b)"
    rf"{_HOURS_ALONE})?"
)
_ATTACHED_ZONE = rf"(?P<z>Z|{_OFFSET})?"
_HALVES = "|".join(MORNING_OR_AFTERNOON)
AM_OR_PM = rf"(?:[AP]M|[ap]m)\b|[AaPp]\.{SPACE}?[Mm]\.|(?:vor|nach)m\.|Ö[ÖS]|{_HALVES}"
_AM_PM = rf"(?:{SPACE}?(?P<p>{AM_OR_PM}))?"
_AM_PM_FIRST = rf"(?:(?P<p_first>{_HALVES}) ?)?"
_CLOCK = rf"(?P<H>\d\d?)[:.-](?P<M>\d\d?)[:.-](?P<S>\d\d?){_FRACTION}"
_TIME = _AM_PM_FIRST + _CLOCK + _AM_PM + _ZONE
_COMPACT = rf"(?P<H>\d\d):?(?P<M>\d\d):?(?P<S>\d\d){_FRACTION}{_ZONE}"
# Some programs leave out the seconds only when they are zero.
_MINUTES = rf"{_AM_PM_FIRST}(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d){_FRACTION})?{_AM_PM}{_ZONE}"
# The year shows where the timestamp ends, so any zone may precede it, converted or not.
_TIME_YEAR = rf"{SPACE}+{_TIME}(?: [A-Z]{{2,5}})? (?P<Y>19[7-9]\d|20[0-4]\d)\b"
_CJK = (
    r"(?P<m>\d\d?)[月월] ?(?P<d>\d\d?)[日일][ \xa0]*(?:\(.\)|(?:星期|周|週).|.曜日|.요일)? *"
    rf"{_AM_PM_FIRST}(?P<H>\d\d?)[:時时시] ?(?P<M>\d\d?)"
    rf"(?:[:分분] ?(?P<S>\d\d?){_FRACTION}[秒초]?|[分분])?{_AM_PM}{_ZONE}"
)

# .NET writes /Date(1750151700000+0200)/, in which the number is UTC whatever the offset.
EPOCH = r"(?:/Date\()?(?P<epoch>(?:1\d|9)\d{8}(?:\d{3}){0,3})(?:\.(?P<f>\d{1,9})\d*)?\b"
TIME_OF_DAY = rf"(?P<H>\d\d?):(?P<M>\d\d):(?P<S>\d\d){_FRACTION}{_AM_PM}"
# The most specific first, since the first wins a tie.
DATED = (
    _ISO + _BETWEEN + _TIME,
    _DAY_MONTH_YEAR + _BETWEEN + _TIME,
    _MONTH_DAY_YEAR + _BETWEEN + _TIME,
    rf"{_YEAR}\.?[-/ ]{_MONTH}[-/ ]+(?P<d>\d\d?){_BETWEEN}{_TIME}",
    _MONTH_DAY + _TIME_YEAR,
    _DAY_MONTH + _TIME_YEAR,
    _PAIR_YEAR + _BETWEEN + _TIME,
    rf"{_COMPACT_DATE}[T \xa0_.:-]{_TIME}",
    rf"{_COMPACT_DATE}[T_.-]?(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)(?P<f>\d{{6}}|\d{{3}}){_ZONE}",
    rf"{_COMPACT_DATE}[T \xa0_.:/-]?{_COMPACT}",
    rf"(?P<n1>\d\d)/(?P<n2>\d\d)-{_TIME}",
    _TRIPLE + _BETWEEN + _TIME,
    # No colon after the year, or 17 Jun 09:15:00.123 would be a day in 2009.
    rf"(?P<d>\d\d?)[-/ ]{_MONTH}[-/ ](?P<y>\d\d)(?:,?{SPACE}+|[T_,;\t-]){_TIME}",
    rf"(?P<d>\d\d?)[-/]{_MONTH}[-/](?P<y>\d\d):{_TIME}",
    rf"(?P<y>\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)(?:[ \xa0]+|[T_-])"
    rf"(?P<H>\d?\d):?(?P<M>\d\d):?(?P<S>\d\d){_FRACTION}{_ZONE}",
    rf"{_MONTH_DAY},?{SPACE}+{_TIME}",
    rf"{_DAY_MONTH},?{SPACE}+{_TIME}",
    rf"{_PAIR}(?:[ \xa0T]+|-){_TIME}",
    rf"(?P<m>[01]\d)(?P<d>[0-3]\d)[ \xa0/]{_COMPACT}",
    rf"{_YEAR}[年년] ?{_CJK}",
    _CJK,
    *(rf"{TIME_OF_DAY}{_ZONE},? {date}\b" for date in (_ISO, _PAIR_YEAR, _MONTH_DAY_YEAR)),
    *(
        date + _BETWEEN + _MINUTES
        for date in (_ISO, _PAIR_YEAR, _TRIPLE, _DAY_MONTH_YEAR, _MONTH_DAY_YEAR)
    ),
)
PATTERNS = (*DATED, EPOCH, TIME_OF_DAY, _ISO + r"\b")
OF_VALUES = (
    *PATTERNS,
    *(f"{date}$" for date in (_PAIR_YEAR, _TRIPLE, _DAY_MONTH_YEAR, _MONTH_DAY_YEAR, _SHORT_YEAR)),
)
"""With the dates that are times only if they are all of a key's value."""
# How each pattern begins. To compile all of them whole would double the time that detection takes.
_OPENINGS = {
    pattern: pattern.split(_BETWEEN)[0].split(_AM_PM_FIRST)[0].split(_FRACTION)[0]
    for pattern in DATED
}


def match(pattern: str, text: str, at: int = 0) -> re.Match[str] | None:
    if pattern in _OPENINGS and not for_python(_OPENINGS[pattern]).match(text, at):
        return None
    timestamp = for_python(pattern).match(text, at)
    if timestamp is None or ("<b>" in pattern and not month_number(timestamp["b"])):
        return None
    weekday = timestamp["a"] if "<a>" in pattern else None
    return None if weekday and weekday.lower() not in WEEKDAYS else timestamp


def narrowed(pattern: str, timestamps: Sequence[re.Match[str]]) -> str:
    """The pattern without the parts that this log does not use, which other text could match."""

    def share(part: str, opening: str = "") -> float:
        if part not in timestamps[0].re.groupindex:
            return 0
        before = (s.string[s.start(part) - 1 : s.start(part) + 1] for s in timestamps if s[part])
        return sum(not opening or opening in text for text in before) / len(timestamps)

    for part, optional in (("a", _WEEKDAY), ("p_first", _AM_PM_FIRST)):
        if not share(part):
            pattern = pattern.replace(optional, "")
    # The time that a capture takes grows with the length of the pattern.
    if _BETWEEN in pattern:
        usual = for_python(rf"\d{_USUALLY_BETWEEN}$")
        if all(usual.search(s.string, s.start(), s.start("H")) for s in timestamps):
            pattern = pattern.replace(_BETWEEN, _USUALLY_BETWEEN)
    if not any(". " in timestamp[0] for timestamp in timestamps):
        pattern = pattern.replace(_DASH_OR_DOT, "[-/.]")
    if share("p") < 0.5:
        pattern = pattern.replace(_AM_PM, "")
    if sum(share("z", opening) for opening in (" ", "\xa0", "U", "G")) < 0.1:
        pattern = pattern.replace(_ZONE, _ATTACHED_ZONE)
    if share("z") < 0.9:
        pattern = pattern.replace(_HOURS_ALONE, "")
    if share("ms") < 0.5:
        marks = ".," if share("f", ",") else "."
        pattern = pattern.replace(_FRACTION, rf"(?:[{marks}](?P<f>\d{{1,9}}))?")
    return pattern


def month_of(timestamp: re.Match[str]) -> int:
    return month_number(timestamp["b"]) if "b" in timestamp.re.groupindex else int(timestamp["m"])
