"""Run a command, and kill every process that it leaves behind.

Usage: python process_reaper.py PARENT SECONDS COMMAND…

The command is killed on SIGTERM, after SECONDS, or when the process PARENT dies. A zero for PARENT
or SECONDS switches that check off.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_NOT_FOUND, _KILLED = 127, 137


def main(parent: int, seconds: float, command: list[str]) -> int:
    if sys.platform == "linux":  # Orphaned processes then become our children, and not init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    told_to_stop: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: told_to_stop.append(number))
    started = time.monotonic()
    try:
        process = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return _NOT_FOUND
    try:
        while not told_to_stop and (not parent or _lives(parent)):
            if seconds and time.monotonic() - started > seconds:
                break
            with suppress(subprocess.TimeoutExpired):
                code = process.wait(0.1)
                return code if code >= 0 else 128 - code
        return _KILLED
    finally:
        _end_all(process.pid)


def _lives(parent: int) -> bool:
    if sys.platform != "win32":
        return parent == os.getppid()
    # There, `getppid` never changes, and in a venv it names a launcher that stands between us.
    import psutil

    return psutil.pid_exists(parent)


def _end_all(group: int) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    if sys.platform == "linux":
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:  # No child is left, as is usual, so skip psutil's slow import.
            return
    import psutil

    for _ in range(50):  # A process may fork between the listing and the kill.
        if not (left := psutil.Process().children(recursive=True)):
            break
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(left, timeout=0.05)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]))
