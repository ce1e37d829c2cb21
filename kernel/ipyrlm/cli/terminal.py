"""What the subcommands share: exit codes, and talking to the user on stderr."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from ipyrlm.core.text import printable

EXIT_ERROR, EXIT_USAGE, EXIT_INCOMPLETE, EXIT_INTERRUPTED = 1, 2, 3, 130


def say(text: str, end: str = "\n") -> None:
    """On stderr, because stdout is for the result alone."""
    print(printable(text), end=end, file=sys.stderr, flush=True)


def exit_cleanly_when_killed() -> None:
    """So that the kernel is ended, and copies are deleted or put back."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def listen_to_the_terminal() -> None:
    """Once standard input is used up as data, take replies from the keyboard, as a pager does."""
    if sys.stderr.isatty():  # Otherwise nobody would see the prompt.
        with suppress(OSError):
            sys.stdin = Path("CONIN$" if os.name == "nt" else "/dev/tty").open()  # noqa: SIM115


def confirm(question: str) -> bool:
    say(f"{question} [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
