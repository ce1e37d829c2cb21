"""The text of one revision's files, kept in shards that are cached and handed to children.

A shard is an Arrow file with a row for each of some neighbouring files. A hash of a file's path
decides whether it starts a new shard, and a shard is named after its content. So two revisions
share every shard in which no file differs.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from zlib import crc32

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.core.text import counted
from ipyrlm.sources import gaps
from ipyrlm.sources.cache import Cache, digest
from ipyrlm.sources.repos.file_text import FileText

if TYPE_CHECKING:
    import polars as pl

FORMAT = 3
"""Increase this whenever the same bytes would give different text, to retire cached shards."""
SHARD_FILES = 256
"""The average number of files in a shard."""
BATCH_BYTES = 64 * 2**20
MAX_HELD_BYTES = 512 * 2**20
MISSING = "missing from the clone"
"""The one reason to skip a file that can end while its version stays the same."""
_MOST_NAMED = 5


class FileReader(Protocol):
    """Where the text comes from: a commit or a working tree."""

    versions: dict[str, str]
    """For each path, a string that changes whenever its content does."""

    def read(self, path: str) -> FileText: ...


def frame_of(documents: Iterable[FileText]) -> "pl.DataFrame":
    import polars as pl

    text, number = pl.String, pl.Int64
    schema = dict(zip(FileText._fields, (text, text, number, *[text] * 4), strict=True))
    rows = [(*document, document.lines) for document in documents]
    return pl.DataFrame(rows, schema | {"lines": number}, orient="row")


def _missing_in(frame: "pl.DataFrame") -> list[str]:
    return frame["file"].filter(frame["skipped"] == MISSING).to_list()


def _note_missing(paths: Sequence[str]) -> None:
    if paths:
        names = ", ".join(paths[:_MOST_NAMED]) + (", …" if len(paths) > _MOST_NAMED else "")
        gaps.note(
            f"This leaves out {counted(len(paths), 'file')} that the clone lacks, being partial or "
            f"damaged: {names}. See manifest(), and fetch the repository in full."
        )


def save(frame: "pl.DataFrame", path: Path) -> None:
    with path.open("wb") as file:
        frame.write_ipc(file)


def _load(path: Path) -> "pl.DataFrame | None":
    import polars as pl

    with suppress(OSError, pl.exceptions.PolarsError):
        return pl.read_ipc(path.read_bytes())
    return None


class Shard:
    """A shard in a file that a parent agent handed over."""

    def __init__(self, first: str, path: Path) -> None:
        self.first = first
        self._path = path

    def path(self, frame: "pl.DataFrame") -> Path:
        """Where it is on disk. If it is not there yet, `frame` is what to write."""
        return self._path

    def is_outdated(self) -> bool:
        """Whether a file that was missing at the last `read` can now be read."""
        return False

    def read(self) -> "pl.DataFrame":
        if (frame := _load(self._path)) is None:
            raise SourceError("The files that were handed over are gone. Hand them over again.")
        return frame


class CachedShard(Shard):
    """A shard that is built from the files on first use, and then read from the cache."""

    def __init__(self, tree: FileReader, paths: Sequence[str], cache: Cache) -> None:
        self.first = paths[0]
        self._tree, self._paths, self._cache = tree, paths, cache
        self._missing: list[str] = []

    def path(self, frame: "pl.DataFrame") -> Path:
        # One with a gap is written only for a child, and under a name that `read` never looks for.
        missing = _missing_in(frame)
        name = f"gaps-{digest(missing)}-{self._name}" if missing else self._name
        return self._cache.entry(name, lambda draft: save(frame, draft))

    def is_outdated(self) -> bool:
        return any(self._tree.read(path).skipped != MISSING for path in self._missing)

    def read(self) -> "pl.DataFrame":
        self._missing = []
        if (entry := self._cache.find(self._name)) and (frame := _load(entry)) is not None:
            return frame
        built = frame_of(map(self._tree.read, self._paths))
        self._missing = _missing_in(built)
        if not self._missing:
            with suppress(SourceError):  # A cache that cannot be written must not stop a search.
                self.path(built)
        return built

    @cached_property
    def _name(self) -> str:
        versions = [(path, self._tree.versions[path]) for path in self._paths]
        return f"text-{digest(FORMAT, versions)}.arrow"


class FileTexts:
    """The text of every file of one revision.

    Every method takes paths in sorted order, and gives its results in that order.
    """

    def __init__(self, shards: Sequence[Shard], reporter: Reporter) -> None:
        self.reporter = reporter
        self._shards = shards
        self._firsts = [shard.first for shard in shards]
        self._held: dict[Shard, pl.DataFrame] = {}
        self._room = MAX_HELD_BYTES

    @staticmethod
    def of(tree: FileReader, cache: Cache, reporter: Reporter) -> "FileTexts":
        groups: list[list[str]] = []
        for path in sorted(tree.versions):
            if not groups or crc32(path.encode()) % SHARD_FILES == 0:
                groups.append([])
            groups[-1].append(path)
        return FileTexts([CachedShard(tree, paths, cache) for paths in groups], reporter)

    @staticmethod
    def holding(file: FileText, reporter: Reporter) -> "FileTexts":
        texts = FileTexts([shard := Shard("", Path())], reporter)
        texts._held[shard] = frame_of([file])
        return texts

    def shards(self, paths: Sequence[str]) -> Iterator[tuple[Shard, Sequence[str]]]:
        """Each shard that holds some of these paths, with those that it holds."""
        start = 0
        while start < len(paths):
            after = bisect_right(self._firsts, paths[start])
            stop = len(paths)
            if after < len(self._firsts):
                stop = bisect_left(paths, self._firsts[after], start)
            yield self._shards[after - 1], paths[start:stop]
            start = stop

    def batches(self, paths: Sequence[str], verb: str = "Reading") -> Iterator["pl.DataFrame"]:
        """Frames with the fields of a `FileText`, and `lines`. There is at least one."""
        import polars as pl

        frames: list[pl.DataFrame] = []
        missing: list[str] = []
        size = done = 0
        with progress(self.reporter, f"{verb} files", len(paths)) as advance:
            for shard, own in self.shards(paths):
                if size >= BATCH_BYTES:
                    yield pl.concat(frames, rechunk=False)
                    frames, size = [], 0
                frame = self._frame(shard)
                if len(own) < len(frame):
                    frame = frame.filter(frame["file"].is_in(own))
                frames.append(frame)
                missing += _missing_in(frame)
                size += int(frame["bytes"].sum())
                done += len(own)
                advance(done)
            _note_missing(missing)
            yield pl.concat(frames, rechunk=False) if frames else frame_of([])

    def documents(self, paths: Sequence[str], verb: str = "Reading") -> Iterator[FileText]:
        done = 0
        with progress(self.reporter, f"{verb} files", len(paths)) as advance:
            for shard, own in self.shards(paths):
                frame = self._frame(shard)
                for row in frame.filter(frame["file"].is_in(own)).drop("lines").iter_rows():
                    yield FileText(*row)
                    done += 1
                    advance(done)

    def listing(self, paths: Sequence[str]) -> "pl.DataFrame":
        """A row for each file, with everything but its text."""
        import polars as pl

        return pl.concat([batch.drop("text") for batch in self.batches(paths)])

    def saved(self, shard: Shard) -> Path:
        """The shard's file, which is written now if need be."""
        return shard.path(self._frame(shard))

    def _frame(self, shard: Shard) -> "pl.DataFrame":
        if shard in self._held and shard.is_outdated():
            self._room += int(self._held.pop(shard).estimated_size())
        if (frame := self._held.get(shard)) is None:
            frame = shard.read()
            if (size := int(frame.estimated_size())) <= self._room:
                self._held[shard], self._room = frame, self._room - size
        return frame
