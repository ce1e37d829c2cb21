"""What Python and its libraries must be able to read, and nothing of the user's."""

import sys
from collections.abc import Iterator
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
# The keys are the controllers of version 1, and "" for version 2.
CGROUP_LIMITS = {
    "": ("cgroup.controllers", "cpu.max", "memory.current", "memory.max", "memory.stat"),
    "cpu": ("cpu.cfs_period_us", "cpu.cfs_quota_us"),
    "memory": ("memory.limit_in_bytes", "memory.stat", "memory.usage_in_bytes"),
}


def python_paths() -> list[Path]:
    """Library folders only: a whole prefix may be a project (`venv .`) or hold one (/usr/src)."""
    bases = {sys.base_prefix, sys.base_exec_prefix}
    folders = {"lib", sys.platlibdir, "share/zoneinfo"}
    search_path = map(Path, sys.path)
    return [
        *(Path(base, folder) for base in bases for folder in folders),
        *(entry for entry in search_path if entry.name in ("site-packages", "dist-packages")),
        Path(__file__).parents[1],  # Our own package, which may be an editable install.
    ]


def system_paths() -> list[Path]:
    names = [*SYSTEM, *(f"/proc/self/{name}" for name in OWN_PROCESS), *_cgroup_limits()]
    return [Path(name) for name in names]


def _cgroup_limits() -> Iterator[str]:
    """DuckDB does not start if one of these exists and cannot be read."""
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
