"""Check that this machine can confine a process, and that a confined process really is."""

import os
from collections.abc import Callable
from pathlib import Path

from ipyrlm.sandbox import landlock, seccomp, syscalls
from ipyrlm.sandbox.syscalls import ConfinementError


def unavailable() -> str | None:
    """Why this machine cannot confine a process, or None if it can."""
    if reason := syscalls.unsupported_platform():
        return reason
    if not landlock.version():
        return (
            "Landlock is missing or off: it needs Linux 5.13 or later with `landlock` in the "
            "`lsm=` boot option, and a container must allow its system calls"
        )
    if not seccomp.available():
        return "seccomp filters are missing or forbidden: Linux needs CONFIG_SECCOMP_FILTER"
    return None


def self_test(scratch: Path, forbidden: Path) -> None:
    """Raise unless this process is confined. `forbidden` is an existing file, not granted to it."""
    attempts: dict[str, Callable[[], object]] = {
        f"read {forbidden}": lambda: forbidden.open("rb").close(),
        f"write in {forbidden.parent}": lambda: _write_in(forbidden.parent),
        "create a socket": _create_socket,
        "start a process": _fork,
    }
    try:
        _write_in(scratch)
        allowed = [name for name, attempt in attempts.items() if not _is_refused(attempt)]
    except OSError as error:  # Any other error, such as a missing file, proves nothing.
        raise ConfinementError(f"Confinement could not be tested: {error}.") from error
    if allowed:
        raise ConfinementError(f"Confinement failed: this process can {', '.join(allowed)}.")


def _is_refused(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except PermissionError:
        return True
    return False


def _write_in(folder: Path) -> None:
    probe = folder / f".confinement-test-{os.getpid()}"
    probe.open("xb").close()
    probe.unlink()


def _create_socket() -> None:
    import _socket  # A tenth of the import time of `socket`.

    _socket.socket().close()


def _fork() -> None:
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
