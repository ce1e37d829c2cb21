"""Counts over time as stacked bars: what a card and a timeline draw, and in which colours."""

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
        series = _coloured({name: own for name, own in counts.items() if name is not None})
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


def _coloured(counts: dict[str, list[int]]) -> list[Series]:
    if counts.keys() <= LEVEL_COLOURS.keys():
        levels = (item for item in LEVEL_COLOURS.items() if item[0] in counts)
        return [Series(level, colour, counts[level]) for level, colour in levels]
    commonest = sorted(counts.keys() - {OTHERS}, key=lambda name: (-sum(counts[name]), name))
    named = dict(zip(commonest, COLOURS, strict=False))
    series = [Series(name, colour, counts[name]) for name, colour in named.items()]
    if rest := [own for name, own in counts.items() if name not in named]:
        series.append(Series(OTHERS, _COLOUR_OF_OTHERS, _summed(rest)))
    return series


def _summed(counts: Iterable[Sequence[int]]) -> list[int]:
    return [sum(bar) for bar in zip(*counts, strict=True)]
