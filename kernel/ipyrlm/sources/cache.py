"""The cache of what was computed from a file, so that no later scan or kernel repeats the work.

Each file has one private folder. An entry appears in it by a rename, complete, and never changes,
so processes share entries without locks. Its name ends in a checksum of its content. An entry that
is damaged or deleted is built again when it is needed.
"""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

import stringzilla

from ipyrlm.core.errors import SourceError
from ipyrlm.core.folders import WORKING_FILES, cache_folder, scratch_folder

VERSION = 2
MAX_BYTES = 20 * 2**30
IN_USE_SECONDS = 600
"""An entry used this recently may be in the middle of a query, and is never evicted."""

_TRIM_EVERY_SECONDS = 60
_verified: dict[Path, object] = {}
"""The status that each entry had when this process last found it sound."""


def digest(*parts: object) -> str:
    hashed = blake2b(digest_size=12)
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else ascii(part).encode())
    return hashed.hexdigest()


def checksum(chunks: Iterable[bytes | memoryview]) -> str:
    """Against damage, not forgery. It is as fast as reading, where `digest` is not."""
    hasher = stringzilla.Hasher()
    for chunk in chunks:
        hasher.update(chunk)
    return str(hasher.hexdigest())


@cache
def code_digest() -> str:
    """Of the code that makes a log's columns and results, so that no upgrade reads stale ones."""
    sources = Path(__file__).parent
    code = sorted([*sources.glob("*.py"), *sources.glob("logs/**/*.py")])
    return digest(*(path.read_bytes() for path in code))


def folder_of(location: str) -> Path:
    return cache_folder() / "logs" / digest(location)


def cache_paths(files: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The cache folders of these files, created if need be so that they can be granted."""
    return granted(folder_of(os.path.realpath(file)) for file in files)


def granted(folders: Iterable[Path]) -> list[Path]:
    """Those of the folders that exist or could be created: a sandbox can grant no others."""
    existing = []
    for folder in folders:
        with suppress(OSError):
            _make_private(folder)
            existing.append(folder)
    return existing


class Cache:
    """The entries for one revision of one file."""

    def __init__(self, folder: Path, revision: str) -> None:
        self.folder = folder
        self._prefix = f"v{VERSION}-{revision}-"

    def find(self, prefix: str) -> Path | None:
        return next(self.entries(prefix), None)

    def entries(self, prefix: str) -> Iterator[Path]:
        """The sound entries whose names start so."""
        for folder in dict.fromkeys([self.folder, self._writable()]):
            try:
                names = sorted(entry.name for entry in folder.iterdir())
            except OSError:
                continue
            for entry in (
                folder / name for name in names if name.startswith(self._prefix + prefix)
            ):
                if _is_sound(entry):
                    yield _used(entry)

    def entry(self, name: str, build: Callable[[Path], object]) -> Path:
        """The entry of this name. If there is none, `build` writes one, as a file or a folder."""
        if found := self.find(f"{name}-"):
            return found
        folder = self._writable()
        draft = folder / f"draft-{os.urandom(8).hex()}"
        with _writing(folder):
            _make_private(folder)
            _trim_now_and_then(folder.parent)
            try:
                build(draft)
                target = folder / f"{self._prefix}{name}-{_checksum_of(draft)}"
                try:
                    draft.replace(target)
                except OSError:
                    # Another process finished the same folder first.
                    if not target.exists():
                        raise
            finally:
                _remove(draft)
        return _used(target)

    def _writable(self) -> Path:
        """A confined process reads the shared folder, but writes in its own scratch folder."""
        return _writable_root() / self.folder.name if scratch_folder() else self.folder


def _is_sound(entry: Path) -> bool:
    """An entry that is not, as after a power failure, is discarded."""
    with suppress(OSError):
        if _verified.get(entry) == _status(entry) or entry.name.endswith(_checksum_of(entry)):
            return True
    discard(entry)
    return False


def keep_from_eviction(entry: str | Path) -> None:
    with suppress(OSError):
        # Only now and then, since other processes must check an entry again once it is touched.
        if os.stat(entry).st_mtime < time.time() - IN_USE_SECONDS / 4:  # noqa: PTH116 (faster)
            os.utime(entry)


def _used(entry: Path) -> Path:
    """Mark a sound entry as in use, and remember that it is sound."""
    keep_from_eviction(entry)
    with suppress(OSError):
        _verified[entry] = _status(entry)
    return entry


def _files_in(entry: Path) -> list[Path]:
    return sorted(entry.iterdir()) if entry.is_dir() else [entry]


def _status(entry: Path) -> object:
    stats = map(Path.stat, _files_in(entry))
    return [(stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats]


def _checksum_of(entry: Path) -> str:
    def chunks() -> Iterator[bytes | memoryview]:
        buffer = memoryview(bytearray(2**18))
        for path in _files_in(entry):
            yield b"" if path == entry else os.fsencode(path.name)
            with path.open("rb", buffering=0) as file:
                while length := file.readinto(buffer):
                    yield buffer[:length]

    return checksum(chunks())


def discard(entry: Path) -> None:
    with suppress(OSError):
        # Renamed first, so that nobody finds half of a folder.
        _remove(entry.replace(entry.with_name(f"draft-{os.urandom(8).hex()}")))


@contextmanager
def spill_folder() -> Iterator[Path]:
    """A name for a folder that DuckDB creates only if a query outgrows its memory."""
    parent = _writable_root() / "spill"
    granted([parent])
    folder = parent / os.urandom(8).hex()
    try:
        yield folder
    finally:
        _remove(folder)


def trim(root: Path, max_bytes: int) -> None:
    """Delete the entries unused for longest, until the rest fit."""
    entries = []
    for entry in root.glob("*/*"):
        with suppress(OSError):
            stats = [path.stat() for path in (entry, *entry.glob("*"))]
            entries.append((max(s.st_mtime for s in stats), sum(s.st_size for s in stats), entry))
    excess = sum(size for _, size, _ in entries) - max_bytes
    for last_used, size, entry in sorted(entries):
        if excess <= 0 or last_used > time.time() - IN_USE_SECONDS:
            break
        discard(entry)
        excess -= size
        with suppress(OSError):
            entry.parent.rmdir()


def _trim_now_and_then(root: Path) -> None:
    marker = root / "trimmed"
    if not marker.exists() or marker.stat().st_mtime < time.time() - _TRIM_EVERY_SECONDS:
        marker.touch()
        trim(root, MAX_BYTES)


def _writable_root() -> Path:
    scratch = scratch_folder()
    return (scratch / WORKING_FILES if scratch else cache_folder()) / "logs"


def _make_private(folder: Path) -> None:
    if not folder.is_dir():
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "its disk is full" if full else error.strerror or str(error)
        raise SourceError(
            f"Cannot write to the cache in {folder.parent}: {cause}. Free some space (that folder "
            "is safe to delete), or set IPYRLM_HOME to a folder on another disk."
        ) from error
