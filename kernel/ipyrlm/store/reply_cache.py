"""Recorded replies, found by their request, so that nothing is paid for twice.

When the cache is full, the least recently used are deleted.
"""

import hashlib
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from ipyrlm.core.errors import RlmError
from ipyrlm.core.folders import cache_folder
from ipyrlm.store.private_files import private_folder

MAX_BYTES = 256 << 20
_WRITES_BETWEEN_PRUNINGS = 256
T = TypeVar("T")


def fingerprint(*parts: object) -> str:
    """A stable hash of any values that can be written as JSON."""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


def replies_folder() -> Path:
    return cache_folder() / "replies"


class ReplyStore(Protocol):
    def get(self, key: str, kind: type[T]) -> T | None: ...

    def put(self, key: str, value: object) -> None: ...


class ReplyCache:
    """A cache whose failures never end a run.

    A damaged file is replaced. A full disk or a lock sets `trouble`, a message for the user.
    """

    def __init__(self) -> None:
        self.trouble: str | None = None
        self._path = replies_folder() / "v1.sqlite"
        self._db: sqlite3.Connection | None = None
        self._writes = 0

    def get(self, key: str, kind: type[T]) -> T | None:
        rows = self._execute("SELECT value FROM replies WHERE key = ?", key)
        if not rows:
            return None
        self._execute("UPDATE replies SET used = ? WHERE key = ?", time.time(), key)
        try:
            return msgspec.json.decode(rows[0][0], type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    def put(self, key: str, value: object) -> None:
        row = (key, time.time(), msgspec.json.encode(value))
        self._execute("REPLACE INTO replies VALUES (?, ?, ?)", *row)
        if self._writes % _WRITES_BETWEEN_PRUNINGS == 0:
            self._prune()
        self._writes += 1

    def clear(self) -> None:
        for statement in ("DELETE FROM replies", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
            self._execute(statement)
        if self.trouble:
            raise RlmError(self.trouble)

    def _prune(self) -> None:
        if self._execute(
            "SELECT 1 FROM pragma_page_count, pragma_freelist_count, pragma_page_size "
            "WHERE (page_count - freelist_count) * page_size > ?",
            MAX_BYTES,
        ):
            self._execute(
                "DELETE FROM replies WHERE key IN (SELECT key FROM "
                "(SELECT key, sum(length(value) + 200) OVER (ORDER BY used DESC) AS total "
                "FROM replies) WHERE total > ?)",
                MAX_BYTES // 2,
            )

    def _execute(self, statement: str, *values: object) -> list[Any]:
        if self.trouble:  # The run goes on without the cache: each wait for a lock would stall it.
            return []
        for _ in range(2):  # The second attempt follows the deletion of a damaged file.
            try:
                self._db = self._db or _connect(self._path)
                return self._db.execute(statement, values).fetchall()
            except (OSError, sqlite3.OperationalError) as error:
                self.trouble = f"The recorded replies in {self._path} cannot be used: {error}."
                break
            except sqlite3.DatabaseError:
                self._discard()
        return []

    def _discard(self) -> None:
        if self._db is not None:
            self._db.close()
        self._db = None
        for file in self._path.parent.glob(f"{self._path.name}*"):
            with suppress(OSError):
                file.unlink()


def _connect(path: Path) -> sqlite3.Connection:
    private_folder(path.parent)
    # Touching opens and closes the file, which would drop this process's other locks on it.
    if not path.exists():
        path.touch(mode=0o600)
    db = sqlite3.connect(path, timeout=2, isolation_level=None)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, used REAL, value BLOB);"
    )
    return db
