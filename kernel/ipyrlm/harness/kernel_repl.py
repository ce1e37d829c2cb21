"""The root REPL, which is the user's kernel at the other end of the pipe."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ipyrlm.agent.interfaces import User
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import CellResult
from ipyrlm.harness.cell_calls import anchors_within
from ipyrlm.rpc.channel import Channel
from ipyrlm.rpc.protocol import Approve, Choose, Interrupt, RunCell, Verdict

_SECONDS_BETWEEN_INTERRUPTS = 0.3


class KernelRepl(User):
    """Both the root's `Repl` and its `User`, since the kernel runs cells and asks the user."""

    def __init__(
        self, channel: Channel, pid: int, task: Task, readable: Sequence[Path] | None
    ) -> None:
        self.confined = readable is not None
        self._readable = readable
        self.functions: tuple[str, ...] = ()
        """The effect functions that its cells are granted."""
        self.folder = ""
        """Where those functions' relative paths start."""
        self._channel = channel
        self._pid = pid
        self._task = task

    async def run(self, code: str, step: int) -> CellResult:
        order = RunCell(
            code=code,
            step=step,
            output_chars=self._task.output_chars,
            functions=self.functions,
            folder=self.folder,
        )
        result: CellResult = await self._interruptible(order, CellResult)
        for anchor in anchors_within(result.cited, self._readable):
            self._task.corpus = self._task.corpus.including(anchor)
        return result

    async def approve(self, code: str, reasons: tuple[str, ...]) -> Verdict:
        task = self._task
        with task.run.deadline.paused():
            question = Approve(task=task.id, step=task.step, code=code, reasons=reasons)
            verdict: Verdict = await self._interruptible(question, Verdict)
        return verdict

    async def choose(self, text: str, options: tuple[str, ...]) -> str | None:
        with self._task.run.deadline.paused():
            reply: str | None = await self._interruptible(
                Choose(text=text, options=options), str | None
            )
        return reply

    async def _interruptible(self, body: object, returns: Any) -> Any:
        """When the run is stopped, interrupt the cell until it ends: the variables survive that."""
        call = asyncio.ensure_future(self._channel.call(body, returns))
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            await asyncio.wait([call], timeout=0.05)  # The user's own interrupt may be ending it.
            while not call.done():
                self._interrupt()
                await asyncio.wait([call], timeout=_SECONDS_BETWEEN_INTERRUPTS)
            call.exception()
            raise

    def _interrupt(self) -> None:
        if sys.platform == "win32":  # There, a signal from another process would end the kernel.
            self._channel.pipe.tell(Interrupt())
        else:  # Unlike a message, this also stops code that holds the GIL, such as a slow regex.
            os.kill(self._pid, signal.SIGINT)
