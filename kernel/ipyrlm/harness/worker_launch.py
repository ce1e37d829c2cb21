"""Make a worker process, and be sure that it is gone afterwards."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from ipyrlm.sandbox import clean_environment

Streams = tuple[IO[bytes], IO[bytes]]
"""From the worker, and to it."""


def _command(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", f"ipyrlm.repl.{module}", str(os.getpid())]


@asynccontextmanager
async def fresh_interpreter(scratch: Path, stderr: IO[bytes]) -> AsyncIterator[Streams]:
    """The way that works on any system."""
    process = subprocess.Popen(
        _command("worker"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        cwd=scratch,
        env=clean_environment(scratch),
    )
    assert process.stdout and process.stdin
    try:
        yield process.stdout, process.stdin
    finally:
        process.kill()
        process.wait()


class Nursery:
    """The quick way, for Linux. Its process lives only while there are workers."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._workers = 0

    @asynccontextmanager
    async def fork(self, scratch: Path, stderr: IO[bytes]) -> AsyncIterator[Streams]:
        if not self._workers:
            self._open()
        self._workers += 1
        try:
            await asyncio.shield(self._ready)
            streams, process = self._order(scratch, stderr)
            try:
                yield streams
            finally:
                with suppress(ProcessLookupError):
                    signal.pidfd_send_signal(process, signal.SIGKILL)
                os.close(process)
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
                env=clean_environment(self._folder),
                start_new_session=True,  # Ctrl-C in a terminal is for the harness alone.
            )
        self._ready = asyncio.ensure_future(asyncio.to_thread(self._orders.recv, 16))

    def _order(self, scratch: Path, stderr: IO[bytes]) -> tuple[Streams, int]:
        (their_input, to_worker), (from_worker, their_output) = os.pipe(), os.pipe()
        streams = os.fdopen(from_worker, "rb"), os.fdopen(to_worker, "wb")
        try:
            order = json.dumps(clean_environment(scratch)).encode()
            socket.send_fds(self._orders, [order], [their_input, their_output, stderr.fileno()])
            return streams, os.pidfd_open(int(self._orders.recv(16) or -1))
        finally:
            os.close(their_input)
            os.close(their_output)

    def _close(self) -> None:
        # Told to end and not killed, so that it stays until its workers are gone.
        orders, process = self._orders, self._process
        orders.shutdown(socket.SHUT_WR)
        self._ready.add_done_callback(lambda _: orders.close())
        asyncio.get_running_loop().run_in_executor(None, process.wait)
