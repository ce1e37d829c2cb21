"""Unpacking a bundle into one entry of the cache, within limits.

Each file is stored under a number. No name from a bundle ever reaches the file system, so none can
lead outside the entry.
"""

import errno
import re
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.core.text import one_line
from ipyrlm.sources.bundles.archives import CHUNK_BYTES, Entry, tar_entries, zip_entries
from ipyrlm.sources.bundles.contents import CONTENTS, Contents, Member
from ipyrlm.sources.bundles.recognition import format_of, is_named_as_bundle
from ipyrlm.sources.compression import is_compressed

MAX_BYTES = 16 * 2**30
MAX_EXPANSION = 250
"""A bundle may expand to this many times its size, or to `FREE_EXPANSION` bytes."""
FREE_EXPANSION = 2**30
MAX_ENTRIES = 100_000
MAX_DEPTH = 4
"""Of bundles within bundles, counting the outermost."""

_MAX_NAME = 1024
_MAC_METADATA = re.compile(r"(^|/)(__MACOSX/|\._[^/]*$|\.DS_Store$)")
# Tools that hide when a file was written give it the first day of 1970 or of 1980.
_EARLIEST, _LATEST = (datetime(year, 1, 3, tzinfo=UTC).timestamp() for year in (1980, 2900))


class _Damaged(Exception):
    pass


def unpack(bundle: Path, reporter: Reporter, folder: Path) -> None:
    folder.mkdir()
    status = bundle.stat()
    unpacker = _Unpacker(bundle.name, status.st_size, folder)
    label = f"Unpacking {bundle.name}"
    with bundle.open("rb") as file, progress(reporter, label, status.st_size) as advance:
        unpacker.on_progress = lambda: advance(file.tell())
        try:
            members = unpacker.members_of(bundle, file, status.st_mtime, depth=1)
        except _Damaged as error:
            raise SourceError(
                f"{bundle.name} is damaged or cut short ({error}), so none of it was opened. "
                "Download it again, or ask for another copy."
            ) from error
    compressed_bytes = sum(member.size for member in members if member.compressed)
    (folder / CONTENTS).write_bytes(msgspec.json.encode(Contents(members, compressed_bytes)))


class _Unpacker:
    """One for a bundle and all those within it, which share its limits."""

    def __init__(self, name: str, size: int, folder: Path) -> None:
        self.on_progress: Callable[[], None] = lambda: None
        self._name, self._folder = name, folder
        self._most_bytes = min(MAX_BYTES, max(FREE_EXPANSION, size * MAX_EXPANSION))
        self._bytes = self._entries = 0
        self._numbers = count()

    def members_of(self, path: Path, file: IO[bytes], modified: float, depth: int) -> list[Member]:
        members: dict[str, list[Member]] = {}
        replaced: list[Member] = []
        try:
            is_zip = format_of(path) == "zip"
            if is_zip:  # It lists its sizes, so it can be refused before anything is written.
                for entry in zip_entries(file):
                    self._count(entry)
            for entry in zip_entries(file) if is_zip else tar_entries(file):
                if not is_zip:
                    self._count(entry)
                name = _plain_name(entry.name)
                if entry.name.endswith("/") or _MAC_METADATA.search(name):
                    continue
                if name in members:  # The last is the newest, and the one that unpacking leaves.
                    replaced.append(Member(name, skipped="replaced by a later file of its name"))
                own_time = entry.modified if _EARLIEST < entry.modified < _LATEST else modified
                members[name] = self._members_for(name, entry, own_time, depth)
        except (SourceError, _Damaged):
            raise
        except Exception as error:
            # Each decompressor has exceptions of its own. One with a number is the system's.
            if isinstance(error, OSError) and error.errno and error.errno != errno.EINVAL:
                raise
            cause = str(error).replace("File is not a zip file", "its list of files is missing")
            raise _Damaged(one_line(cause, 200)) from error
        return [*replaced, *(member for own in members.values() for member in own)]

    def _members_for(self, name: str, entry: Entry, modified: float, depth: int) -> list[Member]:
        """The entry as a member or, if it is a bundle itself, all of its members."""
        if not name or ".." in name.split("/") or len(name) > _MAX_NAME:
            return [Member(name[:_MAX_NAME].replace("/", "\\") or "?", skipped="unsafe path")]
        if entry.skipped:
            return [Member(name, skipped=entry.skipped)]
        path = self._folder / str(next(self._numbers))
        with closing(entry.open()) as content, path.open("w+b") as copy:
            while chunk := content.read(CHUNK_BYTES):
                copy.write(chunk)
                self.on_progress()
            size = copy.tell()
            copy.seek(0)
            compressed = is_compressed(copy.read(16))
        if not (is_named_as_bundle(name) and format_of(path)):
            return [Member(name, path.name, size, modified, compressed)]
        try:
            if depth == MAX_DEPTH:
                return [Member(name, skipped="bundle nested too deeply")]
            with path.open("rb") as file:
                inner = self.members_of(path, file, modified, depth + 1)
            return [replace(member, name=f"{name}/{member.name}") for member in inner]
        except _Damaged:
            return [Member(name, skipped="damaged bundle")]
        finally:
            path.unlink()

    def _count(self, entry: Entry) -> None:
        """Both libraries give no more of a file than its header declares."""
        if entry.size < 0:
            raise _Damaged("a file has an impossible size")
        self._entries += 1
        self._bytes += entry.size
        if self._entries > MAX_ENTRIES:
            excess = f"holds over {MAX_ENTRIES:,} files and folders"
        elif self._bytes > MAX_BYTES:
            excess = f"expands to over {MAX_BYTES >> 30} GiB"
        elif self._bytes > self._most_bytes:
            excess = f"expands to over {MAX_EXPANSION} times its size"
        else:
            return
        raise SourceError(
            f"{self._name} {excess}, which is the limit. If you trust it, unpack what you need and "
            "open the folder."
        )


def _plain_name(name: str) -> str:
    """Relative, as tar makes it, with control characters and invalid bytes written as escapes."""
    name = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    name = re.sub(r"[\0-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", name)
    parts = re.sub(r"^[A-Za-z]:/", "", name).split("/")
    return "/".join(part for part in parts if part not in ("", "."))
