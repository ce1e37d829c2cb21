"""The files in a zip or a tar, one after another, in a form that is the same for both."""

import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import IO, NamedTuple, cast

from ipyrlm.sources.bundles.recognition import TAR_BLOCK
from ipyrlm.sources.compression import decompressed, is_compressed

CHUNK_BYTES = 2**20

_LINK = "link"
_SPECIAL = "device or pipe"
_ENCRYPTED_FLAG, _UTF_8_FLAG = 0x1, 0x800
_MOST_PADDING = 16 * CHUNK_BYTES


class Entry(NamedTuple):
    name: str
    """As the archive has it, so it may be anything. A folder's ends in a slash."""
    size: int
    modified: float
    open: Callable[[], IO[bytes]]
    """It works only until the next entry is taken."""
    skipped: str | None
    """Why it has no content to read."""


def zip_entries(file: IO[bytes]) -> Iterator[Entry]:
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            content = partial(archive.open, info)
            yield Entry(
                _zip_name(info), info.file_size, _zip_time(info), content, _unreadable(info)
            )


def _zip_name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF_8_FLAG:
        with suppress(UnicodeError):  # macOS and Linux write UTF-8 without saying so.
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")  # As Windows PowerShell separates folders.


def _zip_time(info: zipfile.ZipInfo) -> float:
    """A zip names no zone. UTC keeps the sender's date, wherever it is opened."""
    try:
        return datetime(*info.date_time, tzinfo=UTC).timestamp()
    except ValueError:
        return 0


def _unreadable(info: zipfile.ZipInfo) -> str | None:
    if info.flag_bits & _ENCRYPTED_FLAG:
        return "encrypted"
    if stat.S_ISLNK(info.external_attr >> 16):
        return _LINK
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile expands the others, such as bzip2, with no bound on memory.
        return "compressed by an unusual method"
    return None


def tar_entries(file: IO[bytes]) -> Iterator[Entry]:
    compressed = is_compressed(file.read(TAR_BLOCK))
    file.seek(0)
    with decompressed(file, compressed) as stream:
        watched = _WatchedStream(stream)
        with tarfile.TarFile(fileobj=cast(IO[bytes], watched), encoding="utf-8") as archive:
            for info in archive:
                is_link = info.issym() or info.islnk()
                yield Entry(
                    info.name + "/" * info.isdir(),
                    info.size,
                    info.mtime,
                    cast(Callable[[], IO[bytes]], partial(archive.extractfile, info)),
                    None if info.isreg() else _LINK if is_link else _SPECIAL,
                )
        watched.check_end()


class _WatchedStream:
    """Checks what tarfile does not: it takes a damaged header for the end, and reads any whole."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._last = stream, b""
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int) -> bytes:
        if not 0 <= size <= CHUNK_BYTES:
            raise tarfile.ReadError("a header has an impossible size")
        self._last = self._stream.read(size)
        return self._last

    def check_end(self) -> None:
        """Reading to the end also has the decompressor compare its checksum."""
        if len(self._last) < TAR_BLOCK:
            raise tarfile.ReadError("unexpected end of data")
        if (self._last + self._stream.read(_MOST_PADDING)).strip(b"\0"):
            raise tarfile.ReadError("a header is not valid")
