"""The version of each file that was last read, so that a file changed since is not edited."""

import os
from contextlib import suppress
from pathlib import Path

from ipyrlm.core.effects import status_stamp

last_read: dict[str, str] = {}
"""By real path: the file's git blob id, or its `status_stamp`."""


def note_opened(location: object) -> None:
    if isinstance(location, str | Path):
        with suppress(OSError, ValueError):
            last_read[os.path.realpath(location)] = status_stamp(Path(location).stat())
