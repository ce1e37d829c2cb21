"""One file of a log, as it was when opened. Slow work, such as indexing, is done on demand."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.sources.cache import Cache, checksum, folder_of
from ipyrlm.sources.decoding import choose_encoding
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.locations import series_of
from ipyrlm.sources.logs.formats import documents
from ipyrlm.sources.logs.formats.layout import Hints, Layout
from ipyrlm.sources.logs.io.blocks import Block, FilePage, decode_lines
from ipyrlm.sources.logs.io.index import Index, build_index
from ipyrlm.sources.origin import Origin, changed

BLOCK_BYTES = 8 * 2**20
HEAD_BYTES = 256 * 2**10
SMALL_BYTES = 2 * 2**20
"""A file up to this size is read whole for its card, and its index is not worth caching."""
OPENING_BYTES = 4 * 2**10

_END = 2**62

Conversion = Literal["", "carriage returns", "documents"]
"""What is turned into lines in a file that has none to read as they stand."""


class Options(Struct, frozen=True):
    """What the user passed to `rlm_open`."""

    format: str | None = None
    encoding: str | None = None
    tz: str | None = None
    year: int | None = None
    dayfirst: bool | None = None

    @property
    def as_text(self) -> bool:
        """Whether a JSON document is to be left as it is."""
        return self.format is not None and "json" not in str(self.format).lower()


class Reading(Struct, frozen=True):
    """How a file's lines become records."""

    layout: Layout
    hints: Hints
    first_record: int = 1
    """A line number. The lines above it are a banner, or the names of the columns."""
    banner: int = 0
    """How many of those are neither blank nor names of columns."""
    leftover: int = 0
    """How many lines at the top must be read with the last records of an earlier rotation."""
    overhang: int = 0
    """How many of those come before any record of this file."""

    # These take a pass over the whole file.
    later_layouts: tuple[tuple[int, Layout], ...] = ()
    """Each line at which the columns or the date change, with the layout from there on."""
    continuing: bytes = b""
    """A serialized `LineSet` of the lines that only their context shows to continue a record.

    In a table they begin within a cell. In a view of several streams they may follow a gap.
    """
    lacks_the_end: bool = False
    """Whether this is a child's copy that stops short of the file's last line."""

    @property
    def sections(self) -> list[tuple[int, int, Layout]]:
        """Each layout, after the lines at which it starts and stops."""
        changes = [(self.first_record, self.layout), *self.later_layouts, (_END, self.layout)]
        return [(start, stop, layout) for (start, layout), (stop, _) in pairwise(changes)]


class Readings(Protocol):
    """The files of one log, which are all read alike."""

    def sampled(self, file: "LogFile") -> Reading: ...
    def surveyed(self, file: "LogFile") -> Reading: ...
    @property
    def is_small(self) -> bool: ...


class Given(Struct, frozen=True):
    """A child is given each file's reading, and settles nothing."""

    reading: Reading
    is_small = True

    def sampled(self, file: "LogFile") -> Reading:
        return self.reading

    surveyed = sampled


class LogFile:
    def __init__(
        self, name: str, origin: Origin, encoding: str, options: Options, reporter: Reporter
    ) -> None:
        self.name = name
        self.origin = origin
        self.encoding = encoding
        self.options = options
        self.reporter = reporter
        self.siblings: Readings = Given(Reading(Layout(""), Hints()))
        self.conversion: Conversion = ""
        self.excerpt: LineSet | None = None
        """The numbers of the lines, if this is a child's copy of only some of them."""
        self.has_head = False
        """Whether its first lines are quicker to read by themselves than through its index."""
        self.opening = b""
        """The first bytes, which are kept so that a log of many files need not read them again."""

    @staticmethod
    def open(name: str, origin: Origin, options: Options, reporter: Reporter) -> "LogFile":
        head, _ = _leading((chunk for chunk, _ in origin.chunks(name, HEAD_BYTES)), HEAD_BYTES)
        # End at a multiple of four bytes, after ASCII, so that no encoding has a character split.
        ends = (end for end in range(len(head), 0, -4) if head[end - 4 : end].isascii())
        head = head[: next(ends, None)] if len(head) == HEAD_BYTES else head
        file = LogFile(
            name, origin, choose_encoding(head, options.encoding, name), options, reporter
        )
        file.opening = head[:OPENING_BYTES]
        text = file.opening.decode(file.encoding, "replace").lstrip("\ufeff \t\r\n")
        if text.startswith(("{", "[")) or "\n" not in text:
            text = head.decode(file.encoding, "replace").lstrip("\ufeff").strip()
            if not options.as_text and documents.must_be_unpacked(text):
                file.conversion = "documents"
        # A spreadsheet on an old Mac ends rows with CR, but lines within a cell with LF.
        if (
            not file.conversion
            and "\r" in text
            and "\r\n" not in text
            and ("\n" not in text or is_table(name))
        ):
            file.conversion = "carriage returns"
        file.has_head = file.copied or origin.size > SMALL_BYTES
        return file

    @property
    def copied(self) -> bool:
        """Whether it is read from a plain copy in the cache, because one cannot seek to a line."""
        return self.origin.compressed or self.origin.remote or self.is_converted

    @cached_property
    def is_converted(self) -> bool:
        """Whether its lines do not end in the usual single byte, as in UTF-16."""
        return bool(self.conversion) or "\n".encode(self.encoding) != b"\n"

    @property
    def likely_size(self) -> int:
        """Of its lines, in bytes. Logs are commonly packed to a tenth."""
        return self.origin.size * (10 if self.origin.compressed else 1)

    @property
    def stored_encoding(self) -> str:
        return "utf-8" if self.is_converted else self.encoding

    @cached_property
    def cache(self) -> Cache:
        return Cache(folder_of(self.origin.location), self.origin.revision)

    @cached_property
    def reading(self) -> Reading:
        """As far as samples of the log's files show it, which is quick."""
        return self.siblings.sampled(self)

    @cached_property
    def surveyed(self) -> Reading:
        """With what, in a few formats, only a pass over all of the log shows."""
        return self.siblings.surveyed(self)

    @property
    def lines(self) -> LineSet:
        return LineSet.span(1, self.index.firsts[-1]) if self.excerpt is None else self.excerpt

    @cached_property
    def index(self) -> Index:
        path = self.path()
        size = Path(path).stat().st_size if self.copied else self.origin.size

        def build() -> Index:
            with progress(self.reporter, f"Indexing {self.name}", size) as advance:
                index = build_index(self.name, path, size, advance)
            self.origin.verify(self.name)
            return index

        if size <= SMALL_BYTES:
            return build()
        if entry := self.cache.find(f"{self._form}.index"):
            with suppress(OSError):
                return Index.load(entry)
        index = build()
        # Searching must work even if the cache cannot be written.
        with suppress(SourceError):
            self.cache.entry(f"{self._form}.index", index.save)
        return index

    @property
    def head(self) -> list[str]:
        """The first lines, for as long as it is worth reading them with no index and no copy."""
        return self.first_lines(HEAD_BYTES)[0] if self.has_head and not self._is_indexed else []

    def first_lines(self, size: int) -> tuple[list[str], int, bool]:
        """The lines in about this many bytes, their true size, and whether they are all."""
        self.verify()
        data, whole = _leading((chunk for chunk, _ in self.content(size)), size)
        data = data if whole else data[: data.rfind(b"\n") + 1]
        return decode_lines(data, self.stored_encoding), len(data), whole

    def verify(self) -> None:
        """Raise if the file has changed since it was opened, other than by growing."""
        if (now := self.origin.written_again(self.name)) is None:
            return
        if self._is_indexed and self.index.checksum != checksum(c for c, _ in self.content(2**20)):
            raise changed(self.name, "was rewritten")
        self.origin = now
        vars(self).pop("cache", None)

    def path(self) -> str:
        """A plain file with these lines. Raises if the file has changed since it was opened."""
        self.verify()
        if not self.copied:
            return self.origin.path
        return str(self.cache.entry(f"{self._form}.lines", self._copy))

    def pages(self, wanted: LineSet | None) -> Iterator[FilePage]:
        return self.index.pages(wanted, self.excerpt)

    def blocks(self, wanted: LineSet | None) -> Iterator[Block]:
        path, pages, size = self.path(), [], 0
        for page in self.pages(wanted):
            pages.append(page)
            size += weight(page)
            if size >= BLOCK_BYTES:
                yield Block(self.name, path, self.stored_encoding, pages)
                pages, size = [], 0
        if pages:
            yield Block(self.name, path, self.stored_encoding, pages)

    def content(self, size: int) -> Iterator[tuple[bytes, int]]:
        """As `Origin.chunks`, as lines that each end in one byte."""
        done = 0

        def decoded() -> Iterator[bytes]:
            nonlocal done
            decoder = io.IncrementalNewlineDecoder(
                codecs.getincrementaldecoder(self.encoding)("replace"),
                translate=bool(self.conversion),
            )
            for chunk, done in self.origin.chunks(self.name, size):  # noqa: B007 (read below)
                yield decoder.decode(chunk).removeprefix("\ufeff").encode()

        if not self.is_converted:
            yield from self.origin.chunks(self.name, size)
            return
        try:
            unpack = self.conversion == "documents"
            for chunk in documents.unpacked(self.name, decoded()) if unpack else decoded():
                yield chunk, done
        except UnicodeError as error:
            raise SourceError(
                f"Cannot read {self.name} as {self.encoding}: {error}. Pass another encoding=."
            ) from None

    @property
    def _is_indexed(self) -> bool:
        return "index" in vars(self)

    @property
    def _form(self) -> str:
        """What tells apart the sets of lines that may be made of one file."""
        return self.encoding + self.conversion[:3]

    def _copy(self, path: Path) -> None:
        label = f"{'Fetching' if self.origin.remote else 'Unpacking'} {self.name}"
        with path.open("wb") as copy, progress(self.reporter, label, self.origin.size) as advance:
            for chunk, done in self.content(2**20):
                copy.write(chunk)
                advance(done)
        self.origin.verify(self.name)


def is_table(name: str) -> bool:
    return series_of(name.lower()).endswith((".csv", ".tsv"))


def weight(page: FilePage) -> int:
    """The memory that parsing it takes: about 64 bytes a line, however short."""
    return max(page.size, 64 * len(page.stored))


def _leading(chunks: Iterable[bytes], size: int) -> tuple[bytes, bool]:
    """The first bytes after any hole of NULs, and whether the chunks have no more."""
    kept: list[bytes] = []
    length = 0
    for chunk in chunks:
        if length >= size:
            return b"".join(kept)[:size], False
        if not length and chunk.startswith(b"\0" * 4):
            # In whole fours, which leaves the NULs that begin a character of UTF-16 or UTF-32.
            chunk = chunk[(len(chunk) - len(chunk.lstrip(b"\0"))) // 4 * 4 :]
        kept.append(chunk)
        length += len(chunk)
    return b"".join(kept), True
