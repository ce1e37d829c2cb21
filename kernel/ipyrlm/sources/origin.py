"""A file as it was when it was opened: where it is, how to read it, and whether it has changed."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from math import ceil
from pathlib import Path
from typing import IO, Any

from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import wording
from ipyrlm.sources.bundles.bundle import Bundle, check_unchanged, copy_of, member_at
from ipyrlm.sources.bundles.contents import Member
from ipyrlm.sources.cache import digest, keep_from_eviction
from ipyrlm.sources.compression import decompressed, is_compressed

MAX_EXPANSION = 2000
"""A compressed file may expand to this many times its size, or to `FREE_EXPANSION` bytes."""
FREE_EXPANSION = 2**30

_EDGE = 4096
_CLOCK_TICK_SECONDS = 2  # That of the coarsest file systems.


class Origin(Struct, frozen=True):
    location: str
    """A real path, which may go on into a bundle, or a URL."""
    size: int
    modified: float | None
    identity: str
    """The inode, or what a remote store offers in its place, or the revision of its bundle."""
    edges: str
    """A digest of the first and last bytes."""
    compressed: bool
    status_changed: int = 0
    """The inode's time of change, unless that was so recent that another write could share it."""
    bundle: str = ""
    """The real path of the bundle that holds it, if one does."""
    unpacked: str = ""
    """For a file in a bundle: its copy in the cache."""
    most_bytes: int = 0
    """For a compressed file in a bundle: its share of what they may all expand to."""

    @property
    def path(self) -> str:
        """Where to read its bytes. `location` is what names it, as in an anchor."""
        if not self.unpacked:
            return self.location
        if not os.path.lexists(self.unpacked):
            return str(copy_of(self.location, self.identity))
        keep_from_eviction(os.path.dirname(self.unpacked))  # noqa: PTH120 (faster)
        return self.unpacked

    @property
    def remote(self) -> bool:
        return is_url(self.location)

    @property
    def revision(self) -> str:
        return digest(self.size, self.modified, self.identity, self.edges)

    def verify(self, name: str) -> None:
        """Raise if the file has changed since it was opened, other than by growing."""
        if self.written_again(name):
            raise changed(name, "was rewritten")

    def written_again(self, name: str) -> "Origin | None":
        """The file as it now is, if it was written anew but may hold the same bytes.

        Raises if it surely does not.
        """
        if self.bundle:
            check_unchanged(self.bundle, self.identity, self.location)
        if self.bundle or self.remote:
            return None
        try:
            if os.stat(self.location).st_ctime_ns == self.status_changed:  # noqa: PTH116 (faster)
                return None
            with Path(self.location).open("rb", buffering=0) as file:
                now, edges = os.fstat(file.fileno()), _edges(file, self.size)
        except OSError as error:
            raise changed(name, f"can no longer be read ({error.strerror})") from error
        is_another = str(now.st_ino) != self.identity
        if now.st_size < self.size or edges != self.edges:
            how = "was truncated" if now.st_size < self.size else "was rewritten"
            raise changed(name, "was replaced or rotated" if is_another else how)
        if is_another or (now.st_size == self.size and now.st_mtime != self.modified):
            return replace(self, modified=now.st_mtime, identity=str(now.st_ino))
        return None

    def chunks(self, name: str, size: int) -> Iterator[tuple[bytes, int]]:
        """The content, decompressed, each piece with how much of the file has been read."""
        total, most = 0, self.most_bytes or _expansion_limit(self.size)
        try:
            with _open(self.path) as raw, decompressed(raw, self.compressed) as stream:
                while chunk := stream.read(
                    size if self.compressed else min(size, self.size - total)
                ):
                    total += len(chunk)
                    if total > most:
                        raise SourceError(
                            f"{name} expands to over {MAX_EXPANSION:,} times its size, which is "
                            "the limit. If you trust it, decompress it and open the result."
                        )
                    yield chunk, min(raw.tell(), self.size)
        except SourceError:
            raise
        except Exception as error:
            # Each decompressor and each remote store has exceptions of its own.
            advice = " It is damaged or still being written." if self.compressed else ""
            raise SourceError(
                f"Cannot read {name} past {wording.size(total)}: {error}.{advice}"
            ) from error
        if not self.compressed and total < self.size:
            raise changed(name, "was truncated")

    def head(self, name: str, size: int) -> bytes:
        return next(self.chunks(name, size), (b"", 0))[0]


def is_url(location: str) -> bool:
    return re.match(r"[a-zA-Z][\w+.-]+(://|::)", location) is not None


def pin(location: str, name: str) -> Origin:
    """Record the file's present state. `name` is what error messages call it."""
    status_changed = 0
    try:
        if is_url(location):
            size, modified, identity = _remote_status(location)
        else:
            location = os.path.realpath(location)
            if not os.path.lexists(location) and (found := member_at(location, name)):
                return _pin_member(location, *found)
            status = Path(location).stat()
            if not stat.S_ISREG(status.st_mode):
                raise SourceError(f"{name} is not a regular file. Save its content to one first.")
            size, modified, identity = status.st_size, status.st_mtime, str(status.st_ino)
            if status.st_ctime < time.time() - _CLOCK_TICK_SECONDS:
                status_changed = status.st_ctime_ns
        with _open(location) as file:
            first = file.read(_EDGE)
            edges = digest(first) if is_url(location) else _edges(file, size)
    except SourceError:
        raise
    except Exception as error:
        # Each remote store has exceptions of its own, whose text may repeat a signed URL.
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise SourceError(
            f"Cannot open {name}: {cause}. Check its location and your access."
        ) from error
    return Origin(location, size, modified, identity, edges, is_compressed(first), status_changed)


def _pin_member(location: str, bundle: Bundle, member: Member) -> Origin:
    path = bundle.path_of(member)
    with path.open("rb") as file:
        edges = _edges(file, member.size)
    share = member.size / bundle.compressed_bytes if member.compressed else 0
    return Origin(
        location,
        member.size,
        member.modified,
        bundle.revision,
        edges,
        member.compressed,
        bundle=str(bundle.path),
        unpacked=str(path),
        most_bytes=ceil(share * _expansion_limit(bundle.size)),
    )


def _expansion_limit(size: int) -> int:
    return max(FREE_EXPANSION, size * MAX_EXPANSION)


def changed(name: str, how: str) -> SourceError:
    return SourceError(
        f"{name} {how} since it was opened. Call refresh() on the log, or open it again."
    )


def filesystem(url: str) -> tuple[Any, str]:
    try:
        import fsspec  # type: ignore[import-untyped]

        system, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        raise SourceError(
            f"Opening this URL needs a package that is missing ({error}). "
            "Start with: pip install 'ipyrlm[remote]'"
        ) from error
    except (ValueError, OSError) as error:
        raise SourceError(f"Cannot open this URL: {error}.") from error
    return system, path


def _remote_status(url: str) -> tuple[int, float | None, str]:
    system, path = filesystem(url)
    info = system.info(path)
    if info.get("size") is None:
        raise OSError(0, "the server does not give its size. Download it, and open the file")
    try:
        modified = system.modified(path).timestamp()
    except NotImplementedError:
        modified = None
    tags = [info.get(key) for key in ("ETag", "etag", "md5Hash", "Last-Modified", "mtime")]
    # With nothing to tell one version from the next, a cached copy cannot be trusted.
    return info["size"], modified, digest(tags) if modified or any(tags) else os.urandom(8).hex()


@contextmanager
def _open(location: str) -> Iterator[IO[bytes]]:
    if is_url(location):
        system, path = filesystem(location)
        # As one stream: many web servers cannot send part of a file.
        streamed = {"block_size": 0} if location.startswith(("http://", "https://")) else {}
        with system.open(path, "rb", **streamed) as remote:
            yield BufferedReader(remote) if streamed else remote
    else:
        with Path(location).open("rb") as local:
            yield local


def _edges(file: IO[bytes], size: int) -> str:
    length = min(size, _EDGE)
    file.seek(0)
    first = file.read(length)
    file.seek(size - length)
    return digest(first, file.read(length))
