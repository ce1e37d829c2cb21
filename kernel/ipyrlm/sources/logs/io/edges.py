"""Where a file's records begin and end, for cutting it between them and for widening a view."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import Positions
from ipyrlm.sources.logs.formats.spans import REACH, Flags, Links, follows_on, links_of
from ipyrlm.sources.logs.io.blocks import Block, split_lines
from ipyrlm.sources.logs.io.file import Reading
from ipyrlm.sources.logs.io.parts import Part

MAX_RECORD_BYTES = 64 * 2**20

Numbers = NDArray[np.int64]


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


def whole_records(part: Part, layout: Layout | None = None) -> LineSet:
    """A part's lines, with all the others of the records that they belong to."""
    lines, everything, reading = part.lines, part.file.lines, part.file.surveyed
    reading = replace(reading, layout=layout or reading.layout)
    # Read the lines nearby, and look further for as long as a record reaches their edge.
    reach = 256
    while lines:
        near = lines.widened(reach) & everything
        whole = _among(part.only(near), reading, partial(_records_that_hold, lines))
        if whole.widened(_context(reading.layout)) & everything <= near:
            return whole
        reach *= 16
    return lines


def record_starts(part: Part, layout: Layout) -> Iterator[tuple[Numbers, Numbers]]:
    """For each block, the numbers of its lines, and of the first line of the record of each."""
    reading = reading_of(part, layout)
    return part.scan("Reading", partial(_record_starts, reading), record_blocks(part, reading))


def _record_starts(reading: Reading, block: Block) -> tuple[Numbers, Numbers]:
    numbers = block.numbers().to_numpy()
    return numbers, numbers[_links(reading, block.series(), numbers).owners]


def reading_of(part: Part, layout: Layout | None = None) -> Reading:
    """The file's reading, with which lines of a view continue a record across another stream's."""
    reading, lines = part.file.surveyed, part.chosen
    reading = replace(reading, layout=layout or reading.layout)
    if not reading.layout.stream or not lines or lines.is_contiguous:
        return reading
    near = part.only(lines.widened(REACH) & part.file.lines)
    return replace(
        reading, continuing=_among(near, reading, partial(_later_lines, lines)).serialize()
    )


def holds_the_end(part: Part) -> bool:
    """Whether the part has the last line of the original file."""
    file = part.file
    return part.chosen is None or (
        part.chosen.stop == file.lines.stop and not file.surveyed.lacks_the_end
    )


def record_blocks(part: Part, reading: Reading) -> Iterator[Block]:
    """The part's lines in blocks that each hold whole records."""
    lines, start = part.lines, part.lines.start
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


def continuing(reading: Reading) -> LineSet:
    return LineSet.from_bytes(reading.continuing) if reading.continuing else LineSet()


def flags_of(lines: LineSet, numbers: Numbers) -> Flags:
    """Which of these ascending numbers are in the set."""
    held = lines.within(int(numbers[0]), int(numbers[-1]) + 1) if len(numbers) else lines
    return np.isin(numbers, np.frombuffer(held.to_array(), np.int64))


def _among(part: Part, reading: Reading, choose: Callable[[Numbers, Positions], Flags]) -> LineSet:
    """The lines that `choose` picks, from their numbers and the records that they are in."""
    work = partial(_chosen_in, reading, choose)
    return LineSet.join(part.scan("Reading", work, record_blocks(part, reading)))


def _chosen_in(
    reading: Reading, choose: Callable[[Numbers, Positions], Flags], block: Block
) -> LineSet:
    numbers = block.numbers().to_numpy()
    return block.where(pl.Series(choose(numbers, _links(reading, block.series(), numbers).owners)))


def _records_that_hold(lines: LineSet, numbers: Numbers, owners: Positions) -> Flags:
    return np.isin(owners, owners[flags_of(lines, numbers)])


def _later_lines(lines: LineSet, numbers: Numbers, owners: Positions) -> Flags:
    """Those of `lines` that are not the first of them in their record."""
    is_later = flags_of(lines, numbers)
    held = np.flatnonzero(is_later)
    is_later[held[np.unique(owners[held], return_index=True)[1]]] = False
    return is_later


def _links(reading: Reading, lines: pl.Series, numbers: Numbers) -> Links:
    known = flags_of(continuing(reading), numbers) if reading.continuing else None
    return links_of(reading.layout, lines, follows_on(numbers), known)


def _between_records(links: Links) -> Flags:
    """The lines above which no record that goes on below has begun."""
    earliest = np.minimum.accumulate(links.owners[::-1])[::-1]
    return np.asarray(earliest >= np.arange(len(earliest)))


def _context(layout: Layout) -> int:
    """How many lines on either side decide whether a record reaches across a line."""
    return REACH + 1 if layout.stream or layout.other else 1
