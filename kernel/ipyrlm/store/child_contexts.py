"""Files for children's contexts that are too large to write into a cell.

When the folder is full, the oldest are deleted.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ipyrlm.core.folders import cache_folder
from ipyrlm.store.private_files import private_folder, write_atomically
from ipyrlm.store.reply_cache import fingerprint

MAX_BYTES = 2 << 30


def keep_file(packed: Path) -> Path:
    """Copy a file into the cache. Children that were given the same file share one copy."""
    status = packed.stat()
    name = fingerprint(str(packed), status.st_ino, status.st_size, status.st_mtime_ns)
    saved = _folder() / f"{name[:24]}{packed.suffix}"
    if not saved.exists():
        _make_room(status.st_size)
        try:
            shutil.copyfile(packed, saved)
        except OSError:
            saved.unlink(missing_ok=True)
            raise
    return saved


def keep_code(code: str) -> Path:
    """Save code in the cache, and return its file."""
    saved = _folder() / f"{fingerprint(code)[:24]}.py"
    _make_room(len(code))
    write_atomically(saved, code.encode())
    return saved


def clear_contexts() -> None:
    shutil.rmtree(_folder(), ignore_errors=True)


def _folder() -> Path:
    return cache_folder() / "contexts-v1"


def _make_room(needed: int) -> None:
    with os.scandir(private_folder(_folder())) as entries, suppress(FileNotFoundError):
        for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime):
            needed += entry.stat().st_size
            if needed > MAX_BYTES:
                Path(entry).unlink()
