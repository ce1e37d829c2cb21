"""Tell a log that only grew while a command ran. Its new lines are not the command's to undo."""

import re
from pathlib import Path

from ipyrlm.effects.shell.denied_commands import Reach
from ipyrlm.effects.undo.snapshots import Snapshot

_LOG_NAME = re.compile(r"logs?/[^.]*(\.(txt|jsonl|ndjson))?|.*\.(log|out|err)", re.IGNORECASE)
_BYTES_COMPARED = 1024


class GrowingLogs:
    """Any large file counts as a log here, unless the command plainly writes to it."""

    def __init__(self, before: Snapshot, reach: Reach) -> None:
        self._ends = {
            entry.inode: (path, entry.size, _end(path, entry.size))
            for path, entry in before.items()
            if entry.is_file
            if entry.is_large or _LOG_NAME.fullmatch(f"{path.parent.name}/{path.name}")
            if not reach.destroys(path)
        }

    def grown(self, now: Snapshot) -> dict[Path, Path]:
        """Where each is, and where it was. One that was written anew has lost its old end."""
        grown = {}
        for path, entry in now.items():
            if entry.inode in self._ends:
                was, size, end = self._ends[entry.inode]
                if entry.size > size and _end(path, size) == end:
                    grown[path] = was
        return grown


def _end(path: Path, size: int) -> bytes | None:
    try:
        with path.open("rb") as file:
            file.seek(max(0, size - _BYTES_COMPARED))
            return file.read(min(size, _BYTES_COMPARED))
    except OSError:
        return None
