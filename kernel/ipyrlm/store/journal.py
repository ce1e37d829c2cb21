"""One append-only JSON Lines file for each run: a header, then its events in order.

Each line is one unbuffered write, so a killed process can damage only the last line, which the
reader drops. If a write fails, the journal ends there and the run goes on without it.
"""

import json
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import msgspec

from ipyrlm.core.errors import RlmError
from ipyrlm.core.events import Drafting, Event, ModelCalled, Progress, Waiting
from ipyrlm.core.folders import state_folder
from ipyrlm.core.text import redact
from ipyrlm.store.private_files import private_folder, private_opener

HEADER = {"format": "ipyrlm-journal", "version": 1}
MAX_BYTES = 256 << 20
MAX_JOURNALS = 10_000
MAX_RUN_BYTES = 64 << 20
"""Past this, a run's journal keeps its events but not the text of its requests."""


def journal_folder() -> Path:
    return state_folder() / "journals"


def journals_newest_first() -> list[Path]:
    try:
        return sorted(journal_folder().glob("*.jsonl"), key=str, reverse=True)
    except OSError:
        return []


class Journal:
    _bytes_until_pruning = 0
    """Pruning is rare because each call by the user opens a journal, and listing them is slow."""

    def __init__(self, keys: Collection[str] = ()) -> None:
        stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
        self.path = journal_folder() / f"{stamp}-{secrets.token_hex(4)}.jsonl"
        self.trouble: str | None = None
        """Why the journal could not be written, for the user."""
        self._keys = keys
        self._file: IO[bytes] | None = None
        self._size = 0
        if Journal._bytes_until_pruning <= 0:
            Journal._bytes_until_pruning = MAX_BYTES // 16
            _prune()
        Journal._bytes_until_pruning -= MAX_BYTES // MAX_JOURNALS
        with self._closing_on_error():
            private_folder(self.path.parent)
            self._file = open(self.path, "ab", buffering=0, opener=private_opener)  # noqa: SIM115
        self._write(HEADER)

    def append(self, event: Event) -> None:
        if isinstance(event, Drafting | Progress | Waiting):
            return
        if isinstance(event, ModelCalled) and self._size > MAX_RUN_BYTES:
            event = msgspec.structs.replace(event, added=())
        self._write({"time": round(time.time(), 3), **msgspec.to_builtins(event)})

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = None

    def _write(self, entry: object) -> None:
        if self._file is None:
            return
        line = redact(json.dumps(entry, ensure_ascii=False), self._keys) + "\n"
        with self._closing_on_error():
            written = self._file.write(line.encode(errors="replace"))
            self._size += written
            Journal._bytes_until_pruning -= written

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()
            self.trouble = f"No journal can be kept in {self.path.parent}: {error.strerror}."


def read_journal(path: Path) -> Iterator[Event]:
    """The events before the first damaged line. Later ones may depend on what was lost."""
    with path.open("rb") as file, suppress(ValueError, msgspec.ValidationError):
        whole_lines = (json.loads(line) for line in file if line.endswith(b"\n"))
        if next(whole_lines, HEADER) != HEADER:
            raise RlmError(f"{path} is not a journal that this version of ipyrlm can read.")
        for entry in whole_lines:
            yield msgspec.convert(entry, Event)


def clear_journals() -> int:
    journals = journals_newest_first()
    for journal in journals:
        journal.unlink(missing_ok=True)
    return len(journals)


def _prune() -> None:
    size = 0
    for rank, journal in enumerate(journals_newest_first(), start=1):
        with suppress(OSError):  # Another kernel may be pruning too.
            size += journal.stat().st_size
            if size > MAX_BYTES or rank >= MAX_JOURNALS:
                journal.unlink()
