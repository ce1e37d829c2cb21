"""Input that can be read only once, copied to a file: cited lines are read again to check them."""

import os
import re
import shutil
import string
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import BinaryIO

from ipyrlm.cli.terminal import listen_to_the_terminal
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.folders import cache_folder
from ipyrlm.core.source import READING_ONLY, Card
from ipyrlm.headless.stderr import is_interactive, say
from ipyrlm.sources import open_source, wording
from ipyrlm.sources.cache import folder_of, granted

_STDIN = ("-", "/dev/stdin")
_CHUNK_BYTES = 2**20
_ABANDONED_AFTER_SECONDS = 7 * 86_400


class PipedInput:
    def __init__(self, notebook: Path | None, out: Path | None) -> None:
        self._notebook, self._out = notebook, out
        self._folder: Path | None = None
        self._is_kept = False
        self._letters = (
            "".join(name) for n in (1, 2) for name in product(string.ascii_lowercase, repeat=n)
        )

    def files_for(self, paths: Sequence[str]) -> list[str]:
        """The paths, with a copy in place of each pipe. With none, standard input is meant."""
        if not paths and (sys.stdin is None or is_interactive()):
            raise UsageError("Name a file, folder, glob or URL to ask about, or pipe the data in.")
        distinct = dict.fromkeys("-" if path in _STDIN else path for path in paths or ["-"])
        return [self._file_for(path) for path in distinct]

    def keep(self) -> None:
        """For a saved notebook, which opens the copy when it runs again."""
        self._is_kept = True
        if self._folder:
            say(f"The notebook reads the piped input from {self._folder}")

    def discard(self) -> None:
        if self._folder and not self._is_kept:
            for copy in self._folder.iterdir():
                shutil.rmtree(folder_of(str(copy)), ignore_errors=True)
            shutil.rmtree(self._folder, ignore_errors=True)

    def _file_for(self, path: str) -> str:
        if path == "-":
            return self._standard_input()
        if not Path(path).is_fifo():
            return path
        # Files whose names differ only in their numbers would open as one log.
        name = f"pipe-{next(self._letters)}" if Path(path).name.isdecimal() else Path(path).name
        with Path(path).open("rb") as pipe:
            return self._copy(pipe, name, path)

    def _standard_input(self) -> str:
        if sys.stdin is None:
            raise UsageError("Standard input is closed.")
        if is_interactive():
            say("Paste the data, and end it with Ctrl-D.")
        file = _redirected_file() or self._copy(sys.stdin.buffer, "stdin", "standard input")
        listen_to_the_terminal()
        return file

    def _copy(self, pipe: BinaryIO, name: str, origin: str) -> str:
        self._folder = self._folder or self._new_folder()
        while any(self._folder.glob(f"{name}*")):
            name += "_"
        copy = self._folder / name
        # A pipe that never ends, as from `tail -f`, would look like a hang.
        if sys.stderr.isatty():
            say(f"Reading {origin} to its end…")
        try:
            with copy.open("xb") as file:
                shutil.copyfileobj(pipe, file, _CHUNK_BYTES)
        except OSError as error:
            done = wording.size(copy.stat().st_size if copy.exists() else 0)
            raise RlmError(
                f"Cannot copy {origin} to {self._folder.parent} past {done}: {error.strerror}. "
                "Save it to a file on a disk with room, and name that."
            ) from None
        if copy.stat().st_size < _CHUNK_BYTES and not copy.read_bytes().strip():
            raise UsageError(f"Nothing came from {origin}. Name a file, or pipe the data in.")
        return str(copy if copy.suffix else copy.rename(f"{copy}{_suffix_for(copy)}"))

    def _new_folder(self) -> Path:
        if self._notebook:
            prefix, parent = f"{self._notebook.stem}-input-", self._notebook.resolve().parent
            if self._out and parent.is_relative_to(self._out):
                parent = self._out.parent  # The run must not be able to change what it cites.
            return Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
        # The system's temporary folder is the second choice, since it is often held in memory.
        for parent in granted([cache_folder() / "piped"]):
            with suppress(OSError):
                _delete_abandoned(parent)
                return Path(tempfile.mkdtemp(dir=parent)).resolve()
        return Path(tempfile.mkdtemp(prefix="ipyrlm-")).resolve()


@contextmanager
def piped_input(notebook: Path | None = None, out: Path | None = None) -> Iterator[PipedInput]:
    """The copies are made beside `notebook`, if there is one, and deleted unless they are kept."""
    piped = PipedInput(notebook, out)
    try:
        yield piped
    finally:
        piped.discard()


def _redirected_file() -> str | None:
    """With `< app.log`, the file itself, where the system tells its name."""
    with suppress(OSError):
        file = Path(f"/proc/self/fd/{sys.stdin.fileno()}").resolve()
        is_the_same = file.is_file() and os.path.samestat(file.stat(), os.fstat(sys.stdin.fileno()))
        if is_the_same and sys.stdin.buffer.tell() == 0:
            return str(file)
    return None


def _suffix_for(copy: Path) -> str:
    """Tables are told by their suffix. Compression and bundles are told by content."""
    with copy.open("rb") as file:
        if file.read(4) == b"PAR1":
            return ".parquet"
    try:
        found = open_source(str(copy), READING_ONLY, kind="log")._card_()
        layout = found.facts.get("format")
        if layout == "plain text" and not found.levels and _is_a_table(copy, found):
            layout = "csv"
    except RlmError:
        return ""  # It is no table, or else the kernel reports it on opening the file.
    finally:
        shutil.rmtree(folder_of(str(copy)), ignore_errors=True)
    return f".{layout}" if layout in ("csv", "tsv", "json") else ""


def _is_a_table(copy: Path, as_log: Card) -> bool:
    """The reader of logs is slow to take a line for a header, which would then count as a row."""
    # In prose, a space follows a comma.
    if not re.search(r"[,;]\S|\S\t\S", "".join(as_log.preview[:1])):
        return False
    table = open_source(str(copy), READING_ONLY, kind="table")._card_()
    return len(table.columns) > 1 and bool(table.head)


def _delete_abandoned(parent: Path) -> None:
    """Those left by a command that was killed."""
    for folder in parent.iterdir():
        if folder.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
