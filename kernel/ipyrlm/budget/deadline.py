"""One deadline for a question and all its children. It pauses while the user is being asked."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Deadline:
    def __init__(self, seconds: float, on_expiry: Callable[[], object]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_expiry = on_expiry
        self._left = seconds
        self._pauses = 1  # It starts paused: the clock runs only inside its `with` block.
        self._timer: asyncio.TimerHandle | None = None

    @property
    def remaining(self) -> float:
        return self._timer.when() - self._loop.time() if self._timer else self._left

    def __enter__(self) -> "Deadline":
        self._add_pauses(-1)
        return self

    def __exit__(self, *_: object) -> None:
        self._add_pauses(+1)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._add_pauses(+1)
        try:
            yield
        finally:
            self._add_pauses(-1)

    def _add_pauses(self, change: int) -> None:
        self._pauses += change
        self._left = self.remaining
        if self._timer:
            self._timer.cancel()
        self._timer = None if self._pauses else self._loop.call_later(self._left, self._on_expiry)
