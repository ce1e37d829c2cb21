"""What each step changed, kept in the state folder, and the way back."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.folders import state_folder
from ipyrlm.core.text import one_line
from ipyrlm.store.files import private_folder, write_atomically
from ipyrlm.tools.files import put
from ipyrlm.tools.snapshots import Entry, Snapshot, Snapshots

QUESTIONS_KEPT = 20


class Change(msgspec.Struct, frozen=True):
    step: int
    path: str
    before: Entry | None
    after: Entry | None


class _Record(msgspec.Struct):
    version: Literal[1] = 1
    changes: list[Change] = []


class Changes:
    """One question's: a folder with `changes.json`, and the old contents by their digests."""

    def __init__(self, folder: Path, snapshots: Snapshots) -> None:
        self._folder = folder
        self._snapshots = snapshots
        self._file = folder / "changes.json"

    @classmethod
    def new(cls, project: Path, snapshots: Snapshots) -> "Changes":
        for old in _questions(project)[:-QUESTIONS_KEPT]:
            shutil.rmtree(old, ignore_errors=True)
        return cls(_folder_of(project) / f"{time.time_ns():020}", snapshots)

    def record(self, step: int, before: Snapshot, after: Snapshot) -> list[Change]:
        paths = sorted(path for path in before | after if before.get(path) != after.get(path))
        changes = [Change(step, path, before.get(path), after.get(path)) for path in paths]
        for old in (change.before for change in changes):
            if old and old.kind == "file":
                shutil.copy(self._snapshots.copies / old.content, private_folder(self._folder))
        if changes:
            self._save(self._read() + changes)
        return changes

    def undo(self, first_step: int | None, *, skip_changed: bool = False) -> str:
        """Go back to before a step; by default, the last that changed something."""
        changes = self._read()
        steps = sorted({change.step for change in changes})
        first_step = steps[-1] if first_step is None else first_step
        undone = [change for change in changes if change.step >= first_step]
        if not undone:
            raise UsageError(f"The steps that changed files are {', '.join(map(str, steps))}.")
        wanted, theirs = self._way_back(undone)
        if theirs and not skip_changed:
            raise UsageError(
                f"Nothing was undone, because these have changed since: {_listed(theirs)}. "
                "To leave them and undo the rest, add --skip-changed."
            )
        lost = [path for path, entry in wanted.items() if entry and entry.kind == "uncopied"]
        wanted = {path: entry for path, entry in wanted.items() if path not in {*theirs, *lost}}
        self._restore(wanted)
        self._save(changes[: len(changes) - len(undone)])
        said = [f"Back to before step {undone[0].step}: {_listed(list(wanted)) or 'no files'}."]
        said += [f"Left as you changed them: {_listed(theirs)}."] if theirs else []
        said += [f"No copy was kept, so not restored: {_listed(lost)}."] if lost else []
        return "\n".join(said)

    def _way_back(self, undone: Sequence[Change]) -> tuple[dict[str, Entry | None], list[str]]:
        """What each path is to be again, and the paths that someone else has changed."""
        touched = {Path(change.path) for change in undone}
        now = self._snapshots.of(filter(_is_real, touched))
        wanted: dict[str, Entry | None] = {}
        theirs = set()
        for change in reversed(undone):
            path = Path(change.path)
            moved = any(above.is_symlink() for above in path.parents if above not in touched)
            changed = wanted.get(change.path, now.get(change.path)) != change.after
            # Python rewrites its caches whenever anyone runs the code.
            if moved or (changed and "__pycache__" not in path.parts):
                theirs.add(change.path)
            wanted[change.path] = change.before
        wanted = {path: entry for path, entry in sorted(wanted.items()) if entry != now.get(path)}
        return wanted, sorted(theirs & wanted.keys())

    def _restore(self, wanted: dict[str, Entry | None]) -> None:
        paths = [(Path(name), entry) for name, entry in wanted.items()]
        for path, entry in reversed(paths):
            if not _is_real(path):
                continue
            if path.is_symlink() or not path.is_dir():
                if not (entry and entry.kind == "file"):
                    with suppress(FileNotFoundError, NotADirectoryError):
                        path.unlink()
            elif not (entry and entry.kind == "folder") and not any(path.iterdir()):
                path.rmdir()
        for path, entry in paths:
            if not _is_real(path):
                continue
            if entry and entry.kind == "file":
                put(path, (self._folder / entry.content).read_bytes(), entry.mode)
            elif entry and entry.kind == "link":
                path.symlink_to(entry.content)
            elif entry:
                path.mkdir(parents=True, exist_ok=True)
                path.chmod(entry.mode)

    def _read(self) -> list[Change]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=_Record).changes
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise UsageError(f"{self._file} is damaged ({error}). Delete its folder.") from None

    def _save(self, changes: list[Change]) -> None:
        if changes:
            write_atomically(self._file, msgspec.json.encode(_Record(changes=changes)))
        else:
            shutil.rmtree(self._folder)


def undo(project: Path, words: Sequence[str]) -> str:
    """The command, on the latest question that changed something."""
    match [word for word in words if word != "--skip-changed"]:
        case []:
            step = None
        case [word] if word == "all" or word.isdecimal():
            step = 0 if word == "all" else int(word)
        case _:
            raise UsageError("Usage: %rlm undo [STEP|all] [--skip-changed]")
    if not (questions := _questions(project)):
        raise UsageError("There is nothing to undo: no step has changed a file from this folder.")
    with tempfile.TemporaryDirectory() as copies:
        changes = Changes(questions[-1], Snapshots(Path(copies)))
        try:
            return changes.undo(step, skip_changed="--skip-changed" in words)
        except OSError as error:
            raise RlmError(
                f"The undo stopped part way: {error}. Mend that and try again."
            ) from None


def _is_real(path: Path) -> bool:
    """It is not reached through a link that has taken a folder's place."""
    return path.parent.resolve() == path.parent


def _folder_of(project: Path) -> Path:
    return state_folder() / "undo" / hashlib.sha256(bytes(project.resolve())).hexdigest()[:16]


def _questions(project: Path) -> list[Path]:
    return sorted(file.parent for file in _folder_of(project).glob("*/changes.json"))


def _listed(paths: Sequence[str]) -> str:
    names = ", ".join(one_line(Path(path).name, 60) for path in paths[:8])
    return names + (f" and {len(paths) - 8:,} more" if paths[8:] else "")
