"""Lines in an order of their own, as a list of places that goes to disk once it is long."""

import weakref
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import groupby
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.records import LINE_BITS

Places = NDArray[np.int64]
"""Each is the position of a file among an order's `files`, and below that a line."""

MAX_HELD_BYTES = 8 * 2**20
BATCH = 2**18


class _Store:
    def __init__(self, batches: Iterable[Places]) -> None:
        self._file = SpooledTemporaryFile(MAX_HELD_BYTES)  # noqa: SIM115 (closed with its owner)
        self._lock = Lock()  # A pager reads from another thread.
        weakref.finalize(self, self._file.close)
        self.length = sum(self._file.write(places.tobytes()) for places in batches) // 8

    def read(self, span: range) -> Places:
        with self._lock:
            self._file.seek(8 * span.start)
            return np.frombuffer(self._file.read(8 * len(span)), np.int64)


class LineOrder:
    def __init__(self, files: Sequence[str], batches: Iterable[Places]) -> None:
        self.files = files
        self._store = _Store(batches)
        self._span = range(self._store.length)

    @staticmethod
    def load(files: Sequence[str], path: Path) -> "LineOrder":
        with path.open("rb") as saved:
            chunks = iter(lambda: saved.read(8 * BATCH), b"")
            return LineOrder(files, (np.frombuffer(chunk, np.int64) for chunk in chunks))

    def save(self, path: Path) -> None:
        with path.open("wb") as saved:
            saved.writelines(places.tobytes() for places in self.batches())

    def __len__(self) -> int:
        return len(self._span)

    def batches(self, size: int = BATCH) -> Iterator[Places]:
        size = min(size, BATCH)
        return (self._store.read(self._span[at : at + size]) for at in range(0, len(self), size))

    def slice(self, start: int, stop: int) -> "LineOrder":
        part = copy(self)
        part._span = self._span[start:stop]
        return part

    def take(self, positions: Sequence[int]) -> "LineOrder":
        """The lines at these positions, which ascend."""
        wanted = LineSet(positions)

        def taken() -> Iterator[Places]:
            start = 0
            for places in self.batches():
                yield places[numbers_of(wanted.within(start, start + len(places))) - start]
                start += len(places)

        return LineOrder(self.files, taken())

    def only(self, lines: Mapping[str, LineSet]) -> "LineOrder":
        def kept(places: Places) -> Places:
            own = self.lines_of(places)
            found = {file: own[file] & lines[file] for file in own.keys() & lines.keys()}
            return places[np.isin(places, self.places_of(found))]

        return LineOrder(self.files, map(kept, self.batches()))

    def lines(self) -> dict[str, LineSet]:
        """Each file that has some of the lines, with their numbers."""
        found: dict[str, LineSet] = {}
        for places in self.batches():
            for file, own in self.lines_of(places).items():
                found[file] = found.get(file, LineSet()) | own
        return found

    def runs(self) -> Iterator[tuple[str, int, int]]:
        """The file and the first and last numbers of each run of consecutive lines."""
        places = (place for batch in self.batches() for place in batch.tolist())
        done = 0
        # All the places of a run are the same distance from their positions.
        for distance, run in groupby(place - position for position, place in enumerate(places)):
            file, first = divmod(distance + done, 2**LINE_BITS)
            done += (length := sum(1 for _ in run))
            yield self.files[file], first, first + length - 1

    def arranged(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows that each have the `file` and `line` of a different one of its lines, in order."""
        if rows.is_empty():
            return rows
        files = pl.col("file").cast(pl.Enum(self.files)).to_physical().cast(pl.Int64)
        own = rows.select(files * 2**LINE_BITS + pl.col("line")).to_series().to_numpy()
        by_place, found = np.argsort(own), []
        own = own[by_place]
        for places in self.batches():
            at = np.searchsorted(own, places).clip(max=len(own) - 1)
            found.append(by_place[at[own[at] == places]])
        return rows[np.concatenate(found)]

    def ranks(self, files: Sequence[str]) -> pl.DataFrame:
        """Each line's `_rank`, and its `_place` among these files, which have all the lines."""
        positions = {file: position for position, file in enumerate(files)}
        moved = np.array([positions.get(file, 0) << LINE_BITS for file in self.files])
        places = np.concatenate([np.empty(0, np.int64), *self.batches()])
        places = moved[places >> LINE_BITS] + places % 2**LINE_BITS
        return pl.DataFrame({"_place": places}).with_row_index("_rank")

    def lines_of(self, places: Places) -> dict[str, LineSet]:
        places = np.sort(places)
        starts = np.flatnonzero(np.diff(places >> LINE_BITS)) + 1
        return {
            self.files[own[0] >> LINE_BITS]: LineSet(array("Q", (own % 2**LINE_BITS).tobytes()))
            for own in np.split(places, starts)
        }

    def places_of(self, lines: Mapping[str, LineSet]) -> Places:
        found = [
            numbers_of(lines[file]) + (position << LINE_BITS)
            for position, file in enumerate(self.files)
            if file in lines
        ]
        return np.concatenate([np.empty(0, np.int64), *found])


def numbers_of(lines: LineSet) -> Places:
    return np.frombuffer(lines.to_array(), np.int64)
