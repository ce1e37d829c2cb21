"""From the paths on a command line to the cell that opens them."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.folders import expanded
from ipyrlm.core.progress import Silent
from ipyrlm.core.source import READING_ONLY
from ipyrlm.core.text import one_line
from ipyrlm.headless.revisions import Pinned
from ipyrlm.headless.stderr import say
from ipyrlm.sources import open_source
from ipyrlm.sources.kind import OpenRequest, rlm_open_call
from ipyrlm.sources.locations import find, ways_into_bundles
from ipyrlm.sources.registry import recognise_plugin
from ipyrlm.sources.repos.git.recognition import is_repository
from ipyrlm.sources.tables.suffixes import DELIMITED, JSON, suffix_of

_LONGEST_PATH = 4096
_ROTATION = re.compile(r"\.(gz|zst|bz2|xz)$|[-_.]?\d+")
_say_once = cache(say)


def is_url(path: str) -> bool:
    return "://" in path


def locate(paths: Sequence[str]) -> list[str]:
    """Absolute, so that a saved notebook runs from any folder."""
    found = []
    for path in paths:
        local = expanded(path).absolute()
        exists = os.path.exists(local)  # noqa: PTH110 (Path's raises for a name that is too long)
        if not path or (not exists and ("\n" in path or len(path) > _LONGEST_PATH)):
            raise UsageError(f"{one_line(path, 60)!r} is not a path. Save text to a file first.")
        if is_url(path):
            found.append(path)
        elif path == "-" or (exists and (local.is_fifo() or local.is_char_device())):
            raise UsageError(
                f"{path} can be read only once, and an answer's lines are read again to check "
                "them. Save it to a file, and name that."
            )
        elif matches := [str(local)] if exists else glob.glob(str(local), recursive=True):  # noqa: PTH207
            found += sorted(matches)
        elif ways_into_bundles(path):
            members = find(path, _SayingOnce()).files.values()
            found += sorted(members) if glob.has_magic(path) else [str(local)]
        else:
            raise UsageError(f"There is no file or folder {path}.")
    return list(dict.fromkeys(found))


def grouped(locations: Sequence[str]) -> dict[str, list[str]]:
    """Files whose names differ only in their numbers are one rotated log; any other is its own."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for location in locations:
        is_alone = Path(location).is_dir() or _plugin_for(location) or _is_repository(location)
        groups[location if is_alone else _ROTATION.sub("", location)].append(location)
    return groups


def openings(
    locations: Sequence[str], revs: Pinned | None = None, asked: str | None = None
) -> dict[str, str]:
    """The call that opens each source, by its variable. `asked` is the user's `--kind`."""
    groups, revs = grouped(locations), revs or {}
    calls: dict[str, str] = {}
    for stem, group in groups.items():
        word = re.sub(r"\W+", "_", Path(stem).stem.lower(), flags=re.ASCII).strip("_")
        word = f"_{word}" if word[:1].isdigit() else word
        if len(own := revs.get(stem, [])) == 2:
            readings, peers = {"new": {"rev": own[0]}, "old": {"rev": own[1]}}, len(revs)
        else:
            kind, options = ("repo", {"rev": own[0]}) if own else _reading(stem, group, asked)
            readings, peers = {kind: options}, len(groups)
        for noun, options in readings.items():
            name = f"{word}_{noun}" if word and peers > 1 else noun
            while name in calls:
                name += "_"
            calls[name] = rlm_open_call(group if len(group) > 1 else group[0], **options)
    return calls


def _reading(stem: str, group: list[str], asked: str | None) -> tuple[str, dict[str, str]]:
    """What to call a source, and the keywords that open it."""
    if plugin := _plugin_for(group[0]):
        # Named, so that a kernel which cannot load the plug-in fails, and reads no log instead.
        return "data", {"kind": plugin}
    if is_repository(group[0]):
        return "repo", {}
    if stem.endswith(".parquet"):
        return "table", {}
    if not (kind := asked or likeliest_kind(group)):
        return "log", {}
    if not asked:
        other = "log" if kind == "table" else "table"
        say(f"{find(group).title} is read as a {kind}. For a {other}, add --kind {other}.")
    return kind, {"kind": kind}


def likeliest_kind(group: list[str]) -> str | None:
    """CSV, TSV and JSON are tables, unless they have a log's times and levels. Others give None."""
    try:
        if not all(suffix_of(name) in (*DELIMITED, *JSON) for name in find(group).files):
            return None
        card = open_source(group, READING_ONLY, kind="log")._card_()
    except RlmError:
        return None  # The kernel reports it, on opening the files.
    # A ticket's priority from 1 to 4 reads as a level of syslog.
    has_levels = card.levels and not re.search(r"\b[Pp]riority\b", "".join(card.preview[:1]))
    if not card.timeline:
        return "table"
    return "log" if has_levels or card.facts["format"] == "docker" or _is_torn(group) else "table"


def _is_torn(group: list[str]) -> bool:
    """A log may have a banner or half a line, which a table may not."""
    try:
        open_source(group, READING_ONLY, kind="table")
    except RlmError:
        return True
    return False


def _is_repository(location: str) -> bool:
    """This is the first look at each location, so it is here that a bundle is unpacked."""
    return is_repository(location, _SayingOnce())


class _SayingOnce(Silent):
    def progress(self, label: str, done: int, total: int) -> None:
        _say_once(f"{label}…")


def _plugin_for(location: str) -> str | None:
    if not Path(location).is_file():
        return None
    return recognise_plugin(OpenRequest(location), _say_once)
