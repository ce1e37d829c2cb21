"""Where settings, caches and state live. Nothing is created here."""

import os
from pathlib import Path

WORKING_FILES = ".ipyrlm"
"""The subfolder of a scratch folder that keeps our files apart from those that a cell saves."""


def expanded(path: str | Path) -> Path:
    """With its `~`. `Path.expanduser` would raise for a name such as ~draft.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _folder(kind: str) -> Path:
    if home := os.environ.get("IPYRLM_HOME"):
        return Path(home).expanduser().absolute() / kind
    import platformdirs

    return Path(getattr(platformdirs, f"user_{kind}_dir")("ipyrlm"))


def config_folder() -> Path:
    return _folder("config")


def cache_folder() -> Path:
    return _folder("cache")


def state_folder() -> Path:
    return _folder("state")


def scratch_folder() -> Path | None:
    """The only folder that a confined process can write to; None in any other process."""
    scratch = os.environ.get("IPYRLM_SCRATCH")
    return Path(scratch) if scratch else None
