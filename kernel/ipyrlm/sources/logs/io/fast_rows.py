"""The rows that `rows_of` would give for a block, over twice as fast where lines are alike."""

from collections.abc import Collection

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from ipyrlm.sources.log_schema import KEY
from ipyrlm.sources.logs.formats import fast_path, templates
from ipyrlm.sources.logs.formats.fast_path import RawLines, TimesAndLevels
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import record_starts
from ipyrlm.sources.logs.io.blocks import Block, split_lines
from ipyrlm.sources.logs.io.file import Reading
from ipyrlm.sources.logs.io.rows import ALWAYS, BlockRows, parse_columns, record_spans, rows_of

_HASH_SLOTS = 2**18


def block_rows(reading: Reading, columns: Collection[str], block: Block) -> BlockRows:
    layout, numbers = reading.layout, block.numbers()
    fixed_positions = fast_path.applies_to(layout)
    by_line = not layout.two_lines and layout.syntax != "pattern"
    has_fast_way = fixed_positions or (by_line and KEY in columns)
    if {*columns} - {KEY} != ALWAYS or not has_fast_way:
        return rows_of(reading, columns, numbers, block.series())
    lines = RawLines.of(block.read())
    if (positions := block.wanted_positions(len(lines))) is not None:
        wanted = np.zeros(len(lines), np.bool_)
        wanted[positions.to_numpy()] = True
        lines = RawLines.of([lines.chosen(wanted)])
    if read := fixed_positions and fast_path.read(layout, lines):
        rows = _rows_from_fast_path(reading, numbers, lines, read)
    else:
        rows = rows_of(reading, ALWAYS, numbers, split_lines([lines.text]))
    if KEY not in columns:
        return rows
    firsts = _positions(numbers, rows.frame["line"])
    keys = _keys(layout, lines, firsts, rows.frame["time"])
    return replace(rows, frame=rows.frame.hstack([keys]))


def _rows_from_fast_path(
    reading: Reading, numbers: pl.Series, lines: RawLines, read: TimesAndLevels
) -> BlockRows:
    """Rows from what the fast path read. Only the lines that it was unsure of are parsed."""
    layout, starts = reading.layout, read.has_time.copy()
    others = _series(lines, ~starts)
    if len(others):
        found = record_starts(layout, others)
        starts[~read.has_time], others = found.to_numpy(), others.filter(~found)
    spans = record_spans(reading, numbers.to_numpy(), starts, others)
    firsts = np.zeros(len(lines), np.bool_)
    firsts[spans.firsts] = True
    time = pl.Series("time", read.micros[firsts].view("M8[us]"))
    level = read.level_names.gather(read.levels[firsts]).alias("level")
    for column, known in ((time, read.has_time), (level, read.has_level)):
        if (unknown := firsts & ~known).any():
            [values] = parse_columns(layout, [column.name], _series(lines, unknown))
            column.scatter(np.flatnonzero(unknown[firsts]), values)
    return replace(spans.rows, frame=spans.rows.frame.hstack([time, level]))


def _series(lines: RawLines, flags: NDArray[np.bool_]) -> pl.Series:
    return split_lines([lines.chosen(flags)]) if flags.any() else pl.Series(dtype=pl.String)


def _keys(layout: Layout, lines: RawLines, firsts: NDArray[np.intp], time: pl.Series) -> pl.Series:
    """Each record's masked message. Of lines that differ only in digits, just one is parsed."""
    representatives = firsts
    # The digits of a JSON escape stand for a letter, so lines that differ in them are not alike.
    if layout.syntax != "json" or b"\\u" not in lines.data:
        hashes = split_lines([templates.zero_digits(lines.text)]).hash().to_numpy()[firsts]
        if layout.time_format and time.has_nulls():
            # One wrong digit can make a header invalid, so each line with no time is parsed.
            untimed = time.is_null().to_numpy()
            hashes[untimed] = firsts[untimed]
        representatives = firsts[_representatives(hashes)]
    needed = np.zeros(len(lines), np.bool_)
    needed[representatives] = True
    [keys] = parse_columns(layout, [KEY], _series(lines, needed))
    return keys.gather((needed.cumsum(dtype=np.uint32) - 1)[representatives])


def _representatives(hashes: NDArray[np.uint64]) -> NDArray[np.intp]:
    """For each hash, the position of an equal one. Equal hashes share it, barring collisions."""
    own, slots = np.arange(len(hashes)), (hashes & np.uint64(_HASH_SLOTS - 1)).astype(np.intp)
    table = np.empty(_HASH_SLOTS, np.intp)
    table[slots] = own
    other = table[slots]
    return np.where(hashes[other] == hashes, other, own)


def _positions(numbers: pl.Series, some: pl.Series) -> NDArray[np.intp]:
    """The positions of `some` among `numbers`."""
    if numbers[-1] - numbers[0] == len(numbers) - 1:
        return np.asarray(some.to_numpy() - numbers[0])
    return np.searchsorted(numbers.to_numpy(), some.to_numpy())
