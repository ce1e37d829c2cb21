"""One append-only JSON Lines file for each run: a header, then its events in order.

Each line is one unbuffered write, so a kill can damage only the last, which the reader drops.
"""

import json
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ipyrlm.core.errors import RlmError
from ipyrlm.core.events import Drafting, Event, ModelCalled, Progress
from ipyrlm.core.folders import state_folder
from ipyrlm.core.text import redact
from ipyrlm.store.files import private_folder, private_opener

HEADER = {"format": "ipyrlm-journal", "version": 1}
MAX_BYTES = 256 << 20
MAX_JOURNALS = 1_000
MAX_RUN_BYTES = 64 << 20
"""Past this, a run's journal keeps its events but not the text of its requests."""


def journal_folder() -> Path:
    return state_folder() / "journals"


class Journal:
    def __init__(self, keys: Collection[str] = ()) -> None:
        folder = private_folder(journal_folder())
        _prune(folder)
        stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
        self.path = folder / f"{stamp}-{secrets.token_hex(4)}.jsonl"
        self._keys = keys
        self._file = open(self.path, "ab", buffering=0, opener=private_opener)  # noqa: SIM115
        self._size = 0
        self._write(HEADER)

    def append(self, event: Event) -> None:
        if isinstance(event, Drafting | Progress):
            return
        if isinstance(event, ModelCalled) and self._size > MAX_RUN_BYTES:
            event = msgspec.structs.replace(event, added=())
        self._write({"time": round(time.time(), 3), **msgspec.to_builtins(event)})

    def close(self) -> None:
        self._file.close()

    def _write(self, entry: object) -> None:
        line = redact(json.dumps(entry, ensure_ascii=False), self._keys) + "\n"
        self._size += self._file.write(line.encode(errors="replace"))


def read_journal(path: Path) -> Iterator[Event]:
    with path.open("rb") as file:
        whole_lines = (json.loads(line) for line in file if line.endswith(b"\n"))
        if next(whole_lines, HEADER) != HEADER:
            raise RlmError(f"{path} is not a journal that this version of ipyrlm can read.")
        for entry in whole_lines:
            yield msgspec.convert(entry, Event)


def clear_journals() -> int:
    journals = list(journal_folder().glob("*.jsonl"))
    for journal in journals:
        journal.unlink(missing_ok=True)
    return len(journals)


def _prune(folder: Path) -> None:
    size = 0
    for rank, journal in enumerate(sorted(folder.glob("*.jsonl"), reverse=True), start=1):
        with suppress(OSError):  # Another kernel may be pruning too.
            size += journal.stat().st_size
            if size > MAX_BYTES or rank >= MAX_JOURNALS:
                journal.unlink()
