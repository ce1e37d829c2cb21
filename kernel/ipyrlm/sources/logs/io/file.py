"""One file of a log, as it was when opened. Slow work, such as indexing, is done on demand."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.sources.cache import Cache, folder_of
from ipyrlm.sources.decoding import choose_encoding
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.io.blocks import Block, FilePage, decode_lines
from ipyrlm.sources.logs.io.index import Index, build_index
from ipyrlm.sources.origin import Origin

BLOCK_BYTES = 8 * 2**20
HEAD_BYTES = 256 * 2**10
SMALL_BYTES = 2 * 2**20
"""A file up to this size is read whole for its card, and its index is not worth caching."""
SAMPLE_RUNS = 24
RUN_BYTES = 32 * 2**10


class Options(Struct, frozen=True):
    """What the user passed to `rlm_open`."""

    format: str | None = None
    encoding: str | None = None
    tz: str | None = None
    year: int | None = None


class Sample(Struct, frozen=True):
    runs: list[list[str]]
    """Runs of lines in file order, the first from the head."""
    size: int
    """In bytes."""
    whole: bool
    """Whether it is the whole file."""


class Reading(Struct, frozen=True):
    """How lines become records."""

    layout: Layout
    first_record: int
    """A line number. The lines above it are a banner, or the names of the columns."""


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
        """The log's first file. Times are converted to its zone, in case the clocks changed."""

    @staticmethod
    def open(name: str, origin: Origin, options: Options, reporter: Reporter) -> "LogFile":
        head = origin.head(name, HEAD_BYTES)
        # End at a multiple of four bytes, after ASCII, so that no encoding has a character split.
        ends = (end for end in range(len(head), 0, -4) if head[end - 4 : end].isascii())
        head = head[: next(ends, None)] if len(head) == HEAD_BYTES else head
        encoding = choose_encoding(head, options.encoding, name)
        return LogFile(name, origin, encoding, options, reporter)

    @property
    def copied(self) -> bool:
        """Whether it is read from a plain copy in the cache, because one cannot seek to a line."""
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
        # Searching must work even if the cache cannot be written.
        with suppress(SourceError):
            self.cache.entry(name, index.save)
        return index

    @cached_property
    def head(self) -> list[str]:
        """The first lines, which need neither an index nor a copy."""
        return [] if self.excerpt is not None else self._head_sample(HEAD_BYTES).runs[0]

    @cached_property
    def reading(self) -> Reading:
        import polars as pl

        from ipyrlm.sources.logs.formats.detection import detect
        from ipyrlm.sources.logs.formats.line_parser import banner_lines

        runs, options, modified = self.sample().runs, self.options, self.origin.modified
        detect_with = partial(
            detect,
            [line for run in runs for line in run],
            format=options.format,
            year=options.year,
            modified=datetime.fromtimestamp(modified, UTC).replace(tzinfo=None)
            if modified
            else None,
        )
        layout = detect_with(tz=options.tz)
        zone = self.leader.reading.layout.zone if self.leader and layout.zone else None
        if zone not in (None, layout.zone):
            layout = detect_with(tz=zone)
        return Reading(layout, banner_lines(layout, pl.Series(runs[0], dtype=pl.String)) + 1)

    def sample(self) -> Sample:
        """Lines from all over the file, or from its head if it must be read from the start."""
        whole_head = self.copied or self.origin.size <= SMALL_BYTES
        sample = self._head_sample(SMALL_BYTES) if whole_head else self._spread_sample()
        if sample.whole or any(sample.runs):
            return sample
        # Every line is too long for the sample, so use the start of the first.
        start, _ = next(self._content(RUN_BYTES))
        return Sample([decode_lines(start, self._stored_encoding)], 0, whole=False)

    def path(self) -> Path:
        """A plain file with these lines. Raises if the file has changed since it was opened."""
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
            # Once parsed, a line takes about 64 bytes however short it is.
            size += max(page.size, 64 * len(page.stored))
            if size >= BLOCK_BYTES:
                yield Block(self.name, path, self._stored_encoding, pages)
                pages, size = [], 0
        if pages:
            yield Block(self.name, path, self._stored_encoding, pages)

    @property
    def _wide(self) -> bool:
        """Whether a newline is not the usual single byte, as in UTF-16."""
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

    def _head_sample(self, size: int) -> Sample:
        self.origin.verify(self.name)
        content = self._content(size)
        data, _ = next(content, (b"", 0))
        whole = next(content, None) is None
        if not whole:
            data = data[: data.rfind(b"\n") + 1]
        return Sample([decode_lines(data, self._stored_encoding)], len(data), whole)

    def _spread_sample(self) -> Sample:
        size = self.origin.size
        head = self._head_sample(2 * RUN_BYTES)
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
