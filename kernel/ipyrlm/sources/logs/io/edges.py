"""Where a file's records begin and end, for cutting it between them and for widening a view."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.spans import REACH, Flags, Links, follows_on, links_of
from ipyrlm.sources.logs.io.blocks import Block, split_lines
from ipyrlm.sources.logs.io.file import Reading
from ipyrlm.sources.logs.io.parts import Part

MAX_RECORD_BYTES = 64 * 2**20


def next_cut(part: Part, reading: Reading, line: int, ahead: int = 16) -> int:
    """The first of a part's lines from this one on that no record reaches across, or its end.

    Inside a record too long to hold, it is some line of that record. The search begins with so
    many lines `ahead`.
    """
    context = _context(reading.layout)
    lines, reach, cut = part.lines, context + ahead, line
    while (
        near := part.only(lines.within(line - context, line + reach))
    ).size() <= MAX_RECORD_BYTES:
        numbers = np.frombuffer(near.lines.to_array(), np.int64)
        text = split_lines(
            page for block in part.file.blocks(near.lines) for page in block.wanted_bytes()
        )
        links = _links(reading, text, numbers)
        at_end = line + reach >= lines.stop
        is_free = (
            _between_records(links)
            & (numbers >= line)
            & (at_end | (numbers < line + reach - context))
        )
        if is_free.any():
            return int(numbers[is_free.argmax()])
        if at_end:
            return lines.stop
        cut, reach = line + reach, reach * 4
    return cut


def whole_records(part: Part) -> LineSet:
    """A part's lines, with all the others of the records that they belong to."""
    lines, everything, reading = part.lines, part.file.lines, part.file.surveyed
    # Read the lines nearby, and look further for as long as a record reaches their edge.
    reach = 256
    while lines:
        near = lines.widened(reach) & everything
        held = partial(_records_that_hold, lines, reading)
        whole = LineSet.join(
            part.scan("Reading", held, record_blocks(part.only(near), reading.layout))
        )
        if whole.widened(_context(reading.layout)) & everything <= near:
            return whole
        reach *= 16
    return lines


def record_blocks(part: Part, layout: Layout) -> Iterator[Block]:
    """The part's lines in blocks that each hold whole records."""
    lines, start = part.lines, part.lines.start
    reading = replace(part.file.surveyed, layout=layout)
    for block in part.file.blocks(lines):
        if (stop := block.pages[-1].wanted.stop) <= start:
            continue
        ahead = len(block.pages[-1].stored) // 8 + 1
        cut = stop if stop == lines.stop else next_cut(part, reading, stop, ahead)
        if (start, cut) != (block.pages[0].wanted.start, stop):
            block = replace(block, pages=list(part.file.pages(lines.within(start, cut))))
        if block.pages:
            yield block
        start = cut


def starts_and_lengths(reading: Reading, block: Block) -> pl.DataFrame:
    lines, numbers = block.series(), block.numbers()
    starts = _between_records(_links(reading, lines, numbers.to_numpy()))
    return pl.DataFrame({"line": numbers, "start": starts, "length": lines.str.len_chars()})


def inside_cells(reading: Reading) -> LineSet:
    return LineSet.from_bytes(reading.inside_cells) if reading.inside_cells else LineSet()


def flags_of(lines: LineSet, numbers: NDArray[np.int64]) -> Flags:
    """Which of these ascending numbers are in the set."""
    held = lines.within(int(numbers[0]), int(numbers[-1]) + 1) if len(numbers) else lines
    return np.isin(numbers, np.frombuffer(held.to_array(), np.int64))


def _records_that_hold(lines: LineSet, reading: Reading, block: Block) -> LineSet:
    numbers = block.numbers().to_numpy()
    owners = _links(reading, block.series(), numbers).owners
    return block.where(pl.Series(np.isin(owners, owners[flags_of(lines, numbers)])))


def _links(reading: Reading, lines: pl.Series, numbers: NDArray[np.int64]) -> Links:
    inside = flags_of(inside_cells(reading), numbers) if reading.inside_cells else None
    return links_of(reading.layout, lines, follows_on(numbers), inside)


def _between_records(links: Links) -> Flags:
    """The lines above which no record that goes on below has begun."""
    earliest = np.minimum.accumulate(links.owners[::-1])[::-1]
    return np.asarray(earliest >= np.arange(len(earliest)))


def _context(layout: Layout) -> int:
    """How many lines on either side decide whether a record reaches across a line."""
    return REACH + 1 if layout.stream or layout.other else 1
