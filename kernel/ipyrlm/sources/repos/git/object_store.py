"""A git directory, used only as a store of objects and names.

Nothing here goes through a checkout, a filter or a hook, and the user's settings are not read.
"""

import os
import posixpath
import re
import weakref
import zlib
from binascii import hexlify
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from functools import cached_property, lru_cache
from pathlib import Path

from dulwich.index import read_index
from dulwich.object_store import DiskObjectStore, peel_sha
from dulwich.objects import ObjectID, parse_tree
from dulwich.objectspec import AmbiguousShortId, parse_commit
from dulwich.pack import PackFileDisappeared
from dulwich.repo import Repo

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources.repos.file_text import decode, name_of, size_limit
from ipyrlm.sources.repos.git import commits
from ipyrlm.sources.repos.git.commits import Commit, Description, Mailmap
from ipyrlm.sources.repos.git.recognition import git_root_of

FOLDER, LINK, SUBMODULE = 0o040000, 0o120000, 0o160000
MAX_FILES = 500_000
SHALLOW = "This clone is shallow, so its oldest commits are missing. Run git fetch --unshallow."

_STEP = re.compile(r"([~^])(\d{0,9})")
_PEELED = re.compile(r"\^\{(commit)?\}")
_FIRST_DELTA_TYPE = 6
_COMMITS_KEPT = 100_000
_FOLDERS_KEPT = 256

Entry = tuple[int, ObjectID]
"""A mode and an id."""


class Git:
    """Read-only access to the commits, trees and blobs of one repository."""

    def __init__(self, root: Path, prefix: bytes, objects: str | None = None) -> None:
        """`objects` is the folder of a repository that was lent."""
        self.root = root
        self.prefix = prefix
        """The path from the repository's root to the folder that was opened."""
        with self.reading():
            self._repo = Repo(root)
            if objects:
                kind = self._repo.object_format
                self._repo.object_store = DiskObjectStore(objects, object_format=kind)
            self.store = self._repo.object_store
            self._packs = self.store.packs
            self._shallow = self._repo.get_shallow()
            self._grafts = self._repo.parents_provider().grafts
        self.commit = lru_cache(_COMMITS_KEPT)(lambda key: self._parsed(key, self.data(key)))
        self._at = lru_cache(_COMMITS_KEPT)(self._find)
        self._listing = lru_cache(_FOLDERS_KEPT)(lambda key: self._entries(self.data(key)))
        # dulwich complains at exit of any pack left open.
        weakref.finalize(self, self.store.close)

    @staticmethod
    def around(folder: Path) -> "Git | None":
        """The repository that this folder is in, if any."""
        root = git_root_of(folder)
        return None if root is None else Git(root, prefix_of(folder, root))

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
            return self._parsed(head, self._stored(head))

    def parents(self, commit: Commit) -> list[Commit]:
        return list(map(self.commit, commit.parents))

    def describe(self, commit: Commit) -> Description:
        return self._mailmap.applied_to(commits.describe(self.data(commit.id)))

    def name_of(self, path: bytes) -> str:
        """A path from the root, as seen from the folder that was opened."""
        if not path.startswith(self.prefix):
            return name_of(posixpath.relpath(b"/" + path, b"/" + self.prefix))
        return name_of(path.removeprefix(self.prefix)) or "."

    def names(self) -> dict[bytes, ObjectID]:
        """Each branch and tag by its whole name, such as refs/tags/v1, with what it points to."""
        refs = self._repo.refs.as_dict()
        public = (b"refs/heads/", b"refs/tags/", b"refs/remotes/")
        return {
            ref: peel_sha(self.store, refs[ref])[1].id
            for ref in sorted(refs)
            if ref.startswith(public)
        }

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
                named = parse_commit(self._repo, "HEAD" if name == "@" else name)
                commit = self._parsed(named.id, named.as_raw_string())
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

    def entries(self, commit: Commit) -> dict[str, Entry]:
        """The mode and id of everything in a commit but its folders."""
        found = {}
        with self.reading():
            top = self.lookup(commit, self.prefix)
            pending = [("", top[1])] if top and top[0] == FOLDER else []
            while pending:
                folder, tree = pending.pop()
                for name, (mode, child) in self._entries(self._stored(tree)).items():
                    if mode == FOLDER:
                        pending.append((f"{folder}{name_of(name)}/", child))
                    else:
                        found[folder + name_of(name)] = (mode, child)
                if len(found) + len(pending) > MAX_FILES:
                    raise too_many_files()
        return found

    def lookup(self, commit: Commit, path: bytes) -> Entry | None:
        """What is at a path from the root, if anything is."""
        return self._at(commit.tree, path.strip(b"/"))

    def changed(
        self, old: Entry | None, new: Entry | None, path: bytes = b""
    ) -> Iterator[tuple[bytes, Entry | None, Entry | None]]:
        """Each file that differs between two folders or files, with what it was and became."""
        was, now = (side if side and side[0] != FOLDER else None for side in (old, new))
        if was or now:
            yield path, was, now
        before, after = (
            self._listing(side[1]) if side and side[0] == FOLDER else {} for side in (old, new)
        )
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            inner = path + b"/" + name if path else name
            yield from self.changed(before.get(name), after.get(name), inner)

    @cached_property
    def data(self) -> Callable[[ObjectID], bytes]:
        """Reads an object for a walk through the history, which reads thousands."""
        from ipyrlm.sources.repos.git.libgit2 import reader

        return reader(Path(self.store.path)) if self.algorithm == "sha1" else self._stored

    def lend(self, folder: Path) -> list[Path]:
        """Copy the branches and tags to `folder`, but not our settings, which may hold a token.

        It returns the folders of objects that go with that: ours, and any that it borrows from.
        """
        stores = [Path(store.path).resolve() for store in (self.store, *self.store.alternates)]  # type: ignore[attr-defined]
        with self.reading():
            head, names = self.head(), self.names()
        version = f"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat={self.algorithm}"
        files: dict[str, Sequence[bytes]] = {
            "HEAD": [head.id if head else b"ref: refs/heads/main"],
            "config": [version.encode()],
            "packed-refs": [b"%b %b" % (target, ref) for ref, target in names.items()],
            "shallow": sorted(self._shallow),
        }
        for name in ("refs", "objects"):
            (folder / name).mkdir(parents=True)
        for name, lines in files.items():
            (folder / name).write_bytes(b"".join(line + b"\n" for line in lines))
        return stores

    def content(self, blob: ObjectID, limit: int) -> bytes | int:
        """A blob's bytes, or only its size if that is over `limit`, to avoid inflating it."""
        for pack in self._packs:
            # Read from the pack itself, because the store would search every pack again. The
            # errors mean that the blob is not in this pack, or that git gc has removed the pack.
            with suppress(KeyError, OSError, PackFileDisappeared):
                offset = pack.index.object_offset(blob)
                with open(pack.data.path, "rb", buffering=0) as file:  # noqa: PTH123 (twice as fast)
                    file.seek(offset)
                    size = _packed_size(file.read(12))
                return size if size > limit else pack.get_raw(blob)[1]
        loose = Path(self.store.path, blob[:2].decode(), blob[2:].decode())
        with suppress(OSError, ValueError, zlib.error), loose.open("rb", buffering=0) as file:
            header = zlib.decompressobj().decompress(file.read(1024), 32)
            if (size := int(header.partition(b"\0")[0].removeprefix(b"blob "))) > limit:
                return size
        return self._stored(blob)

    def text(self, name: str, blob: ObjectID, encoding: str | None) -> str | None:
        """A blob as a file of this name reads, unless that would be skipped."""
        data = self.content(blob, size_limit(name))
        return None if isinstance(data, int) else decode(name, "", data, encoding).text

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
                "Fetch it in full. Until then, only a working tree's files are sure to be there."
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

    def _stored(self, object_id: ObjectID) -> bytes:
        return self.store.get_raw(object_id)[1]

    def _parsed(self, commit_id: ObjectID, data: bytes) -> Commit:
        commit = commits.parse(commit_id, data)
        if commit.parents and commit_id in self._shallow:
            return commit._replace(parents=[], is_shallow_edge=True)
        grafted = self._grafts.get(commit_id)
        return commit if grafted is None else commit._replace(parents=grafted)

    def _find(self, tree: ObjectID, path: bytes) -> Entry | None:
        if not path:
            return FOLDER, tree
        name, _, rest = path.partition(b"/")
        if not (found := _entry_named(name, len(tree) // 2).match(self.data(tree))):
            return None
        mode, child = int(found[1], 8), ObjectID(hexlify(found[2]))
        if rest:
            return self._at(child, rest) if mode == FOLDER else None
        return mode, child

    def _entries(self, tree: bytes) -> dict[bytes, Entry]:
        entries = parse_tree(tree, self._repo.object_format.oid_length)
        return {name: (mode, child) for name, mode, child in entries}  # type: ignore[misc]

    @cached_property
    def _mailmap(self) -> Mailmap:
        """That of HEAD, which knows the most names, whichever revision is read."""
        head = self.head()
        entry = self.lookup(head, b".mailmap") if head else None
        with suppress(KeyError):  # A partial clone may lack it.
            return Mailmap(self.data(entry[1]).decode(errors="replace") if entry else "")
        return Mailmap("")

    def _parent(self, commit: Commit, number: int, rev: str) -> Commit:
        parents = self.parents(commit)
        if number <= len(parents):
            return parents[number - 1]
        cause = (
            "this clone is shallow. Run git fetch --unshallow"
            if commit.is_shallow_edge
            else f"commit {commit.short_id} has no such parent. See history()"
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


@lru_cache
def _entry_named(name: bytes, id_bytes: int) -> re.Pattern[bytes]:
    """Finds one entry of a tree, which is faster than listing them all."""
    others = rb"(?:[^\0]++\0.{%d})*?" % id_bytes
    return re.compile(rb"%b([0-7]+) %b\0(.{%d})" % (others, re.escape(name), id_bytes), re.DOTALL)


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
