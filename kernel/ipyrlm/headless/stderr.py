"""Talking to the user, on stderr, because stdout is for the result alone."""

import sys

from ipyrlm.core.text import printable


def say(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


class ProgressPrinter:
    """A `Reporter` that prints a line for each tenth of the work."""

    def __init__(self) -> None:
        self._tenths: dict[str, int] = {}

    def say(self, text: str) -> None:
        say(text)

    def progress(self, label: str, done: int, total: int, text: str = "") -> None:
        """With no `text`, the work is a download."""
        tenths = 10 * done // max(total, 1)
        if self._tenths.get(label) != tenths:
            self._tenths[label] = tenths
            say(text or f"{label}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB")
