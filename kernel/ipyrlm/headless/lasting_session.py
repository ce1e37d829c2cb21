"""A session that outlasts its kernel, and whose work any thread can stop."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from threading import Event, Lock, Thread
from typing import Any, Protocol

from ipyrlm.core.errors import RlmError, SourceError
from ipyrlm.core.source import Card
from ipyrlm.headless.data import Data
from ipyrlm.headless.kernel_client import Kernel, KernelDied, Message
from ipyrlm.headless.session import Session, session
from ipyrlm.rpc.pipe import POLL_SECONDS

_SECONDS_TO_OBEY = 5
"""A kernel that is still busy this long after an interrupt is killed."""
_LOST = "Other variables and handles are lost."


class Caller(Protocol):
    stop: Event
    notices: list[str]

    def on_output(self, message: Message) -> None: ...


class LastingSession:
    """Its kernel starts at the first use, and again after it has died.

    All its kernels share one `lifetime_cost`, or a crash would be a way to a new allowance.
    """

    def __init__(self, data: Data, settings: Mapping[str, Any], lifetime_cost: float) -> None:
        self.cards: dict[str, Card] = {}
        """Those of the data as it was last opened. Empty until then."""
        self._data = data
        self._settings = settings
        self._dollars_left = lifetime_cost
        self._session: Session | None = None
        self._stack = ExitStack()
        self._turn = Lock()
        self._closing = Event()

    @contextmanager
    def turn(self, caller: Caller, seconds: float, *, reopen: bool = False) -> Iterator[Session]:
        """Wait for the session. Work in it is interrupted by the caller, or after `seconds`."""
        with self._turn:
            if caller.stop.is_set() or self._closing.is_set():
                raise RlmError("The call was cancelled.")
            try:
                current = self._opened(caller) if reopen or not self.cards else self._running()
                with self._watching(current.kernel, caller.stop, seconds):
                    yield current
            except KeyboardInterrupt:  # The kernel's own: this thread gets no signals.
                raise RlmError("The call was interrupted.") from None
            except KernelDied:
                self._end_kernel()
                raise RlmError(
                    "The kernel died: it ran out of memory, exited, or could not be interrupted. "
                    f"The next call opens the data again. {_LOST}"
                ) from None

    def close(self) -> None:
        self._closing.set()
        with self._turn:
            self._stack.close()

    def _running(self) -> Session:
        if self._session is None:
            settings = {**self._settings, "lifetime_cost": self._dollars_left}
            self._session = self._stack.enter_context(session(self._data, settings))
        return self._session

    def _opened(self, caller: Caller) -> Session:
        current = self._running()
        try:
            with self._watching(current.kernel, caller.stop, math.inf):
                self.cards = current.open_data(caller.on_output, silent=True)
        except SourceError:
            # A confined kernel may read a file, but not another that takes its name in a rotation.
            was_open = bool(self.cards)
            current.kernel.kill()
            self._end_kernel()
            if not was_open:
                raise
            caller.notices.append(f"A file was replaced, so the kernel was restarted. {_LOST}")
            return self._opened(caller)
        return current

    def _end_kernel(self) -> None:
        spent = self._running().folder.spent()
        self._dollars_left = 0 if spent is None else max(self._dollars_left - spent, 0)
        self._session, self.cards = None, {}
        self._stack.close()

    @contextmanager
    def _watching(self, kernel: Kernel, stop: Event, seconds: float) -> Iterator[None]:
        done, deadline = Event(), time.monotonic() + seconds

        def watch() -> None:
            while not (stop.is_set() or self._closing.is_set() or time.monotonic() > deadline):
                if done.wait(POLL_SECONDS):
                    return
            # More than once, since a kernel ignores an interrupt that comes between two requests.
            for _ in range(0 if self._closing.is_set() else _SECONDS_TO_OBEY):
                kernel.interrupt()
                if done.wait(1):
                    return
            kernel.kill()

        watcher = Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
