"""Which version of each file was last read here, so that an edit can refuse a newer one."""

import os
from contextlib import suppress
from pathlib import Path

from ipyrlm.core.effects import status_stamp

last_read: dict[str, str] = {}
"""One of `core.effects.stamps`, by real path."""


def note_opened(location: object) -> None:
    if isinstance(location, str | Path):
        with suppress(OSError, ValueError):
            last_read[os.path.realpath(location)] = status_stamp(Path(location).stat())
