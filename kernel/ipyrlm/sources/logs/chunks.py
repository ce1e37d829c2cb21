"""Cutting a log into pieces that fit a model's window, between records."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.records import starts_and_lengths


def chunks(parts: Sequence[Part], max_chars: int) -> Iterator[list[Part]]:
    """Each piece is as long as fits. A record that is too long by itself is a piece by itself."""
    pieces: list[Part] = []
    opened = 0  # Characters before the piece that is being filled.
    passed = 0
    for part in parts:
        lines = part.lines
        first, previous = lines.start, (lines.start, passed)
        for numbers, offsets in _boundaries(part, passed):
            numbers, offsets = [previous[0], *numbers], [previous[1], *offsets]
            # The last line of a piece needs no newline.
            while offsets[-1] > opened + max_chars + 1:
                cut = max(bisect_right(offsets, opened + max_chars + 1) - 1, 0)
                cut += offsets[cut] == opened
                if taken := lines.within(first, numbers[cut]):
                    pieces.append(part.only(taken))
                yield pieces
                pieces, first, opened = [], numbers[cut], offsets[cut]
            previous = numbers[-1], offsets[-1]
        passed = previous[1]
        if rest := lines.within(first, lines.stop):
            pieces.append(part.only(rest))
    if pieces:
        yield pieces


def _boundaries(part: Part, passed: int) -> Iterator[tuple[list[int], list[int]]]:
    """Each line that a piece may start at, with the characters before it; then the part's end."""
    previous = 0
    for frame in part.scan("Measuring", partial(starts_and_lengths, part.file.reading)):
        length = pl.col("length").cast(pl.Int64) + 1
        frame = frame.with_columns(offset=length.cum_sum() - length + passed)
        gap = pl.col("line") != pl.col("line").shift(fill_value=previous) + 1
        starts = frame.filter(pl.col("start") | gap)
        yield starts["line"].to_list(), starts["offset"].to_list()
        previous, passed = frame["line"][-1], frame["offset"][-1] + frame["length"][-1] + 1
    yield [previous + 1], [passed]
