"""A file's line index: the byte offset and the line number at which each page starts."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.io.blocks import FilePage
from ipyrlm.sources.origin import changed

PAGE_BYTES = 256 * 2**10
MAX_LINE_BYTES = 64 * 2**20
MIN_BYTES_FOR_NUMPY = 32 * 2**20
"""From this size on, numpy's faster counting makes up for the time that its import takes."""


class Index(Struct, frozen=True):
    """Page `i` starts at `offsets[i]` with line `firsts[i]`. The last entries mark the end."""

    offsets: "array[int]"
    firsts: "array[int]"

    def pages(self, wanted: LineSet | None, stored: LineSet | None) -> Iterator[FilePage]:
        """The pages that hold wanted lines. None stands for every line."""
        start = 0 if wanted is None else max(bisect_right(self.firsts, wanted.start) - 1, 0)
        for page in range(start, len(self.firsts) - 1):
            first, stop = self.firsts[page], self.firsts[page + 1]
            if wanted is not None and first >= wanted.stop:
                return
            held = LineSet.span(first, stop) if stored is None else stored.within(first, stop)
            if chosen := held if wanted is None else held & wanted:
                offset = self.offsets[page]
                yield FilePage(offset, self.offsets[page + 1] - offset, held, chosen)

    def save(self, path: Path) -> None:
        path.write_bytes((self.offsets + self.firsts).tobytes())

    @staticmethod
    def load(path: Path, size: int) -> "Index | None":
        """The saved index of `size` bytes of lines; None if it is damaged."""
        data = path.read_bytes()
        both = array("q", b"" if len(data) % 16 else data)
        index = Index(both[: len(both) // 2], both[len(both) // 2 :])
        return index if both and index.offsets[-1] == size else None


def build_index(name: str, path: Path, size: int, advance: Callable[[int], None]) -> Index:
    index = Index(array("q", [0]), array("q", [1]))
    buffer = bytearray(PAGE_BYTES)
    view, count_newlines = memoryview(buffer), _newline_counter(buffer, size)
    done = 0
    with path.open("rb", buffering=0) as file:
        while done < size:
            length = file.readinto(view[: size - done])
            if not length:
                raise changed(name, "was truncated")
            if newlines := count_newlines(length):
                index.offsets.append(done + buffer.rfind(b"\n", 0, length) + 1)
                index.firsts.append(index.firsts[-1] + newlines)
            done += length
            if done - index.offsets[-1] > MAX_LINE_BYTES:
                raise SourceError(
                    f"Line {index.firsts[-1]:,} of {name} is over the limit of "
                    f"{MAX_LINE_BYTES >> 20} MiB. Break it up (for a JSON array: jq -c '.[]')."
                )
            advance(done)
    if index.offsets[-1] < size:
        index.offsets.append(size)
        index.firsts.append(index.firsts[-1] + 1)
    return index


def _newline_counter(buffer: bytearray, size: int) -> Callable[[int], int]:
    if size < MIN_BYTES_FOR_NUMPY:
        return lambda length: buffer.count(b"\n", 0, length)
    import numpy as np

    data, found = np.frombuffer(buffer, np.uint8), np.empty(len(buffer), np.bool_)
    newline = np.uint8(10)
    return lambda length: int(np.count_nonzero(np.equal(data, newline, found)[:length]))
