"""Whole records, across the edges of blocks and of views."""

from collections.abc import Collection, Iterator
from functools import partial

import polars as pl

from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.formats.line_parser import record_starts
from ipyrlm.sources.logs.io.blocks import Block
from ipyrlm.sources.logs.io.fast_rows import block_rows
from ipyrlm.sources.logs.io.file import Reading
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.rows import parse_columns

MAX_RECORD_BYTES = 64 * 2**20
CLIPPED = "\n… (the rest of this record is left out)"


def records(part: Part, columns: Collection[str]) -> Iterator[pl.DataFrame]:
    """A part's records, a block at a time, with those that span blocks made whole."""
    held: pl.DataFrame | None = None
    next_line = 0  # The line that would continue the last record held; 0 if none could.
    reading, above = part.file.reading, ""
    for rows in part.scan("Reading", partial(block_rows, reading, tuple(columns))):
        frame = rows.frame
        continued = rows.open_start and rows.first == next_line
        next_line = rows.last + 1 if rows.open_end and (continued or len(frame)) else 0
        if held is not None and continued and len(frame):
            if reading.layout.two_lines and held["line"][-1] == rows.first - 1:
                header = pl.Series([f"{above}\n{rows.edges[0]}"])
                last = held.tail(1).with_columns(parse_columns(reading.layout, columns, header))
                held = pl.concat([held.head(-1), last])
            held, frame = _extended(held, frame.row(0, named=True)), frame.slice(1)
        above = rows.edges[1]
        if len(frame):
            if held is not None:
                yield held
            held = frame
    if held is not None:
        yield held


def whole_records(part: Part) -> LineSet:
    """A part's lines, with all the others of the records that they belong to."""
    lines, everything = part.lines, part.file.lines
    # Read the lines nearby, and look further for as long as a record reaches their edge.
    reach = 256
    while lines:
        near = lines.widened(reach) & everything
        found = part.only(near).scan("Reading", partial(_continuation_lines, part.file.reading))
        whole = _with_linked_lines(lines, LineSet.join(found) & near.shift(1))
        around = whole.widened(1) & everything
        if around <= near:
            return whole
        reach *= 16
    return lines


def starts_and_lengths(reading: Reading, block: Block) -> pl.DataFrame:
    lines = block.series()
    starts = record_starts(reading.layout, lines)
    return pl.DataFrame({"line": block.numbers(), "start": starts, "length": lines.str.len_chars()})


def _with_linked_lines(lines: LineSet, linked: LineSet) -> LineSet:
    """`lines`, and all that a chain of links joins to them. `linked` lines join the one above."""
    stride = 1
    # In each round, `linked` holds the lines that are joined to the one `stride` lines above.
    while linked:
        lines = lines | (lines & linked).shift(-stride) | (lines.shift(stride) & linked)
        linked = linked & linked.shift(stride)
        stride *= 2
    return lines


def _continuation_lines(reading: Reading, block: Block) -> LineSet:
    return block.where(~record_starts(reading.layout, block.series()))


def _extended(frame: pl.DataFrame, more: dict[str, object]) -> pl.DataFrame:
    """The frame with the row `more` joined to its last record."""
    last = frame.tail(1).with_columns(end_line=pl.lit(more["end_line"], pl.Int64))
    if "text" in more and not (text := last["text"].item()).endswith(CLIPPED):
        text += CLIPPED if len(text) > MAX_RECORD_BYTES else f"\n{more['text']}"
        last = last.with_columns(pl.Series("text", [text]))
    return pl.concat([frame.slice(0, len(frame) - 1), last])
