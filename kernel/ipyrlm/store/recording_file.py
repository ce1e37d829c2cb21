"""Recorded replies in a file that can be shared, so that others replay them with no model.

It is JSON Lines: a header, then a `key` and a `value` on each line. Lines are only appended, and a
later one outranks an earlier one with its key. A key is a hash, so the file holds no prompt.
"""

from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from ipyrlm.core.errors import UsageError

MAX_BYTES = 64_000_000
T = TypeVar("T")


class _Header(msgspec.Struct):
    format: str
    version: int


class _Entry(msgspec.Struct):
    key: str
    value: msgspec.Raw


_HEADER = _Header("ipyrlm-recording", 1)


class RecordingFile:
    """It takes the place of the `ReplyCache`. As there, a failure to write only sets `trouble`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.trouble: str | None = None
        self._values: dict[str, bytes] = {}
        content = _read(path)
        self.is_new = not content
        header, *lines = content.split(b"\n")
        if content:
            self._check(header)
        for line in lines:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # A kill can cut a line short.
                entry = msgspec.json.decode(line, type=_Entry)
                self._values[entry.key] = bytes(entry.value)
        self._lacks_a_newline = bool(content) and not content.endswith(b"\n")

    def get(self, key: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode(self._values[key], type=kind)
        except (KeyError, msgspec.DecodeError, UnicodeDecodeError):
            return None

    def put(self, key: str, value: object) -> None:
        if (encoded := msgspec.json.encode(value)) == self._values.get(key):
            return
        self._values[key] = encoded
        line = msgspec.json.encode(_Entry(key, msgspec.Raw(encoded))) + b"\n"
        try:
            self._append(line)
        except OSError as error:
            self.trouble = f"New replies cannot be added to {self.path}: {error.strerror}."

    def _append(self, line: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            if not file.tell():
                line = msgspec.json.encode(_HEADER) + b"\n" + line
            if file.tell() + len(line) < MAX_BYTES:
                file.write(b"\n" * self._lacks_a_newline + line)
                self._lacks_a_newline = False
            else:
                self.trouble = f"{self.path} is full, so new replies are not added to it."

    def _check(self, first_line: bytes) -> None:
        """Another kind of file must never be appended to."""
        try:
            header = msgspec.json.decode(first_line, type=_Header)
        except (msgspec.DecodeError, UnicodeDecodeError):
            header = None
        if header is None or header.format != _HEADER.format:
            raise UsageError(
                f"{self.path} is not a recording. Set `recording` to one, or to a new file."
            )
        if header.version != _HEADER.version:
            raise UsageError(f"{self.path} was recorded by a newer ipyrlm. Upgrade to use it.")


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is over {MAX_BYTES:,} bytes, the limit for a recording.")
        return path.read_bytes().removeprefix(BOM_UTF8)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise UsageError(f"The recording {path} cannot be read: {error.strerror}.") from None
