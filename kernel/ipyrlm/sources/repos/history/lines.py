"""Following some lines of a file back through its versions, as `git blame` and `git log -L` do.

Each commit in turn, newest first, passes the lines that it holds to its parents, renumbered.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count

from dulwich.objects import ObjectID

from ipyrlm.sources import gaps
from ipyrlm.sources.repos import file_text
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.git.commits import Commit
from ipyrlm.sources.repos.git.libgit2 import hunks
from ipyrlm.sources.repos.git.object_store import FOLDER, SUBMODULE, Git
from ipyrlm.sources.repos.history.renames import origin_of
from ipyrlm.sources.repos.history.walks import Step

_Lines = list[tuple[int, int]]
"""Of each line: its number in some version, and its number in the file that was asked about."""
_Version = tuple[Commit, bytes, ObjectID]
"""A commit, the file's path in it, and its content there."""


class Trace:
    """One walk back from a file as it is now, which may differ from how it is in `start`."""

    def __init__(
        self, git: Git, start: Commit | None, file: FileText, encoding: str | None
    ) -> None:
        def text_of(blob: ObjectID) -> bytes:
            return (file_text.decode(file.file, "", git.data(blob), encoding).text or "").encode()

        path = git.prefix + file.file.encode()
        blob = _blob_at(git, start, path) if start else None
        data, text = (git.data(blob), text_of(blob)) if blob else (b"", b"")
        # Git compares bytes. That will not do where our lines are not git's, as in a notebook.
        is_plain = b"\0" not in data and not file.file.endswith(".ipynb")
        has_gits_lines = is_plain and data.count(b"\n") + (data[-1:] != b"\n") == text.count(b"\n")
        self._git, self._read = git, lru_cache(16)(git.data if has_gits_lines else text_of)
        self._start = (start, path, blob) if start and blob else None
        self._uncommitted = _Edits(text, (file.text or "").encode())
        self._pending: list[tuple[int, int, _Version]] = []
        self._held: dict[tuple[ObjectID, bytes], _Lines] = {}
        self._order = count()

    def blame(self, numbers: Iterable[int]) -> dict[int, Commit]:
        """The commit that last changed each line. One that is not committed yet is left out."""
        committed, others = self._uncommitted.split([(n, n) for n in numbers])
        gaps.note("The lines with no commit have not been committed yet." * bool(others))
        blamed: dict[int, Commit] = {}
        for (commit, _, blob), earlier, held in self._changed_versions(committed):
            lines = held
            for version in earlier:
                if lines:
                    kept, lines = self._edits(version, blob).split(lines)
                    self._hand_to(version, kept)
            blamed.update((asked, commit) for _, asked in lines)
        return blamed

    def steps(self, numbers: Iterable[int]) -> Iterator[Step]:
        """Each commit that changed these lines, or what they replaced."""
        committed, is_edited = self._uncommitted.undo([(n, 0) for n in numbers])
        gaps.note("Some of these lines have edits that are not committed yet." * is_edited)
        for (commit, path, blob), earlier, lines in self._changed_versions(committed):
            undone = [(version, *self._edits(version, blob).undo(lines)) for version in earlier]
            # If one parent has the lines as they are, the rest of their history is in that parent.
            untouched = [each for each in undone if not each[2]][:1]
            for version, before, _ in untouched or undone:
                self._hand_to(version, before)
            if not untouched:
                is_old = any(before for _, before, _ in undone)
                yield Step(commit, "modified" if is_old else "added", path, path)

    def _changed_versions(self, lines: _Lines) -> Iterator[tuple[_Version, list[_Version], _Lines]]:
        """Each version that differs from those before it, with those, and its own lines."""
        if self._start:
            self._hand_to(self._start, lines)
        while self._pending:
            commit, path, blob = version = heappop(self._pending)[2]
            lines = self._held.pop((commit.id, path))
            earlier = _earlier_versions(self._git, commit, path, blob)
            if earlier and earlier[0][2] == blob:
                self._hand_to(earlier[0], lines)
            else:
                yield version, earlier, lines

    def _hand_to(self, version: _Version, lines: _Lines) -> None:
        commit, path, _ = version
        if (commit.id, path) in self._held:
            self._held[commit.id, path] = list({*self._held[commit.id, path], *lines})
        elif lines:
            self._held[commit.id, path] = lines
            heappush(self._pending, (-commit.committed, next(self._order), version))

    def _edits(self, earlier: _Version, blob: ObjectID) -> "_Edits":
        return _Edits(self._read(earlier[2]), self._read(blob))


class _Edits:
    """What was done to one text to make another."""

    def __init__(self, old: bytes, new: bytes) -> None:
        self._starts, self._stops, self._shifts = [0], [0], [0]
        for hunk in hunks(old, new):
            # A hunk that only removes lines is numbered by the line before it.
            self._starts.append(hunk.new_start + (not hunk.new_lines))
            self._stops.append(self._starts[-1] + hunk.new_lines)
            self._shifts.append(self._shifts[-1] + hunk.old_lines - hunk.new_lines)

    def split(self, lines: _Lines) -> tuple[_Lines, _Lines]:
        """Of some new lines: those that the old text has, under its numbers; and the others."""
        kept, changed = [], []
        for number, asked in lines:
            hunk = bisect_right(self._starts, number) - 1
            if number < self._stops[hunk]:
                changed.append((number, asked))
            else:
                kept.append((number + self._shifts[hunk], asked))
        return kept, changed

    def undo(self, lines: _Lines) -> tuple[_Lines, bool]:
        """The old lines that stood in the place of these, and whether they are any different."""
        before, changed = self.split(lines)
        numbers = {number for number, _ in lines}
        touching = {bisect_right(self._starts, number) - 1 for number, _ in changed}
        for hunk, (start, stop) in enumerate(zip(self._starts, self._stops, strict=True)):
            if start == stop and {start - 1, start} <= numbers:
                touching.add(hunk)
        for hunk in touching:
            first = self._starts[hunk] + self._shifts[hunk - 1]
            before += [(n, 0) for n in range(first, self._stops[hunk] + self._shifts[hunk])]
        return before, bool(touching)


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
