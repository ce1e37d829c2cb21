"""Compare the files before and after each of a question's effects, and record the difference.

Room for the old contents is found before an effect runs. A large file is copied only when a
command is seen to endanger it. The others are held open, so that one which a command deletes can
still be read, and its inode is not given to another.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ipyrlm.core.errors import Refused
from ipyrlm.effects.files.proposals import own_folders
from ipyrlm.effects.shell.denied_commands import Reach
from ipyrlm.effects.undo import snapshots
from ipyrlm.effects.undo.changes import QUESTIONS_KEPT, Change, Changes
from ipyrlm.effects.undo.growing_logs import GrowingLogs
from ipyrlm.effects.undo.rescue import Rescue
from ipyrlm.effects.undo.snapshots import Copies, Entry, Snapshot, alike, entry_at

_MOST_HELD_OPEN = 100
_BYTES_PER_PATH = 1024
"""For its place in the record."""


class Recorder:
    def __init__(
        self,
        project: Path,
        question: str,
        folders: Sequence[Path],
        copies: Copies,
        say: Callable[[str], None],
    ) -> None:
        self.recorded: list[Change] = []
        self._project = project
        self._question = question
        self._folders = folders
        self._copies = copies
        self._say = say
        self._notebook = (project / os.environ.get("JPY_SESSION_NAME", "")).resolve()
        self._changes = Changes.new(project)
        self._held: dict[str, int] = {}
        """File descriptors, by inode."""
        self._opaque: set[str] = set()
        self._reach = Reach()
        self._logs = GrowingLogs({}, self._reach)
        self._has_acted = False
        self._watched: tuple[int, Snapshot] | None = None
        """The step of the last command and the folders since, while it may still write."""

    def large_files(self, reach: Reach) -> list[Path]:
        """Those that would have no copy."""
        found = snapshots.within_limits(self._survey())
        return sorted(path for path in found if found[path].is_large and not reach.destroys(path))

    def before_command(self, step: int, reach: Reach) -> None:
        """Return, or raise `Refused`."""
        self.catch_up()
        self._reach, self._has_acted = reach, True
        with _refusing():
            now = self._copies.take(snapshots.within_limits(self._survey()))
            large = {
                path: entry
                for path, entry in now.items()
                if entry.is_large and reach.destroys(path)
            }
            self._require_room([*(e for e in now.values() if e.restorable), *large.values()])
            for path, entry in large.items():
                with suppress(PermissionError), path.open("rb") as file:
                    now[path] = replace(entry, kind="file", content=self._changes.keep(file))
        self._watch(step, now)

    def catch_up(self, *, done: bool = False, ignored: Collection[Path] = ()) -> None:
        """Record what has changed since the last look. `done` says that no command still runs."""
        if self._watched is None:
            return
        (step, before), now = self._watched, dict(self._survey())
        with suppress(OSError):  # With no room for new copies, the old contents still matter.
            now = self._copies.take(now)
        # Jupyter saves the open notebook by itself, and perhaps in the middle of a command.
        if all(self._notebook in seen and seen[self._notebook].is_file for seen in (before, now)):
            ignored = [*ignored, self._notebook]
        grown = self._logs.grown(now)
        # Unrecorded growth of a file that the question changed would look like the user's edit.
        others = {path for path, was in grown.items() if path == was}
        ignored = {*ignored, *(others - {Path(change.path) for change in self.recorded})}
        before = self._with_the_deleted_copied(before, now)
        changes = self._record(step, before, now, ignored=ignored, by_command=True)
        if lost := _lost([c for c in changes if Path(c.path) not in grown.values()], now):
            self._say(f"Step {step} removed or changed what undo has no copy of: {lost}.")
        self._watch(step, now)
        if done:
            self._watched = None

    @contextmanager
    def editing(self, step: int, path: Path) -> Iterator[None]:
        """Raises `Refused` before the edit, if it could not be undone."""
        paths = [path, *(folder for folder in path.parents if not folder.exists())]

        def look() -> Snapshot:
            return {path: entry for path in paths if (entry := entry_at(path))}

        self.catch_up()
        with _refusing():
            before = self._copies.take(look())
            self._require_room(before.values())
            self._changes.keep_copies(self._copies.folder, before.values())
        try:
            yield
        finally:
            after = look()
            with suppress(OSError):
                after = self._copies.take(after)
            self._record(step, before, after)
            self.catch_up(ignored=paths)

    def copies_of(self, path: Path) -> list[tuple[int, Path]]:
        """Each step that changed this file, with the contents that it found."""
        real = os.path.realpath(path)
        return [
            (change.step, self._changes.folder / change.before.content)
            for change in self.recorded
            if change.path == real and change.before and change.before.kind == "file"
        ]

    def close(self) -> None:
        self.catch_up(done=True)
        self._hold({})
        with suppress(OSError):
            self._changes.tidy()
            for old in Changes.of_project(self._project)[:-QUESTIONS_KEPT]:
                old.delete()
        if self._has_acted and not self._changes.folder.exists():
            Changes.overtake_latest(self._project)

    def _survey(self) -> Iterator[tuple[Path, Entry]]:
        tops = [*self._folders, *self._reach.moved_out]
        yield from snapshots.survey(tops, own_folders(), self._opaque)
        for path in self._reach.moved_in:
            if entry := entry_at(path):
                yield path, replace(entry, kind="opaque") if entry.is_folder else entry

    def _require_room(self, entries: Iterable[Entry]) -> None:
        sizes = [entry.size + _BYTES_PER_PATH for entry in entries]
        self._changes.require_room(sum(sizes) + _BYTES_PER_PATH * (len(self.recorded) + 1))

    def _watch(self, step: int, now: Snapshot) -> None:
        self._watched = step, now
        self._opaque = {entry.inode for entry in now.values() if entry.kind == "opaque"}
        self._logs = GrowingLogs(now, self._reach)
        self._hold(now)

    def _hold(self, now: Snapshot) -> None:
        held, self._held = self._held, {}
        # On Windows, a file that is open cannot be moved or deleted.
        for path, entry in now.items() if sys.platform != "win32" else ():
            if entry.restorable or entry.inode in self._held or len(self._held) == _MOST_HELD_OPEN:
                continue
            with suppress(OSError):
                self._held[entry.inode] = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        for descriptor in held.values():
            os.close(descriptor)

    def _with_the_deleted_copied(self, before: Snapshot, now: Snapshot) -> Snapshot:
        remaining, copied = {entry.inode for entry in now.values()}, {}
        for path, entry in before.items():
            if entry.is_file and entry.inode in self._held and entry.inode not in remaining:
                with suppress(OSError), open(self._held[entry.inode], "rb", closefd=False) as file:
                    status = os.fstat(file.fileno())
                    if status.st_mtime_ns == entry.modified or status.st_size > entry.size:
                        self._changes.require_room(2 * status.st_size)
                        file.seek(0)
                        copied[path] = replace(entry, kind="file", content=self._changes.keep(file))
        return before | copied

    def _record(
        self,
        step: int,
        before: Snapshot,
        after: Snapshot,
        *,
        ignored: Collection[Path] = (),
        by_command: bool = False,
    ) -> list[Change]:
        changes = [
            Change(step, str(path), before.get(path), after.get(path), by_command)
            for path in sorted(p for p in before | after if _differ(before.get(p), after.get(p)))
            if path not in ignored
        ]
        if not changes:
            return []
        try:
            self._changes.keep_copies(self._copies.folder, (change.before for change in changes))
            record = self._changes.read()
            self._changes.save(
                replace(record, question=self._question, changes=record.changes + changes)
            )
        except OSError as error:
            self._say(f"Step {step} cannot be undone: {error}. {self._salvage(step, changes)}")
            return []
        self.recorded += changes
        return changes

    def _salvage(self, step: int, changes: Sequence[Change]) -> str:
        """For when the command itself has filled the disk. Links to the copies take no room."""
        old = {Path(c.path): c.before.content for c in changes if c.before and c.before.is_file}
        if not any(old.values()):
            return ""
        try:
            folder = Path(tempfile.mkdtemp(prefix="ipyrlm-rescued-"))
            rescue = Rescue(folder, [self._project, *old])
            for path, digest in old.items():
                if digest:
                    copy = self._copies.folder / digest
                    source = copy if copy.exists() else self._changes.folder / digest
                    rescue.place_for(path, step).hardlink_to(source)
        except OSError:
            return f"Until the kernel stops, the old contents are in {self._copies.folder}."
        return f"The old contents are in {folder}."


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(
            f"That was not done, because no copy could be kept for undo: {error}. "
            "The user must free some space there, or set IPYRLM_HOME."
        ) from None


def _differ(before: Entry | None, after: Entry | None) -> bool:
    return not alike(before, after) or bool(before and after and before.inode != after.inode)


def _lost(changes: Sequence[Change], now: Snapshot) -> str:
    modified = {entry.inode: entry.modified for entry in now.values()}
    return ", ".join(
        change.path
        for change in changes
        if (old := change.before) and not old.restorable and not change.incidental
        if modified.get(old.inode) != old.modified
    )
