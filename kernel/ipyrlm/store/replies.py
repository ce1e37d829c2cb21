"""Replies by request, so that nothing is paid for twice. The least recently used go first."""

import hashlib
import sqlite3
import time
from pathlib import Path
from typing import TypeVar

import msgspec

from ipyrlm.core.folders import cache_folder
from ipyrlm.store.files import private_folder

MAX_BYTES = 256 << 20
_WRITES_BETWEEN_PRUNINGS = 256
T = TypeVar("T")


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


def replies_folder() -> Path:
    return cache_folder() / "replies"


class ReplyCache:
    def __init__(self) -> None:
        path = private_folder(replies_folder()) / "v1.sqlite"
        try:
            self._db = _connect(path)
        except sqlite3.OperationalError:
            raise  # Locked, or a full disk: the file itself is sound.
        except sqlite3.DatabaseError:
            path.replace(path.with_suffix(".damaged"))
            self._db = _connect(path)
        self._writes = 0

    def get(self, key: str, kind: type[T]) -> T | None:
        rows = self._db.execute("SELECT value FROM replies WHERE key = ?", (key,)).fetchall()
        if not rows:
            return None
        self._db.execute("UPDATE replies SET used = ? WHERE key = ?", (time.time(), key))
        return msgspec.json.decode(rows[0][0], type=kind)

    def put(self, key: str, value: object) -> None:
        row = (key, time.time(), msgspec.json.encode(value))
        self._db.execute("REPLACE INTO replies VALUES (?, ?, ?)", row)
        if self._writes % _WRITES_BETWEEN_PRUNINGS == 0:
            self._prune()
        self._writes += 1

    def clear(self) -> None:
        self._db.executescript("DELETE FROM replies; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def _prune(self) -> None:
        (size,) = self._db.execute(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
        if size > MAX_BYTES:
            self._db.execute(
                "DELETE FROM replies WHERE key IN (SELECT key FROM "
                "(SELECT key, sum(length(value) + 200) OVER (ORDER BY used DESC) AS total "
                "FROM replies) WHERE total > ?)",
                (MAX_BYTES // 2,),
            )


def _connect(path: Path) -> sqlite3.Connection:
    path.touch(mode=0o600)
    db = sqlite3.connect(path, timeout=5, isolation_level=None)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, used REAL, value BLOB);"
    )
    return db
