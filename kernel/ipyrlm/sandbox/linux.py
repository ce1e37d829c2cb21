"""The system calls that Python has no function for."""

import ctypes
import os
import sys
from functools import cache

from ipyrlm.core.errors import RlmError
from ipyrlm.sandbox.syscalls import ARCHITECTURES, numbers

PR_SET_NO_NEW_PRIVS = 38


class ConfinementError(RlmError):
    """The process is not confined, and must not run a model's code."""


def unsupported_platform() -> str | None:
    if sys.platform != "linux":
        return f"confinement needs Linux, and this is {sys.platform}"
    machine, bits = os.uname().machine, 8 * ctypes.sizeof(ctypes.c_void_p)
    if machine not in ARCHITECTURES or bits != 64:
        return f"confinement needs 64-bit Python on x86-64 or arm64, not {bits}-bit on {machine}"
    return None


@cache
def _libc() -> ctypes.CDLL:
    if reason := unsupported_platform():
        raise ConfinementError(f"Cannot confine this process: {reason}.")
    libc = ctypes.CDLL(None, use_errno=True)
    libc.syscall.restype = ctypes.c_long
    return libc


def call(name: str, *arguments: int | bytes) -> int:
    """Make a system call. Bytes are passed by address, and omitted arguments as zero."""
    padded = arguments + (0,) * (6 - len(arguments))
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in padded]
    result: int = _libc().syscall(ctypes.c_long(numbers(os.uname().machine)[name]), *words)
    if result < 0:
        reason = os.strerror(ctypes.get_errno())
        raise ConfinementError(f"Cannot confine this process: {name} failed ({reason}).")
    return result


def renounce_new_privileges() -> None:
    """Landlock and seccomp both ask this of a process that is not root."""
    call("prctl", PR_SET_NO_NEW_PRIVS, 1)
