"""Note what each step changes on disk, so that it can be undone."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from pathlib import Path

from ipyrlm.agent.run import Task
from ipyrlm.core.events import Notice
from ipyrlm.core.text import counted
from ipyrlm.tools.files import own_folders
from ipyrlm.tools.shell import Job
from ipyrlm.tools.snapshots import Snapshot, Snapshots
from ipyrlm.tools.undo import Changes


class Changing:
    def __init__(
        self, root: Task, project: Path, folders: Sequence[Path], snapshots: Snapshots
    ) -> None:
        self.jobs: list[Job] = []
        self._project = project
        self._snapshots = snapshots
        self._root = root
        self._folders = folders
        self._changed: set[str] = set()
        self._watched: tuple[int, Snapshot] | None = None
        """The step of the last command and the folders after it, while one may still write."""

    @contextmanager
    def one_file(self, path: Path) -> Iterator[None]:
        paths = [path, *(folder for folder in path.parents if not folder.exists())]
        before = self._snapshots.of(paths)
        if self._watched:
            step, then = self._watched
            self._record(
                step, {name: then[name] for name in map(str, paths) if name in then}, before
            )
        try:
            yield
        finally:
            after = self._snapshots.of(paths)
            self._record(self._root.step, before, after)
            if self._watched:
                self._watched[1].update(after)

    @asynccontextmanager
    async def any_file(self) -> AsyncIterator[None]:
        await self._catch_up(self._root.step)
        try:
            yield
        finally:
            await self._catch_up(self._root.step, done=not any(job.running for job in self.jobs))

    async def close(self) -> None:
        for job in self.jobs:
            job.stop("its question ended")
        await asyncio.gather(*(job.wait(1) for job in self.jobs))
        if self._watched:
            await self._catch_up(self._root.step)
        if self._changed:
            files = counted(len(self._changed), "file")
            text = f"{files} changed. `%rlm undo all` or `ipyrlm undo all` takes that back."
            self._root.run.emit(Notice(text=text))

    async def _catch_up(self, step: int, *, done: bool = False) -> None:
        # Jupyter saves the open notebook by itself, and perhaps in the middle of a command.
        left_out = {*own_folders(), Path(os.environ.get("JPY_SESSION_NAME", "")).resolve()}
        now = await asyncio.to_thread(
            self._snapshots.of_folders, self._folders, left_out, bounded=not self._watched
        )
        if self._watched:
            self._record(*self._watched, now)
        self._watched = None if done else (step, now)

    def _record(self, step: int, before: Snapshot, after: Snapshot) -> None:
        for change in self._changes.record(step, before, after):
            entry = change.after or change.before
            if entry and entry.kind != "folder" and "__pycache__" not in change.path:
                self._changed.add(change.path)
                self._root.steps_that_changed_files.add(step)

    @cached_property
    def _changes(self) -> Changes:
        return Changes.new(self._project, self._snapshots)
