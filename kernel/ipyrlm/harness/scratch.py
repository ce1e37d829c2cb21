"""The folders that confined REPLs write to. What a cell saved there outlives them."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ipyrlm.core.folders import WORKING_FILES
from ipyrlm.core.text import counted, one_line, printable

KERNEL, CHILD = "kernel", "child-"
"""In the harness's folder: the name of the kernel's scratch folder, and the prefix of a child's."""
_NOT_SAVED_BY_CELLS = (WORKING_FILES, ".cache", ".ipython", ".matplotlib")
_MOST_NAMED = 10


class SavedFiles:
    """Tells the user about the files that cells have saved, once each."""

    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self._folder = folder
        self._say = say
        self._named: set[Path] = set()

    def report_new_ones(self) -> None:
        if not (new := [path for path in _saved_in(self._folder) if path not in self._named]):
            return
        self._named.update(new)
        lines = [one_line(printable(str(path)), 500) for path in new[:_MOST_NAMED]]
        if rest := len(new) - len(lines):
            lines.append(f"and {rest:,} more under {self._folder}")
        self._say(
            f"The model's cells saved {counted(len(new), 'file')} in a temporary folder, which "
            "your system may empty. Move what you want to keep:\n" + "\n".join(lines)
        )


def _saved_in(folder: Path) -> Iterator[Path]:
    for scratch in filter(_is_scratch, sorted(folder.glob("*"))):
        for here, folders, files in os.walk(scratch):
            folders[:] = sorted(
                f for f in folders if here != str(scratch) or f not in _NOT_SAVED_BY_CELLS
            )
            yield from (Path(here, name) for name in sorted(files))


def tidy(scratch: Path) -> None:
    """Delete everything but what cells saved. If they saved nothing, the folder goes too."""
    for name in _NOT_SAVED_BY_CELLS:
        shutil.rmtree(scratch / name, ignore_errors=True)
    for here, _, _ in os.walk(scratch, topdown=False):
        with suppress(OSError):
            Path(here).rmdir()


def tidy_all(folder: Path) -> None:
    with suppress(OSError):
        for entry in list(folder.iterdir()):
            if _is_scratch(entry):
                tidy(entry)
            elif entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)
            else:
                entry.unlink()
        folder.rmdir()


def _is_scratch(entry: Path) -> bool:
    return entry.name == KERNEL or entry.name.startswith(CHILD)
