"""From lines to records: a line that starts one, with the stack trace or dump that follows it."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct

from ipyrlm.sources import parsing
from ipyrlm.sources.logs.blocks import Block
from ipyrlm.sources.logs.file import Reading
from ipyrlm.sources.logs.lineset import LineSet
from ipyrlm.sources.logs.parts import Part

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
MAX_RECORD_BYTES = 64 * 2**20
CLIPPED = "\n… (the rest of this record is left out)"

_PARSED = ("time", "level", "component", "message")


class Rows(Struct, frozen=True):
    """The records of one block, and whether those at its edges may go on in its neighbours."""

    frame: pl.DataFrame
    first: int
    last: int
    open_start: bool
    open_end: bool
    edges: pl.Series
    """The text of the first line and the last."""


def rows_of(
    reading: Reading, columns: Collection[str], numbers: pl.Series, lines: pl.Series
) -> Rows:
    """One row a record. Lines cut off from the start of their record make a row of their own."""
    line = numbers.to_numpy()
    edges = pl.Series([lines[0], lines[-1]])
    starts = parsing.record_starts(reading.layout, lines).to_numpy()
    starts = starts & (line >= reading.first_record)
    begins = starts.copy()
    begins[1:] |= np.diff(line) > 1
    # A blank line, a banner or a header belongs to no record.
    others = np.flatnonzero(~starts)
    kept = np.ones(len(line), np.bool_)
    kept[others] = lines.gather(others).str.contains(r"\S").to_numpy() & (
        line[others] >= reading.first_record
    )
    record = begins.cumsum(dtype=np.int32)
    final = record[-1]
    if not kept.all():
        line, record, lines = line[kept], record[kept], lines.filter(kept)
    heads, tails = np.ones((2, len(line)), np.bool_)
    heads[1:] = tails[:-1] = record[1:] != record[:-1]
    firsts = lines if heads.all() else lines.filter(heads)
    frame = pl.DataFrame({"line": line[heads], "end_line": line[tails]})
    if "text" in columns:
        frame = frame.with_columns(text=firsts if heads.all() else _joined(lines, record))
    if reading.layout.two_lines:
        both = (lines + "\n" + lines.shift(-1)).zip_with(pl.Series(~tails), lines)
        firsts = both.filter(heads)
    frame = frame.hstack(_parse(reading.layout, columns, firsts))
    opening, closing = (record[0], record[-1]) if len(record) else (0, 0)
    return Rows(frame, numbers[0], numbers[-1], bool(opening == 0), bool(closing == final), edges)


def records(part: Part, columns: Collection[str]) -> Iterator[pl.DataFrame]:
    """A part's records, a block at a time, with those that span blocks made whole."""
    held: pl.DataFrame | None = None
    reach = 0  # The line that would continue the last record held.
    reading, above = part.file.reading, pl.Series([""])
    for rows in part.scan("Reading", partial(_block_rows, reading, tuple(columns))):
        frame = rows.frame
        continued = rows.open_start and rows.first == reach
        reach = rows.last + 1 if rows.open_end and (continued or len(frame)) else 0
        if held is not None and continued and len(frame):
            if reading.layout.two_lines and held["line"][-1] == rows.first - 1:
                header = above.tail(1) + "\n" + rows.edges.head(1)
                last = held.tail(1).with_columns(_parse(reading.layout, columns, header))
                held = pl.concat([held.head(-1), last])
            held, frame = _extended(held, frame.row(0, named=True)), frame.slice(1)
        above = rows.edges
        if len(frame):
            if held is not None:
                yield held
            held = frame
    if held is not None:
        yield held


def whole_records(part: Part) -> LineSet:
    """A part's lines, with all the others of the records that they belong to."""
    lines, everything = part.lines, part.file.lines
    reach = 256
    while lines:
        near = lines.widened(reach) & everything
        starts = LineSet.join(part.only(near).scan("Reading", partial(_starts, part.file.reading)))
        base = near.start
        present = near.aligned(base)
        # A bit for each line that is tied to the one above it.
        tied = present & present << 1 & ~starts.aligned(base)
        whole = LineSet.from_bits(base, _spread(lines.aligned(base), tied))
        around = whole.widened(1) & everything
        if around & near == around:
            return whole
        reach *= 16
    return lines


def starts_and_lengths(reading: Reading, block: Block) -> pl.DataFrame:
    lines = block.series()
    starts = parsing.record_starts(reading.layout, lines)
    return pl.DataFrame({"line": block.numbers(), "start": starts, "length": lines.str.len_chars()})


def _joined(lines: pl.Series, record: np.ndarray) -> pl.Series:
    grouped = pl.DataFrame({"text": lines, "record": record}).group_by(
        "record", maintain_order=True
    )
    return grouped.agg("text")["text"].list.join("\n")


def _spread(bits: int, tied: int) -> int:
    """Set every bit that a chain of ties links to one that is set, doubling the stride."""
    stride = 1
    while tied:
        bits |= (bits & tied) >> stride | bits << stride & tied
        tied &= tied << stride
        stride *= 2
    return bits


def _starts(reading: Reading, block: Block) -> LineSet:
    return block.where(parsing.record_starts(reading.layout, block.series()))


def _block_rows(reading: Reading, columns: Collection[str], block: Block) -> Rows:
    return rows_of(reading, columns, block.numbers(), block.series())


def _parse(layout: parsing.Layout, columns: Collection[str], lines: pl.Series) -> list[pl.Series]:
    sources = {name: name for name in (*_PARSED, *layout.fields)} | {KEY: "message"}
    wanted = {name: source for name, source in sources.items() if name in columns}
    if not wanted:
        return []
    parsed = parsing.parse(layout, lines, list(dict.fromkeys(wanted.values())))
    return [
        (
            parsing.templates.mask(parsed[source].fill_null("")) if name == KEY else parsed[source]
        ).alias(name)
        for name, source in wanted.items()
    ]


def _extended(frame: pl.DataFrame, more: dict[str, object]) -> pl.DataFrame:
    last = frame.tail(1).with_columns(end_line=pl.lit(more["end_line"], pl.Int64))
    if "text" in more and not (text := last["text"].item()).endswith(CLIPPED):
        text += CLIPPED if len(text) > MAX_RECORD_BYTES else f"\n{more['text']}"
        last = last.with_columns(pl.Series("text", [text]))
    return pl.concat([frame.slice(0, len(frame) - 1), last])
