"""Cutting a log, between its records, into chunks that each fit in one call to a model."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import polars as pl

from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.io.edges import reading_of, record_blocks, starts_and_lengths
from ipyrlm.sources.logs.io.parts import Part


def chunks(parts: Sequence[Part], max_chars: int) -> Iterator[list[Part]]:
    """Each chunk is as long as fits. A record that is too long for any is a chunk by itself."""
    room = max_chars + 1  # The last line of a chunk needs no newline.
    chunk: list[Part] = []
    # An offset is a number of characters from the start of the first part.
    chunk_offset = part_offset = 0
    for part in parts:
        lines = part.lines
        first, previous = lines.start, (lines.start, part_offset)
        for numbers, offsets in _places_to_cut(part, part_offset):
            # The best cut may be the last place of the block before.
            numbers, offsets = [previous[0], *numbers], [previous[1], *offsets]
            while offsets[-1] > chunk_offset + room:
                cut = max(bisect_right(offsets, chunk_offset + room) - 1, 0)
                if offsets[cut] == chunk_offset:  # Not even one record fits.
                    cut += 1
                if taken := lines.within(first, numbers[cut]):
                    chunk.append(part.only(taken))
                yield chunk
                chunk, first, chunk_offset = [], numbers[cut], offsets[cut]
            previous = numbers[-1], offsets[-1]
        part_offset = previous[1]
        if rest := lines.within(first, lines.stop):
            chunk.append(part.only(rest))
    if chunk:
        yield chunk


def merged_chunks(
    parts: Sequence[Part], lines: Iterable[tuple[str, int, int]], max_chars: int
) -> Iterator[tuple[int, int]]:
    """The positions at which chunks start and stop, given each line's file, number and length."""
    starts = {
        part.file.name: LineSet.join(LineSet(numbers) for numbers, _ in _places_to_cut(part, 0))
        for part in parts
        if len(part)
    }
    chunk = record = position = size = record_size = 0
    for file, number, length in lines:
        if number in starts[file]:
            record, record_size = position, 0
        size, record_size, position = size + length + 1, record_size + length + 1, position + 1
        if size > max_chars + 1 and record > chunk:
            yield chunk, record
            chunk, size = record, record_size
    if position:
        yield chunk, position


def _places_to_cut(part: Part, offset: int) -> Iterator[tuple[list[int], list[int]]]:
    """For each block, the numbers and offsets of the lines that start a record or follow a gap.

    The end of the part comes last.
    """
    previous, reading = 0, reading_of(part)
    blocks = record_blocks(part, reading)
    for frame in part.scan("Measuring", partial(starts_and_lengths, reading), blocks):
        length = pl.col("length").cast(pl.Int64) + 1
        frame = frame.with_columns(offset=length.cum_sum() - length + offset)
        starts = frame.filter("start")
        yield starts["line"].to_list(), starts["offset"].to_list()
        previous, offset = frame["line"][-1], frame["offset"][-1] + frame["length"][-1] + 1
    yield [previous + 1], [offset]
