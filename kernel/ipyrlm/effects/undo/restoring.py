"""Carry out an undo's plan. Nothing is deleted, and if one part fails the rest is rolled back."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ipyrlm.core.errors import RlmError
from ipyrlm.effects.proposals import copy_attributes, overwrite
from ipyrlm.effects.undo.plan import UndoPlan
from ipyrlm.effects.undo.rescue import Rescue
from ipyrlm.effects.undo.snapshots import Entry, entry_at

_SET_ASIDE = "ipyrlm-undo-"


@contextmanager
def carried_out(plan: UndoPlan, copies: Path, rescue: Rescue) -> Iterator[None]:
    """Carry out the plan, and roll it back if it fails or the body of the `with` raises."""
    rollback = ExitStack()
    try:
        _Restorer(plan, copies, rescue, rollback).run()
        yield
    except BaseException:
        try:
            rollback.close()
        except OSError as error:
            raise RlmError(
                f"The undo stopped part way: {error}. What it moved is in {rescue.folder}, or "
                f"still in the project under a name that starts with {_SET_ASIDE}."
            ) from None
        raise


class _Restorer:
    def __init__(self, plan: UndoPlan, copies: Path, rescue: Rescue, rollback: ExitStack) -> None:
        self._plan = plan
        self._copies = copies
        self._rescue = rescue
        self._rollback = rollback

    def run(self) -> None:
        plan = self._plan
        for step, path, digest in plan.versions:
            shutil.copyfile(self._copies / digest, self._rescue.place_for(path, step))
        self._unlock_folders()
        kept = {path: shutil.copy2(path, self._rescue.place_for(path)) for path in plan.rewritten}
        for path, entry in plan.rewritten.items():
            self._rollback.callback(_overwrite_from, Path(kept[path]), path)
            _overwrite_from(self._copies / entry.content, path)
        # Everything leaves before anything arrives, since two files may have swapped places.
        waiting = {target: self._set_aside(source) for source, target in plan.moves.items()}
        rescued = {p: self._move(p, self._rescue.place_for(p)) for p in sorted(plan.rescued)}
        for path in sorted([*waiting, *plan.restored]):
            for above in reversed([above for above in path.parents if not above.exists()]):
                above.mkdir()
                self._rollback.callback(above.rmdir)
            if path in waiting:
                self._move(waiting[path], path)
            else:
                self._make(path, plan.restored[path], rescued.get(path))
        for path, entry in (plan.restored | plan.rewritten).items():
            # Earlier steps recognise a large file by its modification time, so that is restored.
            # Other files must look new to `make`.
            if entry.is_large:
                os.utime(path, ns=(entry.modified, entry.modified))
        settled = plan.restored | plan.rewritten | plan.permissions
        for path in sorted(settled, reverse=True):
            self._set_permissions(path, settled[path])

    def _unlock_folders(self) -> None:
        """Make writable the folders that a step made read-only. Their old modes are set last."""
        for path in sorted({*self._plan.permissions, *self._plan.rescued}):
            entry = entry_at(path)
            if entry and entry.is_folder and entry.mode & 0o700 != 0o700:
                path.chmod(entry.mode | 0o700)
                self._rollback.callback(path.chmod, entry.mode)

    def _set_aside(self, path: Path) -> Path:
        leaving = self._plan.rescued.intersection(path.parents)
        folder = min(leaving, default=path).parent
        return self._move(path, folder / f"{_SET_ASIDE}{os.urandom(6).hex()}")

    def _move(self, source: Path, target: Path) -> Path:
        _move(source, target)
        self._rollback.callback(_move, target, source)
        return target

    def _make(self, path: Path, entry: Entry, replaced: Path | None) -> None:
        if entry.kind == "folder":
            path.mkdir()
            self._rollback.callback(path.rmdir)
        elif entry.kind == "link":
            path.symlink_to(entry.content)
            self._rollback.callback(path.unlink)
        else:
            path.touch(mode=0o600, exist_ok=False)
            self._rollback.callback(path.unlink)
            shutil.copyfile(self._copies / entry.content, path)
            if replaced and replaced.is_file() and not replaced.is_symlink():
                copy_attributes(replaced, path)

    def _set_permissions(self, path: Path, wanted: Entry) -> None:
        if wanted.kind == "link" or (now := entry_at(path)) is None:
            return
        if wanted.owner and now.owner and wanted.owner != now.owner:
            with suppress(PermissionError):  # Only root may give a file away.
                os.chown(path, *wanted.owner)
                self._rollback.callback(os.chown, path, *now.owner)
        if (wanted.mode, wanted.owner) != (now.mode, now.owner):
            with suppress(PermissionError):
                path.chmod(wanted.mode)
                self._rollback.callback(path.chmod, now.mode)


def _move(source: Path, target: Path) -> None:
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
    shutil.move(source, target)  # Across disks it copies first, and deletes only afterwards.


def _overwrite_from(source: Path, path: Path) -> None:
    with source.open("rb") as content:
        overwrite(path, content)
