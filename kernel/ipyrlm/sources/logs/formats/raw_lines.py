"""Lines left as bytes, for what can be read without making a string of each."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

MAX_WIDTH = 128
_CACHED_LINES = 1024  # Turning so few on their side stays in the processor's cache.


class RawLines(Struct, frozen=True):
    """Line `i`, with its newline, is `data[edges[i] : edges[i + 1]]`. Padding follows the last."""

    data: bytes
    edges: NDArray[np.intp]

    @staticmethod
    def of(pages: Iterable[bytes]) -> "RawLines":
        kept, edges, passed = [], [np.zeros(1, np.intp)], 0
        for page in pages:
            kept.append(page)
            edges.append(_newlines(page) + (passed + 1))
            passed += len(page)
        return RawLines(b"".join([*kept, bytes(MAX_WIDTH)]), np.concatenate(edges))

    @property
    def text(self) -> memoryview:
        return memoryview(self.data)[: self.edges[-1]]

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, line: int) -> str:
        return self.data[self.edges[line] : self.edges[line + 1] - 1].decode(errors="replace")

    def chosen(self, flags: NDArray[np.bool_]) -> bytes:
        """The lines whose flag is set, each with its newline."""
        cuts = self.edges[np.flatnonzero(np.diff(flags, prepend=False, append=False))].tolist()
        return b"".join(map(self.data.__getitem__, map(slice, cuts[::2], cuts[1::2])))

    def columns(self, width: int) -> NDArray[np.uint8]:
        """Row `i` has the i-th byte of every line. A short line runs on into the next."""
        windows = np.ndarray(self.edges[-1], f"V{width}", self.data, strides=1)
        heads = windows[self.edges[:-1]].view(np.uint8).reshape(-1, width)
        columns = np.empty((width, len(self)), np.uint8)
        for start in range(0, len(self), _CACHED_LINES):
            columns[:, start : start + _CACHED_LINES] = heads[start : start + _CACHED_LINES].T
        return columns


def _newlines(page: bytes) -> NDArray[np.intp]:
    found = np.frombuffer(page, np.uint8) == ord("\n")
    # Eight bytes at a time is twice as fast, and will do unless two newlines are that close.
    packed = np.packbits(found, bitorder="little")
    busy = np.flatnonzero(packed != 0)
    bits = packed[busy]
    below = bits - np.uint8(1)
    return np.flatnonzero(found) if (bits & below).any() else busy * 8 + np.bitwise_count(below)
