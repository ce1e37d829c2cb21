"""From what a user typed to the files that they meant."""

import glob
import os
import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources.origin import filesystem, is_url

MAX_FILES = 10_000

Location = str | os.PathLike[str]


class Found(Struct, frozen=True):
    asked: list[str]
    """The locations made absolute, so that a refresh works from any working folder."""
    title: str
    files: dict[str, str]
    """Each file's location, by the shortest name that tells it from the others."""
    gathered: bool
    """Whether the files came from a glob or a folder, so that the user gave them no order."""


def as_typed(location: object) -> list[str]:
    items: Sequence[Any] = location if isinstance(location, list | tuple) else [location]
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        raise SourceError(
            "rlm_open takes a path, a glob, a URL or a list of them, not "
            f"{one_line(repr(location), 60)}. Text and DataFrames need no opening: name them "
            "in a question as @variable."
        )
    return [os.fsdecode(item).removeprefix("file://") for item in items]


def find(location: Location | Sequence[Location]) -> Found:
    typed = as_typed(location)
    expansions = [_remote(item) if is_url(item) else _local(item) for item in typed]
    files = _without_links([file for found, _ in expansions for file in found])
    if len(files) > MAX_FILES:
        raise SourceError(
            f"That names over {MAX_FILES:,} files, which is the limit. Use a narrower glob."
        )
    shown = [_without_secrets(file) for file in files]
    shared = os.path.commonprefix([name.split("/")[:-1] for name in shown])  # noqa: RUF071
    names = ["/".join(name.split("/")[len(shared) :]) for name in shown]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    titles = [
        _without_secrets(item if is_url(item) else _absolute(item)).split("/")[-1] for item in typed
    ]
    title = ", ".join(titles[:3]) + (f" and {len(titles) - 3:,} more" if len(titles) > 3 else "")
    asked = [item if is_url(item) else _absolute_pattern(item) for item in typed]
    gathered = any(many for _, many in expansions)
    return Found(asked, title, dict(zip(names, files, strict=True)), gathered)


def _without_links(files: list[str]) -> list[str]:
    """Each file once. Of a file and a link to it, such as current.log, the file is kept."""
    kept: dict[object, str] = {}
    for file in sorted(files, key=os.path.islink):
        try:
            status = os.stat(file)  # noqa: PTH116 (faster)
            kept.setdefault((status.st_dev, status.st_ino or file), file)
        except (OSError, ValueError):  # A URL, or a fault that opening it will report.
            kept[file] = file
    chosen = set(kept.values())
    return [file for file in dict.fromkeys(files) if file in chosen]


def _local(location: str) -> tuple[list[str], bool]:
    if not location or "\n" in location or "\0" in location or len(location) > 4096:
        raise SourceError(
            "rlm_open takes a location, and this string is not one. To ask about text, keep it in "
            "a variable and name that in the question as @variable."
        )
    path = Path(_absolute(location))
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        pattern = f"{glob.escape(str(path))}/**"
    elif os.path.lexists(path):
        return [str(path)], False
    elif glob.has_magic(location):
        pattern = _absolute_pattern(location)
    else:
        raise SourceError(f"There is no file or folder {location!r}{_hint(path)}")
    files = []
    for match in glob.iglob(pattern, recursive=True):  # noqa: PTH207 (skips hidden files)
        if Path(match).is_file():
            files.append(_absolute(match))
        if len(files) > MAX_FILES:
            break
    if not files:
        raise SourceError(f"No files were found for {location!r}, looking from {Path.cwd()}.")
    return sorted(files, key=_rotation_order), True


def _remote(url: str) -> tuple[list[str], bool]:
    if url.startswith("session://"):
        raise SourceError("A session:// object is opened on its own, not in a list.")
    if url.startswith(("http://", "https://")):
        return [url], False
    system, path = filesystem(url)
    try:
        if not glob.has_magic(path) and not system.isdir(path):
            return [url], False
        paths = system.glob(path) if glob.has_magic(path) else system.find(path)
        paths = [path for path in paths if system.isfile(path)]
    except OSError as error:
        raise SourceError(f"Cannot list {_without_secrets(url)}: {error}.") from error
    if not paths:
        raise SourceError(f"No files were found for {_without_secrets(url)}.")
    # What the store leaves out of its paths (a host, the rest of a chain) is put back.
    first, chained, rest = url.partition("::")
    root = first.rstrip("/").removesuffix(path.strip("/"))
    urls = [f"{root}{found.lstrip('/')}{chained}{rest}" for found in paths]
    return sorted(urls, key=_rotation_order), True


def _absolute_pattern(location: str) -> str:
    """An absolute path, or an absolute glob in which the working folder is escaped."""
    if os.path.lexists(_absolute(location)):
        return _absolute(location)
    return str(Path(glob.escape(str(Path.cwd())), Path(location).expanduser()))


def _absolute(location: str) -> str:
    return os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111 (keeps links' names)


def _without_secrets(location: str) -> str:
    """A location without the password or signature that a URL may carry."""
    if is_url(location):
        return re.sub(r"(?<=://)[^/@]*@|\?.*|::.*", "", location).rstrip("/")
    return Path(location).as_posix().encode(errors="replace").decode()


def _hint(path: Path) -> str:
    try:
        near = get_close_matches(path.name, [entry.name for entry in path.parent.iterdir()], 1)
    except OSError:
        near = []
    return f". Did you mean {near[0]!r}?" if near else f", looking from {Path.cwd()}."


def series_of(name: str) -> str:
    """The name that a file shares with its rotations, as app.log.1.gz and app-20250101.log do."""
    date, number = r"[-._]\d{4}-?\d\d-?\d\d[\dT_.-]*?", r"\.\d{1,3}"
    return re.sub(rf"(?:{date}|{number})(?=\.[a-z]+$|$)", "", _without_compression(name))


def _without_compression(path: str) -> str:
    return re.sub(r"\.(gz|zst|bz2|xz)$", "", path)


def _rotation_order(path: str) -> tuple[list[str | int], int, str]:
    """Oldest first, as far as names tell: app.log.2.gz, app.log.1, app.log."""
    stem = _without_compression(path)
    age = 0
    if numbered := re.fullmatch(r"(.*)\.(\d{1,3})", stem):
        stem, age = numbered[1], int(numbered[2]) + 1
    elif dated := re.fullmatch(r"(.*)[-.]\d{4}-?\d\d-?\d\d[\d_-]*", stem):
        stem, age = dated[1], 1
    words = re.split(r"(\d+)", stem)
    return [int(word) if word.isdecimal() else word for word in words], -age, path
