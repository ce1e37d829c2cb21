"""Telling a bundle from other files, and finding the one that a path leads into."""

import os
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Literal

from ipyrlm.sources.compression import decompressed, is_compressed

TAR_BLOCK = 512

_ZIP_STARTS = (b"PK\3\4", b"PK\5\6", b"PK\7\x08")
"""Of an ordinary zip, an empty one and a split one."""
_NAMED = re.compile(r"\.(zip|tgz|tbz2?|txz|tzst|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
_OFFICE = re.compile(r"\.((xls|doc|ppt)[xmb]|od[stp])$", re.IGNORECASE)


def is_named_as_bundle(name: str) -> bool:
    """Among many files, only these are looked into. A jar or a wheel is a zip, but no bundle."""
    return _NAMED.search(name) is not None


def format_of(path: Path) -> Literal["zip", "tar"] | None:
    """By content, since a download may have any name."""
    # A fault is reported when the file is opened as an ordinary one.
    with suppress(Exception):
        if not path.is_file() or _OFFICE.search(path.name):
            return None
        with path.open("rb") as file:
            head = file.read(TAR_BLOCK)
            if head.startswith(_ZIP_STARTS):
                return "zip"
            file.seek(0)
            with decompressed(file, is_compressed(head)) as stream:
                if _is_tar_header(stream.read(TAR_BLOCK)):
                    return "tar"
        if path.suffix.lower() == ".zip":
            from zipfile import is_zipfile

            # Only its end shows the last part of a split zip, or one whose start is damaged.
            return "zip" if is_zipfile(path) else None
    return None


def _is_tar_header(block: bytes) -> bool:
    """The oldest tars have no mark, only a checksum."""
    checksum = sum(block[:148] + b" " * 8 + block[156:])
    return block[257:263] in (b"ustar\0", b"ustar ") or block[148:155] == b"%06o\0" % checksum


def file_above(location: str | Path) -> Path | None:
    """The file at which this path leaves the disk, as bundle.zip/app.log does at bundle.zip."""
    path = Path(location)
    existing = next(filter(os.path.lexists, chain([path], path.parents)), None)
    return existing if existing and existing.is_file() else None


def bundle_around(location: str | Path) -> Path | None:
    """The bundle that this path names, or leads into."""
    file = file_above(location)
    return file if file and format_of(file) else None
