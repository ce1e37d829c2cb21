"""A commit as a document with numbered lines, so that it is read and cited as a file is.

The first line says when, who and what. The rest of the message follows, and then the patch.
"""

from collections.abc import Iterator

from ipyrlm.sources.repos.git.commits import Commit, describe
from ipyrlm.sources.repos.git.libgit2 import hunks, signed_lines
from ipyrlm.sources.repos.git.object_store import SUBMODULE, Entry, Git
from ipyrlm.sources.repos.history.renames import Change, changes

CONTEXT_LINES = 3
MAX_PATCH_LINES = 20_000


def message_lines(git: Git, commit: Commit) -> list[str]:
    # Without the mailmap, which changes: a citation must hold for as long as the commit does.
    said = describe(git.data(commit.id))
    first = f"{said.time:%Y-%m-%d %H:%M} UTC, {said.author}: {said.subject}"
    return [first, *(["", *said.body.split("\n")] if said.body else [])]


def patch_lines(git: Git, commit: Commit, encoding: str | None) -> list[str]:
    """A merge's patch is all that it brought to its first parent."""
    if commit.is_shallow_edge:
        return ["", "(This clone is shallow, and lacks the commit before this one.)"]
    lines: list[str] = []
    for change in changes(git, commit):
        if change.path.startswith(git.prefix):
            has_room = len(lines) < MAX_PATCH_LINES
            lines += ["", _heading(git, change)]
            lines += _patch(git, change, encoding) if has_room else ["(no room to show it)"]
    return lines


def _heading(git: Git, change: Change) -> str:
    origin = f" from {git.name_of(change.old_path)}" if change.kind == "renamed" else ""
    return f"{git.name_of(change.path)} ({change.kind}{origin})"


def _patch(git: Git, change: Change, encoding: str | None) -> Iterator[str]:
    name = git.name_of(change.path)
    old, new = (_text(git, name, entry, encoding) for entry in (change.was, change.now))
    if old is None or new is None:
        yield "(not text, too large, or not in this clone)"
        return
    for hunk in hunks(old.encode(), new.encode(), CONTEXT_LINES):
        yield hunk.header.rstrip()
        yield from signed_lines(hunk)


def _text(git: Git, name: str, entry: Entry | None, encoding: str | None) -> str | None:
    if entry is None:
        return ""
    if entry[0] == SUBMODULE:
        return f"submodule at {entry[1].decode()}\n"
    try:
        return git.text(name, entry[1], encoding)
    except KeyError:
        return None
