"""Telling a bundle from other files, and finding the one that a path leads into."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ipyrlm.sources.compression import decompressed, is_compressed

TAR_BLOCK = 512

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
            if head.startswith((b"PK\3\4", b"PK\5\6")):
                return "zip"
            file.seek(0)
            with decompressed(file, is_compressed(head)) as stream:
                if stream.read(TAR_BLOCK)[257:263] in (b"ustar\0", b"ustar "):
                    return "tar"
    return None


def file_above(location: str | Path) -> Path | None:
    """The file at which this path leaves the disk, as bundle.zip/app.log does at bundle.zip."""
    existing = next(filter(os.path.lexists, (Path(location), *Path(location).parents)), None)
    return existing if existing and existing.is_file() else None


def bundle_around(location: str | Path) -> Path | None:
    """The bundle that this path names, or leads into."""
    file = file_above(location)
    return file if file and format_of(file) else None
