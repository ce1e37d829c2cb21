"""The files of a working tree, as git sees it: those it tracks, and others it does not ignore.

dulwich reads and translates the ignore patterns, but they are matched here: on 20,000 untracked
files and 100 patterns, its `IgnoreFilterManager` takes 6 times as long and its `Pattern` 1.7 times.
"""

import codecs
import os
import re
import stat
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from dulwich.ignore import read_ignore_patterns
from dulwich.wildmatch import MalformedPattern, translate

from ipyrlm.sources.repos.file_text import name_of
from ipyrlm.sources.repos.git.object_store import (
    MAX_FILES,
    SUBMODULE,
    Git,
    prefix_of,
    too_many_files,
)
from ipyrlm.sources.repos.git.recognition import INSTALLED, git_root_of


class WalkedFile(NamedTuple):
    location: bytes
    status: os.stat_result
    skipped: str | None = None


class _Rule(NamedTuple):
    regex: re.Pattern[bytes]
    base: int | None
    """The length of the path of the rule's folder; None for a rule that matches a bare name."""
    only_folders: bool
    ignores: bool


def walk(folder: Path, git: Git | None) -> tuple[Git | None, dict[str, WalkedFile]]:
    """The repository, or None if it ignores this whole folder; and the files, by name."""
    top = git_root_of(folder) or folder
    root, prefix = os.fsencode(top), prefix_of(folder, top)
    # A confined kernel may be able to read the ignore files above it, though not git's data.
    exclude = git.exclude_file if git else top / ".git/info/exclude"
    rules, above = _read_rules(os.fsencode(exclude), b""), b""
    for name in prefix.split(b"/")[:-1]:
        rules = _read_rules(b"%b/%b.gitignore" % (root, above), above) + rules
        if _is_ignored(rules, above + name, name, True):
            return None, _walk(os.fsencode(folder), b"", [], None)
        above += name + b"/"
    return git, _walk(root, prefix, rules, git.tracked() if git else None)


def _walk(
    root: bytes, prefix: bytes, inherited: list[_Rule], tracked: dict[bytes, int] | None
) -> dict[str, WalkedFile]:
    found: dict[str, WalkedFile] = {}
    index = tracked or {}
    known = {*index, *_folders_of(index)}
    pending = [(prefix, inherited, False)]
    while pending:
        folder, rules, all_ignored = pending.pop()
        location = b"%b/%b" % (root, folder)
        try:
            entries = {entry.name: entry for entry in os.scandir(location)}
        except OSError as error:
            with suppress(OSError):
                name = name_of(folder[len(prefix) : -1]) or "."
                found[name] = WalkedFile(
                    location, os.lstat(location), f"unreadable ({error.strerror})"
                )
            continue
        if b".gitignore" in entries:
            rules = _read_rules(entries[b".gitignore"].path, folder) + rules
        entries.pop(b".git", None)
        if tracked is None:
            # Otherwise, importing a plain folder's code would change the folder's revision.
            entries.pop(b"__pycache__", None)
        for base, entry in entries.items():
            path, is_folder = folder + base, entry.is_dir(follow_symlinks=False)
            # A tracked file is never ignored, so most files need no rule at all.
            ignored = (is_folder or path not in known) and (
                all_ignored or _is_ignored(rules, path, base, is_folder)
            )
            if ignored and path not in known:
                continue
            skipped = _why_not_entered(entry, path, tracked) if is_folder else None
            if is_folder and not skipped:
                pending.append((path + b"/", rules, ignored))
                continue
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:
                continue  # Deleted since it was listed.
            if not (skipped or stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                skipped = "not a regular file"
            found[name_of(path[len(prefix) :])] = WalkedFile(entry.path, status, skipped)
        if len(found) > MAX_FILES:
            raise too_many_files()
    return found


def _why_not_entered(
    entry: os.DirEntry[bytes], path: bytes, tracked: dict[bytes, int] | None
) -> str | None:
    if tracked and tracked.get(path) == SUBMODULE:
        return "submodule"
    if os.path.lexists(entry.path + b"/.git"):
        return "another repository"
    if tracked is None and (
        name_of(entry.name) in INSTALLED or os.path.lexists(entry.path + b"/pyvenv.cfg")
    ):
        return "installed or generated"
    return None


def _folders_of(paths: dict[bytes, int]) -> set[bytes]:
    folders: set[bytes] = set()
    for path in paths:
        while (path := path.rpartition(b"/")[0]) and path not in folders:
            folders.add(path)
    return folders


def _read_rules(location: bytes, folder: bytes) -> list[_Rule]:
    """The rules of one ignore file, last first, since the last that matches decides."""
    file = Path(os.fsdecode(location))
    try:
        data = file.read_bytes() if stat.S_ISREG(file.lstat().st_mode) else b""
    except OSError:
        return []
    rules = []
    for line in read_ignore_patterns(BytesIO(data.removeprefix(codecs.BOM_UTF8))):
        pattern = line.removeprefix(b"!").removesuffix(b"/")
        with suppress(MalformedPattern, re.error):
            regex = re.compile(translate(pattern.removeprefix(b"/")), re.DOTALL)
            base = len(folder) if b"/" in pattern else None
            rules.append(_Rule(regex, base, line.endswith(b"/"), not line.startswith(b"!")))
    return rules[::-1]


def _is_ignored(rules: list[_Rule], path: bytes, name: bytes, is_folder: bool) -> bool:
    for regex, base, only_folders, ignores in rules:
        if (is_folder or not only_folders) and regex.fullmatch(
            path[base:] if base is not None else name
        ):
            return ignores
    return False
