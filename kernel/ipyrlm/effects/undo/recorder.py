"""Compare the files before and after each of a question's effects, and record the difference.

Disk space for the old contents is checked before an effect runs. A large file is copied only if a
command visibly deletes or overwrites it. Other large files are held open, so that one that a
command deletes can still be read, and its inode is not reused.
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ipyrlm.core.errors import Refused
from ipyrlm.effects.proposals import own_folders
from ipyrlm.effects.shell.denied_commands import AffectedPaths
from ipyrlm.effects.undo import snapshots
from ipyrlm.effects.undo.changes import QUESTIONS_KEPT, Change, ChangeStore
from ipyrlm.effects.undo.rescue import Rescue
from ipyrlm.effects.undo.snapshots import Entry, FileCopies, Snapshot, alike, entry_at

_LOG_NAME = re.compile(r"logs?/[^.]*(\.(txt|jsonl|ndjson))?|.*\.(log|out|err)", re.IGNORECASE)
_BYTES_COMPARED = 1024
_MOST_HELD_OPEN = 100
_BYTES_PER_PATH = 1024
"""The space allowed for one path in the record."""


class Recorder:
    def __init__(
        self,
        project: Path,
        question: str,
        folders: Sequence[Path],
        copies: FileCopies,
        say: Callable[[str], None],
    ) -> None:
        self.recorded: list[Change] = []
        self._project = project
        self._question = question
        self._folders = folders
        self._copies = copies
        self._say = say
        self._notebook = (project / os.environ.get("JPY_SESSION_NAME", "")).resolve()
        self._store = ChangeStore.new(project)
        self._held: dict[str, int] = {}
        """File descriptors, by inode."""
        self._opaque: set[str] = set()
        self._affected = AffectedPaths()
        self._logs = _GrowingLogs({}, self._affected)
        self._has_acted = False
        self._watched: tuple[int, Snapshot] | None = None
        """While a command may still be writing: its step, and the latest snapshot."""

    def large_files(self, affected: AffectedPaths) -> list[Path]:
        """The files too large to copy, which undo could not restore if the command changed them."""
        found = snapshots.within_limits(self._scan())
        return sorted(
            path for path in found if found[path].is_large and not affected.destroys(path)
        )

    def before_command(self, step: int, affected: AffectedPaths) -> None:
        """Take a snapshot, or raise `Refused` if the command could not be undone."""
        self.catch_up()
        self._affected, self._has_acted = affected, True
        with _refusing_on_os_error():
            now = self._copies.take(snapshots.within_limits(self._scan()))
            large = {
                path: entry
                for path, entry in now.items()
                if entry.is_large and affected.destroys(path)
            }
            self._require_room([*(e for e in now.values() if e.restorable), *large.values()])
            for path, entry in large.items():
                with suppress(PermissionError), path.open("rb") as file:
                    now[path] = replace(entry, kind="file", content=self._store.keep(file))
        self._watch(step, now)

    def catch_up(self, *, done: bool = False, ignored: Collection[Path] = ()) -> None:
        """Record the changes since the last snapshot. `done` says that no command still runs."""
        if self._watched is None:
            return
        (step, before), now = self._watched, dict(self._scan())
        # Even with no room for new copies, the old contents must be recorded.
        with suppress(OSError):
            now = self._copies.take(now)
        # Jupyter saves the open notebook by itself, and perhaps in the middle of a command.
        if all(self._notebook in seen and seen[self._notebook].is_file for seen in (before, now)):
            ignored = [*ignored, self._notebook]
        grown = self._logs.grown(now)
        # A log that only grew is ignored, unless this question has changed it: then its unrecorded
        # growth would look like an edit by the user.
        others = {path for path, was in grown.items() if path == was}
        ignored = {*ignored, *(others - {Path(change.path) for change in self.recorded})}
        before = self._copy_deleted_files(before, now)
        changes = self._record(step, before, now, ignored=ignored, by_command=True)
        if lost := _lost([c for c in changes if Path(c.path) not in grown.values()], now):
            self._say(f"Step {step} removed or changed what undo has no copy of: {lost}.")
        self._watch(step, now)
        if done:
            self._watched = None

    @contextmanager
    def editing(self, step: int, path: Path) -> Iterator[None]:
        """Record an edit, or raise `Refused` beforehand if it could not be undone."""
        paths = [path, *(folder for folder in path.parents if not folder.exists())]

        def snapshot() -> Snapshot:
            return {path: entry for path in paths if (entry := entry_at(path))}

        self.catch_up()
        with _refusing_on_os_error():
            before = self._copies.take(snapshot())
            self._require_room(before.values())
            self._store.keep_copies(self._copies.folder, before.values())
        try:
            yield
        finally:
            after = snapshot()
            with suppress(OSError):
                after = self._copies.take(after)
            self._record(step, before, after)
            self.catch_up(ignored=paths)

    def copies_of(self, path: Path) -> list[tuple[int, Path]]:
        """Each step that changed this file, with a copy of the file from before that step."""
        real = os.path.realpath(path)
        return [
            (change.step, self._store.folder / change.before.content)
            for change in self.recorded
            if change.path == real and change.before and change.before.kind == "file"
        ]

    def close(self) -> None:
        self.catch_up(done=True)
        self._hold_open({})
        with suppress(OSError):
            self._store.tidy()
            for old in ChangeStore.of_project(self._project)[:-QUESTIONS_KEPT]:
                old.delete()
        if self._has_acted and not self._store.folder.exists():
            ChangeStore.supersede_latest(self._project)

    def _scan(self) -> Iterator[tuple[Path, Entry]]:
        tops = [*self._folders, *self._affected.moved_out]
        yield from snapshots.scan(tops, own_folders(), self._opaque)
        for path in self._affected.moved_in:
            if entry := entry_at(path):
                yield path, replace(entry, kind="opaque") if entry.is_folder else entry

    def _require_room(self, entries: Iterable[Entry]) -> None:
        sizes = [entry.size + _BYTES_PER_PATH for entry in entries]
        self._store.require_room(sum(sizes) + _BYTES_PER_PATH * (len(self.recorded) + 1))

    def _watch(self, step: int, now: Snapshot) -> None:
        self._watched = step, now
        self._opaque = {entry.inode for entry in now.values() if entry.kind == "opaque"}
        self._logs = _GrowingLogs(now, self._affected)
        self._hold_open(now)

    def _hold_open(self, now: Snapshot) -> None:
        held, self._held = self._held, {}
        # On Windows, a file that is open cannot be moved or deleted.
        for path, entry in now.items() if sys.platform != "win32" else ():
            if entry.restorable or entry.inode in self._held or len(self._held) == _MOST_HELD_OPEN:
                continue
            with suppress(OSError):
                self._held[entry.inode] = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        for descriptor in held.values():
            os.close(descriptor)

    def _copy_deleted_files(self, before: Snapshot, now: Snapshot) -> Snapshot:
        remaining, copied = {entry.inode for entry in now.values()}, {}
        for path, entry in before.items():
            if entry.is_file and entry.inode in self._held and entry.inode not in remaining:
                with suppress(OSError), open(self._held[entry.inode], "rb", closefd=False) as file:
                    status = os.fstat(file.fileno())
                    if status.st_mtime_ns == entry.modified or status.st_size > entry.size:
                        self._store.require_room(2 * status.st_size)
                        file.seek(0)
                        copied[path] = replace(entry, kind="file", content=self._store.keep(file))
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
            self._store.keep_copies(self._copies.folder, (change.before for change in changes))
            record = self._store.read()
            self._store.save(
                replace(record, question=self._question, changes=record.changes + changes)
            )
        except OSError as error:
            self._say(f"Step {step} cannot be undone: {error}. {self._salvage(step, changes)}")
            return []
        self.recorded += changes
        return changes

    def _salvage(self, step: int, changes: Sequence[Change]) -> str:
        """Hard-link the old contents, which takes no space, when a command has filled the disk."""
        old = {Path(c.path): c.before.content for c in changes if c.before and c.before.is_file}
        if not any(old.values()):
            return ""
        try:
            folder = Path(tempfile.mkdtemp(prefix="ipyrlm-rescued-"))
            rescue = Rescue(folder, [self._project, *old])
            for path, digest in old.items():
                if digest:
                    copy = self._copies.folder / digest
                    source = copy if copy.exists() else self._store.folder / digest
                    rescue.place_for(path, step).hardlink_to(source)
        except OSError:
            return f"Until the kernel stops, the old contents are in {self._copies.folder}."
        return f"The old contents are in {folder}."


@contextmanager
def _refusing_on_os_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(
            f"That was not done, because no copy could be kept for undo: {error}. "
            "The user must free some space there, or set IPYRLM_HOME."
        ) from None


class _GrowingLogs:
    """Finds logs that only grew while a command ran, whose new lines are not to be undone.

    Any large file counts as a log here, unless the command visibly writes to it.
    """

    def __init__(self, before: Snapshot, affected: AffectedPaths) -> None:
        self._ends = {
            entry.inode: (path, entry.size, _bytes_before(path, entry.size))
            for path, entry in before.items()
            if entry.is_file
            if entry.is_large or _LOG_NAME.fullmatch(f"{path.parent.name}/{path.name}")
            if not affected.destroys(path)
        }

    def grown(self, now: Snapshot) -> dict[Path, Path]:
        """Each such log's path, with its earlier path. One whose old end differs was rewritten."""
        grown = {}
        for path, entry in now.items():
            if entry.inode in self._ends:
                was, size, end = self._ends[entry.inode]
                if entry.size > size and _bytes_before(path, size) == end:
                    grown[path] = was
        return grown


def _bytes_before(path: Path, size: int) -> bytes | None:
    try:
        with path.open("rb") as file:
            file.seek(max(0, size - _BYTES_COMPARED))
            return file.read(min(size, _BYTES_COMPARED))
    except OSError:
        return None


def _differ(before: Entry | None, after: Entry | None) -> bool:
    return not alike(before, after) or bool(before and after and before.inode != after.inode)


def _lost(changes: Sequence[Change], now: Snapshot) -> str:
    """The changed paths that undo has no copy of, as text."""
    modified = {entry.inode: entry.modified for entry in now.values()}
    return ", ".join(
        change.path
        for change in changes
        if (old := change.before) and not old.restorable and not change.incidental
        if modified.get(old.inode) != old.modified
    )
