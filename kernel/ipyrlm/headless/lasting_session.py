"""A session that outlasts its kernel, and whose work any thread can stop."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from threading import Event, Lock, Thread
from typing import Any

from ipyrlm.core.errors import RlmError
from ipyrlm.headless.data import Data
from ipyrlm.headless.kernel_client import Kernel, KernelDied
from ipyrlm.headless.session import OnOutput, Session, session
from ipyrlm.rpc.pipe import POLL_SECONDS

_SECONDS_TO_OBEY = 5
"""A kernel that is still busy this long after an interrupt is killed."""


class LastingSession:
    """Its kernel starts at the first use, and again after it has died.

    All its kernels share one `lifetime_cost`, or a crash would be a way to a new allowance.
    """

    def __init__(self, data: Data, settings: Mapping[str, Any], lifetime_cost: float) -> None:
        self._data = data
        self._settings = settings
        self._dollars_left = lifetime_cost
        self._session: Session | None = None
        self._is_open = False
        self._stack = ExitStack()
        self._turn = Lock()
        self._closing = Event()

    @contextmanager
    def turn(self, on_output: OnOutput, stop: Event, seconds: float) -> Iterator[Session]:
        """Wait for the session. Work in it is interrupted by `stop`, or after `seconds`."""
        with self._turn:
            if stop.is_set() or self._closing.is_set():
                raise RlmError("The call was cancelled.")
            if self._session is None:
                settings = {**self._settings, "lifetime_cost": self._dollars_left}
                self._session = self._stack.enter_context(session(self._data, settings))
            current = self._session
            try:
                with self._watching(current.kernel, stop, seconds):
                    if not self._is_open:
                        current.open_data(on_output)
                        self._is_open = True
                    yield current
            except KeyboardInterrupt:  # The kernel's own: this thread gets no signals.
                raise RlmError("The call was interrupted.") from None
            except KernelDied:
                self._forget(current)
                raise RlmError(
                    "The kernel died: it ran out of memory, exited, or could not be interrupted. "
                    "The next call opens the data again. Other variables and handles are lost."
                ) from None

    def close(self) -> None:
        self._closing.set()
        with self._turn:
            self._stack.close()

    def _forget(self, dead: Session) -> None:
        spent = dead.folder.spent()
        self._dollars_left = 0 if spent is None else max(self._dollars_left - spent, 0)
        self._session, self._is_open = None, False
        self._stack.close()

    @contextmanager
    def _watching(self, kernel: Kernel, stop: Event, seconds: float) -> Iterator[None]:
        done, deadline = Event(), time.monotonic() + seconds

        def watch() -> None:
            while not done.wait(POLL_SECONDS):
                if stop.is_set() or self._closing.is_set() or time.monotonic() > deadline:
                    kernel.interrupt()
                    if self._closing.is_set() or not done.wait(_SECONDS_TO_OBEY):
                        kernel.kill()
                    break

        watcher = Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
