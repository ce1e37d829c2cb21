"""The benchmarks' peers from PyPI, each installed on first use in an environment of its own."""

import subprocess
import sys
from pathlib import Path

from filelock import FileLock

FOLDER = Path(sys.prefix, "peers")
VERSIONS = {"drain3": "0.9.11", "rlms": "0.1.3"}


def python_with(package):
    home = FOLDER / f"{package}-{VERSIONS[package]}"
    python = home / "bin" / "python"
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if not (home / "ready").exists():
            requirement = f"{package}=={VERSIONS[package]}"
            subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)
            (home / "ready").touch()
    return python
