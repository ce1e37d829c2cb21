"""What the subcommands share: exit codes, signals and the keyboard."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ipyrlm.headless.stderr import say

EXIT_ERROR, EXIT_USAGE, EXIT_INCOMPLETE, EXIT_INTERRUPTED = 1, 2, 3, 130


def exit_cleanly_when_killed(
    leave: Callable[[int], object] = sys.exit, names: Sequence[str] = ("SIGTERM", "SIGHUP")
) -> None:
    """So that the kernel is ended, and copies are deleted or put back."""
    for name in names:
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
            signal.signal(number, lambda received, _: leave(128 + received))


def listen_to_the_terminal() -> None:
    """Once standard input is used up as data, take replies from the keyboard, as a pager does."""
    if sys.stderr.isatty():  # Otherwise nobody would see the prompt.
        with suppress(OSError):
            sys.stdin = Path("CONIN$" if os.name == "nt" else "/dev/tty").open()  # noqa: SIM115


def confirm(question: str) -> bool:
    say(f"{question} [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
