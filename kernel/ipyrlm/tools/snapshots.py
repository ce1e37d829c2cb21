"""What the granted folders hold at one moment, with a copy of each file. Git plays no part."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ipyrlm.core.errors import Refused

MAX_FILE_BYTES = 16 << 20
MAX_TOTAL_BYTES = 2 << 30
MAX_FILES = 100_000
_NOT_ENTERED = {".git", ".hg", ".svn", "node_modules", ".ipynb_checkpoints"}
_CLOCK_TICK_NS = 2 * 10**9
"""A file written this recently can change again and keep the same status."""


class Entry(Struct, frozen=True):
    kind: Literal["file", "link", "folder", "uncopied"]
    mode: int = 0
    content: str = ""
    """A file's digest, a link's target, or the status of what is too large or odd to copy."""


Snapshot = dict[str, Entry]


class Snapshots:
    def __init__(self, copies: Path) -> None:
        self.copies = copies
        self._known: dict[Path, tuple[str, Entry]] = {}

    def of_folders(
        self, folders: Iterable[Path], left_out: Collection[Path], *, bounded: bool
    ) -> Snapshot:
        paths, size = [], 0
        for path, status in (found for folder in folders for found in _walk(folder, left_out)):
            paths.append(path)
            size += status.st_size * (status.st_size <= MAX_FILE_BYTES)
            if bounded and (len(paths) > MAX_FILES or size > MAX_TOTAL_BYTES):
                raise Refused(
                    f"The granted folders hold over {MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 30} "
                    "GiB, too much to copy for undo. The user must ask about a smaller folder."
                )
        return self.of(paths)

    def of(self, paths: Iterable[Path]) -> Snapshot:
        self.copies.mkdir(mode=0o700, exist_ok=True)
        return {str(path): entry for path in paths if (entry := self._entry(path))}

    def _entry(self, path: Path) -> Entry | None:
        try:
            status = path.lstat()
        except OSError:
            return None
        mode = stat.S_IMODE(status.st_mode)
        signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        if stat.S_ISDIR(status.st_mode):
            return Entry("folder", mode)
        if stat.S_ISLNK(status.st_mode):
            return Entry("link", 0, os.readlink(path))  # noqa: PTH115 (Path would tidy the target)
        if path in self._known and self._known[path][0] == signature:
            return self._known[path][1]
        entry = Entry("uncopied", mode, signature)
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            with suppress(PermissionError, FileNotFoundError):
                entry = Entry("file", mode, self._copied(path.read_bytes()))
        if time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS:
            self._known[path] = signature, entry
        return entry

    def _copied(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if not (copy := self.copies / digest).exists():
            (draft := self.copies / os.urandom(8).hex()).write_bytes(data)
            draft.replace(copy)
        return digest


def _walk(top: Path, left_out: Collection[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    for folder, folders, files in os.walk(top):
        here = Path(folder)
        folders[:] = [
            name
            for name in folders
            if name not in _NOT_ENTERED
            and here / name not in left_out
            and not os.path.lexists(here / name / "pyvenv.cfg")
        ]
        for path in (here / name for name in (*folders, *files)):
            with suppress(OSError):
                if path not in left_out:
                    yield path, path.lstat()
