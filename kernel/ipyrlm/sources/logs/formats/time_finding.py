"""Finding the timestamp that a sample's lines have in common."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ipyrlm.sources.logs.formats import time_patterns

_TOKEN_START = re.compile(r"(?:^|(?<=[\s\[(|,;<=\"*]))\w")


class _Candidate(NamedTuple):
    """A timestamp pattern that many lines match."""

    pattern: str
    hits: int
    token: int
    """Which token of a line it most often starts at."""

    @property
    def dated(self) -> bool:
        return self.pattern in time_patterns.DATED


def find_timestamps(lines: Sequence[str]) -> tuple[str, list[re.Match[str]]]:
    """The timestamp that the most lines have in the same place, as found in each of them."""
    few = lines[:: len(lines) // 60 + 1]
    places = [[token.start() for token in _TOKEN_START.finditer(line, 0, 120)][:9] for line in few]
    candidates = []
    for pattern in time_patterns.PATTERNS:
        seen: Counter[int] = Counter()
        for line, starts in zip(few, places, strict=True):
            hits = (i for i, at in enumerate(starts) if time_patterns.match(pattern, line, at))
            seen.update([next(hits, -1)])
        seen.pop(-1, None)
        if not seen:
            continue
        place, hits_there = seen.most_common(1)[0]
        # Further along the line, a timestamp may be no more than part of a message.
        if place == 0 and (pattern in time_patterns.DATED or hits_there > len(few) / 5):
            candidates.append(_Candidate(pattern, hits_there, place))
        elif place and seen.total() > len(few) / (3 if pattern in time_patterns.DATED else 1.5):
            candidates.append(_Candidate(pattern, seen.total(), place))
    if not candidates:
        return "", []
    # A date at the start of the line wins, however many messages quote another.
    most = max(candidate.hits for candidate in candidates)
    good = [c for c in candidates if c.hits >= most * 0.9 or (c.token == 0 and c.dated)]
    pattern, _, place = min(good, key=lambda c: (not c.dated, c.token, -c.hits))
    found = []
    for line in lines:
        tokens = list(_TOKEN_START.finditer(line, 0, 120))[: 12 if place else 1]
        hit = next(
            (s for token in tokens if (s := time_patterns.match(pattern, line, token.start()))),
            None,
        )
        if hit and (place or hit.start() < 3):
            found.append(hit)
    return (pattern, found) if len(found) >= len(lines) / 50 else ("", [])
