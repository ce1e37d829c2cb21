"""Which files a process can open. See landlock(7)."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterable
from pathlib import Path

from ipyrlm.sandbox import linux, readable_paths
from ipyrlm.sandbox.linux import ConfinementError

WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
READ_DIR = 1 << 3
REMOVE_DIR = 1 << 4
REMOVE_FILE = 1 << 5
MAKE_DIR = 1 << 7
MAKE_REG = 1 << 8
REFER = 1 << 13
TRUNCATE = 1 << 14

READ = READ_FILE | READ_DIR
WRITE = WRITE_FILE | TRUNCATE | MAKE_REG | MAKE_DIR | REMOVE_FILE | REMOVE_DIR | REFER
FOR_FILES = READ_FILE | WRITE_FILE | TRUNCATE

# How many file rights each version knows. Every known right is denied unless a rule grants it.
RIGHTS_IN_VERSION = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}

CONNECT_TCP = 1 << 1
SCOPE_ABSTRACT_UNIX_SOCKET = 1 << 0
SCOPE_SIGNAL = 1 << 1

CREATE_RULESET_VERSION = 1
RULE_PATH_BENEATH = 1

CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_OVERRIDE = 1 << 1
CAP_DAC_READ_SEARCH = 1 << 2


def version() -> int:
    """The version of Landlock's interface, or 0 where it is missing or off."""
    try:
        return linux.call("landlock_create_ruleset", 0, 0, CREATE_RULESET_VERSION)
    except ConfinementError:
        return 0


def restrict_files(readable: Iterable[Path], scratch: Path) -> None:
    """From now on read only `readable` and the Python installation, and write only in `scratch`."""
    abi = version()
    if not abi:
        raise ConfinementError("Cannot confine this process: Landlock is not available here.")
    if not scratch.is_dir():
        raise ConfinementError(f"Cannot confine this process: there is no folder {scratch}.")
    _require_one_thread()

    known = (1 << RIGHTS_IN_VERSION[min(abi, max(RIGHTS_IN_VERSION))]) - 1
    network = CONNECT_TCP if abi >= 4 else 0  # Binding is left to seccomp: a kernel needs ports.
    scopes = _scopes() if abi >= 6 else 0
    attributes = struct.pack("=QQQ", known, network, scopes)
    ruleset = linux.call("landlock_create_ruleset", attributes, len(attributes))
    try:
        for path in (*readable, *readable_paths.python_paths(), *readable_paths.system_paths()):
            _grant(ruleset, path, READ)
        _grant(ruleset, Path(os.devnull), FOR_FILES & known)
        _grant(ruleset, scratch, (READ | WRITE) & known)
        linux.renounce_new_privileges()
        linux.call("landlock_restrict_self", ruleset)
    finally:
        os.close(ruleset)
    _drop_capabilities()


def _require_one_thread() -> None:
    try:
        threads = len(list(Path("/proc/self/task").iterdir()))
    except OSError as error:
        raise ConfinementError(f"Cannot confine this process: {error}.") from error
    if threads > 1:
        raise ConfinementError(
            "Cannot confine this process: its other threads would stay free. "
            "Restrict files before importing anything that starts a thread."
        )


def _scopes() -> int:
    """Scoping signals would also stop the one that kills our children when we die."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL
    return SCOPE_ABSTRACT_UNIX_SOCKET


def _grant(ruleset: int, path: Path, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except OSError:
        return  # What cannot be reached now cannot be read later either.
    try:
        if not stat.S_ISDIR(os.fstat(target).st_mode):
            rights &= FOR_FILES
        rule = struct.pack("=Qi", rights, target)
        linux.call("landlock_add_rule", ruleset, RULE_PATH_BENEATH, rule)
    finally:
        # A rule holds for an inode, and /proc replaces the inodes that nobody has open.
        if not str(path).startswith("/proc/"):
            os.close(target)


def _drop_capabilities() -> None:
    """Root keeps only its way past files' modes, or it could not read other users' logs."""
    header = struct.pack("=Ii", CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()
    linux.call("capget", header, ctypes.addressof(held))
    kept = held[0] & (CAP_DAC_OVERRIDE | CAP_DAC_READ_SEARCH)
    linux.call("capset", header, struct.pack("=6I", kept, kept, 0, 0, 0, 0))
