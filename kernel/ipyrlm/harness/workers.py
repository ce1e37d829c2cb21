"""Start, watch and kill the children's REPLs."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from ipyrlm import sandbox
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import CellResult, Repl, ReplContents
from ipyrlm.core.errors import Blocked, UsageError
from ipyrlm.core.folders import WORKING_FILES
from ipyrlm.core.source import Parcel
from ipyrlm.core.text import one_line
from ipyrlm.harness.cell_calls import check_address, serve_cell, session_objects
from ipyrlm.harness.scratch import CHILD, tidy
from ipyrlm.rpc.channel import Channel
from ipyrlm.rpc.pipe import PipeClosed
from ipyrlm.rpc.protocol import (
    AskSpawnInfo,
    Body,
    FindUses,
    Load,
    OpenAddress,
    ReadSession,
    RunCell,
    SpawnInfo,
    SubCall,
)

_TICK = 0.1

Streams = tuple[IO[bytes], IO[bytes]]
"""The worker's output, and its input."""


class WorkerPool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._forbidden = folder / "forbidden"
        self._forbidden.touch()
        self._unconfined = sandbox.unavailable()
        self._launch = _fresh_interpreter if self._unconfined else ForkServer(folder).fork
        self._warned = False

    @asynccontextmanager
    async def open(
        self, task: Task, parcels: dict[str, Parcel]
    ) -> AsyncIterator[tuple[Repl, ReplContents]]:
        if self._unconfined and not self._warned:
            self._warned = True
            task.run.notify(
                f"Children cannot be confined here ({self._unconfined}), so they will run only "
                "cells that pass the allow-list."
            )
        async with task.run.worker_slots(task.depth), AsyncExitStack() as stack:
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
    """The harness's side of a child's REPL. `readable` begins with the child's scratch folder."""

    def __init__(
        self, task: Task, streams: Streams, stderr: IO[bytes], readable: list[Path], confined: bool
    ) -> None:
        self.confined = confined
        self._task = task
        self._stderr = stderr
        self._readable = readable
        self._channel = Channel(*streams, self._handle, task.run.keys)

    async def load(self, parcels: dict[str, Parcel], forbidden: Path) -> ReplContents:
        memory = self._task.run.settings.child_memory_mb << 20
        load = Load(
            parcels=parcels, confine=self.confined, memory_bytes=memory, forbidden=str(forbidden)
        )
        contents: ReplContents = await self._watched(load, ReplContents)
        return contents

    async def run(self, code: str, step: int) -> CellResult:
        order = RunCell(code=code, step=step, output_chars=self._task.output_chars)
        result: CellResult = await self._watched(order, CellResult)
        return result

    async def hang_up(self) -> None:
        await self._channel.hang_up()

    async def _handle(self, body: Body) -> object:
        if isinstance(body, AskSpawnInfo):
            return SpawnInfo(self._task.depth, str(self._readable[0] / WORKING_FILES))
        if isinstance(body, SubCall):
            return await serve_cell(self._task, body, self._readable)
        if isinstance(body, OpenAddress):
            await check_address(self._task, body)
            return None
        if isinstance(body, ReadSession):
            return session_objects(self._task.history, body.name)
        if isinstance(body, FindUses):  # A child's references go by spelling.
            return None
        raise UsageError("A child cannot do that.")

    async def _watched(self, body: Body, returns: Any) -> Any:
        """Call the worker with a time limit, which leaves the parent half of the run's time.

        The clock stops while the worker is itself waiting for the harness.
        """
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
            raise self._why_it_died() from None
        finally:
            call.cancel()
        raise Blocked(
            f"The child's cell was stopped after {allowed:.0f} s (child_cell_timeout).",
            "child_cell_timeout",
        )

    def _why_it_died(self) -> Blocked:
        self._stderr.seek(max(self._stderr.seek(0, os.SEEK_END) - 20_000, 0))
        said = self._stderr.read(20_000).decode(errors="replace").strip()
        if "memory allocation" in said or "MemoryError" in said:
            limit = self._task.run.settings.child_memory_mb
            message = f"The child ran out of memory: it may use {limit:,} MB (child_memory_mb)."
            return Blocked(message, "child_memory_mb")
        lines = said.splitlines() or [""]
        cause = next((line for line in lines if line.startswith("Fatal Python error")), lines[-1])
        return Blocked(f"The child's REPL died. {one_line(cause, 300)}".strip(), "crash")


@asynccontextmanager
async def _fresh_interpreter(scratch: Path, stderr: IO[bytes]) -> AsyncIterator[Streams]:
    """Start a worker as a new interpreter, which is slow but works on any system."""
    process = subprocess.Popen(
        _command("worker"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        cwd=scratch,
        env=sandbox.clean_environment(scratch),
    )
    assert process.stdout and process.stdin
    try:
        yield process.stdout, process.stdin
    finally:
        process.kill()
        process.wait()


class ForkServer:
    """Starts workers quickly on Linux, by `repl.fork_server`, which runs while any worker does."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._workers = 0

    @asynccontextmanager
    async def fork(self, scratch: Path, stderr: IO[bytes]) -> AsyncIterator[Streams]:
        if not self._workers:
            self._open()
        self._workers += 1
        try:
            # psutil will not kill another process that has taken a dead worker's id. Nor would a
            # pidfd, but conda-forge's Python is built without those.
            import psutil

            await asyncio.shield(self._ready)
            streams, pid = self._order(scratch, stderr)
            try:
                process = psutil.Process(pid)
            except psutil.NoSuchProcess:
                raise OSError("it ended at once") from None
            try:
                yield streams
            finally:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        finally:
            self._workers -= 1
            if not self._workers:
                self._close()

    def _open(self) -> None:
        self._orders, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # Started from the loop's own thread: PDEATHSIG follows the thread, not the process.
            self._process = subprocess.Popen(
                _command("fork_server"),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=sandbox.clean_environment(self._folder),
                start_new_session=True,  # Ctrl-C in a terminal is for the harness alone.
            )
        self._ready = asyncio.ensure_future(asyncio.to_thread(self._orders.recv, 16))

    def _order(self, scratch: Path, stderr: IO[bytes]) -> tuple[Streams, int]:
        (their_input, to_worker), (from_worker, their_output) = os.pipe(), os.pipe()
        streams = os.fdopen(from_worker, "rb"), os.fdopen(to_worker, "wb")
        try:
            order = json.dumps(sandbox.clean_environment(scratch)).encode()
            socket.send_fds(self._orders, [order], [their_input, their_output, stderr.fileno()])
            if not (pid := self._orders.recv(16)):
                raise OSError("the process that starts workers has ended")
            return streams, int(pid)
        finally:
            os.close(their_input)
            os.close(their_output)

    def _close(self) -> None:
        # It is told to end, and not killed, so that it can wait for its workers to exit.
        orders, process = self._orders, self._process
        orders.shutdown(socket.SHUT_WR)
        self._ready.add_done_callback(lambda _: orders.close())
        asyncio.get_running_loop().run_in_executor(None, process.wait)


def _command(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", f"ipyrlm.repl.{module}", str(os.getpid())]


def _paths(parcels: dict[str, Parcel]) -> list[Path]:
    return [Path(path).resolve() for parcel in parcels.values() for path in parcel.paths]
