"""Which earlier file an added one came from. Git records no renames, so likeness decides."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from posixpath import basename
from typing import NamedTuple

from dulwich.objects import ObjectID

from ipyrlm.sources import gaps
from ipyrlm.sources.repos.file_text import MAX_BYTES
from ipyrlm.sources.repos.git.commits import Commit
from ipyrlm.sources.repos.git.object_store import FOLDER, SUBMODULE, Entry, Git

ALIKE = 0.5
"""The share of the larger file that the two must have in common, as in git."""
ALIKE_UNDER_ONE_NAME = 0.75
"""So much settles it for a file that moved to another folder, without a look at the others."""
MAX_PAIRS = 40_000
MAX_COPY_SOURCES = 2_000

_CHUNK = re.compile(rb"[^\n]{0,63}\n|[^\n]{1,64}")
_Files = Mapping[bytes, Entry]


class Change(NamedTuple):
    path: bytes
    old_path: bytes
    was: Entry | None
    now: Entry | None

    @property
    def kind(self) -> str:
        if self.was and self.now:
            return "modified" if self.path == self.old_path else "renamed"
        return "added" if self.now else "deleted"


def changes(git: Git, commit: Commit) -> Iterator[Change]:
    """What a commit did to the files of its first parent."""
    parent = (FOLDER, git.commit(commit.parents[0]).tree) if commit.parents else None
    changed = list(git.changed(parent, (FOLDER, commit.tree)))
    added = {path: now for path, was, now in changed if now and not was}
    deleted = {path: was for path, was, now in changed if was and not now}
    origins = _origins(git, added, deleted) if added and deleted else {}
    moved = set(origins.values())
    for path, was, now in changed:
        if path in origins:
            yield Change(path, origins[path], deleted[origins[path]], now)
        elif path not in moved:
            yield Change(path, path, was, now)


def origin_of(
    git: Git, parent: Commit, commit: Commit, path: bytes, *, copies: bool = False
) -> bytes | None:
    """The path in `parent` of a file that is new in `commit`, if it was renamed, or copied."""
    changed = list(git.changed((FOLDER, parent.tree), (FOLDER, commit.tree)))
    added = {name: now for name, _, now in changed if name == path and now}
    sources = {name: was for name, was, now in changed if was and (copies or not now)}
    if copies:
        everything = list(islice(git.changed((FOLDER, parent.tree), None), MAX_COPY_SOURCES + 1))
        if len(everything) <= MAX_COPY_SOURCES:
            sources |= {name: was for name, was, _ in everything if was}
    return _origins(git, added, sources, by_name_first=not copies).get(path)


def _origins(
    git: Git, added: _Files, sources: _Files, *, by_name_first: bool = True
) -> dict[bytes, bytes]:
    """Pair files off: the identical, then those of one name, and then the most alike."""
    likeness = _Likeness(git)
    origins: dict[bytes, bytes] = {}
    taken: set[bytes] = set()

    def pair_off(pairs: list[tuple[bytes, bytes]], least: float) -> None:
        scored = (
            (likeness.of(added[new], sources[old], least), basename(new) == basename(old), new, old)
            for new, old in pairs
            if new not in origins and old not in taken
        )
        for score, _, new, old in sorted(scored, key=lambda each: each[:2], reverse=True):
            if score >= least and new not in origins and old not in taken:
                origins[new] = old
                taken.add(old)

    identical: dict[ObjectID, list[bytes]] = {}
    namesakes: dict[bytes, list[bytes]] = {}
    for old, (_, blob) in sources.items():
        identical.setdefault(blob, []).append(old)
        namesakes.setdefault(basename(old), []).append(old)
    same = ((new, old) for new, (_, blob) in added.items() for old in identical.get(blob, ()))
    pair_off(list(islice(same, len(added) + MAX_PAIRS)), 1)
    if by_name_first:
        only = ((new, namesakes.get(basename(new), [])) for new in added)
        pair_off([(new, olds[0]) for new, olds in only if len(olds) == 1], ALIKE_UNDER_ONE_NAME)
    news, olds = (
        [new for new in added if new not in origins],
        [old for old in sources if old not in taken],
    )
    if len(news) * len(olds) <= MAX_PAIRS:
        pair_off([(new, old) for new in news for old in olds], ALIKE)
    else:
        gaps.note("A commit changed too many files to compare them all, so a rename may be missed.")
    return origins


class _Likeness:
    """Git's measure: the bytes in the lines that two files share, a long line counting in parts."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._data, self._chunks = cache(self._read), cache(self._count)

    def of(self, one: Entry, other: Entry, least: float) -> float:
        """From 0 to 1. It may be 0 for any that is under `least`."""
        if one[1] == other[1]:
            return 1
        if SUBMODULE in (one[0], other[0]):
            return 0
        smaller, larger = sorted(len(self._data(blob)) for _, blob in (one, other))
        if not smaller or smaller < larger * least:
            return 0
        ours, theirs = self._chunks(one[1]), self._chunks(other[1])
        shared = ours.keys() & theirs.keys()
        return sum(len(chunk) * min(ours[chunk], theirs[chunk]) for chunk in shared) / larger

    def _read(self, blob: ObjectID) -> bytes:
        with suppress(KeyError):
            data = self._git.content(blob, MAX_BYTES)
            return b"" if isinstance(data, int) else data
        gaps.note("This clone lacks the content of some old files, so a rename may be missed.")
        return b""

    def _count(self, blob: ObjectID) -> Counter[bytes]:
        return Counter(_CHUNK.findall(self._data(blob).replace(b"\r\n", b"\n")))
