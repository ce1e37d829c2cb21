"""Start other programs without our keys, under a reaper that kills all that they leave behind."""

import os
import shutil
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from ipyrlm.core.text import redact


def under_reaper(command: Sequence[str], *, detached_seconds: float = 0) -> list[str]:
    """Wrap a command so that it dies with the harness, or after `detached_seconds` if given."""
    reaper = Path(__file__).with_name("process_reaper.py")
    parent = 0 if detached_seconds else os.getpid()
    return [sys.executable, "-P", str(reaper), str(parent), str(detached_seconds), *command]


def in_a_shell(command: str) -> list[str]:
    if sys.platform == "win32":
        return ["cmd", "/c", command]
    return [shutil.which("bash") or "/bin/sh", "-c", command]  # Bash is what models write.


def without_keys(keys: Collection[str]) -> dict[str, str]:
    """Our environment without API keys. IPYRLM_IN_RUN stops a command opening its own budget."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("IPYRLM_")
        and not name.endswith("_API_KEY")
        and name != "HF_TOKEN"
        and redact(value, keys) == value
    }
    return environment | {"PATH": search_path(), "IPYRLM_IN_RUN": "1"}


def search_path() -> str:
    """A PATH on which `python` is the kernel's Python."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
