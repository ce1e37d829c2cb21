"""A file's line index: the byte offset and the line number at which each page starts."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path

import stringzilla
from msgspec import Struct

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.cache import checksum
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.io.blocks import FilePage
from ipyrlm.sources.origin import changed

PAGE_BYTES = 256 * 2**10
MAX_LINE_BYTES = 64 * 2**20
_HOLE_IN_A_LINE = re.compile(rb"[^\0\r\n]\0{16}")


class Index(Struct, frozen=True):
    """Page `i` starts at `offsets[i]` with line `firsts[i]`. The last entries mark the end."""

    offsets: "array[int]"
    firsts: "array[int]"
    checksum: str = ""
    """Of all the bytes, to tell a file that was written again unchanged."""
    cut_by_holes: int = 0
    """How many lines have a run of NULs after some text, as a crash leaves."""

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
        facts = f"{self.checksum} {self.cut_by_holes}\n".encode()
        path.write_bytes(facts + (self.offsets + self.firsts).tobytes())

    @staticmethod
    def load(path: Path) -> "Index":
        facts, _, numbers = path.read_bytes().partition(b"\n")
        both, (summed, holes) = array("q", numbers), facts.decode().split()
        return Index(both[: len(both) // 2], both[len(both) // 2 :], summed, int(holes))


def build_index(name: str, path: str, size: int, advance: Callable[[int], None]) -> Index:
    offsets, firsts = array("q", [0]), array("q", [1])
    holes = 0

    def pages() -> Iterator[bytes]:
        nonlocal holes
        done = line_bytes = 0
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (faster, for many small files)
            while done < size:
                if not (page := file.read(min(PAGE_BYTES, size - done))):
                    raise changed(name, "was truncated")
                if newlines := stringzilla.count(page, b"\n"):
                    offsets.append(done + page.rfind(b"\n") + 1)
                    firsts.append(firsts[-1] + newlines)
                    line_bytes = done + len(page) - offsets[-1]
                else:
                    # NULs do not count: truncating a file under its writer leaves a hole of them.
                    line_bytes += len(page) - page.count(0)
                if line_bytes > MAX_LINE_BYTES:
                    raise SourceError(
                        f"Line {firsts[-1]:,} of {name} is over the limit of "
                        f"{MAX_LINE_BYTES >> 20} MiB. Break it up."
                    )
                if 0 in page and page.strip(b"\0"):
                    holes += len(_HOLE_IN_A_LINE.findall(page))
                done += len(page)
                advance(done)
                yield page

    summed = checksum(pages())
    if offsets[-1] < size:
        offsets.append(size)
        firsts.append(firsts[-1] + 1)
    return Index(offsets, firsts, summed, holes)
