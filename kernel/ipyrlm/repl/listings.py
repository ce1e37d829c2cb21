"""A frame or a view as a model reads it: a heading, then each row whole on a line, unpadded."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any

from ipyrlm.core.source import Line
from ipyrlm.core.text import counted

MAX_ROWS = 5_000
MAX_CHARS = 1_000_000
"""A listing ends at whichever of these comes first."""
_LINES_IN_A_PAGE = 500
_MOST_SERIES = 8


@dataclass
class Listing:
    heading: str
    rows: list[str]
    total: int
    noun: str = "row"

    @cached_property
    def text(self) -> str:
        lines = [self.heading, *self.rows]
        if rest := self.total - len(self.rows):
            lines.append(f"… and {counted(rest, f'more {self.noun}')}, not kept: narrow or slice")
        return "\n".join(lines)

    def overview(self, room: int) -> str | None:
        """A shorter form that covers every row, if there is one that fits."""
        return None


@dataclass(kw_only=True)
class Timeline(Listing):
    """Counts by time and series. Leaving rows out might hide when something began."""

    columns: Sequence[str]
    counts: list[tuple[datetime, object, int]]

    def overview(self, room: int) -> str | None:
        times = sorted({time for time, _, _ in self.counts})
        if len(times) < 2:
            return None
        step = min(later - earlier for earlier, later in pairwise(times))
        totals: Counter[object] = Counter()
        for _, series, count in self.counts:
            totals[series] += count
        named = [series for series, _ in totals.most_common(_MOST_SERIES)]
        header = ["time", *named, *(["(others)"] if len(totals) > len(named) else [])]
        place = {series: n for n, series in enumerate(named)}
        while True:
            sums: dict[datetime, list[int]] = {}
            for time, series, count in self.counts:
                row = sums.setdefault(time - (time - times[0]) % step, [0] * (len(header) - 1))
                row[place.get(series, -1)] += count
            title = (
                f"shape: ({self.total}, {len(self.columns)}), with columns "
                f"{', '.join(self.columns)}. To fit, shown as the sum of count for each "
                f"{self.columns[1]} in every {step.total_seconds():g} s that has any:"
            )
            rows = (_row([time, *sums[time]]) for time in sorted(sums))
            if len(text := "\n".join([title, _row(header), *rows])) <= room:
                return text
            if len(sums) == 1:
                return None
            step *= 2


def of_polars(data: Any) -> Listing:
    frame = data.to_frame() if hasattr(data, "to_frame") else data
    heading = _heading(data.shape, frame.columns)
    rows = _bounded(map(_row, frame.head(MAX_ROWS).iter_rows()))
    match frame.columns:
        case ["time", series, "count", "file", "line"] if _has_times_and_counts(frame):
            counts = frame.select("time", series, "count").rows()
            return Timeline(heading, rows, len(frame), columns=frame.columns, counts=counts)
    return Listing(heading, rows, len(frame))


def _has_times_and_counts(frame: Any) -> bool:
    time, series, count = frame.get_columns()[:3]
    return bool(
        len(frame) <= 100 * MAX_ROWS
        and time.dtype.to_python() is datetime
        and not series.dtype.is_nested()
        and count.dtype.is_integer()
        and not (time.has_nulls() or count.has_nulls())
    )


def of_pandas(data: Any) -> Listing:
    frame = data.iloc[:MAX_ROWS]
    if data.ndim == 1:
        frame = frame.to_frame("" if data.name is None else data.name)
    labels = [name if name is not None else "" for name in frame.index.names]
    nested = len(labels) > 1
    rows = (
        _row([*(label if nested else [label]), *values])
        for label, *values in frame.itertuples(name=None)
    )
    return Listing(_heading(data.shape, [*labels, *frame.columns]), _bounded(rows), len(data))


def of_view(view: Any) -> Listing:
    lines, total = list(_first_lines(view)), len(view)
    heading = counted(total, "line")
    if len({line.file for line in lines}) == 1:
        heading += (
            f"{'' if len(lines) == total else f', the first {len(lines):,}'} of {lines[0].file}"
        )
        rows = [f"{line.number}: {line.text}" for line in lines]
    else:
        rows = [f"{line.file}:{line.number}: {line.text}" for line in lines]
    return Listing(heading, rows, total, "line")


def _first_lines(view: Any) -> Iterator[Line]:
    size = 0
    for start in range(0, min(len(view), MAX_ROWS), _LINES_IN_A_PAGE):
        for line in view._page_(start, _LINES_IN_A_PAGE):
            yield line
            if (size := size + len(line.text)) > MAX_CHARS:
                return


def _bounded(rows: Iterable[str]) -> list[str]:
    kept, size = [], 0
    for row in rows:
        kept.append(row)
        if (size := size + len(row)) > MAX_CHARS:
            break
    return kept


def _heading(shape: tuple[int, ...], columns: Sequence[object]) -> str:
    names = (name if name == "" else _value(name) for name in columns)
    return f"shape: {shape}\n| {' | '.join(map(str, names))} |\n|{'---|' * len(columns)}"


def _row(values: Iterable[object]) -> str:
    return f"| {' | '.join(map(_value, values))} |"


def _value(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, float) and math.isfinite(value):
        return str(round(value, 6)) if abs(value) >= 1 or not value else f"{value:.6g}"
    text = str(value)
    if isinstance(value, datetime):
        return text.removesuffix("000") if "." in text else text
    # Quotes keep a row on one line, and tell text from a border or a missing value.
    is_plain = text.isprintable() and "|" not in text and text == text.strip()
    return text if is_plain and text not in ("", "null") else repr(text)
