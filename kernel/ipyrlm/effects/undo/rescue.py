"""The rescue folder, where undo puts what it removes or overwrites. Only the user empties it."""

import os
import time
from collections.abc import Iterable
from itertools import count, takewhile
from pathlib import Path

from ipyrlm.core.folders import state_folder
from ipyrlm.store.private_files import private_folder


def rescues_folder() -> Path:
    return state_folder() / "rescued"


def new_rescue_folder() -> Path:
    return rescues_folder() / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.urandom(2).hex()}"


class Rescue:
    def __init__(self, folder: Path, paths: Iterable[Path]) -> None:
        """Inside `folder`, each of `paths` keeps its path from their common parent."""
        self.folder = folder
        levels = zip(*(path.parent.parts for path in paths), strict=False)
        self._common_parts = len(list(takewhile(lambda names: len(set(names)) == 1, levels))) or 1

    def place_for(self, path: Path, step: int | None = None) -> Path:
        """An unused path for the file as it was before `step` or, by default, before the undo."""
        when = "before-undo" if step is None else f"before-step-{step}"
        top = private_folder(self.folder).resolve()
        name = Path(*path.parts[self._common_parts :])
        places = (top / (when if n == 1 else f"{when}.{n}") / name for n in count(1))
        place = next(filter(_is_free, places))
        place.parent.mkdir(parents=True, exist_ok=True)
        return place


def _is_free(place: Path) -> bool:
    in_the_way = (above.is_symlink() or above.is_file() for above in place.parents)
    return not os.path.lexists(place) and not any(in_the_way)
