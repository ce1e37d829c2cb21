"""Limit which files a process can open. See landlock(7)."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from ipyrlm.sandbox import syscalls
from ipyrlm.sandbox.libraries import Libraries
from ipyrlm.sandbox.syscalls import ConfinementError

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
        return syscalls.call("landlock_create_ruleset", 0, 0, CREATE_RULESET_VERSION)
    except ConfinementError:
        return 0


def restrict_files(readable: Iterable[Path], scratch: Path, output: Path | None = None) -> None:
    """From now on read only `readable` and libraries, and write only in the two folders."""
    abi = version()
    if not abi:
        raise ConfinementError("Cannot confine this process: Landlock is not available here.")
    if not scratch.is_dir():
        raise ConfinementError(f"Cannot confine this process: there is no folder {scratch}.")
    _require_one_thread()
    libraries = Libraries(scratch)

    known = (1 << RIGHTS_IN_VERSION[min(abi, max(RIGHTS_IN_VERSION))]) - 1
    # Only connecting is denied here. Binding is left to seccomp, since a kernel needs its ports.
    network = CONNECT_TCP if abi >= 4 else 0
    scopes = _scopes() if abi >= 6 else 0
    attributes = struct.pack("=QQQ", known, network, scopes)
    ruleset = syscalls.call("landlock_create_ruleset", attributes, len(attributes))
    try:
        for path in (*readable, *libraries.readable, *_system_paths()):
            _grant(ruleset, path, READ)
        for path in libraries.listable:
            _grant(ruleset, path, READ_DIR)
        _grant(ruleset, Path(os.devnull), FOR_FILES & known)
        for folder in filter(None, (scratch, output)):
            _grant(ruleset, folder, (READ | WRITE) & known)
        syscalls.renounce_new_privileges()
        syscalls.call("landlock_restrict_self", ruleset)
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
    """Signals are scoped only without children: it would block the one that kills them with us."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL
    return SCOPE_ABSTRACT_UNIX_SOCKET


def _grant(ruleset: int, path: Path, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except OSError:
        return  # A path that cannot be opened here needs no rule: it stays unreadable.
    try:
        if not stat.S_ISDIR(os.fstat(target).st_mode):
            rights &= FOR_FILES
        if rights:
            rule = struct.pack("=Qi", rights, target)
            syscalls.call("landlock_add_rule", ruleset, RULE_PATH_BENEATH, rule)
    finally:
        # A rule is tied to an inode, and /proc replaces inodes that nobody holds open.
        if not str(path).startswith("/proc/"):
            os.close(target)


def _drop_capabilities() -> None:
    """Root keeps only the right to bypass file modes, which it needs to read other users' logs."""
    header = struct.pack("=Ii", CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()
    syscalls.call("capget", header, ctypes.addressof(held))
    kept = held[0] & (CAP_DAC_OVERRIDE | CAP_DAC_READ_SEARCH)
    syscalls.call("capset", header, struct.pack("=6I", kept, kept, 0, 0, 0, 0))


SYSTEM_PATHS = (
    # Shared libraries and locales
    "/etc/ld.so.cache",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share/locale",
    # Time zones, fonts and file types
    "/etc/localtime",
    "/etc/timezone",
    "/usr/share/zoneinfo",
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "/etc/mime.types",
    # Debian's matplotlib
    "/etc/matplotlibrc",
    "/usr/share/matplotlib",
    # How many cores and how much memory there are
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys/vm/overcommit_memory",
    "/sys/devices/system/cpu",
    "/sys/kernel/mm/transparent_hugepage",
    "/dev/urandom",
)
"""What Python and its libraries must be able to read. None of it is the user's data."""

# Not all of /proc/self, whose `net` folder describes the whole machine's connections.
PROC_SELF_FILES = ("cgroup", "maps", "mountinfo", "stat", "statm", "status")

# Not all of /sys/fs/cgroup, which lists every service and its processes.
# The keys are the controllers of version 1, and "" for version 2.
CGROUP_LIMITS = {
    "": ("cgroup.controllers", "cpu.max", "memory.current", "memory.max", "memory.stat"),
    "cpu": ("cpu.cfs_period_us", "cpu.cfs_quota_us"),
    "memory": ("memory.limit_in_bytes", "memory.stat", "memory.usage_in_bytes"),
}


def _system_paths() -> list[Path]:
    names = [*SYSTEM_PATHS, *(f"/proc/self/{name}" for name in PROC_SELF_FILES), *_cgroup_limits()]
    return [Path(name) for name in names]


def _cgroup_limits() -> Iterator[str]:
    """This process's limit files. DuckDB does not start if one exists but is unreadable."""
    try:
        memberships = Path("/proc/self/cgroup").read_text().splitlines()
    except FileNotFoundError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        for controller in CGROUP_LIMITS.keys() & controllers.split(","):
            for level in (group, *Path(group).parents):
                for name in CGROUP_LIMITS[controller]:
                    yield f"/sys/fs/cgroup/{controller}{level}/{name}"
