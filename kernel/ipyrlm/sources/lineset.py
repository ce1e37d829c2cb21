"""A set of line numbers as a compressed bitmap, so that a view of any size takes little memory."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from hashlib import sha256

from pyroaring import BitMap64, FrozenBitMap64

_MAX_NUMBER = 2**62
_LONG_SPAN = 2**24
_NUMBERS_AT_ONCE = 2**20


class LineSet(FrozenBitMap64):
    """An immutable set that iterates in ascending order. A position counts its members from 0."""

    @staticmethod
    def span(start: int, stop: int) -> "LineSet":
        return LineSet(range(start, stop))

    @staticmethod
    def join(sets: Iterable["LineSet"]) -> "LineSet":
        """The union, without holding all the sets at once."""
        joined = BitMap64()
        for lines in sets:
            joined |= lines
        return LineSet(joined)

    @staticmethod
    def from_bytes(data: bytes) -> "LineSet":
        """The reverse of `serialize`, for untrusted bytes: bad ones raise a ValueError."""
        if not data or (lines := LineSet.deserialize(data)).stop > _MAX_NUMBER:
            raise ValueError("these bytes are not a set of line numbers")
        return lines

    @property
    def start(self) -> int:
        return self.min() if self else 0

    @property
    def stop(self) -> int:
        return self.max() + 1 if self else 0

    @property
    def is_contiguous(self) -> bool:
        return len(self) == self.stop - self.start

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for equal sets, whereas the bytes of `serialize` depend on how a set was built."""
        boundaries, digest = self.boundaries(), sha256()
        for start in range(0, len(boundaries), _NUMBERS_AT_ONCE):
            digest.update(boundaries.slice(start, start + _NUMBERS_AT_ONCE).to_array())
        return digest.digest()

    def __repr__(self) -> str:
        return f"<{len(self)} lines in [{self.start}, {self.stop})>"

    def boundaries(self) -> "LineSet":
        """The start and the stop of each run of consecutive numbers."""
        return self ^ self.shift(1)

    def runs(self) -> Iterator[range]:
        boundaries = iter(self.boundaries())
        return map(range, boundaries, boundaries)

    def within(self, start: int, stop: int) -> "LineSet":
        """The numbers from `start` up to but not including `stop`."""
        start, stop = max(start, self.start), min(stop, self.stop)
        if stop - start < _LONG_SPAN:
            return self & LineSet.span(start, stop)
        # A span takes memory in proportion to its length, however few of these numbers lie in it.
        kept = BitMap64(self)
        kept.remove_range(0, start)
        kept.remove_range(stop, self.stop)
        return LineSet(kept)

    def slice(self, start: int, stop: int) -> "LineSet":
        """The numbers at positions `start` up to but not including `stop`."""
        start, stop = max(start, 0), min(stop, len(self))
        return self.within(self[start], self[stop - 1] + 1) if start < stop else LineSet()

    def take(self, positions: Iterable[int]) -> "LineSet":
        """The numbers at these positions."""
        if self.is_contiguous:
            return LineSet(positions).shift(self.start)
        return LineSet(self[position] for position in positions)

    def positions_of(self, subset: "LineSet") -> Iterable[int]:
        """The reverse of `take`."""
        if self.is_contiguous:
            return subset.shift(-self.start)
        return (position for position, number in enumerate(self) if number in subset)

    def widened(self, reach: int) -> "LineSet":
        """These numbers, and all within `reach` of one of them that are not negative."""
        lines, width = self, 1
        # Each step doubles the width that a number has been stretched to.
        while width < 2 * reach + 1:
            step = min(width, 2 * reach + 1 - width)
            lines, width = lines | lines.shift(step), width + step
        return lines.shift(-reach)
