"""Files that only their owner can read."""

import os
import tempfile
from pathlib import Path


def private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def private_opener(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def write_atomically(path: Path, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=private_folder(path.parent), delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(path)
