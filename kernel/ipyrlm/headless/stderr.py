"""Talking to the user, on stderr, because stdout is for the result alone."""

import sys

from ipyrlm.core.text import printable


def say(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
