"""What the subcommands share: exit codes, and talking to the user on stderr."""

import sys

from ipyrlm.core.text import printable

EXIT_ERROR, EXIT_USAGE, EXIT_INCOMPLETE, EXIT_INTERRUPTED = 1, 2, 3, 130


def say(text: str, end: str = "\n") -> None:
    """On stderr, because stdout is for the result alone."""
    print(printable(text), end=end, file=sys.stderr, flush=True)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str) -> bool:
    say(f"{question} [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
