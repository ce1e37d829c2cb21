"""What Python and its libraries must be able to read, and nothing of the user's."""

import sys
from pathlib import Path

SYSTEM = (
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

# Not all of /proc/self, whose `net` folder describes the whole machine's connections.
OWN_PROCESS = ("cgroup", "maps", "mountinfo", "stat", "statm", "status")

# Not all of /sys/fs/cgroup, which lists every service and its processes.
CGROUP_LIMITS = (
    "cgroup.controllers",
    "cpu.max",
    "memory.current",
    "memory.max",
    "memory.stat",
    "cpu/cpu.cfs_period_us",
    "cpu/cpu.cfs_quota_us",
    "memory/memory.limit_in_bytes",
)


def python_paths() -> list[Path]:
    """Library folders only: a whole prefix may be a project (`venv .`) or hold one (/usr/src)."""
    bases = {sys.base_prefix, sys.base_exec_prefix}
    folders = {"lib", sys.platlibdir, "share/zoneinfo"}
    search_path = map(Path, sys.path)
    return [
        *(Path(base, folder) for base in bases for folder in folders),
        *(entry for entry in search_path if entry.name in ("site-packages", "dist-packages")),
        Path(__file__).parents[2],  # Our own package, which may be an editable install.
    ]


def system_paths() -> list[str]:
    groups = {"", *_own_cgroups()}
    return [
        *SYSTEM,
        *(f"/proc/self/{name}" for name in OWN_PROCESS),
        *(f"/sys/fs/cgroup{group}/{name}" for group in groups for name in CGROUP_LIMITS),
    ]


def _own_cgroups() -> list[str]:
    try:
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    except FileNotFoundError:
        return []
    return [line.removeprefix("0::") for line in lines if line.startswith("0::")]
