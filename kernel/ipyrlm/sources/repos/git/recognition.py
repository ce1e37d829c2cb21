"""Telling code or documents from a folder of logs, and finding where its git data is."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ipyrlm.core.errors import SourceError
from ipyrlm.core.folders import expanded
from ipyrlm.core.progress import Reporter
from ipyrlm.sources.bundles.bundle import enter
from ipyrlm.sources.bundles.recognition import bundle_around, is_named_as_bundle
from ipyrlm.sources.cache import cache_paths
from ipyrlm.sources.locations import find_as_stored
from ipyrlm.sources.repos.syntax.languages import is_code, language_of, suffix_of

INSTALLED = frozenset({"node_modules", "__pycache__", ".ipynb_checkpoints", ".venv", ".tox"})
"""Folders that tools fill, left out where there is no git to say what belongs."""

_MAX_LOOKED_AT = 400
_BESIDE_CODE = frozenset({"cfg", "ini", "lock", "mod", "sum", "typed", "png", "svg", "pyc", "so"})
"""Suffixes that are common in a project, and so are no sign of a folder of data."""
_PROSE = frozenset({"md", "markdown", "mdx", "qmd", "rmd", "rst", "adoc", "asciidoc", "org", "tex"})
_BESIDE_PROSE = frozenset({"jpg", "jpeg", "gif", "webp", "pdf", "bib"})
_LOG = re.compile(r"\.(log|jsonl|ndjson|out)\b|^(syslog|messages)\b", re.IGNORECASE)
_DOCUMENTS_TO_A_LOG = 10
"""An incident's folder may have a few notes beside its one log."""


def is_repository(location: object, reporter: Reporter | None = None) -> bool:
    """Whether this is the root of a git repository, or a folder of mostly code or documents."""
    folder = folder_at(location, reporter)
    if folder is None:
        return False
    every_name: Iterator[str]
    if entered := enter(folder):
        bundle, inside = entered
        paths = [member.name.split("/") for member in bundle.matching(inside)]
        every_name = (path[-1] for path in sorted(paths, key=len) if INSTALLED.isdisjoint(path))
    elif is_git_root(folder):
        return True
    else:
        every_name = _names(folder)
    names = list(islice(every_name, _MAX_LOOKED_AT))
    data = list(filter(_may_be_data, names))
    return sum(map(is_code, names)) > len(data) or _is_mostly_prose(names, data)


def _is_mostly_prose(names: Sequence[str], data: Sequence[str]) -> bool:
    others = [name for name in data if suffix_of(name) not in _PROSE | _BESIDE_PROSE]
    weight = sum(_DOCUMENTS_TO_A_LOG if _LOG.search(name) else 1 for name in others)
    return sum(suffix_of(name) in _PROSE for name in names) > weight


def folder_at(location: object, reporter: Reporter | None = None) -> Path | None:
    """The absolute path, if this is a folder on this machine, a bundle, or a folder in one."""
    if isinstance(location, str | os.PathLike):
        with suppress(OSError, ValueError, RuntimeError):
            typed = os.fsdecode(location).removeprefix("file://")
            if typed and (folder := expanded(typed).resolve()).is_dir():
                return folder
            if typed and (entered := enter(folder, reporter)):
                bundle, inside = entered
                return None if bundle.member(inside) or not bundle.under(inside) else folder
    return None


def git_root_of(folder: Path) -> Path | None:
    return next(filter(is_git_root, (folder, *folder.parents)), None)


def is_git_root(folder: Path) -> bool:
    return os.path.lexists(folder / ".git") or is_bare(folder)


def is_bare(folder: Path) -> bool:
    return all(os.path.lexists(folder / name) for name in ("HEAD", "objects", "refs"))


def _may_be_data(name: str) -> bool:
    return language_of(name) in (None, "json", "xml") and suffix_of(name) not in _BESIDE_CODE


def _names(root: Path) -> Iterator[str]:
    """The names of the files in a folder, those nearest the top first."""
    folders = deque([str(root)])
    for _ in range(_MAX_LOOKED_AT):
        if not folders:
            return
        with suppress(OSError):
            for entry in sorted(os.scandir(folders.popleft()), key=lambda entry: entry.name):
                if entry.name.startswith(".") or entry.name in INSTALLED:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    yield entry.name


def paths_to_grant(folder: Path, *, at_a_commit: bool) -> list[Path]:
    """What a confined kernel must read, outside a folder, to open it: bundles, and git's data."""
    folder = folder.resolve()
    if bundle := bundle_around(folder):
        return [bundle, *cache_paths([bundle])]
    if not folder.is_dir():
        return []
    return [*cache_paths(_bundles_in(folder)), *_git_paths(folder, at_a_commit)]


def _bundles_in(folder: Path) -> list[Path]:
    """Those that open with a folder of logs. A link must not grant a bundle that is elsewhere."""
    with suppress(SourceError):
        files = () if is_repository(folder) else find_as_stored(folder).files.values()
        bundles = (Path(file).resolve() for file in files if is_named_as_bundle(file))
        return [bundle for bundle in bundles if bundle.is_relative_to(folder)]
    return []


def _git_paths(folder: Path, at_a_commit: bool) -> list[Path]:
    """Git's objects hold the whole repository, so a subfolder gets them only to read a commit."""
    if (root := git_root_of(folder)) is None:
        return []
    if at_a_commit or root == folder:
        wanted = [root / ".git", *_git_data_elsewhere(root)]
    else:
        above = (parent for parent in folder.parents if parent.is_relative_to(root))
        wanted = [root / ".git/info/exclude", *(parent / ".gitignore" for parent in above)]
    return [path for path in wanted if path.exists() and not path.is_symlink()]


def _git_data_elsewhere(root: Path) -> list[Path]:
    """The git folder of a linked worktree or a submodule, whose `.git` is a file that names it.

    That file could name any path, so the folder counts only if it is where git would have put it.
    """
    with suppress(OSError, ValueError):
        data = _pointer(root / ".git")
        if any(data.is_relative_to(parent / ".git/modules") for parent in root.parents):
            return [data]
        common = data.parent.parent
        if is_bare(common) and _pointer(data / "gitdir") == root / ".git":
            return [common]
    return []


def _pointer(file: Path) -> Path:
    target = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip()
    return (file.parent / target).resolve()
