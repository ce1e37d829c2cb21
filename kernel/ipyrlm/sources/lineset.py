"""A set of line numbers, one bit a line, so that a view of any size costs next to no memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

_TO_DIGITS = bytes.maketrans(b"\0\1", b"01")
_TO_FLAGS = bytes.maketrans(b"01", b"\0\1")


@dataclass(frozen=True, repr=False)
class LineSet:
    """Holds `start + i` for each bit `i` that is set. The lowest bit is, unless the set is empty.

    "Flags" are the same thing spelled out for other libraries: a byte for each line, 0 or 1.
    """

    start: int = 0
    bits: int = 0

    @staticmethod
    def from_bits(start: int, bits: int) -> "LineSet":
        if not bits:
            return LineSet()
        unset = 0 if bits & 1 else (bits & -bits).bit_length() - 1
        return LineSet(start + unset, bits >> unset)

    @staticmethod
    def span(start: int, stop: int) -> "LineSet":
        return LineSet(start, (1 << stop - start) - 1) if start < stop else LineSet()

    @staticmethod
    def of(ascending: Iterable[int]) -> "LineSet":
        numbers = list(ascending)
        if not numbers:
            return LineSet()
        start = numbers[0]
        packed = bytearray((numbers[-1] - start) // 8 + 1)
        for number in numbers:
            packed[number - start >> 3] |= 1 << (number - start & 7)
        return LineSet(start, int.from_bytes(packed, "little"))

    @staticmethod
    def join(ascending: Iterable["LineSet"]) -> "LineSet":
        """The union of sets that each lie wholly after the one before."""
        start, joined = 0, bytearray()
        for piece in filter(None, ascending):
            start = start if joined else piece.start
            index, shift = divmod(piece.start - start, 8)
            bits = piece.bits << shift | (joined.pop() if index < len(joined) else 0)
            joined += bytes(index - len(joined))
            joined += bits.to_bytes((bits.bit_length() + 7) // 8, "little")
        return LineSet(start, int.from_bytes(joined, "little"))

    @property
    def stop(self) -> int:
        return self.start + self.bits.bit_length()

    @property
    def unbroken(self) -> bool:
        return len(self) == self.bits.bit_length()

    @cached_property
    def packed(self) -> bytes:
        return self.bits.to_bytes((self.bits.bit_length() + 7) // 8, "little")

    def __bool__(self) -> bool:
        return bool(self.bits)

    def __len__(self) -> int:
        return self.bits.bit_count()

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.runs())

    def __repr__(self) -> str:
        return f"<{len(self)} lines in [{self.start}, {self.stop})>"

    def __and__(self, other: "LineSet") -> "LineSet":
        start = max(self.start, other.start)
        return LineSet.from_bits(start, self.aligned(start) & other.aligned(start))

    def aligned(self, start: int) -> int:
        """The bits, with the lowest standing for line `start`."""
        shift = start - self.start
        return self.bits >> shift if shift >= 0 else self.bits << -shift

    def runs(self) -> Iterator[range]:
        if self and self.unbroken:
            yield range(self.start, self.stop)
            return
        for busy in re.finditer(rb"[^\0]+", self.packed):
            base = self.start + 8 * busy.start()
            for run in re.finditer("1+", f"{int.from_bytes(busy[0], 'little'):b}"[::-1]):
                yield range(base + run.start(), base + run.end())

    def within(self, start: int, stop: int) -> "LineSet":
        """The numbers from `start` up to `stop`, at a cost set by that distance alone."""
        start, stop = max(start, self.start), min(stop, self.stop)
        if start >= stop:
            return LineSet()
        index, shift = divmod(start - self.start, 8)
        bits = int.from_bytes(self.packed[index : (stop - self.start) // 8 + 1], "little") >> shift
        return LineSet.from_bits(start, bits & (1 << stop - start) - 1)

    def at(self, position: int) -> int:
        """The number at this position, counting from 0."""
        number, bits = self.start, self.bits
        while (half := bits.bit_length() // 2) > 0:
            low = bits & (1 << half) - 1
            if position < (below := low.bit_count()):
                bits = low
            else:
                number, bits, position = number + half, bits >> half, position - below
        return number

    def slice(self, start: int, stop: int) -> "LineSet":
        start, stop = max(start, 0), min(stop, len(self))
        return self.within(self.at(start), self.at(stop - 1) + 1) if start < stop else LineSet()

    def take(self, ascending: Iterable[int]) -> "LineSet":
        """The numbers at these positions."""
        if self.unbroken:
            return LineSet.of(self.start + position for position in ascending)
        step = 4096
        pieces = (self.within(first, first + step) for first in range(self.start, self.stop, step))
        taken, piece, passed = [], LineSet(), 0
        for position in ascending:
            while position >= passed + len(piece):
                passed, piece = passed + len(piece), next(pieces)
            taken.append(piece.at(position - passed))
        return LineSet.of(taken)

    def widened(self, reach: int) -> "LineSet":
        """With every number that is within `reach` of one of these."""
        bits, width = self.bits, 1
        while width < 2 * reach + 1:
            step = min(width, 2 * reach + 1 - width)
            bits, width = bits | bits << step, width + step
        return LineSet.from_bits(self.start - reach, bits)

    def pick(self, flags: bytes) -> "LineSet":
        """The numbers whose flag is set, given one flag for each."""
        if self.unbroken:
            return LineSet.from_bits(self.start, int(b"0" + flags[::-1].translate(_TO_DIGITS), 2))
        return LineSet.of(compress(self, flags))

    def flags_of(self, subset: "LineSet") -> bytes:
        """The reverse of `pick`."""
        if self.unbroken:
            digits = f"{subset.aligned(self.start):0{len(self)}b}"
            return digits[::-1].encode().translate(_TO_FLAGS)[: len(self)]
        members = set(subset)
        return bytes(number in members for number in self)
