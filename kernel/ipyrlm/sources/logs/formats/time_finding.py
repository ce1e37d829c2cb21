"""Finding the timestamp that a sample's lines have in common."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from ipyrlm.sources.logs.formats import time_patterns
from ipyrlm.sources.logs.formats.levels import NAMES
from ipyrlm.sources.logs.formats.regexes import for_python
from ipyrlm.sources.logs.formats.time_patterns import DATED, LETTER, PATTERNS, TIME_OF_DAY
from ipyrlm.sources.logs.formats.time_words import MONTHS, WEEKDAYS

_TOKEN_START = re.compile(r"(?:^|(?<=[\s\[(|,;<>=\"*]))\w")
_TOKEN_START_ANYWHERE = re.compile(r"(?<!\w)\w")
# How every timestamp begins. To test for this first is much faster than to try each pattern.
_OPENING = re.compile(rf"\d{{4}}|\d\d?\D.{{0,20}}\d|({LETTER}+)")
_WORD = rf"(?P<word>(?:{LETTER}|\.){{2,12}})"
_DAY = r"(?:[12]\d|3[01]|[ 0][1-9])"
# The layouts of a date, with any word for its month, or between it and the clock.
_ODD_DATES = (
    rf"(?:\d\d?\.?[ /-]{_WORD}|[^ \d]+ \d\d?),?[ /-]\d{{4}}\b.{{0,12}}?[ :]",
    rf"\d{{4}}\.?[ /-]{_WORD}[ /-]+\d\d?\.? ",
    r"(?P<word>)\d\d?[-/.]\d\d?[-/.]\d{4}\b.{0,12}? ",
    rf"{_WORD} {_DAY} ",
    rf"{_DAY}\.? {_WORD} ",
)
_NUMBERED = ("worker", "thread", "node", "job", "task", "step", "pid", "process", "rank", "cpu")


class _Candidate(NamedTuple):
    """A timestamp pattern that many lines match."""

    pattern: str
    hits: int
    token: int
    """Which token of a line it most often starts at."""

    @property
    def dated(self) -> bool:
        return self.pattern in DATED


def among_first_words(lines: Sequence[str]) -> tuple[str, list[re.Match[str]]]:
    """The timestamp that the most lines have in the same place, as found in each of them."""
    few = lines[:: len(lines) // 60 + 1]
    places = [_openings(line, _first_tokens(line, 9)) for line in few]
    candidates = []
    for pattern in PATTERNS:
        seen: Counter[int] = Counter()
        for line, starts in zip(few, places, strict=True):
            for token, at in starts.items():
                if time_patterns.match(pattern, line, at):
                    seen[token] += 1
                    break
        if not seen:
            continue
        place, hits_there = seen.most_common(1)[0]
        # Further along the line, a timestamp may be no more than part of a message.
        if place == 0 and (pattern in DATED or hits_there > len(few) / 5):
            candidates.append(_Candidate(pattern, hits_there, place))
        elif place and seen.total() > len(few) / (3 if pattern in DATED else 1.5):
            candidates.append(_Candidate(pattern, seen.total(), place))
    if not candidates:
        return "", []
    # A date at the start of the line wins, however many messages quote another.
    most = max(candidate.hits for candidate in candidates)
    good = [c for c in candidates if c.hits >= most * 0.9 or (c.token == 0 and c.dated)]
    pattern, _, place = min(good, key=lambda c: (not c.dated, c.token, -c.hits))
    hits = (_first(pattern, line, _first_tokens(line, 12 if place else 1)) for line in lines)
    found = [hit for hit in hits if hit and (place or hit.start() < 6)]
    return (pattern, found) if len(found) >= len(lines) / 50 else ("", [])


def anywhere(lines: Sequence[str]) -> tuple[str, list[re.Match[str]]]:
    """The date and time that most lines have, wherever it stands, as found in each of them."""

    def starts(line: str) -> list[int]:
        tokens = [token.start() for token in _TOKEN_START_ANYWHERE.finditer(line)]
        return list(_openings(line, tokens).values())

    few = [(line, starts(line)) for line in lines[:: len(lines) // 20 + 1]]
    ranks = {}
    for pattern in DATED:
        hits = [hit for line, places in few if (hit := _first(pattern, line, places))]
        if len(hits) > len(few) / 1.5:
            # The end of a timestamp may match a shorter pattern, so the earliest start wins.
            ranks[pattern] = (sum(hit.start() for hit in hits) / len(hits), -len(hits))
    if not ranks:
        return "", []
    pattern = min(ranks, key=ranks.__getitem__)
    return pattern, [hit for line in lines if (hit := _first(pattern, line, starts(line)))]


def with_unread_date(clocks: Sequence[re.Match[str]]) -> tuple[str, list[re.Match[str]]] | None:
    """These times of day with the date before them, if there is one in an unknown language.

    Such times must be null. To take them for times with no date would put them on a wrong day.
    """
    for date in _ODD_DATES:
        ending = for_python(rf"(?<![^ \[(<|]){date}$")
        dates = [d for clock in clocks if (d := ending.search(clock.string, 0, clock.start()))]
        dates = [d for d in dates if _could_be_month(d["word"] or "")]
        # Unlike a date, "job 12" keeps coming back.
        changes = sum(earlier[0] != later[0] for earlier, later in pairwise(dates))
        steady = changes <= len({d[0] for d in dates}) + 2
        if len(dates) > len(clocks) / 2 and steady:
            whole = for_python(date + TIME_OF_DAY)
            return whole.pattern, [hit for d in dates if (hit := whole.match(d.string, d.start()))]
    return None


def _could_be_month(word: str) -> bool:
    return word.lower() not in (*NAMES, *_NUMBERED)


def _first_tokens(line: str, count: int) -> list[int]:
    return [token.start() for token in islice(_TOKEN_START.finditer(line, 0, 120), count)]


def _openings(line: str, tokens: list[int]) -> dict[int, int]:
    """The position of each token, by its number, at which a timestamp could begin."""
    return {
        number: at
        for number, at in enumerate(tokens)
        if (opening := _OPENING.match(line, at))
        and (not opening[1] or opening[1].lower() in MONTHS or opening[1].lower() in WEEKDAYS)
    }


def _first(pattern: str, line: str, starts: list[int]) -> re.Match[str] | None:
    return next((hit for at in starts if (hit := time_patterns.match(pattern, line, at))), None)
