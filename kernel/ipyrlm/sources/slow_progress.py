"""A progress bar that appears only if the work is slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from ipyrlm.core.progress import Reporter

QUIET_SECONDS = 1.0


@contextmanager
def progress(reporter: Reporter, label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the amount done. If the work fails, the bar stays unfilled."""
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
