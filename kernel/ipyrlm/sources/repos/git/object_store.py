"""A git directory, used only as a store of objects and names.

Nothing here goes through a checkout, a filter or a hook, and the user's settings are not read.
"""

import os
import re
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path

from dulwich.index import read_index
from dulwich.objects import Commit, ObjectID, Tree, parse_tree
from dulwich.objectspec import AmbiguousShortId, parse_commit
from dulwich.repo import Repo

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources.repos.file_text import name_of
from ipyrlm.sources.repos.git.recognition import git_root_of

FOLDER, LINK, SUBMODULE = 0o040000, 0o120000, 0o160000
MAX_FILES = 500_000

_STEP = re.compile(r"([~^])(\d{0,9})")
_PEELED = re.compile(r"\^\{(commit)?\}")
_FIRST_DELTA_TYPE = 6


class Git:
    """Read-only access to the commits, trees and blobs of one repository, through dulwich."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root = root
        self.prefix = prefix_of(folder, root)
        """The path from the repository's root to the folder that was opened."""
        with self.reading():
            self._repo = Repo(root)
            self.store = self._repo.object_store
            self._packs = self.store.packs
        # dulwich complains at exit of any pack left open.
        weakref.finalize(self, self.store.close)

    @staticmethod
    def around(folder: Path) -> "Git | None":
        """The repository that this folder is in, if any."""
        root = git_root_of(folder)
        return None if root is None else Git(root, folder)

    @property
    def algorithm(self) -> str:
        return self._repo.object_format.name

    @property
    def exclude_file(self) -> Path:
        return Path(self._repo.commondir(), "info", "exclude")

    def head(self) -> Commit | None:
        """None before the first commit."""
        with self.reading():
            try:
                head = self._repo.head()
            except KeyError:
                return None
            return self.commit(head)

    def commit(self, commit_id: ObjectID) -> Commit:
        return parse_commit(self._repo, commit_id)

    def parents(self, commit: Commit) -> list[Commit]:
        """The parents that this clone has. The oldest commits of a shallow clone have none."""
        return [self.commit(parent) for parent in self._repo.get_parents(commit.id, commit)]

    def is_shallow_edge(self, commit: Commit) -> bool:
        return bool(commit.parents) and not self._repo.get_parents(commit.id, commit)

    def resolve(self, rev: object) -> Commit:
        """The commit for a branch, tag or id, with any of ~N and ^N after it."""
        if not isinstance(rev, str):
            raise SourceError(f"A revision is a string, such as 'main' or 'HEAD~2', not {rev!r}.")
        name, *_ = re.split(r"[~^]", plain := _PEELED.sub("", rev.strip()))
        steps = plain[len(name) :]
        if not name or _STEP.sub("", steps):
            raise self._unknown(rev)
        with self.reading():
            try:
                commit = parse_commit(self._repo, "HEAD" if name == "@" else name)
            except AmbiguousShortId:
                raise SourceError(f"Several commits start with {name}. Give more of it.") from None
            except (KeyError, ValueError):
                raise self._unknown(rev) from None
            for sign, digits in _STEP.findall(steps):
                count = int(digits or 1)
                if sign == "~":  # Back through that many first parents.
                    for _ in range(count):
                        commit = self._parent(commit, 1, rev)
                elif count:  # To the parent with that number. ^0 is the commit itself.
                    commit = self._parent(commit, count, rev)
        return commit

    def entries(self, commit: Commit) -> dict[str, tuple[int, ObjectID]]:
        """The mode and id of everything in a commit but its folders."""
        found = {}
        with self.reading():
            top = self.lookup(commit, self.prefix)
            pending = [("", top[1])] if top and top[0] == FOLDER else []
            length = self._repo.object_format.oid_length
            while pending:
                folder, tree = pending.pop()
                for name, mode, child in parse_tree(self.store.get_raw(tree)[1], length):
                    if mode == FOLDER:
                        pending.append((f"{folder}{name_of(name)}/", ObjectID(child)))
                    else:
                        found[folder + name_of(name)] = (mode, ObjectID(child))
                if len(found) + len(pending) > MAX_FILES:
                    raise too_many_files()
        return found

    def lookup(self, commit: Commit, path: bytes) -> tuple[int, ObjectID] | None:
        """The mode and id at a path from the root, if there is anything there."""
        mode, found = FOLDER, commit.tree
        for name in filter(None, path.split(b"/")):
            tree = self.store[found] if mode == FOLDER else None
            if not isinstance(tree, Tree) or name not in tree:
                return None
            mode, found = tree[name]
        return mode, found

    def content(self, blob: ObjectID, limit: int) -> bytes | int:
        """A blob's bytes, or only its size if that is over `limit`, to avoid inflating it."""
        for pack in self._packs:
            # Read from the pack itself, because the store would search every pack again. The
            # errors mean that the blob is not in this pack, or that git gc has removed the pack.
            with suppress(KeyError, OSError):
                offset = pack.index.object_offset(blob)
                with open(pack.data.path, "rb", buffering=0) as file:  # noqa: PTH123 (twice as fast)
                    file.seek(offset)
                    size = _packed_size(file.read(12))
                return size if size > limit else pack.get_raw(blob)[1]
        loose = Path(self._repo.commondir(), "objects", blob[:2].decode(), blob[2:].decode())
        with suppress(OSError, ValueError, zlib.error), loose.open("rb", buffering=0) as file:
            header = zlib.decompressobj().decompress(file.read(1024), 32)
            if (size := int(header.partition(b"\0")[0].removeprefix(b"blob "))) > limit:
                return size
        return self.store.get_raw(blob)[1]

    def tracked(self) -> dict[bytes, int]:
        """The mode of each path in the index, from the root."""
        index = Path(self._repo.index_path())
        if not index.exists():
            return {}
        with self.reading(), index.open("rb") as file:
            return {entry.name: entry.mode for entry in read_index(file, self._repo.object_format)}

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever dulwich raises into a `SourceError` with advice."""
        try:
            yield
        except SourceError:
            raise
        except KeyError as error:
            raise SourceError(
                f"An object is missing from {self.root.name}: the clone is partial or damaged. "
                "Fetch it in full, or open the working tree by leaving out rev."
            ) from error
        except PermissionError as error:
            raise SourceError(
                f"There is no permission to read {error.filename}, which is git data of "
                f"{self.root.name}. A confined kernel needs its folder in the `grants` setting."
            ) from error
        except Exception as error:
            # dulwich has an exception for each kind of damage, and some are assertions.
            raise SourceError(
                f"Cannot read the git data of {self.root.name} ({type(error).__name__}: "
                f"{one_line(str(error), 200)}). Check it with git fsck."
            ) from error

    def _parent(self, commit: Commit, number: int, rev: str) -> Commit:
        parents = self.parents(commit)
        if number <= len(parents):
            return parents[number - 1]
        cause = (
            "this clone is shallow. Run git fetch --unshallow"
            if self.is_shallow_edge(commit)
            else f"commit {commit.id[:12].decode()} has no such parent. See history()"
        )
        raise SourceError(f"There is no revision {rev!r}: {cause}.")

    def _unknown(self, rev: str) -> SourceError:
        names = sorted(
            name_of(ref).split("/", 2)[-1] for ref in self._repo.refs.allkeys() if ref != b"HEAD"
        )
        if not names and self.head() is None:
            return SourceError(
                f"{self.root.name} has no commits yet. Leave out rev to read its working tree."
            )
        known = ", ".join(map(repr, get_close_matches(rev, names, 5, 0) or ["HEAD"]))
        return SourceError(
            f"There is no revision {one_line(rev, 100)!r} in {self.root.name}. Give a commit's id, "
            f"or a branch or tag such as {known}."
        )


def prefix_of(folder: Path, root: Path) -> bytes:
    return b"".join(os.fsencode(part) + b"/" for part in folder.relative_to(root).parts)


def too_many_files() -> SourceError:
    return SourceError(f"That has over {MAX_FILES:,} files, which is the limit. Open a subfolder.")


def _packed_size(header: bytes) -> int:
    """The size in a packed object's header, or 0 for a delta, whose header does not give it.

    The first byte has the type and four bits of the size. Each further byte adds seven bits, for as
    long as the byte before it has its top bit set.
    """
    if header[0] >> 4 & 7 >= _FIRST_DELTA_TYPE:
        return 0
    size = header[0] & 15
    for position in range(1, len(header)):
        if header[position - 1] < 128:
            break
        size |= (header[position] & 127) << 7 * position - 3
    return size
