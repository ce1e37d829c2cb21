"""The commit that last changed each line of a file, found as `git blame` finds it.

Each commit in turn, newest first, passes to its parents the lines that they already had, and
answers for the rest.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count

from dulwich.objects import ObjectID

from ipyrlm.sources.repos import file_text
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.git.commits import Commit
from ipyrlm.sources.repos.git.libgit2 import hunks
from ipyrlm.sources.repos.git.object_store import FOLDER, SUBMODULE, Git
from ipyrlm.sources.repos.history.renames import origin_of

_Lines = list[tuple[int, int]]
"""Of each line: its number in some version, and its number in the file that was asked about."""
_Version = tuple[Commit, bytes, ObjectID]
"""A commit, the file's path in it, and its content there."""


def blame(
    git: Git, start: Commit, file: FileText, numbers: Iterable[int], encoding: str | None
) -> dict[int, Commit]:
    """By line number. A line that is not committed yet is left out."""
    path = git.prefix + file.file.encode()
    if (blob := _blob_at(git, start, path)) is None:
        return {}

    def text_of(blob: ObjectID) -> bytes:
        return (file_text.decode(file.file, "", git.data(blob), encoding).text or "").encode()

    data, text = git.data(blob), text_of(blob)
    lines, _ = _passed([(n, n) for n in numbers], text, (file.text or "").encode())
    # Git compares bytes. That will not do where our lines are not git's, as in a notebook.
    is_plain = b"\0" not in data and not file.file.endswith(".ipynb")
    has_gits_lines = is_plain and data.count(b"\n") + (data[-1:] != b"\n") == text.count(b"\n")
    read = lru_cache(16)(git.data if has_gits_lines else text_of)
    return _traced(git, (start, path, blob), lines, read)


def _traced(
    git: Git, start: _Version, lines: _Lines, read: Callable[[ObjectID], bytes]
) -> dict[int, Commit]:
    blamed: dict[int, Commit] = {}
    pending: list[tuple[int, int, _Version]] = []
    held: dict[tuple[ObjectID, bytes], _Lines] = {}
    order = count()

    def hand_to(version: _Version, lines: _Lines) -> None:
        commit, path, _ = version
        if (commit.id, path) in held:
            held[commit.id, path] += lines
        elif lines:
            held[commit.id, path] = lines
            heappush(pending, (-commit.committed, next(order), version))

    hand_to(start, lines)
    while pending:
        *_, (commit, path, blob) = heappop(pending)
        lines = held.pop((commit.id, path))
        earlier = _earlier_versions(git, commit, path, blob)
        if earlier and earlier[-1][2] == blob:
            hand_to(earlier[-1], lines)
            continue
        for version in earlier:
            kept, lines = _passed(lines, read(version[2]), read(blob)) if lines else ([], [])
            hand_to(version, kept)
        blamed.update((asked, commit) for _, asked in lines)
    return blamed


def _earlier_versions(git: Git, commit: Commit, path: bytes, blob: ObjectID) -> list[_Version]:
    """The file in each parent that has it; or only in one that has it unchanged."""
    found: list[_Version | None] = []
    parents = git.parents(commit)
    for parent in parents:
        if (theirs := _blob_at(git, parent, path)) == blob:
            return [(parent, path, blob)]
        found.append((parent, path, theirs) if theirs else None)
    for position, parent in enumerate(parents):
        old = None if found[position] else origin_of(git, parent, commit, path)
        if old and (theirs := _blob_at(git, parent, old)):
            if theirs == blob:
                return [(parent, old, blob)]
            found[position] = parent, old, theirs
    return list(filter(None, found))


def _blob_at(git: Git, commit: Commit, path: bytes) -> ObjectID | None:
    entry = git.lookup(commit, path)
    return entry[1] if entry and entry[0] not in (FOLDER, SUBMODULE) else None


def _passed(lines: _Lines, old: bytes, new: bytes) -> tuple[_Lines, _Lines]:
    """Of these lines of `new`: those that `old` has, under its numbers; and the others."""
    starts, stops, shifts = [0], [0], [0]
    for hunk in hunks(old, new):
        # A hunk that only removes lines is numbered by the line before it.
        starts.append(hunk.new_start + (not hunk.new_lines))
        stops.append(starts[-1] + hunk.new_lines)
        shifts.append(shifts[-1] + hunk.old_lines - hunk.new_lines)
    kept, changed = [], []
    for number, asked in lines:
        last = bisect_right(starts, number) - 1
        if number < stops[last]:
            changed.append((number, asked))
        else:
            kept.append((number + shifts[last], asked))
    return kept, changed
