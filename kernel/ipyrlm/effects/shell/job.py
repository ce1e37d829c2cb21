"""One shell command, watched until it ends, falls silent or runs out of time."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from ipyrlm.core.effects import Shell, ShellResult
from ipyrlm.effects.shell.processes import in_a_shell, under_reaper

KEPT_BYTES = 4 << 20
"""How much is kept of each end of a long output."""
_numbers = count(1)
"""Job numbers do not restart with a question, because a variable may hold an earlier one's job."""


class Job:
    def __init__(self, request: Shell, process: asyncio.subprocess.Process) -> None:
        self.number = next(_numbers)
        self._order = request
        self._process = process
        self._output = bytearray()
        self._dropped = 0
        self._stopped = ""
        self._watcher = asyncio.create_task(self._watch())

    @classmethod
    async def start(cls, request: Shell, folder: Path, environment: Mapping[str, str]) -> "Job":
        process = await asyncio.create_subprocess_exec(
            *under_reaper(in_a_shell(request.command)),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            cwd=folder,
            # Without PYTHONUNBUFFERED, a Python program that prints would seem idle.
            env={"PYTHONUNBUFFERED": "1", "PAGER": "cat", "GIT_PAGER": "cat", **environment},
        )
        return cls(request, process)

    @property
    def running(self) -> bool:
        return not self._watcher.done()

    async def wait(self, seconds: float | None = None) -> ShellResult:
        await asyncio.wait([self._watcher], timeout=seconds)
        gap = f"\n… {self._dropped:,} bytes not kept …\n".encode() if self._dropped else b""
        output = self._output[:KEPT_BYTES] + gap + self._output[KEPT_BYTES:]
        code = None if self.running else self._process.returncode
        return ShellResult(self.number, code, output.decode(errors="replace"), self._stopped)

    def stop(self, why: str) -> None:
        if self._process.returncode is None and not self._stopped:
            self._stopped = why
            with suppress(ProcessLookupError):
                self._process.terminate()

    async def _watch(self) -> None:
        assert self._process.stdout
        total, idle = self._order.timeout, self._order.idle_timeout
        timer = asyncio.get_running_loop().call_later(
            total, self.stop, f"it timed out after {total:g} s (timeout)"
        )
        while True:
            try:
                chunk = await asyncio.wait_for(self._process.stdout.read(1 << 16), idle)
            except TimeoutError:
                self.stop(f"it printed nothing for {idle:g} s (idle_timeout)")
                continue
            if not chunk:
                break
            self._output += chunk
            if len(self._output) > 2 * KEPT_BYTES:
                self._dropped += KEPT_BYTES // 2
                del self._output[KEPT_BYTES : KEPT_BYTES + KEPT_BYTES // 2]
        await self._process.wait()
        timer.cancel()
