"""From what a user typed to the files that they meant."""

import filecmp
import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from ipyrlm.core.errors import SourceError
from ipyrlm.core.folders import expanded
from ipyrlm.core.progress import Reporter
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.bundles.bundle import enter, left_out
from ipyrlm.sources.bundles.recognition import bundle_around, format_of, is_named_as_bundle
from ipyrlm.sources.compression import without_compression
from ipyrlm.sources.origin import filesystem, is_url, pin

MAX_FILES = 10_000
_MOST_NOTES = 6

Location = str | os.PathLike[str]


class Found(Struct, frozen=True):
    asked: list[str]
    """The locations made absolute, so that a refresh works from any working folder."""
    title: str
    files: dict[str, str]
    """Each file's location, by the shortest name that tells it from the others."""
    gathered: bool
    """Whether the files came from a glob or a folder, so that the user gave them no order."""
    notes: tuple[str, ...] = ()
    """For the card: what was left out of bundles."""


class _Matches(NamedTuple):
    """What one of the locations names."""

    files: list[str]
    gathered: bool = False
    notes: Sequence[str] = ()


def as_typed(location: object) -> list[str]:
    items: Sequence[Any] = location if isinstance(location, list | tuple) else [location]
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        raise SourceError(
            "rlm_open takes a path, a glob, a URL or a list of them, not "
            f"{one_line(repr(location), 60)}. Text and DataFrames need no opening: name them "
            "in a question as @variable."
        )
    return [os.fsdecode(item).removeprefix("file://") for item in items]


def find(location: Location | Sequence[Location], reporter: Reporter | None = None) -> Found:
    """A bundle counts as a folder."""
    return _found(location, lambda item: _with_bundles(item, reporter))


def find_as_stored(location: Location | Sequence[Location]) -> Found:
    """A bundle counts as a file, as it does for a plug-in whose format is a zip."""
    return _found(location, _local)


def _found(location: Location | Sequence[Location], local: Callable[[str], _Matches]) -> Found:
    typed = as_typed(location)
    expansions = [_remote(item) if is_url(item) else local(item) for item in typed]
    files = _without_links([file for matches in expansions for file in matches.files])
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
    gathered = any(matches.gathered for matches in expansions)
    notes = [note for matches in expansions for note in matches.notes]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more notes like these."]
    return Found(asked, title, dict(zip(names, files, strict=True)), gathered, tuple(notes))


def _without_links(files: list[str]) -> list[str]:
    """Each file once. Of a file and a link to it, such as current.log, the file is kept."""
    kept: dict[object, str] = {}
    for file in sorted(files, key=os.path.islink):
        try:
            status = os.stat(file)  # noqa: PTH116 (faster)
            kept.setdefault((status.st_dev, status.st_ino or file), file)
        except (OSError, ValueError):  # A URL, a file in a bundle, or a fault for `pin` to report.
            kept[file] = file
    chosen = set(kept.values())
    return [file for file in dict.fromkeys(files) if file in chosen]


def _with_bundles(location: str, reporter: Reporter | None) -> _Matches:
    _check(location)
    if inside := ways_into_bundles(location):
        return _members(inside, reporter)
    on_disk = _local(location)
    bundles = [file for file in on_disk.files if is_named_as_bundle(file) and format_of(Path(file))]
    if not bundles:
        return on_disk
    loose = [file for file in on_disk.files if file not in bundles]
    members, notes = [], list[str]()
    for bundle in bundles:
        try:
            matches = _members({Path(bundle): ""}, reporter)
        except SourceError as error:
            notes.append(f"Left out: {error}")
            continue
        members += matches.files
        notes += matches.notes
    if copies := _copies_among(members, loose):
        notes.append(f"Left out: {counted(len(copies), 'file')} of a bundle, also found unpacked.")
    files = [*loose, *(member for member in members if member not in copies)]
    if not files:
        raise SourceError(notes[0].removeprefix("Left out: "))
    return _Matches(sorted(files, key=_rotation_order), True, notes)


def ways_into_bundles(location: str) -> dict[Path, str]:
    """Each bundle that this names or leads into, as *.zip/var does, with the rest of the path."""
    path = Path(_absolute(location))
    if bundle := bundle_around(path):
        return {bundle: "/".join(path.relative_to(bundle).parts)}
    pattern = Path(_absolute_pattern(location))
    for above in () if os.path.lexists(path) else reversed(pattern.parents):
        if is_named_as_bundle(above.name):
            matches = sorted(glob.glob(str(above), recursive=True))  # noqa: PTH207
            if bundles := list(filter(format_of, map(Path, matches))):
                return dict.fromkeys(bundles, pattern.relative_to(above).as_posix())
    return {}


def _members(patterns: dict[Path, str], reporter: Reporter | None) -> _Matches:
    """The files that a name, a folder or a glob stands for in each of these bundles."""
    files, notes, hint = [], [], ""
    for path, pattern in patterns.items():
        if entered := enter(path, reporter):
            members = entered[0].matching(pattern)
            files += [f"{path}/{member.name}" for member in members if not member.skipped]
            notes += left_out(path.name, members)
            names = [member.name for member in entered[0].members]
            hint = f"It holds {one_line(', '.join(names), 200) or 'nothing'}."
    if not files:
        asked = Path(path.name, pattern)
        if notes:
            hint = f"{'. '.join(notes)}. To read them, unpack it and open the folder."
        raise SourceError(f"No files can be read in {asked}. {hint}")
    return _Matches(sorted(files, key=_rotation_order), files != [f"{path}/{pattern}"], notes)


def _copies_among(members: list[str], loose: list[str]) -> set[str]:
    """A bundle is often unpacked beside itself, and its lines would then count twice."""
    namesakes: defaultdict[str, list[str]] = defaultdict(list)
    for file in loose:
        namesakes[Path(file).name].append(file)

    def is_copy(member: str) -> bool:
        others = namesakes[Path(member).name]
        copy = pin(member, member).path if others else ""
        return any(os.access(at, os.R_OK) and filecmp.cmp(copy, at, False) for at in others)

    return set(filter(is_copy, members))


def _check(location: str) -> None:
    if not location or "\n" in location or "\0" in location or len(location) > 4096:
        raise SourceError(
            "rlm_open takes a location, and this string is not one. To ask about text, keep it in "
            "a variable and name that in the question as @variable."
        )


def _local(location: str) -> _Matches:
    _check(location)
    path = Path(_absolute(location))
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        pattern = f"{glob.escape(str(path))}/**"
    elif os.path.lexists(path):
        return _Matches([str(path)])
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
    return _Matches(sorted(files, key=_rotation_order), gathered=True)


def _remote(url: str) -> _Matches:
    if url.startswith("session://"):
        raise SourceError("A session:// object is opened on its own, not in a list.")
    if url.startswith(("http://", "https://")):
        return _Matches([url])
    system, path = filesystem(url)
    try:
        if not glob.has_magic(path) and not system.isdir(path):
            return _Matches([url])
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
    return _Matches(sorted(urls, key=_rotation_order), gathered=True)


def _absolute_pattern(location: str) -> str:
    """An absolute path, or an absolute glob in which the working folder is escaped."""
    if os.path.lexists(_absolute(location)):
        return _absolute(location)
    return str(Path(glob.escape(str(Path.cwd())), expanded(location)))


def _absolute(location: str) -> str:
    return os.path.abspath(expanded(location))  # noqa: PTH100 (keeps links' names)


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
    return re.sub(rf"(?:{date}|{number})(?=\.[a-z]+$|$)", "", without_compression(name))


def _rotation_order(path: str) -> tuple[list[str | int], int, str]:
    """Oldest first, as far as names tell: app.log.2.gz, app.log.1, app.log."""
    stem = without_compression(path)
    age = 0
    if numbered := re.fullmatch(r"(.*)\.(\d{1,3})", stem):
        stem, age = numbered[1], int(numbered[2]) + 1
    elif dated := re.fullmatch(r"(.*)[-.]\d{4}-?\d\d-?\d\d[\d_-]*", stem):
        stem, age = dated[1], 1
    words = re.split(r"(\d+)", stem)
    return [int(word) if word.isdecimal() else word for word in words], -age, path
