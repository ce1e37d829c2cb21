"""The rows that `rows_of` would give for a block, with less work for the lines that are alike."""

from collections.abc import Collection

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from ipyrlm.sources.logs import formats
from ipyrlm.sources.logs.formats import fast_path, templates
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.raw_lines import RawLines
from ipyrlm.sources.logs.io.blocks import Block, split_lines
from ipyrlm.sources.logs.io.file import Reading
from ipyrlm.sources.logs.io.rows import ALWAYS, KEY, Rows, parsed, rows_of, spans_of

_SLOTS = 2**18


def block_rows(reading: Reading, columns: Collection[str], block: Block) -> Rows:
    layout, numbers = reading.layout, block.numbers()
    suits = fast_path.suits(layout)
    by_line = not layout.two_lines and layout.syntax != "pattern"
    if {*columns} - {KEY} != ALWAYS or not (suits or (by_line and KEY in columns)):
        return rows_of(reading, columns, numbers, block.series())
    lines = RawLines.of(block.read())
    if (positions := block.wanted_positions(len(lines))) is not None:
        wanted = np.zeros(len(lines), np.bool_)
        wanted[positions.to_numpy()] = True
        lines = RawLines.of([lines.chosen(wanted)])
    if seen := suits and fast_path.glance(layout, lines):
        rows = _glanced(reading, numbers, lines, seen)
    else:
        rows = rows_of(reading, ALWAYS, numbers, split_lines([lines.text]))
    if KEY not in columns:
        return rows
    heads = _positions(numbers, rows.frame["line"])
    keys = _keys(layout, lines, heads, rows.frame["time"])
    return replace(rows, frame=rows.frame.hstack([keys]))


def _glanced(reading: Reading, numbers: pl.Series, lines: RawLines, seen: fast_path.Glance) -> Rows:
    layout, starts = reading.layout, seen.timed.copy()
    others = _series(lines, ~starts)
    if len(others):
        found = formats.record_starts(layout, others)
        starts[~seen.timed], others = found.to_numpy(), others.filter(~found)
    spans = spans_of(reading, numbers.to_numpy(), starts, others)
    heads = np.zeros(len(lines), np.bool_)
    heads[spans.heads] = True
    time = pl.Series("time", seen.micros[heads].view("M8[us]"))
    level = seen.level_names.gather(seen.levels[heads]).alias("level")
    for column, known in ((time, seen.timed), (level, seen.levelled)):
        if (unknown := heads & ~known).any():
            [values] = parsed(layout, [column.name], _series(lines, unknown))
            column.scatter(np.flatnonzero(unknown[heads]), values)
    return replace(spans.rows, frame=spans.rows.frame.hstack([time, level]))


def _series(lines: RawLines, flags: NDArray[np.bool_]) -> pl.Series:
    return split_lines([lines.chosen(flags)]) if flags.any() else pl.Series(dtype=pl.String)


def _keys(layout: Layout, lines: RawLines, heads: NDArray[np.intp], time: pl.Series) -> pl.Series:
    """Lines that differ only in their numbers have one key, so one is parsed for them all."""
    stand_ins = heads
    # In JSON the digits of an escape are a letter.
    if layout.syntax != "json" or b"\\u" not in lines.data:
        hashes = split_lines([templates.zero_digits(lines.text)]).hash().to_numpy()[heads]
        if layout.clock and time.has_nulls():
            # A wrong digit can spoil a header, so a line with no time stands only for itself.
            untimed = time.is_null().to_numpy()
            hashes[untimed] = heads[untimed]
        stand_ins = heads[_one_alike(hashes)]
    needed = np.zeros(len(lines), np.bool_)
    needed[stand_ins] = True
    [keys] = parsed(layout, [KEY], _series(lines, needed))
    return keys.gather((needed.cumsum(dtype=np.uint32) - 1)[stand_ins])


def _one_alike(hashes: NDArray[np.uint64]) -> NDArray[np.intp]:
    """For each hash, a position that has it: the same one for all, unless another took its slot."""
    own, slots = np.arange(len(hashes)), (hashes & np.uint64(_SLOTS - 1)).astype(np.intp)
    table = np.empty(_SLOTS, np.intp)
    table[slots] = own
    other = table[slots]
    return np.where(hashes[other] == hashes, other, own)


def _positions(numbers: pl.Series, some: pl.Series) -> NDArray[np.intp]:
    if numbers[-1] - numbers[0] == len(numbers) - 1:
        return np.asarray(some.to_numpy() - numbers[0])
    return np.searchsorted(numbers.to_numpy(), some.to_numpy())
