"""A block is the unit of work on a log: some pages of one file, read as clean lines."""

from array import array
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING

import stringzilla
from msgspec import Struct

from ipyrlm.sources.decoding import clean_lines
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.origin import changed

if TYPE_CHECKING:
    import polars as pl

_LONG = 2**20


class FilePage(Struct, frozen=True):
    """A range of a file's bytes that holds whole lines."""

    offset: int
    size: int
    stored: LineSet
    """The numbers of those lines. They have gaps in an excerpt made for a child."""
    wanted: LineSet
    """Those of them that are in the view."""


class Block(Struct, frozen=True):
    name: str
    path: str
    encoding: str
    pages: list[FilePage]

    def read(self) -> Iterator[bytes]:
        """Each page's clean bytes. Not by mmap: truncating a mapped file kills the process."""
        try:
            with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123 (faster)
                for page in self.pages:
                    file.seek(page.offset)
                    data = (
                        file.read(page.size) if page.size < _LONG else _less_nuls(file, page.size)
                    )
                    if file.tell() < page.offset + page.size:
                        raise changed(self.name, "was truncated")
                    yield _clean_page(data, self.encoding)
        except OSError as error:
            raise changed(self.name, f"can no longer be read ({error.strerror})") from error

    def wanted_bytes(self) -> Iterator[bytes]:
        """For each page the wanted lines, each with its newline."""
        for page, data in zip(self.pages, self.read(), strict=True):
            if len(page.wanted) == len(page.stored):
                yield data
            elif page.stored.is_contiguous and page.wanted.is_contiguous:
                above = page.wanted.start - page.stored.start
                yield data[_after(data, above) : _after(data, above + len(page.wanted))]
            else:
                lines, wanted = data.split(b"\n"), page.stored.positions_of(page.wanted)
                self.check_line_count(len(page.stored), len(lines) - 1)
                yield b"\n".join([*map(lines.__getitem__, wanted), b""])

    def lines(self) -> list[str]:
        """The wanted lines, without the cost of importing Polars."""
        lines = b"".join(self.wanted_bytes()).decode(errors="replace").split("\n")[:-1]
        self.check_line_count(len(self), len(lines))
        return lines

    def series(self, pages: Iterable[bytes] | None = None) -> "pl.Series":
        """The wanted lines, from `pages` if they have been read already."""
        series = split_lines(pages or self.read())
        self.check_line_count(sum(len(page.stored) for page in self.pages), len(series))
        if len(series) == len(self):
            return series
        positions, before = [], 0
        for page in self.pages:
            positions.append(LineSet(page.stored.positions_of(page.wanted)).shift(before))
            before += len(page.stored)
        return series.gather(_as_series(LineSet.join(positions)))

    def __len__(self) -> int:
        return sum(len(page.wanted) for page in self.pages)

    def wanted(self) -> LineSet:
        return LineSet.join(page.wanted for page in self.pages)

    def numbers(self) -> "pl.Series":
        """The numbers of the wanted lines."""
        return _as_series(self.wanted()).alias("line")

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        lines = pl.DataFrame({"line": self.numbers(), "text": self.series()})
        return lines.select(pl.lit(self.name).alias("file"), "line", "text")

    def where(self, mask: "pl.Series") -> LineSet:
        """The numbers of the wanted lines for which `mask` is true."""
        return LineSet(array("Q", self.numbers().filter(mask).to_numpy().tobytes()))

    def check_line_count(self, indexed: int, found: int) -> None:
        if indexed != found:
            raise changed(self.name, "was rewritten")


def split_lines(pieces: Iterable[bytes | bytearray | memoryview]) -> "pl.Series":
    """The lines of pieces that each end in a newline."""
    return lines_after_first(b"".join([b"\n", *pieces]))


def lines_after_first(data: bytes) -> "pl.Series":
    """An empty line goes first, because Polars takes data that starts with x^ to be compressed."""
    import polars as pl

    try:
        lines = pl.read_lines(data)
    except pl.exceptions.ComputeError:
        lines = pl.read_lines(data.decode(errors="replace").encode())
    return lines.to_series().slice(1).rechunk()


def decode_lines(data: bytes, encoding: str) -> list[str]:
    return _clean_page(data, encoding).decode(errors="replace").split("\n")[:-1] if data else []


def _after(data: bytes, lines: int) -> int:
    """The offset at which so many lines have passed."""
    return len(data) - len(stringzilla.Str(data).split(b"\n", lines)[-1]) if lines else 0


def _less_nuls(file: IO[bytes], size: int) -> bytes:
    """A long page may be mostly a hole of NULs, which need not all be held at once."""
    pieces = (file.read(min(_LONG, size - done)) for done in range(0, size, _LONG))
    return b"".join(piece.translate(None, b"\0") if 0 in piece else piece for piece in pieces)


def _clean_page(data: bytes, encoding: str) -> bytes:
    """Clean UTF-8 in which the last line, too, ends in a newline."""
    if not data.endswith(b"\n"):
        data += b"\n"
    if encoding != "utf-8" and data.isascii():
        encoding = "utf-8"  # There is nothing to convert.
    return clean_lines(data, encoding, strip_controls=True)


def _as_series(numbers: LineSet) -> "pl.Series":
    import numpy as np
    import polars as pl

    return pl.Series(np.frombuffer(numbers.to_array(), np.int64))
