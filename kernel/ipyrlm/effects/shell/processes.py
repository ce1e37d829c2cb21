"""Other programs run without our keys, and under a keeper that ends all that they start."""

import os
import shutil
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from ipyrlm.core.text import redact


def kept(command: Sequence[str], *, outliving_us: float = 0) -> list[str]:
    """It ends with the harness, or else after `outliving_us` seconds."""
    keeper, parent = (
        Path(__file__).with_name("process_reaper.py"),
        0 if outliving_us else os.getpid(),
    )
    return [sys.executable, "-P", str(keeper), str(parent), str(outliving_us), *command]


def in_a_shell(command: str) -> list[str]:
    if sys.platform == "win32":
        return ["cmd", "/c", command]
    return [shutil.which("bash") or "/bin/sh", "-c", command]  # Bash is what models write.


def without_keys(keys: Collection[str]) -> dict[str, str]:
    """IPYRLM_IN_RUN keeps a command from opening a budget of its own."""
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
    """On which `python` is the kernel's."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
