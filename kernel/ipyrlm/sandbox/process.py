"""How a confined process is set up: its environment, how much it may use, and how long it lives."""

import json
import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ipyrlm.core.folders import cache_folder
from ipyrlm.sandbox import syscalls
from ipyrlm.sandbox.libraries import USERS_FOLDERS, users_folders

INHERITED = (
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NUMERIC",
    "LC_TIME",
    "TZ",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONUTF8",
    "SYSTEMROOT",  # Python does not start on Windows without it.
)
OUTPUT_FOLDER = "IPYRLM_OUTPUT_FOLDER"
SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH")

# Each thread's stack counts against the memory limit, used or not, and DuckDB starts five threads
# for each core.
MAX_THREADS = 4


MAX_FILE_BYTES = 16 * 2**30
PR_SET_PDEATHSIG = 1
SIGKILL = 9


def output_folder() -> Path | None:
    """Where `ipyrlm ask --out` lets the root's cells write. A child is never given it."""
    folder = os.environ.get(OUTPUT_FOLDER)
    return Path(folder) if folder else None


def clean_environment(scratch: Path) -> dict[str, str]:
    """Only the allowed variables of this process, with home and temporary folders in `scratch`."""
    scratch = scratch.absolute()
    return {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **_code_locations(),
        **_cache_location(),
        **_thread_limits(),
        USERS_FOLDERS: json.dumps(list(map(str, users_folders()))),
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "IPYRLM_SCRATCH": str(scratch),
        "IPYTHONDIR": str(scratch / ".ipython"),
        "MPLCONFIGDIR": str(scratch / ".matplotlib"),
        # In a new scratch folder matplotlib would index every font, which can take seconds.
        "MPL_IGNORE_SYSTEM_FONTS": "1",
    }


def _code_locations() -> dict[str, str]:
    """Start-up runs unconfined, so it must load nothing from the current or the scratch folder."""
    locations = {"PYTHONSAFEPATH": "1", "PYTHONUSERBASE": site.getuserbase()}
    for name in SEARCH_PATHS:
        entries = map(Path, os.environ.get(name, "").split(os.pathsep))
        # This drops "", "." and "..", and pins any other relative entry to where it points now.
        kept = [entry for entry in entries if entry.is_absolute() or set(entry.parts) - {".."}]
        if existing := list(filter(os.path.exists, kept)):
            locations[name] = os.pathsep.join(str(entry.absolute()) for entry in existing)
    return locations


def _cache_location() -> dict[str, str]:
    """Keep pointing at the user's cache folder, although HOME has moved."""
    name = "IPYRLM_HOME" if os.environ.get("IPYRLM_HOME") else "XDG_CACHE_HOME"
    return {name: str(cache_folder().parent)}


def _thread_limits() -> dict[str, str]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = str(min(cores or 1, MAX_THREADS))
    return {
        "POLARS_MAX_THREADS": threads,
        "SLURM_CPUS_ON_NODE": threads,  # The only variable that DuckDB sizes its pool by.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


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
