"""From lines to records: a line that starts one, with the stack trace or dump that follows it."""

from collections.abc import Collection, Iterator
from functools import partial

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


def rows_of(
    reading: Reading, columns: Collection[str], numbers: pl.Series, lines: pl.Series
) -> Rows:
    """One row a record. Lines cut off from the start of their record make a row of their own."""
    starts = parsing.record_starts(reading.layout, lines)
    first, last = numbers[0], numbers[-1]
    frame = pl.DataFrame({"line": numbers, "end_line": numbers, "text": lines})
    open_start, open_end = False, True
    if not starts.all():
        # A blank line, a banner or a header belongs to no record.
        line, record = pl.col("line"), pl.col("record")
        filled = pl.col("text").str.contains(r"\S") & (line >= reading.first_record)
        frame = frame.with_columns(start=starts).with_columns(
            record=(pl.col("start") | (line.diff() > 1).fill_null(False)).cum_sum()
        )
        final = frame["record"][-1]
        frame = frame.filter(pl.col("start") | filled)
        open_start = frame.is_empty() or frame["record"][0] == 0
        open_end = final == (0 if frame.is_empty() else frame["record"][-1])
        heads = frame.select(
            line.filter(record.ne_missing(record.shift())),
            pl.col("end_line").filter(record.ne_missing(record.shift(-1))),
            pl.col("text").filter(record.ne_missing(record.shift())),
        )
        lines = heads["text"]
        if "text" in columns:
            whole = frame.group_by(record, maintain_order=True).agg("text")
            heads = heads.with_columns(whole["text"].list.join("\n"))
        frame = heads
    kept = frame.drop([] if "text" in columns else ["text"])
    parsed = _parse(reading.layout, columns, lines)
    return Rows(kept.hstack(parsed), first, last, open_start, open_end)


def records(part: Part, columns: Collection[str]) -> Iterator[pl.DataFrame]:
    """A part's records, a block at a time, with those that span blocks made whole."""
    held: pl.DataFrame | None = None
    reach = 0  # The line that would continue the last record held.
    for rows in part.scan("Reading", partial(_block_rows, part.file.reading, tuple(columns))):
        frame = rows.frame
        continued = rows.open_start and rows.first == reach
        reach = rows.last + 1 if rows.open_end and (continued or len(frame)) else 0
        if held is not None and continued and len(frame):
            held, frame = _extended(held, frame.row(0, named=True)), frame.slice(1)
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
