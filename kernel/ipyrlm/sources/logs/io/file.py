"""One file of a log, pinned as it was on opening. All that costs time is put off until needed."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter
from ipyrlm.sources.cache import Cache, folder_of
from ipyrlm.sources.decoding import choose_encoding
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs import formats
from ipyrlm.sources.logs.io.blocks import Block, FilePage, decode_lines
from ipyrlm.sources.logs.io.index import Index, build_index
from ipyrlm.sources.origin import Origin
from ipyrlm.sources.slow_progress import progress

BLOCK_BYTES = 8 * 2**20
HEAD_BYTES = 256 * 2**10
SMALL_BYTES = 2 * 2**20
"""A file up to this size is read whole for its card, and indexed faster than an index is found."""
SAMPLE_RUNS = 24
RUN_BYTES = 32 * 2**10


class Options(Struct, frozen=True):
    format: str | None = None
    encoding: str | None = None
    tz: str | None = None
    year: int | None = None


class Sample(Struct, frozen=True):
    runs: list[list[str]]
    """Runs of lines in file order, the first from the head."""
    size: int
    whole: bool


class Reading(Struct, frozen=True):
    """How lines become records."""

    layout: formats.Layout
    first_record: int
    """Lines above this one are a banner or a header."""


class LogFile:
    def __init__(
        self, name: str, origin: Origin, encoding: str, options: Options, reporter: Reporter
    ) -> None:
        self.name = name
        self.origin = origin
        self.encoding = encoding
        self.options = options
        self.reporter = reporter
        self.cache = Cache(folder_of(origin.location), origin.revision)
        self.excerpt: LineSet | None = None
        """The numbers of the lines, if this is a child's copy of only some of them."""
        self.leader: LogFile | None = None
        """The file to whose zone times are brought, as when a rotation spans a change of clocks."""

    @staticmethod
    def open(name: str, origin: Origin, options: Options, reporter: Reporter) -> "LogFile":
        head = origin.head(name, HEAD_BYTES)
        # Cut where no character is split, in any encoding.
        ends = (end for end in range(len(head), 0, -4) if head[end - 4 : end].isascii())
        head = head[: next(ends, None)] if len(head) == HEAD_BYTES else head
        encoding = choose_encoding(head, options.encoding, name)
        return LogFile(name, origin, encoding, options, reporter)

    @property
    def copied(self) -> bool:
        """Whether lines can be found only in a plain copy, which is made in the cache."""
        return self.origin.compressed or self.origin.remote or self._wide

    @property
    def lines(self) -> LineSet:
        return LineSet.span(1, self.index.firsts[-1]) if self.excerpt is None else self.excerpt

    @cached_property
    def index(self) -> Index:
        path = self.path()
        size = path.stat().st_size if self.copied else self.origin.size

        def build() -> Index:
            with progress(self.reporter, f"Indexing {self.name}", size) as advance:
                index = build_index(self.name, path, size, advance)
            self.origin.verify(self.name)
            return index

        if size <= SMALL_BYTES:
            return build()
        name = f"{self.encoding}.index"
        for entry in self.cache.find(name):
            with suppress(OSError):
                if saved := Index.load(entry, size):
                    return saved
                entry.unlink()
        index = build()
        # Searching goes on without a cache.
        with suppress(SourceError):
            self.cache.entry(name, index.save)
        return index

    @cached_property
    def head(self) -> list[str]:
        """The first lines, which need neither an index nor a copy."""
        return [] if self.excerpt is not None else self._head(HEAD_BYTES).runs[0]

    @cached_property
    def reading(self) -> Reading:
        import polars as pl

        runs, options, modified = self.sample().runs, self.options, self.origin.modified
        detect = partial(
            formats.detect,
            [line for run in runs for line in run],
            format=options.format,
            year=options.year,
            modified=datetime.fromtimestamp(modified, UTC).replace(tzinfo=None)
            if modified
            else None,
        )
        layout = detect(tz=options.tz)
        zone = self.leader.reading.layout.zone if self.leader and layout.zone else None
        if zone not in (None, layout.zone):
            layout = detect(tz=zone)
        return Reading(
            layout, formats.banner_lines(layout, pl.Series(runs[0], dtype=pl.String)) + 1
        )

    def sample(self) -> Sample:
        """Lines from all over the file, or from its head if it must be read from the start."""
        whole_head = self.copied or self.origin.size <= SMALL_BYTES
        sample = self._head(SMALL_BYTES) if whole_head else self._spread()
        if sample.whole or any(sample.runs):
            return sample
        # No line is short enough to have been seen whole, so the first one's start must do.
        start, _ = next(self._content(RUN_BYTES))
        return Sample([decode_lines(start, self._stored_encoding)], 0, whole=False)

    def path(self) -> Path:
        """A plain file with these lines, having checked that they are still what was opened."""
        self.origin.verify(self.name)
        if not self.copied:
            return Path(self.origin.location)
        return self.cache.entry(f"{self.encoding}.lines", self._copy)

    def pages(self, wanted: LineSet | None) -> Iterator[FilePage]:
        return self.index.pages(wanted, self.excerpt)

    def blocks(self, wanted: LineSet | None) -> Iterator[Block]:
        path, pages, size = str(self.path()), [], 0
        for page in self.pages(wanted):
            pages.append(page)
            # Short lines take more room as columns than as bytes.
            size += max(page.size, 64 * len(page.stored))
            if size >= BLOCK_BYTES:
                yield Block(self.name, path, self._stored_encoding, pages)
                pages, size = [], 0
        if pages:
            yield Block(self.name, path, self._stored_encoding, pages)

    @property
    def _wide(self) -> bool:
        return "\n".encode(self.encoding) != b"\n"

    @property
    def _stored_encoding(self) -> str:
        return "utf-8" if self._wide else self.encoding

    def _content(self, size: int) -> Iterator[tuple[bytes, int]]:
        """As `Origin.chunks`, in an encoding whose newline is one byte."""
        decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        try:
            for chunk, done in self.origin.chunks(self.name, size):
                yield decoder.decode(chunk).encode() if self._wide else chunk, done
        except UnicodeError as error:
            raise SourceError(
                f"Cannot read {self.name} as {self.encoding}: {error}. Pass another encoding=."
            ) from None

    def _head(self, size: int) -> Sample:
        self.origin.verify(self.name)
        content = self._content(size)
        data, _ = next(content, (b"", 0))
        whole = next(content, None) is None
        if not whole:
            data = data[: data.rfind(b"\n") + 1]
        return Sample([decode_lines(data, self._stored_encoding)], len(data), whole)

    def _spread(self) -> Sample:
        size = self.origin.size
        head = self._head(2 * RUN_BYTES)
        runs, sampled = head.runs, head.size
        with self.path().open("rb") as file:
            for run in range(1, SAMPLE_RUNS + 1):
                file.seek(size * run // SAMPLE_RUNS - RUN_BYTES)
                data = file.read(RUN_BYTES).partition(b"\n")[2]
                data = data if run == SAMPLE_RUNS else data[: data.rfind(b"\n") + 1]
                runs.append(decode_lines(data, self.encoding))
                sampled += len(data)
        return Sample(runs, sampled, whole=False)

    def _copy(self, path: Path) -> None:
        label = f"{'Fetching' if self.origin.remote else 'Unpacking'} {self.name}"
        with path.open("wb") as copy, progress(self.reporter, label, self.origin.size) as advance:
            for chunk, done in self._content(2**20):
                copy.write(chunk)
                advance(done)
        self.origin.verify(self.name)
