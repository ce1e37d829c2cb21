"""Tell the user what a run is waiting for, so that a silent server does not look like progress."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

PATIENCE = 10.0
"""Seconds for which a server may be silent before the user is told."""
_SECONDS_BETWEEN_LOOKS = 1.0


@dataclass(eq=False)
class Wait:
    what: str
    """Completes a sentence that begins with "Waiting"."""
    patience: float
    """Seconds before the wait is shown."""
    since: float = field(default_factory=time.monotonic)

    def restart(self) -> None:
        self.since = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.since


class Waits:
    """The waits in progress. `show` gets the longest overdue one, or "" if none is overdue."""

    def __init__(self, show: Callable[[str], None] = lambda text: None) -> None:
        self._show = show
        self._waits: set[Wait] = set()
        self._shown: Wait | None = None
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def waiting(self, what: str, patience: float = 0.0) -> Iterator[Wait]:
        self._waits.add(wait := Wait(what, patience))
        if not (patience and self._timer):
            self._refresh()
        try:
            yield wait
        finally:
            self._waits.remove(wait)
            if wait is self._shown or not self._waits:
                self._refresh()

    def blame(self, allowed: float) -> Wait | None:
        """The wait, if any, that explains why a timeout of `allowed` seconds ran out."""
        return _longest([w for w in self._waits if w.seconds >= min(PATIENCE, allowed / 2)])

    def _refresh(self) -> None:
        overdue = _longest([wait for wait in self._waits if wait.seconds >= wait.patience])
        before, self._shown = self._shown, overdue
        if (before and before.what) != (overdue and overdue.what):
            self._show(f"Waiting {overdue.what}" if overdue else "")
        if self._timer:
            self._timer.cancel()
        later = asyncio.get_running_loop().call_later
        self._timer = later(_SECONDS_BETWEEN_LOOKS, self._refresh) if self._waits else None


def _longest(waits: list[Wait]) -> Wait | None:
    return min(waits, key=lambda wait: wait.since, default=None)
