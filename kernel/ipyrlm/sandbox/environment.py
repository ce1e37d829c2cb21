"""The environment that a confined process starts with."""

import os
import site
from pathlib import Path

from ipyrlm.core.folders import cache_folder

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
SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH")

# Each thread's stack counts against the memory limit, used or not, and DuckDB starts five threads
# for each core.
MAX_THREADS = 4


def clean_environment(scratch: Path) -> dict[str, str]:
    """Only the allowed variables of this process, with home and temporary folders in `scratch`."""
    scratch = scratch.absolute()
    return {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **_code_locations(),
        **_cache_location(),
        **_thread_limits(),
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
        entries = os.environ.get(name, "").split(os.pathsep)
        if absolute := [entry for entry in entries if Path(entry).is_absolute()]:
            locations[name] = os.pathsep.join(absolute)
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
