"""Start, watch and kill the children's REPLs."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from ipyrlm import sandbox
from ipyrlm.agent.recursion.children import spawn
from ipyrlm.agent.recursion.plain_calls import answer_queries
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import CellResult, Question, Repl
from ipyrlm.core.errors import Blocked, Refused, UsageError
from ipyrlm.core.events import Notice
from ipyrlm.core.folders import WORKING_FILES
from ipyrlm.core.source import Anchor, Parcel
from ipyrlm.core.text import one_line
from ipyrlm.harness.scratch import CHILD, tidy
from ipyrlm.harness.session_objects import session_objects
from ipyrlm.harness.worker_launch import Nursery, Streams, fresh_interpreter
from ipyrlm.rpc.channel import Channel
from ipyrlm.rpc.pipe import PipeClosed
from ipyrlm.rpc.protocol import (
    AskTerms,
    Body,
    Load,
    OpenAddress,
    Outcome,
    Query,
    ReadSession,
    RunCell,
    Spawn,
    Terms,
)

_TICK = 0.1


async def serve_cell(
    task: Task, body: Query | Spawn, readable: Sequence[Path] | None
) -> list[Outcome]:
    """Do what a cell asked for. `readable` is what its REPL may read, if that is limited."""
    function = "llm_query" if isinstance(body, Query) else "sub_RLM"
    if task.persona and function not in task.persona.functions:
        raise UsageError(f"The {task.persona.name} has no {function}. Do this with code.")
    if isinstance(body, Query):
        return await answer_queries(task, body)
    if readable is not None:
        children = [replace(c, parcels=_within(c.parcels, readable)) for c in body.children]
        body = replace(body, children=children)
    return await spawn(task, body)


async def check_address(task: Task, order: OpenAddress) -> None:
    if task.run.denies_address(order.address):
        raise Refused("A rule of the user's denies that address. Take another way.")
    for check in task.address_checks:
        await check(order.address)


def _within(parcels: dict[str, Parcel], readable: Sequence[Path]) -> dict[str, Parcel]:
    """A parent can grant only what it may read itself, whatever its parcels claim."""

    def narrowed(parcel: Parcel) -> Parcel:
        real = (Path(path).resolve() for path in parcel.paths)
        kept = tuple(str(path) for path in real if any(map(path.is_relative_to, readable)))
        anchor = next(iter(anchors_within([parcel.anchor], readable)), None)
        return replace(parcel, paths=kept, anchor=anchor)

    return {name: narrowed(parcel) for name, parcel in parcels.items()}


def anchors_within(
    anchors: Iterable[Anchor | None], readable: Sequence[Path] | None
) -> tuple[Anchor, ...]:
    """The harness opens anchors itself, so a confined REPL's must lie in what it was granted.

    The first readable folder is its scratch, where it could have written anything: that is out.
    """

    def is_granted(place: str) -> bool:
        path = Path(place).resolve()
        return Path(place).is_absolute() and any(map(path.is_relative_to, (readable or [])[1:]))

    return tuple(a for a in anchors if a and (readable is None or all(map(is_granted, a.places))))


def _paths(parcels: dict[str, Parcel]) -> list[Path]:
    return [Path(path).resolve() for parcel in parcels.values() for path in parcel.paths]


class WorkerPool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._forbidden = folder / "forbidden"
        self._forbidden.touch()
        self._unconfined = sandbox.unavailable()
        self._launch = fresh_interpreter if self._unconfined else Nursery(folder).fork
        self._warned = False

    @asynccontextmanager
    async def open(
        self, task: Task, parcels: dict[str, Parcel]
    ) -> AsyncIterator[tuple[Repl, Question]]:
        if self._unconfined and not self._warned:
            self._warned = True
            text = f"Children cannot be confined here ({self._unconfined}), so they will run only "
            task.run.emit(Notice(text=text + "cells that pass the allow-list."))
        async with task.run.level_slots(task.depth), AsyncExitStack() as stack:
            try:
                scratch = Path(tempfile.mkdtemp(prefix=CHILD, dir=self._folder)).resolve()
                stack.callback(tidy, scratch)
                (scratch / WORKING_FILES).mkdir()
                stderr = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
                streams = await stack.enter_async_context(self._launch(scratch, stderr))
            except OSError as error:
                raise Blocked(f"The child's REPL could not start: {error}.", "crash") from None
            readable = [scratch, *_paths(parcels)]
            worker = Worker(task, streams, stderr, readable, confined=not self._unconfined)
            stack.push_async_callback(worker.hang_up)
            yield worker, await worker.load(parcels, self._forbidden)


class Worker:
    """`readable` begins with its scratch folder."""

    def __init__(
        self, task: Task, streams: Streams, stderr: IO[bytes], readable: list[Path], confined: bool
    ) -> None:
        self.confined = confined
        self._task = task
        self._stderr = stderr
        self._readable = readable
        self._channel = Channel(*streams, self._handle, task.run.keys)

    async def load(self, parcels: dict[str, Parcel], forbidden: Path) -> Question:
        memory = self._task.run.settings.child_memory_mb << 20
        load = Load(
            parcels=parcels, confine=self.confined, memory_bytes=memory, forbidden=str(forbidden)
        )
        contents: Question = await self._watched(load, Question)
        return contents

    async def run(self, code: str, step: int) -> CellResult:
        result: CellResult = await self._watched(RunCell(code=code, step=step), CellResult)
        return result

    async def hang_up(self) -> None:
        await self._channel.hang_up()

    async def _handle(self, body: Body) -> object:
        if isinstance(body, AskTerms):
            return Terms(self._task.depth, str(self._readable[0] / WORKING_FILES))
        if isinstance(body, Query | Spawn):
            return await serve_cell(self._task, body, self._readable)
        if isinstance(body, OpenAddress):
            await check_address(self._task, body)
            return None
        if isinstance(body, ReadSession):
            return session_objects(self._task.history, body.name)
        raise UsageError("A child cannot do that.")

    async def _watched(self, body: Body, returns: Any) -> Any:
        """Time spent waiting for a model does not count; and the parent is left time to go on."""
        run = self._task.run
        allowed = min(run.settings.child_cell_timeout, run.deadline.remaining / 2)
        call = asyncio.ensure_future(self._channel.call(body, returns))
        try:
            used = 0.0
            while used < allowed:
                if (await asyncio.wait([call], timeout=_TICK))[0]:
                    return call.result()
                used += 0 if self._channel.busy else _TICK
        except (PipeClosed, msgspec.ValidationError):
            raise self._post_mortem() from None
        finally:
            call.cancel()
        raise Blocked(
            f"The child's cell was stopped after {allowed:.0f} s (child_cell_timeout).",
            "child_cell_timeout",
        )

    def _post_mortem(self) -> Blocked:
        self._stderr.seek(max(self._stderr.seek(0, os.SEEK_END) - 20_000, 0))
        said = self._stderr.read(20_000).decode(errors="replace").strip()
        if "memory allocation" in said or "MemoryError" in said:
            limit = self._task.run.settings.child_memory_mb
            message = f"The child ran out of memory: it may use {limit:,} MB (child_memory_mb)."
            return Blocked(message, "child_memory_mb")
        lines = said.splitlines() or [""]
        cause = next((line for line in lines if line.startswith("Fatal Python error")), lines[-1])
        return Blocked(f"The child's REPL died. {one_line(cause, 300)}".strip(), "crash")
