"""What a confined kernel must read, outside a folder, to open it as a repository."""

import os
from contextlib import suppress
from pathlib import Path

from ipyrlm.sources.repos.git.recognition import git_root_of, is_bare


def needed_for(folder: Path, *, at_a_commit: bool) -> list[Path]:
    """Git's objects hold the whole repository, so a subfolder gets them only to read a commit."""
    folder = folder.resolve()
    root = git_root_of(folder) if folder.is_dir() else None
    if root is None:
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
