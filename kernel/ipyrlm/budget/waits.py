"""What a run is waiting for, so that a silent server never looks like work going on."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

PATIENCE = 10.0
"""Seconds of silence after which a server is named."""
_SECONDS_BETWEEN_LOOKS = 1.0


@dataclass(eq=False)
class Wait:
    what: str
    """The end of a sentence that begins "Waiting"."""
    patience: float
    since: float = field(default_factory=time.monotonic)

    def restart(self) -> None:
        self.since = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.since


class Waits:
    """Of the waits that have outlasted their patience, `show` gets the longest; with none, ""."""

    def __init__(self, show: Callable[[str], None] = lambda text: None) -> None:
        self._show = show
        self._waits: set[Wait] = set()
        self._shown: Wait | None = None
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def waiting(self, what: str, patience: float = 0.0) -> Iterator[Wait]:
        self._waits.add(wait := Wait(what, patience))
        if not (patience and self._timer):
            self._look()
        try:
            yield wait
        finally:
            self._waits.remove(wait)
            if wait is self._shown or not self._waits:
                self._look()

    def blame(self, allowed: float) -> Wait | None:
        """The wait, if any, that is the reason why `allowed` seconds were not enough."""
        return _longest([w for w in self._waits if w.seconds >= min(PATIENCE, allowed / 2)])

    def _look(self) -> None:
        overdue = _longest([wait for wait in self._waits if wait.seconds >= wait.patience])
        before, self._shown = self._shown, overdue
        if (before and before.what) != (overdue and overdue.what):
            self._show(f"Waiting {overdue.what}" if overdue else "")
        if self._timer:
            self._timer.cancel()
        later = asyncio.get_running_loop().call_later
        self._timer = later(_SECONDS_BETWEEN_LOOKS, self._look) if self._waits else None


def _longest(waits: list[Wait]) -> Wait | None:
    return min(waits, key=lambda wait: wait.since, default=None)
