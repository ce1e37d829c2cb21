"""From lines to rows: one for a line that starts a record, with the stack trace that follows it."""

from collections.abc import Collection

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from ipyrlm.sources.logs import formats
from ipyrlm.sources.logs.io.file import Reading

LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
COLUMNS = {
    "file": "VARCHAR",
    "line": "BIGINT",
    "end_line": "BIGINT",
    "time": "TIMESTAMP",
    "level": "VARCHAR",
    "component": "VARCHAR",
    "message": "VARCHAR",
    "template": "VARCHAR",
    "text": "VARCHAR",
}
KEY = "_key"
"""The column of masked messages, from which templates are made."""
ALWAYS = frozenset({"line", "end_line", "time", "level"})
"""The columns that every scan keeps."""

_PARSED = ("time", "level", "component", "message")


class Rows(Struct, frozen=True):
    """The records of one block, and whether those at its edges may go on in its neighbours."""

    frame: pl.DataFrame
    first: int
    last: int
    open_start: bool
    open_end: bool
    edges: tuple[str, str] = ("", "")
    """The text of the first line and the last, if a header can span them."""


class Spans(Struct, frozen=True):
    """Where records begin and end, as positions among some lines."""

    heads: NDArray[np.intp]
    tails: NDArray[np.intp]
    kept: NDArray[np.bool_]
    """A blank line, a banner or a header belongs to no record."""
    rows: Rows


def spans_of(
    reading: Reading, line: NDArray[np.int64], starts: NDArray[np.bool_], others: pl.Series
) -> Spans:
    """`others` has the text of the lines that are not `starts`."""
    kept = line >= reading.first_record
    begins = starts & kept
    if len(others):
        kept[~starts] &= others.str.contains(r"\S").to_numpy()
    # Lines cut off from the start of their record make a row of their own.
    if line[-1] - line[0] >= len(line):
        begins[1:] |= np.diff(line) > 1
    if kept.all():
        open_start, open_end = not begins[0], True
        begins[0] = True
        heads = np.flatnonzero(begins)
        tails = np.append(heads[1:], len(line)) - 1
    else:
        every, at = begins.cumsum(dtype=np.int32), np.flatnonzero(kept)
        record = every[at]
        heads = at[np.diff(record, prepend=-1) != 0]
        tails = at[np.diff(record, append=-1) != 0]
        opening, closing = (record[0], record[-1]) if len(record) else (0, 0)
        open_start, open_end = bool(opening == 0), bool(closing == every[-1])
    frame = pl.DataFrame([pl.Series("line", line[heads]), pl.Series("end_line", line[tails])])
    return Spans(heads, tails, kept, Rows(frame, int(line[0]), int(line[-1]), open_start, open_end))


def rows_of(
    reading: Reading, columns: Collection[str], numbers: pl.Series, lines: pl.Series
) -> Rows:
    starts = formats.record_starts(reading.layout, lines)
    spans = spans_of(reading, numbers.to_numpy(), starts.to_numpy(), lines.filter(~starts))
    rows = spans.rows
    firsts = lines if len(spans.heads) == len(lines) else lines.gather(spans.heads)
    if "text" in columns:
        text = firsts if (spans.heads == spans.tails).all() else _joined(lines, spans)
        rows = replace(rows, frame=rows.frame.with_columns(text=text))
    if reading.layout.two_lines:
        both = firsts + "\n" + lines.shift(-1).gather(spans.heads)
        firsts = both.zip_with(pl.Series(spans.tails > spans.heads), firsts)
        rows = replace(rows, edges=(lines[0], lines[-1]))
    return replace(rows, frame=rows.frame.hstack(parsed(reading.layout, columns, firsts)))


def parsed(layout: formats.Layout, columns: Collection[str], lines: pl.Series) -> list[pl.Series]:
    sources = {name: name for name in (*_PARSED, *layout.fields)} | {KEY: "message"}
    wanted = {name: source for name, source in sources.items() if name in columns}
    if not wanted:
        return []
    frame = formats.parse(layout, lines, list(dict.fromkeys(wanted.values())))
    return [
        (
            formats.templates.mask(frame[source].fill_null("")) if name == KEY else frame[source]
        ).alias(name)
        for name, source in wanted.items()
    ]


def _joined(lines: pl.Series, spans: Spans) -> pl.Series:
    begins = np.zeros(len(lines), np.bool_)
    begins[spans.heads] = True
    frame = pl.DataFrame({"text": lines, "record": begins.cumsum(dtype=np.int32)})
    grouped = frame.filter(pl.Series(spans.kept)).group_by("record", maintain_order=True)
    return grouped.agg("text")["text"].list.join("\n")
