"""What one question's steps changed, stored in the state folder with the files' old contents."""

import errno
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

import msgspec
from msgspec.structs import replace

from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import state_folder
from ipyrlm.effects.undo.snapshots import CACHE_NAMES, Entry, alike
from ipyrlm.store.private_files import private_folder, write_atomically

QUESTIONS_KEPT = 20
_FILE = "changes.json"
_SUPERSEDED = "overtaken"


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    step: int
    path: str
    before: Entry | None
    after: Entry | None
    by_command: bool = False
    """If true, it is only known to have happened while a command ran, and may be someone else's."""

    @property
    def incidental(self) -> bool:
        """Whether it is recorded only to follow a file between steps, and is not worth undoing."""
        before, after = self.before, self.after
        if before is None or after is None:
            return after is not None and after.kind == "opaque"
        return alike(before, after)


class UndoRecord(msgspec.Struct):
    version: Literal[1, 2] = 2
    question: str = ""
    changes: list[Change] = []

    @property
    def steps(self) -> list[int]:
        return sorted({change.step for change in self.changes if not change.incidental})


class ChangeStore:
    """One question's folder: `changes.json`, and the old contents in files named by digest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def new(cls, project: Path) -> "ChangeStore":
        return cls(_folder_of(project) / f"{time.time_ns():020}")

    @classmethod
    def of_project(cls, project: Path) -> list["ChangeStore"]:
        """The stores of a project's questions, from the oldest to the latest."""
        return [cls(file.parent) for file in sorted(_folder_of(project).glob(f"*/{_FILE}"))]

    @classmethod
    def latest(cls, project: Path) -> "ChangeStore":
        for store in reversed(cls.of_project(project)):
            if store.read().steps:
                return store
        raise UsageError("There is nothing to undo: no step has changed a file from this folder.")

    @classmethod
    def supersede_latest(cls, project: Path) -> None:
        with suppress(OSError, UsageError):
            (cls.latest(project).folder / _SUPERSEDED).touch()

    @property
    def superseded(self) -> bool:
        """Whether a later question has nothing to undo, so that the user may mean that one."""
        return (self.folder / _SUPERSEDED).exists()

    def read(self) -> UndoRecord:
        try:
            record = msgspec.convert(json.loads((self.folder / _FILE).read_bytes()), UndoRecord)
            return _upgraded(record) if record.version == 1 else record
        except FileNotFoundError:
            return UndoRecord()
        except ValueError as error:
            raise UsageError(
                f"{self.folder / _FILE} is damaged ({error}). Move its folder elsewhere: "
                "the other files in it are the old contents."
            ) from None

    def save(self, record: UndoRecord) -> None:
        # Not msgspec's encoder, which refuses a file name that is not UTF-8.
        write_atomically(self.folder / _FILE, json.dumps(msgspec.to_builtins(record)).encode())
        (self.folder / _SUPERSEDED).unlink(missing_ok=True)

    def require_room(self, size: int) -> None:
        """Raise OSError unless `size` bytes are free. A test write also catches a full quota."""
        with tempfile.TemporaryFile(dir=private_folder(self.folder), buffering=0) as probe:
            probe.write(bytes(4096))
        if shutil.disk_usage(self.folder).free < size:
            raise OSError(errno.ENOSPC, f"{size / 2**20:,.1f} MiB must be free", str(self.folder))

    def keep_copies(self, copies: Path, entries: Iterable[Entry | None]) -> None:
        for digest in {entry.content for entry in entries if entry and entry.kind == "file"}:
            if not (private_folder(self.folder) / digest).exists():
                try:
                    os.link(copies / digest, self.folder / digest)
                except OSError:
                    with (copies / digest).open("rb") as copy:
                        self.keep(copy)

    def keep(self, file: IO[bytes]) -> str:
        """Copy a file of any size, and return its digest."""
        digest, draft = hashlib.sha256(), private_folder(self.folder) / os.urandom(8).hex()
        try:
            with draft.open("xb") as copy:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
                    copy.write(chunk)
            draft.replace(self.folder / digest.hexdigest())
        finally:
            draft.unlink(missing_ok=True)
        return digest.hexdigest()

    def tidy(self) -> None:
        """Delete the copies that no change needs, or everything if there is nothing to undo."""
        if not (record := self.read()).steps:
            self.delete()
            return
        needed = {change.before.content for change in record.changes if change.before}
        for file in self.folder.iterdir():
            if file.name not in needed and file.name not in (_FILE, _SUPERSEDED):
                file.unlink()

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _folder_of(project: Path) -> Path:
    return state_folder() / "undo" / hashlib.sha256(bytes(project.resolve())).hexdigest()[:16]


def _upgraded(record: UndoRecord) -> UndoRecord:
    """Version 1 recorded caches, and had an uncopied file's status as its content."""

    def upgraded(entry: Entry | None) -> Entry | None:
        if entry is None or entry.kind != "uncopied":
            return entry
        size, modified, _, inode = entry.content.split()
        return Entry("uncopied", entry.mode, inode=inode, size=int(size), modified=int(modified))

    changes = [
        replace(change, before=upgraded(change.before), after=upgraded(change.after))
        for change in record.changes
        if not any(map(CACHE_NAMES.fullmatch, Path(change.path).parts))
    ]
    return UndoRecord(changes=changes)
