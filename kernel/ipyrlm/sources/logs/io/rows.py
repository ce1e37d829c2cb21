"""From lines to rows, one for each record: a line with a header, and any stack trace below it."""

from collections.abc import Collection

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from ipyrlm.sources.log_schema import KEY
from ipyrlm.sources.logs.formats import templates
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import parse, record_starts
from ipyrlm.sources.logs.io.file import Reading

ALWAYS = frozenset({"line", "end_line", "time", "level"})
"""The columns that every scan keeps."""

_PARSED = ("time", "level", "component", "message")


class BlockRows(Struct, frozen=True):
    """The records of one block."""

    frame: pl.DataFrame
    first: int
    last: int
    """The numbers of the block's first and last lines."""
    open_start: bool
    """Whether the first row may be the rest of a record that began in the block before."""
    open_end: bool
    """Whether the last record may go on in the next block."""
    edges: tuple[str, str] = ("", "")
    """The text of the first and last lines, for a format whose header takes two lines."""


class RecordSpans(Struct, frozen=True):
    """Where records begin and end, as positions among some lines."""

    firsts: NDArray[np.intp]
    lasts: NDArray[np.intp]
    kept: NDArray[np.bool_]
    """False for the lines in no record: blank ones, a banner, or the names of the columns."""
    rows: BlockRows


def record_spans(
    reading: Reading, line: NDArray[np.int64], starts: NDArray[np.bool_], others: pl.Series
) -> RecordSpans:
    """`line` has the lines' numbers, and `others` the text of those that do not start a record."""
    kept = line >= reading.first_record
    begins = starts & kept
    if len(others):
        kept[~starts] &= others.str.contains(r"\S").to_numpy()
    # After a gap in a view, a line starts a row even if it does not start a record.
    if line[-1] - line[0] >= len(line):
        begins[1:] |= np.diff(line) > 1
    if kept.all():
        open_start, open_end = not begins[0], True
        begins[0] = True
        firsts = np.flatnonzero(begins)
        lasts = np.append(firsts[1:], len(line)) - 1
    else:
        record_of_line, at = begins.cumsum(dtype=np.int32), np.flatnonzero(kept)
        record = record_of_line[at]
        firsts = at[np.diff(record, prepend=-1) != 0]
        lasts = at[np.diff(record, append=-1) != 0]
        opening, closing = (record[0], record[-1]) if len(record) else (0, 0)
        open_start, open_end = bool(opening == 0), bool(closing == record_of_line[-1])
    frame = pl.DataFrame([pl.Series("line", line[firsts]), pl.Series("end_line", line[lasts])])
    return RecordSpans(
        firsts, lasts, kept, BlockRows(frame, int(line[0]), int(line[-1]), open_start, open_end)
    )


def rows_of(
    reading: Reading, columns: Collection[str], numbers: pl.Series, lines: pl.Series
) -> BlockRows:
    starts = record_starts(reading.layout, lines)
    spans = record_spans(reading, numbers.to_numpy(), starts.to_numpy(), lines.filter(~starts))
    rows = spans.rows
    headers = lines if len(spans.firsts) == len(lines) else lines.gather(spans.firsts)
    if "text" in columns:
        text = headers if (spans.firsts == spans.lasts).all() else _record_texts(lines, spans)
        rows = replace(rows, frame=rows.frame.with_columns(text=text))
    if reading.layout.two_lines:
        both = headers + "\n" + lines.shift(-1).gather(spans.firsts)
        headers = both.zip_with(pl.Series(spans.lasts > spans.firsts), headers)
        rows = replace(rows, edges=(lines[0], lines[-1]))
    return replace(rows, frame=rows.frame.hstack(parse_columns(reading.layout, columns, headers)))


def parse_columns(layout: Layout, columns: Collection[str], lines: pl.Series) -> list[pl.Series]:
    sources = {name: name for name in (*_PARSED, *layout.fields)} | {KEY: "message"}
    wanted = {name: source for name, source in sources.items() if name in columns}
    if not wanted:
        return []
    frame = parse(layout, lines, list(dict.fromkeys(wanted.values())))
    return [
        (templates.mask(frame[source].fill_null("")) if name == KEY else frame[source]).alias(name)
        for name, source in wanted.items()
    ]


def _record_texts(lines: pl.Series, spans: RecordSpans) -> pl.Series:
    begins = np.zeros(len(lines), np.bool_)
    begins[spans.firsts] = True
    frame = pl.DataFrame({"text": lines, "record": begins.cumsum(dtype=np.int32)})
    grouped = frame.filter(pl.Series(spans.kept)).group_by("record", maintain_order=True)
    return grouped.agg("text")["text"].list.join("\n")
