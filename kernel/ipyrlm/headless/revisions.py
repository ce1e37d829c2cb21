"""`--rev`: which of the paths it applies to, and which of two revisions is the newer."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.errors import UsageError
from ipyrlm.headless.stderr import say
from ipyrlm.sources.repos.git.recognition import is_repository

if TYPE_CHECKING:
    from ipyrlm.sources.repos.git.commits import Commit
    from ipyrlm.sources.repos.git.object_store import Git

Pinned = dict[str, list[str]]
"""For each repository's location, the one or two revisions to read it at, the newer first."""


def pinned(locations: Sequence[str], given: Sequence[str], kind: str | None) -> Pinned:
    """`given` is each value of `--rev`, and `kind` that of `--kind`."""
    if not (revs := _named(given)):
        return {}
    from ipyrlm.sources.repos.git.object_store import Git

    found: Pinned = {}
    for location in locations:
        folder = Path(location).resolve()
        git = Git.around(folder) if folder.is_dir() else None
        # A folder of logs may lie in a work tree without being part of the repository.
        if git and (is_repository(folder) or (not kind and _is_committed(git, revs))):
            found[location] = _newer_first(git, revs)
    if not found:
        raise UsageError(
            "--rev is for a git repository, or a folder that is committed in one, and none of "
            "these paths is. Name the repository's folder, or leave out --rev."
        )
    for location in locations:
        if location not in found and is_repository(location):
            say(f"{Path(location).name} has no git data to read, so --rev does not apply to it.")
    return found


def _named(given: Sequence[str]) -> list[str]:
    """As in git, an end of a range that is left out is HEAD."""
    if any("..." in value for value in given):
        raise UsageError("To compare two revisions, write --rev OLD..NEW, with two dots.")
    revs = [rev or "HEAD" for value in given if value for rev in value.split("..")]
    if len(revs) > 2:
        raise UsageError(f"--rev takes one revision, or two to compare, not {len(revs)}.")
    return revs


def _is_committed(git: "Git", revs: Sequence[str]) -> bool:
    with git.reading():
        return git.head() is not None and any(
            git.lookup(git.resolve(rev), git.prefix) for rev in revs
        )


def _newer_first(git: "Git", revs: list[str]) -> list[str]:
    """The one given last is the newer, unless the other descends from it."""
    commits = list(map(git.resolve, revs))
    if len(revs) == 1:
        return revs
    if commits[0].id == commits[1].id:
        raise UsageError(f"{revs[0]} and {revs[1]} are the same commit. Give one --rev.")
    with git.reading():
        return revs if _descends(git, *commits) else revs[::-1]


def _descends(git: "Git", commit: "Commit", ancestor: "Commit") -> bool:
    from ipyrlm.sources.repos.history.walks import ancestry

    # What is older than the ancestor does not descend from it.
    newer = takewhile(lambda each: each.committed >= ancestor.committed, ancestry(git, commit))
    return ancestor in newer
