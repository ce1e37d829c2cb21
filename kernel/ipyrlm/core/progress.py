"""How slow work tells the user what it is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Protocol

QUIET_SECONDS = 1.0


class Reporter(Protocol):
    """Both methods may be called from any thread, and as often as is convenient."""

    def say(self, text: str) -> None: ...

    def progress(self, label: str, done: int, total: int) -> None:
        """Report `done` of `total` bytes. The work is over when they are equal.

        A total under a million is shown only as a share of the whole, so it may count something
        other than bytes, such as files.
        """


class Silent:
    """A `Reporter` that shows nothing."""

    def say(self, text: str) -> None:
        pass

    def progress(self, label: str, done: int, total: int) -> None:
        pass


@contextmanager
def progress(reporter: Reporter, label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A progress bar that appears only if the work is slow. If the work fails, it stays unfilled.

    It gives a function to call with the amount done.
    """
    started = monotonic()
    shown = False

    def advance(done: int) -> None:
        nonlocal shown
        if done < total and monotonic() - started >= QUIET_SECONDS:
            shown = True
            reporter.progress(label, done, total)

    yield advance
    if shown:
        reporter.progress(label, total, total)
