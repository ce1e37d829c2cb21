"""An unpacked bundle, and the files that a path or a glob names in it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import msgspec

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, Silent
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.bundles.contents import CONTENTS, FORMAT, Contents, Member
from ipyrlm.sources.bundles.recognition import file_above, format_of, is_named_as_bundle
from ipyrlm.sources.cache import Cache, digest, folder_of


class Bundle:
    def __init__(self, path: Path, revision: str, reporter: Reporter) -> None:
        from ipyrlm.sources.bundles.unpacking import unpack

        self.path, self.revision, self.size = path, revision, path.stat().st_size
        cache = Cache(folder_of(str(path)), revision)
        self._folder = cache.entry(f"bundle{FORMAT}", partial(unpack, path, reporter))
        contents = msgspec.json.decode((self._folder / CONTENTS).read_bytes(), type=Contents)
        self.members, self.compressed_bytes = contents.members, contents.compressed_bytes
        self._by_name = {member.name: member for member in self.members}

    def member(self, name: str) -> Member | None:
        return self._by_name.get(name)

    def path_of(self, member: Member) -> Path:
        return self._folder / member.stored_as

    def is_in_cache(self, name: str) -> bool:
        member = self.member(name)
        return (self._folder / ((member and member.stored_as) or CONTENTS)).exists()

    def under(self, folder: str) -> list[Member]:
        """All that is in one of its folders, or with "" in any, hidden or not."""
        return [m for m in self.members if not folder or m.name.startswith(f"{folder}/")]

    def matching(self, pattern: str) -> list[Member]:
        """What this file, folder or glob would name on disk."""
        if member := self.member(pattern):
            return [member]
        if members := self.under(pattern):
            start = len(pattern) + bool(pattern)
            return [m for m in members if m.skipped or "/." not in f"/{m.name[start:]}"]
        globs = pattern.split("/")
        return [member for member in self.members if _matches(member.name.split("/"), globs)]


_unpacked: dict[Path, Bundle] = {}


def enter(location: str | Path, reporter: Reporter | None = None) -> tuple[Bundle, str] | None:
    """The bundle that this path leads into, unpacked if need be, and the rest of the path."""
    if (file := file_above(location)) is None:
        return None
    inside = "/".join(Path(location).relative_to(file).parts)
    real, revision = file.resolve(), _revision_of(file)
    bundle = _unpacked.get(real)
    if not (bundle and bundle.revision == revision and bundle.is_in_cache(inside)):
        if not format_of(real):
            return None
        bundle = _unpacked[real] = Bundle(real, revision, reporter or Silent())
    return bundle, inside


def _revision_of(file: str | Path) -> str:
    status = os.stat(file)  # noqa: PTH116 (faster)
    return digest(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def check_unchanged(bundle: str, revision: str, location: str) -> None:
    """Raise unless the bundle that holds this location is still at this revision."""
    with suppress(OSError):
        if _revision_of(bundle) == revision:
            return
    raise _changed(location)


def member_at(location: str, name: str) -> tuple[Bundle, Member] | None:
    """None if the path leads into no bundle. `name` is what error messages call it."""
    if (entered := enter(location)) is None:
        return None
    bundle, inside = entered
    if (member := bundle.member(inside)) is None or member.skipped:
        cause = member.skipped if member else "its bundle has no such file"
        raise SourceError(f"Cannot open {name}: {cause}.")
    return bundle, member


def copy_of(location: str, revision: str) -> Path:
    """Where a member's bytes are. If they have left the cache, the bundle is unpacked again."""
    if (found := enter(location)) and found[0].revision == revision:
        bundle, inside = found
        if member := bundle.member(inside):
            return bundle.path_of(member)
    raise _changed(location)


def _changed(location: str) -> SourceError:
    return SourceError(
        f"The bundle that held {Path(location).name} has changed or gone since it was opened. "
        "Call refresh(), or open it again."
    )


def left_out(bundle_name: str, members: Iterable[Member]) -> list[str]:
    """A sentence for each reason why some of these were not unpacked."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for member in members:
        if member.skipped:
            names[member.skipped].append(member.name)
    return [
        f"Left out: {counted(len(own), 'file')} in {bundle_name} ({reason}): "
        f"{one_line(', '.join(own), 150)}"
        for reason, own in names.items()
    ]


def _matches(parts: Sequence[str], globs: Sequence[str]) -> bool:
    """As `glob` does: only a leading dot matches a hidden name, and ** any number of folders."""
    if not parts or not globs:
        return not parts and not globs
    part, glob = parts[0], globs[0]
    is_hidden = part.startswith(".") and not glob.startswith(".")
    if glob == "**":
        if _matches(parts, globs[1:]):
            return True
        return not is_hidden and (len(parts) == len(globs) == 1 or _matches(parts[1:], globs))
    if is_hidden or not (part == glob or fnmatchcase(part, glob)):
        return False
    if len(globs) == 1 and len(parts) > 1 and is_named_as_bundle(part):
        return _matches(parts[1:], ["**"])
    return _matches(parts[1:], globs[1:])
