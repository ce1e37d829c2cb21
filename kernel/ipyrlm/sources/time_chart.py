"""Counts over time as stacked bars: what a card and a timeline draw, and in which colours."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

OTHERS = "(others)"
"""The name under which the rarest values are counted together."""

# Every colour here stands out from both a white and a near-black page.
LEVEL_COLOURS = {
    "FATAL": "#a646b8",
    "ERROR": "#e0443e",
    "WARN": "#f0a323",
    "INFO": "#5f9fd8",
    "DEBUG": "#5fb3a1",
    "TRACE": "#a9b87a",
}
"""The worst come first, on the axis, where a few of them are easiest to see."""
COLOURS = ("#5f9fd8", "#ee8a3c", "#4fae6d", "#a679d2", "#d9b92e", "#e36fa0", "#35b5b5", "#a3754f")
_STATUS_COLOURS = {
    "5": ("#e0443e", "#a646b8", "#e36fa0", "#a8322d"),
    "4": ("#f0a323", "#a3754f", "#d9c92e", "#d9772a"),
    "": ("#5f9fd8", "#5fb3a1", "#a9b87a", "#4f74c4"),
}
"""An HTTP status looks like the level that it amounts to, by its first digit."""
COLOUR_OF_NONE = "#777d85"
_COLOUR_OF_OTHERS = "#aab0b8"


class Series(NamedTuple):
    name: str
    colour: str
    counts: Sequence[int]
    """One for each bar."""


@dataclass(frozen=True)
class TimeChart:
    by: str
    start: datetime
    step: timedelta
    series: Sequence[Series]
    """From the axis up."""

    @classmethod
    def of(cls, by: str, step: timedelta, rows: Iterable[tuple[datetime, Any, int]]) -> "TimeChart":
        """Each row has the start of a bar, a value of the column `by`, and a count."""
        rows = list(rows)
        start, last = min(row[0] for row in rows), max(row[0] for row in rows)
        counts: dict[str | None, list[int]] = {}
        for time, value, count in rows:
            if (name := None if value is None else str(value)) not in counts:
                counts[name] = [0] * ((last - start) // step + 1)
            counts[name][(time - start) // step] += count
        unnamed = counts.pop(None, None)
        series = _coloured(by, {name: own for name, own in counts.items() if name is not None})
        if unnamed and any(unnamed):
            series.append(Series(f"no {by}", COLOUR_OF_NONE, unnamed))
        return cls(by, start, step, series)

    @property
    def totals(self) -> list[int]:
        """The height of each bar."""
        return _summed(series.counts for series in self.series)

    def edge(self, bar: int) -> datetime:
        """When this bar starts, and the one before it ends."""
        return self.start + bar * self.step


drawers: list[Callable[[TimeChart, Any], bool]] = []
"""Each is offered every timeline and its view, and says if it drew it. Else matplotlib does."""


def _coloured(by: str, counts: dict[str, list[int]]) -> list[Series]:
    if counts.keys() <= LEVEL_COLOURS.keys():
        levels = (item for item in LEVEL_COLOURS.items() if item[0] in counts)
        return [Series(level, colour, counts[level]) for level, colour in levels]
    commonest = sorted(counts.keys() - {OTHERS}, key=lambda name: (-sum(counts[name]), name))
    named = dict(zip(commonest, COLOURS, strict=False))
    if "status" in by.lower() and all(re.fullmatch(r"[1-5]\d\d", name) for name in commonest):
        named = {}
        for digit, colours in _STATUS_COLOURS.items():
            alike = (name for name in commonest if digit == (name[0] if name >= "4" else ""))
            named |= zip(alike, colours, strict=False)
    series = [Series(name, colour, counts[name]) for name, colour in named.items()]
    if rest := [own for name, own in counts.items() if name not in named]:
        series.append(Series(OTHERS, _COLOUR_OF_OTHERS, _summed(rest)))
    return series


def _summed(counts: Iterable[Sequence[int]]) -> list[int]:
    return [sum(bar) for bar in zip(*counts, strict=True)]
