"""The unit of work: some pages of one file, and how their bytes become clean lines."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.formats.layout import COLOURS
from ipyrlm.sources.origin import changed

if TYPE_CHECKING:
    import polars as pl

_ESCAPES = re.compile(COLOURS.encode())
_BOM = "\ufeff".encode()


class Page(Struct, frozen=True):
    """Whole lines that lie together in a file."""

    offset: int
    size: int
    stored: LineSet
    """The numbers of those lines. They have gaps in an excerpt made for a child."""
    wanted: LineSet


class Block(Struct, frozen=True):
    name: str
    path: str
    encoding: str
    pages: list[Page]

    @property
    def size(self) -> int:
        return sum(page.size for page in self.pages)

    def read(self) -> Iterator[bytes]:
        """Each page, cleaned. Never mapped: a mapped file that is truncated kills the process."""
        try:
            with Path(self.path).open("rb", buffering=0) as file:
                for page in self.pages:
                    file.seek(page.offset)
                    data = file.read(page.size)
                    if len(data) < page.size:
                        raise changed(self.name, "was truncated")
                    yield clean(data, self.encoding)
        except OSError as error:
            raise changed(self.name, f"can no longer be read ({error.strerror})") from error

    def lines(self) -> list[str]:
        """The wanted lines, without the cost of importing Polars."""
        wanted: list[str] = []
        for page, data in zip(self.pages, self.read(), strict=True):
            lines = data.split(b"\n")
            self.expect(len(page.stored), len(lines) - 1)
            chosen = compress(lines, page.stored.flags_of(page.wanted))
            wanted += [line.decode(errors="replace") for line in chosen]
        return wanted

    def series(self, pages: Iterable[bytes] | None = None) -> "pl.Series":
        """The wanted lines, from `pages` if they have been read already."""
        series = split(pages or self.read())
        flags = self.flags(len(series))
        return series if flags is None else series.filter(_mask(flags))

    def flags(self, lines_read: int) -> bytes | None:
        """Which of the lines that were read are wanted; None if all are."""
        self.expect(sum(len(page.stored) for page in self.pages), lines_read)
        if all(page.wanted == page.stored for page in self.pages):
            return None
        return b"".join(page.stored.flags_of(page.wanted) for page in self.pages)

    def numbers(self) -> "pl.Series":
        import numpy as np
        import polars as pl

        pieces = []
        for page in self.pages:
            wanted = page.wanted
            if wanted.unbroken:
                pieces.append(np.arange(wanted.start, wanted.stop))
            else:
                bits = np.unpackbits(np.frombuffer(wanted.packed, np.uint8), bitorder="little")
                pieces.append(np.flatnonzero(bits) + wanted.start)
        return pl.Series("line", np.concatenate(pieces), pl.Int64)

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        lines = pl.DataFrame({"line": self.numbers(), "text": self.series()})
        return lines.select(pl.lit(self.name).alias("file"), "line", "text")

    def where(self, mask: "pl.Series") -> LineSet:
        """The numbers of the wanted lines for which `mask` is true."""
        return self.pick(mask.to_numpy().tobytes() if _has_numpy() else bytes(mask.to_list()))

    def pick(self, flags: bytes) -> LineSet:
        picked, start = [], 0
        for page in self.pages:
            stop = start + len(page.wanted)
            picked.append(page.wanted.pick(flags[start:stop]))
            start = stop
        return LineSet.join(picked)

    def expect(self, indexed: int, found: int) -> None:
        if indexed != found:
            raise changed(self.name, "was rewritten")


def split(pieces: Iterable[bytes | bytearray | memoryview]) -> "pl.Series":
    """The lines of pieces that each end in a newline."""
    import polars as pl

    # The first line is ours: Polars would take data that starts with x^ to be compressed.
    data = b"".join([b"\n", *pieces])
    try:
        lines = pl.read_lines(data)
    except pl.exceptions.ComputeError:
        lines = pl.read_lines(data.decode(errors="replace").encode())
    return lines.to_series().slice(1).rechunk()


def _has_numpy() -> bool:
    """It is faster, but not worth importing for a file so small that indexing did without it."""
    return "numpy" in sys.modules


def _mask(flags: bytes) -> "pl.Series":
    import polars as pl

    if not _has_numpy():
        return pl.Series(list(flags), dtype=pl.UInt8).cast(pl.Boolean)
    import numpy as np

    return pl.Series(np.frombuffer(flags, np.bool_))


def clean(data: bytes, encoding: str) -> bytes:
    """The same lines in UTF-8, each ending in a bare newline, without NULs, colours or a BOM."""
    if encoding != "utf-8" and not data.isascii():
        data = data.decode(encoding, "replace").encode()
    if not data.endswith(b"\n"):
        data += b"\n"
    # A search for one byte is many times faster than a replacement that finds nothing.
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    if b"\xef" in data:
        data = data.replace(_BOM, b"")
    if b"\x1b" in data:
        data = _ESCAPES.sub(b"", data)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
        if b"\r" in data:
            data = b"\n".join([line.rstrip(b"\r") for line in data.split(b"\n")])
    return data


def decoded(data: bytes, encoding: str) -> list[str]:
    return clean(data, encoding).decode(errors="replace").split("\n")[:-1] if data else []
