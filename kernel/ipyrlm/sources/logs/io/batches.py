"""A batch is lines that share one layout, and are parsed and stored together.

It is a large file, a section of one, or many small files, for each of which a pass of its own would
cost more than its lines do. It is read in loads that each hold whole records.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
from msgspec import Struct

from ipyrlm.sources.cache import Cache, code_digest, digest, folder_of
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.locations import series_of
from ipyrlm.sources.logs.formats.layout import Hints, Layout
from ipyrlm.sources.logs.io import file as log_file
from ipyrlm.sources.logs.io.blocks import Block
from ipyrlm.sources.logs.io.edges import continuing, holds_the_end, reading_of, record_blocks
from ipyrlm.sources.logs.io.file import SMALL_BYTES, LogFile, weight
from ipyrlm.sources.logs.io.parts import Part

MAX_BYTES = 128 * 2**20
"""Of small files in one batch, all of which are parsed again if one of them changes."""


class Piece(Struct, frozen=True):
    """The lines of one part from `start` up to `stop`."""

    position: int
    """Of the part, among those of the log or view."""
    part: Part
    start: int
    stop: int
    is_leftover: bool = False
    """Whether these are the first lines of a rotation, and go on from the piece before."""


class Stretch(Struct, frozen=True):
    piece: int
    """A position in the batch."""
    block: Block
    continuing: LineSet
    is_leftover: bool


class Load(Struct, frozen=True):
    stretches: list[Stretch]
    of_whole_files: bool


@dataclass(frozen=True)
class Batch:
    layout: Layout
    hints: Hints
    pieces: list[Piece]

    @cached_property
    def identity(self) -> str:
        """A digest of everything that decides its rows."""
        pieces = []
        for piece in self.pieces:
            file, chosen = piece.part.file, piece.part.chosen
            lines = chosen if chosen is None else chosen.fingerprint
            pieces.append((file.origin.revision, file.encoding, piece.start, piece.stop, lines))
        return digest(code_digest(), msgspec.json.encode([self.layout, self.hints]), pieces)

    @property
    def cache(self) -> Cache:
        return cache_of([piece.part.file for piece in self.pieces])

    def loads(self, layout: Layout) -> Iterator[Load]:
        """`layout` may be its own, or one that extends it."""
        of_whole_files = all(piece.part.chosen is None for piece in self.pieces)
        stretches: list[Stretch] = []
        size = 0
        for position, piece in enumerate(self.pieces):
            part = piece.part.only(piece.part.lines.within(piece.start, piece.stop))
            reading = reading_of(part, layout)
            known = continuing(reading)
            for number, block in enumerate(record_blocks(part, reading)):
                is_leftover = piece.is_leftover and not number
                if (size >= log_file.BLOCK_BYTES or number) and not is_leftover:
                    yield Load(stretches, of_whole_files)
                    stretches, size = [], 0
                within = known.within(block.pages[0].wanted.start, block.pages[-1].wanted.stop)
                stretches.append(Stretch(position, block, within, is_leftover))
                size += sum(map(weight, block.pages))
        if stretches:
            yield Load(stretches, of_whole_files)


def batches_of(parts: Sequence[Part]) -> list[Batch]:
    batches: list[Batch] = []
    room = 0
    leftovers = leftovers_of(parts)
    carried = {piece.position: piece.stop for piece in leftovers.values()}
    for position, part in enumerate(parts):
        if part.chosen is not None and not part.chosen:
            continue
        reading, own = part.file.surveyed, part.file.likely_size
        first = max(reading.first_record, carried.get(position, 1))
        for start, stop, layout in reading.sections:
            batch = Batch(layout, reading.hints, [])
            is_alike = batches and replace(batches[-1], pieces=[]) == batch
            if not is_alike or own > min(SMALL_BYTES, room):
                batches.append(batch)
                room = MAX_BYTES if own <= SMALL_BYTES else 0
            batches[-1].pieces.append(Piece(position, part, max(start, first), stop))
            room -= own
        if position in leftovers:
            batches[-1].pieces.append(leftovers[position])
    return batches


def cache_of(files: Sequence[LogFile]) -> Cache:
    """What is made of several files has its own folder, as a child may be granted that of one."""
    locations = list(dict.fromkeys(file.origin.location for file in files))
    return files[0].cache if len(locations) == 1 else Cache(folder_of(digest(locations)), "")


def leftovers_of(parts: Sequence[Part]) -> dict[int, Piece]:
    """For each part whose last record may go on in the next rotation, the top of that."""
    if not any(part.file.surveyed.leftover for part in parts):
        return {}
    leftovers, latest = {}, dict[str, int]()
    for position, part in enumerate(parts):
        reading, series = part.file.surveyed, series_of(part.file.name)
        if reading.leftover and series in latest:
            earlier = parts[latest[series]]
            are_joined = (part.chosen is None or 1 in part.chosen) and holds_the_end(earlier)
            if are_joined and earlier.file.surveyed.layout == reading.layout:
                leftovers[latest[series]] = Piece(position, part, 1, reading.leftover + 1, True)
        latest[series] = position
    return leftovers
