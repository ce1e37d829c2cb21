"""Record each of a question's edits and commands as it happens, so that it can be undone."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from ipyrlm.agent.task import Task
from ipyrlm.core.text import counted, one_line
from ipyrlm.effects.proposals import Proposal, encodable
from ipyrlm.effects.shell.denied_commands import AffectedPaths
from ipyrlm.effects.shell.job import Job
from ipyrlm.effects.undo.recorder import Recorder
from ipyrlm.effects.undo.snapshots import FileCopies

T = TypeVar("T")
_MOST_NAMED = 5


class ChangeRecorder:
    def __init__(
        self, root: Task, question: str, project: Path, folders: Sequence[Path], copies: FileCopies
    ) -> None:
        self.jobs: list[Job] = []
        self._root = root
        self._notices: list[str] = []
        self._recorder = Recorder(project, question, folders, copies, self._notices.append)
        root.corpus = replace(root.corpus, replaced=self._recorder.copies_of)
        self._thread = ThreadPoolExecutor(1)
        """A single thread, so that work which an interrupt left running ends before more begins."""

    async def edit(self, change: Proposal) -> str:
        def carry_out(step: int) -> str:
            with self._recorder.editing(step, change.path):
                return change.carry_out()

        return await self._in_thread(partial(carry_out, self._root.step))

    async def caveat(self, reach: AffectedPaths) -> str:
        """What a user must know before agreeing to a command."""
        large = await self._in_thread(partial(self._recorder.large_files, reach))
        if not large:
            return ""
        more = f" and {len(large) - _MOST_NAMED:,} more" if len(large) > _MOST_NAMED else ""
        names = encodable(", ".join(one_line(str(path), 300) for path in large[:_MOST_NAMED]))
        return f"Undo cannot help if a program overwrites a large file: {names}{more}."

    @asynccontextmanager
    async def command(self, reach: AffectedPaths) -> AsyncIterator[None]:
        recorder, step = self._recorder, self._root.step
        try:
            await self._in_thread(partial(recorder.before_command, step, reach))
            yield
        finally:
            done = not any(job.running for job in self.jobs)
            await self._in_thread(partial(recorder.catch_up, done=done))

    async def close(self) -> None:
        for job in self.jobs:
            job.stop("its question ended")
        await asyncio.gather(*(job.wait(1) for job in self.jobs))
        await self._in_thread(self._recorder.close)
        self._thread.shutdown(wait=False)
        if changed := {path for _, path in self._changed()}:
            self._root.run.notify(
                f"{counted(len(changed), 'file')} changed. `%rlm undo all` or `ipyrlm undo all` "
                "takes that back; add `--dry-run` to see what it would do."
            )

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.shield(asyncio.wrap_future(self._thread.submit(work)))
        finally:
            self._root.steps_that_changed_files.update(step for step, _ in self._changed())
            while self._notices:
                self._root.run.notify(encodable(self._notices.pop(0)))

    def _changed(self) -> list[tuple[int, str]]:
        return [
            (change.step, change.path)
            for change in self._recorder.recorded
            if (entry := change.after or change.before)
            if entry.kind != "folder" and not change.incidental
        ]
