"""What the granted folders hold at one moment, with a copy of each file. Git is not used."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.errors import Refused
from ipyrlm.store.private_files import write_atomically

MAX_FILE_BYTES = 16 << 20
MAX_TOTAL_BYTES = 2 << 30
MAX_FILES = 100_000
CACHE_NAMES = re.compile(
    r"__pycache__|\.(pytest|mypy|ruff|import_linter)_cache|\.hypothesis|\.[tn]ox|\.coverage"
    r"|\.ipynb_checkpoints|\.eslintcache|\.parcel-cache|\.turbo|\.DS_Store"
)
_OPAQUE_NAMES = {".git", ".hg", ".svn", "node_modules"}
_CLOCK_TICK_NS = 2 * 10**9
"""A file written this recently could change again without its timestamps changing."""

Kind = Literal["file", "link", "folder", "uncopied", "opaque"]
"""An uncopied file is too large or unreadable. An opaque folder, such as .git, is not entered."""


class Entry(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    mode: int = 0
    content: str = ""
    """A file's digest, or a link's target."""
    inode: str = ""
    """The device and inode numbers, which tell a move from a deletion and a creation."""
    owner: tuple[int, int] | None = None
    size: int = 0
    modified: int = 0
    """In nanoseconds."""

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "uncopied")

    @property
    def is_large(self) -> bool:
        return self.size > MAX_FILE_BYTES

    @property
    def is_folder(self) -> bool:
        return self.kind in ("folder", "opaque")

    @property
    def restorable(self) -> bool:
        return self.kind not in ("uncopied", "opaque")


Snapshot = dict[Path, Entry]


def same_content(one: Entry, other: Entry) -> bool:
    kinds = {one.kind, other.kind}
    if "opaque" in kinds:
        return one.is_folder and other.is_folder and one.inode == other.inode
    if "uncopied" in kinds:
        statuses = {(entry.is_file, entry.size, entry.modified) for entry in (one, other)}
        return len(statuses) == 1
    return len(kinds) == 1 and one.content == other.content


def alike(one: Entry | None, other: Entry | None) -> bool:
    """Whether they have the same content, mode and owner. None means that nothing is there."""
    if one is None or other is None:
        return one is other
    owners = {one.owner, other.owner} - {None}
    return same_content(one, other) and one.mode == other.mode and len(owners) <= 1


def entry_at(path: Path) -> Entry | None:
    """Describe a path without reading it, so a file is "uncopied". None for a socket or pipe."""
    try:
        status = path.lstat()
        # Not Path.readlink, which would normalise the target.
        target = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None  # noqa: PTH115
    except OSError:
        return None
    mode, owner = stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)
    inode = f"{status.st_dev}:{status.st_ino}"
    if target is not None:
        return Entry("link", 0, target, inode)
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder", mode, "", inode, owner)
    if stat.S_ISREG(status.st_mode):
        return Entry("uncopied", mode, "", inode, owner, status.st_size, status.st_mtime_ns)
    return None


def is_opaque(folder: Path) -> bool:
    return folder.name in _OPAQUE_NAMES or os.path.lexists(folder / "pyvenv.cfg")


def is_cache(path: Path) -> bool:
    """Recognise a cache by its name, or by its CACHEDIR.TAG (https://bford.info/cachedir/)."""
    return bool(CACHE_NAMES.fullmatch(path.name)) or (
        not path.is_symlink() and os.path.lexists(path / "CACHEDIR.TAG") and not is_opaque(path)
    )


def scan(
    folders: Iterable[Path], left_out: Collection[Path], opaque_inodes: Collection[str]
) -> Iterator[tuple[Path, Entry]]:
    """The folders and all that is in them, except caches and what is `left_out`.

    A folder whose inode is in `opaque_inodes` is not entered, even if it has been renamed.
    """
    tops = set(folders)
    waiting, seen = sorted(tops), set(left_out)
    while waiting:
        if (path := waiting.pop()) in seen or (entry := entry_at(path)) is None:
            continue
        seen.add(path)
        cached = is_cache(path) if entry.is_folder else CACHE_NAMES.fullmatch(path.name)
        if cached and path not in tops:
            continue
        if entry.is_folder and (
            entry.inode in opaque_inodes or (path not in tops and is_opaque(path))
        ):
            entry = replace(entry, kind="opaque")
        if entry.kind == "folder":
            try:
                waiting += path.iterdir()
            except OSError:
                entry = replace(entry, kind="opaque")
        yield path, entry


def within_limits(found: Iterable[tuple[Path, Entry]]) -> Snapshot:
    snapshot, size = {}, 0
    for path, entry in found:
        snapshot[path] = entry
        size += 0 if entry.is_large else entry.size
        if len(snapshot) > MAX_FILES or size > MAX_TOTAL_BYTES:
            raise Refused(
                f"The granted folders hold over {MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 30} "
                "GiB, too much to copy for undo. The user must ask about a smaller folder."
            )
    return snapshot


class FileCopies:
    """A temporary copy of each file that has been seen, named by its digest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[Path, tuple[tuple[Entry, int], Entry]] = {}

    def take(self, found: Mapping[Path, Entry]) -> Snapshot:
        return {path: self._copied(path, entry) for path, entry in found.items()}

    def _copied(self, path: Path, entry: Entry) -> Entry:
        if not entry.is_file or entry.is_large:
            return entry
        try:
            changed = path.lstat().st_ctime_ns
            if path in self._known and self._known[path][0] == (entry, changed):
                return self._known[path][1]
            data = path.read_bytes()
        except OSError:
            return entry
        digest = hashlib.sha256(data).hexdigest()
        if not (copy := self.folder / digest).exists():
            write_atomically(copy, data)
        copied = replace(entry, kind="file", content=digest)
        if time.time_ns() - changed > _CLOCK_TICK_NS:
            self._known[path] = (entry, changed), copied
        return copied
