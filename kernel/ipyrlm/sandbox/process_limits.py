"""How much a process may use, and how long it may live."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ipyrlm.sandbox import linux

MAX_FILE_BYTES = 16 * 2**30
PR_SET_PDEATHSIG = 1
SIGKILL = 9


def limit_resources(memory_bytes: int) -> None:
    """Cap memory and the size of a file, and dump no core. A lower limit in force is kept."""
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
            raise linux.ConfinementError(f"Cannot limit this process: {error}.") from error


def die_with_parent(parent_pid: int) -> None:
    """Be killed when the *thread* that started this process ends."""
    if linux.unsupported_platform():
        return
    linux.call("prctl", PR_SET_PDEATHSIG, SIGKILL)
    if os.getppid() != parent_pid:  # It died before we asked to be told.
        os._exit(1)


@contextmanager
def dying_with_parent() -> Iterator[None]:
    """For a call that holds the GIL, during which no thread of ours could notice that death."""
    _on_parents_death(SIGKILL)
    try:
        yield
    finally:
        _on_parents_death(0)


def _on_parents_death(signal: int) -> None:
    if not linux.unsupported_platform():
        linux.call("prctl", PR_SET_PDEATHSIG, signal)
