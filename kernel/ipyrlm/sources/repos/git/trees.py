"""Where files come from: a commit, or a folder as it was when it was opened."""

import hashlib
import os
import stat
from abc import ABC, abstractmethod
from pathlib import Path

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.repos import file_text
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.git.commits import Commit
from ipyrlm.sources.repos.git.object_store import LINK, SUBMODULE, Git
from ipyrlm.sources.repos.git.walking import WalkedFile, walk
from ipyrlm.sources.repos.shards import MISSING

READ_AT_ONCE_FILES = 1000
READ_AT_ONCE_BYTES = 32 * 2**20


class Tree(ABC):
    """Lists the files of one revision, and reads them."""

    folder: Path
    encoding: str | None
    """The one that the user named."""
    git: Git | None
    commit: Commit | None
    """For a working tree, the one that is checked out."""
    versions: dict[str, str]
    """For each path, a string that is cheap to get and changes whenever its content does."""

    @abstractmethod
    def read(self, path: str) -> FileText: ...


class CommitTree(Tree):
    git: Git
    commit: Commit

    def __init__(self, folder: Path, git: Git, commit: Commit, encoding: str | None) -> None:
        self.folder, self.git, self.commit, self.encoding = folder, git, commit, encoding
        self._entries = git.entries(commit)
        # A link and a file can have the same blob.
        self.versions = {
            path: blob.decode() + ("@" if mode == LINK else "")
            for path, (mode, blob) in self._entries.items()
        }

    def read(self, path: str) -> FileText:
        mode, blob = self._entries[path]
        if mode == SUBMODULE:
            return FileText(path, blob.decode(), 0, skipped="submodule")
        with self.git.reading():
            try:
                data = self.git.content(blob, file_text.size_limit(path))
            except KeyError:
                return FileText(path, blob.decode(), 0, skipped=MISSING)
        if isinstance(data, int):
            return file_text.too_large(path, blob.decode(), data)
        if mode == LINK:
            return file_text.link(path, data)
        return file_text.decode(path, blob.decode(), data, self.encoding)


class WorkingTree(Tree):
    """The newest files are read on opening. Any other is refused if it has changed since then.

    The newest are the likeliest to be saved again, as an open notebook is, and the only ones that
    could change within one tick of the file system's clock.
    """

    def __init__(self, folder: Path, git: Git | None, encoding: str | None) -> None:
        self.folder, self.encoding = folder, encoding
        self.git, self._found = walk(folder, git)
        self.commit = self.git.head() if self.git else None
        self._held: dict[str, FileText] = {}
        self.versions = {path: _signature(found.status) for path, found in self._found.items()}
        newest = sorted(self._found, key=lambda path: -self._found[path].status.st_ctime_ns)
        room = READ_AT_ONCE_BYTES
        for path in newest[:READ_AT_ONCE_FILES]:
            document = self._held[path] = self._read(path, None)
            self.versions[path] = f"{document.blob} {document.skipped}"
            room -= document.bytes if document.bytes <= file_text.size_limit(path) else 0
            if room <= 0:
                break

    def read(self, path: str) -> FileText:
        return self._held.get(path) or self._read(path, self.versions[path])

    def _read(self, path: str, expected: str | None) -> FileText:
        found = self._found[path]
        size = found.status.st_size
        if found.skipped:
            return FileText(path, "", 0, skipped=found.skipped)
        if size > file_text.size_limit(path):
            return file_text.too_large(path, f"{size} {found.status.st_mtime_ns}", size)
        try:
            data, now = _content(found)
        except PermissionError:
            return FileText(path, "", size, skipped="no permission to read it")
        except OSError as error:
            if expected is None:
                return FileText(path, "", size, skipped=f"unreadable ({error.strerror})")
            raise _changed(path) from error
        if expected not in (None, _signature(now)):
            raise _changed(path)
        if stat.S_ISLNK(now.st_mode):
            return file_text.link(path, data)
        return file_text.decode(path, self._blob_id(data), data, self.encoding)

    def _blob_id(self, data: bytes) -> str:
        algorithm = self.git.algorithm if self.git else "sha1"
        stored = b"blob %d\0%b" % (len(data), data)
        return hashlib.new(algorithm, stored, usedforsecurity=False).hexdigest()


def _content(found: WalkedFile) -> tuple[bytes, os.stat_result]:
    if stat.S_ISLNK(found.status.st_mode):
        return os.readlink(found.location), os.lstat(found.location)  # noqa: PTH115
    with open(found.location, "rb", buffering=0) as file:  # noqa: PTH123 (the path is in bytes)
        return file.read(), os.fstat(file.fileno())


def _signature(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _changed(path: str) -> SourceError:
    return SourceError(
        f"{path} has changed since the repository was opened. Call refresh() on the repository, "
        "or open it with rev='HEAD' to read a commit, which cannot change."
    )
