"""What collectors put round each line of a program's own log."""

import re
from collections.abc import Sequence

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import json_values, levels
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.regexes import HEADER_LIKE, for_python
from ipyrlm.sources.logs.formats.structured import JSON_LINES

STAMPED = "stamped"
"""The name of the wrapper that is a timestamp alone, as `docker logs -t` writes it."""

_TIME = r"(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d))"
# pm2 puts the number of a process before its name.
_SERVICE = r"(?:\d+\|)?(?P<service>[A-Za-z][A-Za-z0-9_.@-]*) +\|(?: |$)"
_POD = r"\[pod/(?P<pod>[^/\] ]+)/(?P<container>[^\] ]+)\](?: |$)"
_STERN = r"(?P<pod>[a-z0-9-]+-(?:[a-z0-9]{5}|\d+)) (?P<container>[a-z][a-z0-9-]*) "
_DYNO = rf"{_TIME} (?P<service>(?:app|heroku)\[[A-Za-z0-9_.-]+\]): "
# Other tools put a name before each line: concurrently, grep over files, aws logs tail.
_LABELS = (
    r"\[(?P<service>[^\] ]+)\]:? +",
    rf"{_TIME} (?P<service>[^ {{]+) +",
    r"\d\d:\d\d:\d\d (?P<service>[^ {]+) +\| ",
    r"(?P<service>[^ :{]+):(?:\d+:)? *",
    r"(?P<service>[^ {]+) +",
)
# Docker ends the last piece of each line with a newline.
_DOCKER_PIECE = r'"log": ?"(?:[^"\\]|\\.)*(?:[^"\\]|\\[^n])"'


def _wrapper(name: str, header: str, *stream: str) -> Layout:
    component = {"component": stream[-1:]} if stream else {}
    return Layout(
        name, pieces=(header, REST), keys=component, stream=stream, wraps=True, loose=True
    )


_CRI = Layout(
    "cri",
    pieces=(rf"{_TIME} (?P<stream>stdout|stderr) [FP](?: |$)", REST),
    stream=("stream",),
    unfinished=r"^[^ ]+ std... P",
    wraps=True,
    time_at=0,
)
_PREFIXES = (
    _wrapper("compose", _SERVICE, "service"),
    _wrapper("kubectl", _POD, "pod", "container"),
    _wrapper("heroku", _DYNO, "service"),
    replace(_wrapper(STAMPED, ""), loose=False),
)
NAMES = ("cri", "docker", "compose", "kubectl")


def find(lines: Sequence[str]) -> Layout | None:
    """The wrapper that most of these lines have."""
    if 2 * len(_matches(_CRI, lines)) >= len(lines):
        return _CRI
    if docker := _docker(lines):
        return docker
    for layout in _PREFIXES:
        found = _matches(layout, lines)
        if 2 * len(found) < len(lines) or (layout.name == "compose" and not _are_services(found)):
            continue
        if layout.name != "heroku" and _is_stamped(found):
            return replace(layout, pieces=(f"{layout.pieces[0]}{_TIME}(?: |$)", REST))
        if layout.stream:
            return layout
    return _labelled(lines)


def _is_stamped(found: Sequence[re.Match[str]]) -> bool:
    """Whether a collector's time follows each prefix. A program's own has no header after it."""
    stamp = for_python(f"{_TIME}(?: |$)").match
    stamps = list(filter(None, (stamp(prefix.string, prefix.end()) for prefix in found)))
    if len(stamps) < 0.95 * len(found):
        return False
    inner = [each.string[each.end() :] for each in stamps]
    headers = pl.Series(inner).str.contains(rf'^\{{"|{HEADER_LIKE}').sum()
    nanoseconds = sum(bool(re.search(r"\.\d{7}", each["time"])) for each in stamps)
    return 2 * nanoseconds > len(stamps) or (found[0].end() > 0 and 4 * headers > len(stamps))


def _labelled(lines: Sequence[str]) -> Layout | None:
    """A word before each line is a wrapper only if JSON often follows, since it may be anything."""
    stern = _wrapper("kubectl", _STERN, "pod", "container")
    for layout in (stern, *(_wrapper("labelled lines", label, "service") for label in _LABELS)):
        found = _matches(layout, lines)
        names = {prefix[layout.stream[0]] for prefix in found}
        are_names = not any(
            levels.named(name.strip("[]:")) or (name[0].isdigit() and "/" not in name)
            for name in names
        )
        before_json = sum(prefix.string.startswith('{"', prefix.end()) for prefix in found)
        if (
            len(found) >= 0.9 * len(lines)
            and are_names
            and len(names) <= max(len(found) / 2, 5)
            and 4 * before_json > len(found)
        ):
            return layout
    return None


def program_of(layout: Layout, stream: str) -> str:
    """What the replicas of one program have in common, as web-1 and web-2 have web."""
    if layout.name == "kubectl":
        return re.sub(r"(?:-[a-z0-9]{8,10})?-(?:[a-z0-9]{5}|\d+)/", "/", stream)
    return re.sub(r"[-_]\d+$|\.\d+\..*", "", stream)


def _matches(layout: Layout, lines: Sequence[str]) -> list[re.Match[str]]:
    return list(filter(None, map(for_python(layout.pieces[0]).match, lines)))


def _are_services(found: Sequence[re.Match[str]]) -> bool:
    """Whether the words before a bar name services, and are not the first of several cells."""
    names = {prefix["service"] for prefix in found}
    inner = pl.Series([prefix.string[prefix.end() :] for prefix in found])
    has_cells = 2 * inner.str.contains(" | ", literal=True).sum() > len(inner)
    if any(map(levels.named, names - {"log", "config", "system"})):
        return False
    if any(re.fullmatch(r"[a-z][\w.-]*[-_.]\d\d?(?:\..*)?", name) for name in names):
        return not has_cells or any(re.search("[-_.]1$", name) for name in names)
    has_logs = 4 * inner.str.contains(rf'^\{{"|^\W?[A-Z]{{4,8}}\b|{HEADER_LIKE}').sum() > len(inner)
    return has_logs and not has_cells and len(names) <= max(len(found) / 2, 3)


def _docker(lines: Sequence[str]) -> Layout | None:
    few = lines[:: len(lines) // 30 + 1]
    objects = [json_values.to_object(line) or {} for line in few if '"log"' in line]
    texts = [str(each["log"]) for each in objects if {"log", "stream", "time"} <= each.keys()]
    if 2 * len(texts) < len(few):
        return None
    # Some shippers strip every newline, and then a piece cannot be told from a whole line.
    unfinished = _DOCKER_PIECE if any(text.endswith("\n") for text in texts) else None
    return replace(JSON_LINES, name="docker", stream=("stream",), unfinished=unfinished, wraps=True)
