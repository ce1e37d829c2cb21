"""How much a process may use, and how long it may live."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ipyrlm.sandbox import syscalls

MAX_FILE_BYTES = 16 * 2**30
PR_SET_PDEATHSIG = 1
SIGKILL = 9


def limit_resources(memory_bytes: int) -> None:
    """Cap memory and file size, and disable core dumps. A lower limit that is in force stays."""
    if sys.platform != "linux":
        return
    import resource

    # Not RLIMIT_AS: mapped logs and allocators' reservations take address space but no memory.
    for kind, wanted in (
        (resource.RLIMIT_DATA, memory_bytes),
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
        (resource.RLIMIT_CORE, 0),
    ):
        current, _ = resource.getrlimit(kind)
        limit = wanted if current == resource.RLIM_INFINITY else min(wanted, current)
        try:
            resource.setrlimit(kind, (limit, limit))
        except (OSError, ValueError) as error:
            raise syscalls.ConfinementError(f"Cannot limit this process: {error}.") from error


def die_with_parent(parent_pid: int) -> None:
    """Have this process killed when the *thread* that started it ends."""
    if syscalls.unsupported_platform():
        return
    _on_parents_death(SIGKILL)
    if os.getppid() != parent_pid:  # The parent died before the signal was set up.
        os._exit(1)


@contextmanager
def dying_with_parent() -> Iterator[None]:
    """Die with the parent during a call that holds the GIL, when no thread could watch for it."""
    _on_parents_death(SIGKILL)
    try:
        yield
    finally:
        _on_parents_death(0)


def _on_parents_death(signal: int) -> None:
    if not syscalls.unsupported_platform():
        syscalls.call("prctl", PR_SET_PDEATHSIG, signal)
