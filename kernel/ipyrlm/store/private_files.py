"""Write files that only their owner can read, and read text files that the user wrote."""

import os
import tempfile
from pathlib import Path

from ipyrlm.core.errors import UsageError


def private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def private_opener(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def write_atomically(path: Path, content: bytes) -> None:
    descriptor, name = tempfile.mkstemp(dir=private_folder(path.parent))
    try:
        with os.fdopen(descriptor, "wb") as draft:
            draft.write(content)
        Path(name).replace(path)
    except BaseException:
        Path(name).unlink(missing_ok=True)  # On a full disk, it would use up the last space.
        raise


def read_users_text(path: Path, most_bytes: int = 1_000_000) -> str:
    try:
        if path.stat().st_size > most_bytes:
            raise UsageError(f"{path} is over {most_bytes:,} bytes, which is the limit.")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
