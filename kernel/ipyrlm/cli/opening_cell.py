"""From the paths on a command line to the cell that opens them."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ipyrlm.core.errors import UsageError
from ipyrlm.core.progress import Silent
from ipyrlm.sources.kind import OpenRequest
from ipyrlm.sources.registry import recognise
from ipyrlm.sources.repos.git.recognition import is_repository

_ROTATION = re.compile(r"\.(gz|zst|bz2|xz)$|[-_.]?\d+")


def is_url(path: str) -> bool:
    return "://" in path


def locate(paths: Sequence[str]) -> list[str]:
    """Absolute, so that a saved notebook runs from any folder."""
    found = []
    for path in paths:
        local = Path(path).expanduser().absolute()
        if is_url(path):
            found.append(path)
        elif path == "-" or local.is_fifo() or local.is_char_device():
            raise UsageError(
                f"{path} can be read only once, and an answer's lines are read again to check "
                "them. Save it to a file, and name that."
            )
        elif matches := [str(local)] if local.exists() else glob.glob(str(local), recursive=True):  # noqa: PTH207
            found += sorted(matches)
        else:
            raise UsageError(f"There is no file or folder {path}.")
    return list(dict.fromkeys(found))


def grouped(locations: Sequence[str]) -> dict[str, list[str]]:
    """Files whose names differ only in their numbers are one rotated log; any other is its own."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for location in locations:
        groups[location if Path(location).is_dir() else _ROTATION.sub("", location)].append(
            location
        )
    return groups


def openings(locations: Sequence[str], rev: str | None = None) -> dict[str, str]:
    """The line of code that opens each source, by its variable."""
    groups, pinned = grouped(locations), f", rev={rev!r}" if rev else ""
    lines: dict[str, str] = {}
    for stem, group in groups.items():
        kind = _as_name("repo" if rev else _kind_of(group[0], stem))
        word = _as_name(Path(stem).stem)
        name = f"{word}_{kind}" if word and len(groups) > 1 else kind
        while name in lines:
            name += "_"
        lines[name] = f"{name} = rlm_open({group if len(group) > 1 else group[0]!r}{pinned})"
    return lines


def _kind_of(location: str, stem: str) -> str:
    """Only to name the variable, so no folder is listed and no server is asked."""
    if Path(location).is_file():
        return recognise(OpenRequest(location), Silent())
    return "repo" if is_repository(location) else "table" if stem.endswith(".parquet") else "log"


def _as_name(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower(), flags=re.ASCII).strip("_")
