"""Work out how to undo some changes, without touching a file."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ipyrlm.effects.undo.changes import Change
from ipyrlm.effects.undo.snapshots import (
    Entry,
    alike,
    entry_at,
    is_cache,
    is_opaque,
    same_content,
)


@dataclass
class UndoPlan:
    moves: dict[Path, Path] = field(default_factory=dict)
    """From each current path to the path that it had before."""
    rescued: set[Path] = field(default_factory=set)
    """What goes to the rescue folder, because it is new or in the way. A folder goes whole."""
    restored: dict[Path, Entry] = field(default_factory=dict)
    """What is created again: a file from its copy, a folder or a link."""
    rewritten: dict[Path, Entry] = field(default_factory=dict)
    """Files that get their old contents in place, which keeps hard links and open handles valid."""
    permissions: dict[Path, Entry] = field(default_factory=dict)
    """What needs only its old mode and owner."""
    versions: list[tuple[int, Path, str]] = field(default_factory=list)
    """The step, path and digest of intermediate contents, which are rescued and not put back."""
    changed_since: set[Path] = field(default_factory=set)
    """What is left alone, because it has changed since or something is in its way."""
    lost: set[Path] = field(default_factory=set)
    """What cannot be restored, because no copy was kept."""


def plan_undo(changes: Sequence[Change]) -> UndoPlan:
    planner = _Planner(changes)
    while blocked := planner.blocked(plan := planner.plan()):
        planner.changed_since |= blocked
    placed = [*plan.restored.values(), *plan.rewritten.values(), *planner.now.values()]
    digests = {entry.content for entry in placed if entry}
    for change in changes:
        if (old := change.before) and old.kind == "file" and old.content not in digests:
            digests.add(old.content)
            plan.versions.append((change.step, Path(change.path), old.content))
    return plan


class _Planner:
    def __init__(self, changes: Sequence[Change]) -> None:
        self.wanted: dict[Path, Entry | None] = {}
        """Each path as it was before the first of the changes."""
        self.expected: dict[Path, Entry | None] = {}
        """Each path as the last of the changes left it."""
        self.changed_since: set[Path] = set()
        # A large file may have been copied only by a later step, under another name.
        olds = (change.before for change in changes)
        copies = {_identity(old): old.content for old in olds if old and old.kind == "file"}
        for change in changes:
            path, old = Path(change.path), change.before
            if old and old.kind == "uncopied" and (digest := copies.get(_identity(old))):
                old = replace(old, kind="file", content=digest)
            if path in self.expected and not _unchanged(self.expected[path], change.before):
                self.changed_since.add(path)
            self.wanted.setdefault(path, old)
            self.expected[path] = change.after
        self.now = {path: _entry_now(path) for path in self.wanted}
        self.changed_since |= {p for p in self.now if not _unchanged(self.expected[p], self.now[p])}
        self.differing = {path for path in self.now if not alike(self.wanted[path], self.now[path])}
        self.changed_since &= self.differing
        self.below: dict[Path, list[Path]] = defaultdict(list)
        for path in self.wanted:
            for above in path.parents:
                self.below[above].append(path)

    def plan(self) -> UndoPlan:
        plan = UndoPlan(changed_since=set(self.changed_since))
        sources, targets = self._find_moves(plan)
        for path in sorted(self.differing - self.changed_since, reverse=True):
            now = None if path in sources else self.now[path]
            wanted = None if path in targets else self.wanted[path]
            if now and wanted and same_content(now, wanted):
                plan.permissions[path] = wanted
            elif wanted and not wanted.restorable:
                plan.lost.add(path)
            elif now and wanted and _is_same_file(now, wanted) and os.access(path, os.W_OK):
                plan.rewritten[path] = wanted
            else:
                if now and self._can_remove(path, plan, needed=bool(self.wanted[path])):
                    plan.rescued.add(path)
                if wanted:
                    plan.restored[path] = wanted
        plan.rescued -= {path for path in plan.rescued if plan.rescued.intersection(path.parents)}
        return plan

    def blocked(self, plan: UndoPlan) -> set[Path]:
        """The paths that cannot be put back, since something that stays is in the way."""
        leaving, arriving = {*plan.moves, *plan.rescued}, {*plan.moves.values(), *plan.restored}

        def stays(path: Path) -> bool:
            return path not in leaving and leaving.isdisjoint(path.parents)

        def is_no_folder(path: Path) -> bool:
            return path.is_symlink() or (path.exists() and not path.is_dir())

        return {
            path
            for path in arriving
            if (self.now[path] and stays(path))
            or any(stays(above) for above in path.parents if is_no_folder(above))
        }

    def _find_moves(self, plan: UndoPlan) -> tuple[set[Path], set[Path]]:
        """Add the moves to the plan. Returns their sources and targets, with all inside them."""
        movable = sorted(
            self.differing - self.changed_since, key=lambda path: (len(path.parts), path)
        )
        by_inode = defaultdict(list)
        for path in movable:
            if (entry := self.expected[path]) and entry.inode:
                by_inode[entry.inode].append(path)
        sources: set[Path] = set()
        targets: set[Path] = set()
        for target in movable:
            if target in targets or (wanted := self.wanted[target]) is None:
                continue
            for source in by_inode[wanted.inode]:
                if source not in sources and source != target and self._is_move(source, target):
                    plan.moves[source] = target
                    if wanted.kind == "uncopied" and not self._is_intact(source, target):
                        plan.lost.add(target)
                    if wanted.kind != "link" and not alike(wanted, self.now[source]):
                        plan.permissions[target] = wanted
                    sources |= {source, *(p for p in self.below[source] if self.now[p])}
                    targets |= {target, *(p for p in self.below[target] if self.wanted[p])}
                    break
        return sources, targets

    def _is_move(self, source: Path, target: Path) -> bool:
        """A new file may be given a deleted one's inode, so the contents must agree too."""
        now, wanted = self.now[source], self.wanted[target]
        assert now and wanted
        if wanted.kind == "uncopied":  # It was held open, so no other file has its inode.
            return now.is_file
        if wanted.kind != "folder":
            return self._is_intact(source, target)
        if not now.is_folder or any(
            e and e.is_folder for e in (self.wanted[source], self.now[target])
        ):
            return False
        here = {p.relative_to(source): e for p in self.below[source] if (e := self.now[p])}
        there = {p.relative_to(target): e for p in self.below[target] if (e := self.wanted[p])}
        return here.keys() == there.keys() and all(_unchanged(there[p], here[p]) for p in here)

    def _is_intact(self, source: Path, target: Path) -> bool:
        return _unchanged(self.wanted[target], self.now[source], ignore_permissions=True)

    def _can_remove(self, path: Path, plan: UndoPlan, *, needed: bool) -> bool:
        """A folder stays if it holds anything of the user's.

        So does a new opaque folder such as .git, unless its place is `needed` for something else.
        """
        expected = self.expected[path]
        assert expected
        if expected.kind != "folder":
            return needed or expected.kind != "opaque"
        try:
            return all(
                inside in plan.rescued or inside in plan.moves or _belongs_to_a_tool(inside)
                for inside in path.iterdir()
            )
        except OSError:
            return False


def _unchanged(then: Entry | None, now: Entry | None, *, ignore_permissions: bool = False) -> bool:
    """Whether two entries are alike. A large log that has only grown counts as unchanged."""
    if then is None or now is None:
        return then is now
    if then.kind == now.kind == "uncopied" and then.inode == now.inode and then.size < now.size:
        return True
    return same_content(then, now) if ignore_permissions else alike(then, now)


def _is_same_file(one: Entry, other: Entry) -> bool:
    return one.is_file and other.is_file and one.inode == other.inode


def _identity(file: Entry) -> tuple[str, int, int]:
    return file.inode, file.size, file.modified


def _entry_now(path: Path) -> Entry | None:
    # A link may have taken the place of a folder above it.
    if any(above.is_symlink() for above in path.parents) or (entry := entry_at(path)) is None:
        return None
    if entry.is_file and not entry.is_large:
        with suppress(OSError), path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            return replace(entry, kind="file", content=digest)
    return entry


def _belongs_to_a_tool(path: Path) -> bool:
    return is_cache(path) or (path.is_dir() and not path.is_symlink() and is_opaque(path))
