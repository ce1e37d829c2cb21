"""Going back through commits, newest first, to those that changed a file or a folder."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from typing import NamedTuple

from dulwich.objects import ObjectID

from ipyrlm.sources.repos.git.commits import Commit
from ipyrlm.sources.repos.git.object_store import FOLDER, SUBMODULE, Entry, Git
from ipyrlm.sources.repos.history.renames import changes, origin_of


class Step(NamedTuple):
    commit: Commit
    change: str
    path: bytes
    old_path: bytes


def ancestry(
    git: Git,
    start: Commit,
    excluded: Container[ObjectID] = (),
    parents_of: Callable[[Commit], Sequence[Commit]] | None = None,
) -> Iterator[Commit]:
    """A commit and those before it, in the order of `git log`."""
    pending, seen = [(0, 0, start)], {start.id}
    while pending:
        *_, commit = heappop(pending)
        if commit.id in excluded:
            continue
        yield commit
        for parent in (parents_of or git.parents)(commit):
            if parent.id not in seen:
                seen.add(parent.id)
                heappush(pending, (-parent.committed, len(seen), parent))


def of_all(git: Git, start: Commit, excluded: Container[ObjectID]) -> Iterator[Step]:
    for commit in ancestry(git, start, excluded):
        yield Step(commit, "modified" if commit.parents else "added", b"", b"")


def of_folder(
    git: Git, start: Commit, path: bytes, excluded: Container[ObjectID]
) -> Iterator[Step]:
    """As `git log -- path`, where a merge counts only if it differs from all of its parents."""

    def parents_of(commit: Commit) -> list[Commit]:
        # If one parent has the same content, the rest of its history is in that parent.
        here, parents = git.lookup(commit, path), git.parents(commit)
        return [parent for parent in parents if git.lookup(parent, path) == here][:1] or parents

    for commit in ancestry(git, start, excluded, parents_of):
        here = git.lookup(commit, path)
        before = [git.lookup(parent, path) for parent in git.parents(commit)]
        if here not in before and (here or any(before)):
            change = "deleted" if not here else "modified" if any(before) else "added"
            yield Step(commit, change, path, path)


def of_path(git: Git, start: Commit, path: bytes, excluded: Container[ObjectID]) -> Iterator[Step]:
    """Of a file or a folder, which may have been deleted since."""
    last = next(of_folder(git, start, path, excluded), None)
    commits = [start, *git.parents(last.commit)] if last else [start]
    entry = next(filter(None, (git.lookup(commit, path) for commit in commits)), None)
    if entry and entry[0] == FOLDER:
        yield from of_folder(git, start, path, excluded)
        return
    is_in_effect = False
    for step in _of_file(git, start, path, excluded):
        # What is newer than the last change that the file has, a merge left out.
        is_in_effect |= last is not None and (
            step.commit == last.commit
            or (len(last.commit.parents) > 1 and step.commit.committed <= last.commit.committed)
        )
        yield step if is_in_effect else step._replace(change="discarded")


def _of_file(git: Git, start: Commit, path: bytes, excluded: Container[ObjectID]) -> Iterator[Step]:
    """As `git log --follow path`: past a rename or a copy, it looks for the older name.

    A merge counts only if it brings the file into being. Otherwise its branches hold the changes.
    """
    for commit in ancestry(git, start, excluded):
        here, parents = git.lookup(commit, path), git.parents(commit)
        before = [git.lookup(parent, path) for parent in parents]
        if here in before:
            continue
        if any(before):
            if len(parents) == 1:
                yield Step(commit, "modified" if here else "deleted", path, path)
        elif here:
            may_have_moved = parents and here[0] != FOLDER
            old = origin_of(git, parents[0], commit, path, copies=True) if may_have_moved else None
            moved = "copied" if old and git.lookup(commit, old) else "renamed"
            yield Step(commit, moved if old else "added", path, old or path)
            path = old or path


def adding_or_removing(
    git: Git, steps: Iterable[Step], text: str, encoding: str | None
) -> Iterator[Step]:
    """The steps after which some file has the text more or less often."""

    @lru_cache(1_024)
    def occurrences(path: bytes, entry: Entry | None) -> int:
        if entry is None or entry[0] == SUBMODULE:
            return 0
        return (git.text(git.name_of(path), entry[1], encoding) or "").count(text)

    def differs(path: bytes, was: Entry | None, now: Entry | None) -> bool:
        return occurrences(path, was) != occurrences(path, now)

    for step in steps:
        parents = git.parents(step.commit)
        if len(parents) > 1 and step.change == "modified":
            continue
        was = git.lookup(parents[0], step.old_path) if parents else None
        now = git.lookup(step.commit, step.path)
        changed = git.changed(was, now, step.path)
        differing = {name for name, old, new in changed if differs(name, old, new)}
        if len(differing) > 1:  # A file that was only renamed is among them twice.
            for each in changes(git, step.commit):
                if each.kind == "renamed" and not differs(each.path, each.was, each.now):
                    differing -= {each.path, each.old_path}
        if differing:
            yield step
