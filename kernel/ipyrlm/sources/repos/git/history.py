"""The commits that touched a path, and the changes since another revision."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from difflib import SequenceMatcher
from itertools import count

import polars as pl
from dulwich.diff_tree import CHANGE_RENAME, RenameDetector
from dulwich.objects import Commit

from ipyrlm.sources.repos.file_text import FileText, name_of
from ipyrlm.sources.repos.git.object_store import FOLDER, Git
from ipyrlm.sources.repos.git.trees import CommitTree
from ipyrlm.sources.repos.printed_results import SPAN, rows
from ipyrlm.sources.repos.shards import FileTexts

HISTORY = {"commit": pl.String, "time": pl.Datetime("ms", "UTC")} | dict.fromkeys(
    ("author", "change", "path", "subject"), pl.String
)
DIFF = SPAN | {"change": pl.String, "added": pl.Int64, "removed": pl.Int64, "patch": pl.String}
CONTEXT_LINES = 2

_LAST_TIME = 253_402_300_799
"""The end of the year 9999, the latest time that Python can hold."""


def commits(git: Git, start: Commit, path: str) -> Iterator[tuple[object, ...]]:
    """Rows of `HISTORY`, newest first. It follows renames, and skips merges as git log does."""
    order = count()
    pending = [(0, next(order), start, git.prefix + path.encode())]
    seen = {start.id}
    while pending:
        *_, commit, place = heapq.heappop(pending)
        here, parents = git.lookup(commit, place), git.parents(commit)
        before = [git.lookup(parent, place) for parent in parents]
        if here in before:
            # Unchanged here, so the rest of its history is in the parent that it came from.
            parents = [parents[before.index(here)]]
        elif here or any(before):
            old = None
            if not here:
                change = "deleted"
            elif any(before):
                change = "modified"
            else:
                old = None if here[0] == FOLDER else _renamed_from(git, commit, place)
                change = "renamed" if old else "added"
            if git.is_shallow_edge(commit):
                change = "shallow clone ends"
            yield _described(commit, change, name_of(place.removeprefix(git.prefix)))
            place = old or place
        for parent in parents:
            if parent.id not in seen:
                seen.add(parent.id)
                heapq.heappush(pending, (-parent.commit_time, next(order), parent, place))


def _renamed_from(git: Git, commit: Commit, place: bytes) -> bytes | None:
    for parent in git.parents(commit)[:1]:
        for change in RenameDetector(git.store).changes_with_renames(parent.tree, commit.tree):
            if (
                change.type == CHANGE_RENAME
                and change.old
                and change.new
                and change.new.path == place
            ):
                return change.old.path
    return None


def _described(commit: Commit, change: str, path: str) -> tuple[object, ...]:
    def text(data: bytes) -> str:
        try:
            return data.decode((commit.encoding or b"utf-8").decode(), "replace").strip()
        except (LookupError, UnicodeError):
            return name_of(data).strip()

    time = datetime.fromtimestamp(min(max(commit.author_time, 0), _LAST_TIME), UTC)
    author, subject = text(commit.author).partition(" <")[0], text(commit.message).split("\n")[0]
    return commit.id[:12].decode(), time, author, change, path or ".", subject


def difference(
    base: CommitTree, before: Iterable[str], texts: FileTexts, blobs: Mapping[str, str]
) -> pl.DataFrame:
    """Rows of `DIFF`: from the paths `before` in `base`, to the paths of `blobs` in `texts`."""
    old = {path: base.versions[path] for path in before}
    gone = {path: blob for path, blob in old.items() if path not in blobs}
    by_blob = {blob: path for path, blob in gone.items()}
    found: list[tuple[object, ...]] = []
    for new in texts.documents([path for path, blob in blobs.items() if old.get(path) != blob]):
        if new.file in old:
            found += _hunks(base.read(new.file), new, "modified")
        elif origin := by_blob.pop(new.blob, None):
            del gone[origin]
            found.append((new.file, None, None, "renamed", 0, 0, f"from {origin}"))
        else:
            found += _hunks(FileText(new.file, "", 0, ""), new, "added")
    for path in gone:
        found += _hunks(base.read(path), FileText(path, "", 0, ""), "deleted")
    return rows(found, DIFF).sort("file", maintain_order=True)


def _hunks(old: FileText, new: FileText, change: str) -> Iterator[tuple[object, ...]]:
    if old.text is None or new.text is None:
        # A working tree has no blob id for a file that it does not read, so sizes are compared.
        unread = old.skipped == new.skipped and new.skipped in ("submodule", "too large")
        seems_unchanged = unread and len(new.blob) != len(old.blob) and old.bytes == new.bytes
        if old != new and not seems_unchanged:
            yield new.file, None, None, change, None, None, f"({new.skipped or old.skipped})"
        return
    before, after = old.text.split("\n")[:-1], new.text.split("\n")[:-1]
    if not before and not after and change != "modified":
        yield new.file, None, None, change, 0, 0, "(empty)"
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(CONTEXT_LINES):
        patch = []
        for action, old_start, old_stop, start, stop in group:
            if action != "equal":
                patch += [f"-{line}" for line in before[old_start:old_stop]]
            patch += [(" " if action == "equal" else "+") + line for line in after[start:stop]]
        first, last = group[0][3] + 1, group[-1][4]
        span = (first, last) if first <= last else (None, None)
        added, removed = (sum(line[0] == sign for line in patch) for sign in "+-")
        yield new.file, *span, change, added, removed, "\n".join(patch)
