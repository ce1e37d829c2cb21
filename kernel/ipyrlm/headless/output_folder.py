"""The folder that `ask --out` lets a run write in, and the files that were in it before.

The sandbox cannot allow new files and protect old ones, so the old ones are copied first. The
earlier version of any that the run changes or deletes is put back under another name.
"""

import filecmp
import os
import shutil
import site
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import ipyrlm
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.folders import cache_folder, config_folder, expanded, state_folder
from ipyrlm.core.text import counted, one_line
from ipyrlm.headless.opening_cell import is_url
from ipyrlm.headless.stderr import say
from ipyrlm.sources import wording
from ipyrlm.sources.cache import granted
from ipyrlm.sources.locations import find
from ipyrlm.sources.repos.git.recognition import is_repository

MAX_FILES = 1000
MAX_BYTES = 10**9
"""Of what the folder holds before the run."""
_MOST_NAMED = 20
_ADVICE = "Give --out a new or an empty folder."


def prepared(name: str) -> Path:
    """The folder, which now exists, if a run may write there."""
    folder = expanded(name).resolve()
    if not name or (folder.exists() and not folder.is_dir()):
        raise UsageError(f"--out needs the name of a folder, not {name!r}.")
    # A cell that could write to one of these could run code, or raise its limits, unconfined.
    own = (config_folder(), state_folder(), cache_folder(), Path(ipyrlm.__file__).parent)
    libraries = map(Path, (*site.getsitepackages(), site.getusersitepackages()))
    above = (Path.home(), Path(tempfile.gettempdir()), Path(sys.executable), folder / ".git")
    for path in (*own, *libraries, *above):
        place = path.resolve()
        holds = place.is_relative_to(folder) and (place.exists() or path in own)
        if holds or (path not in above and folder.is_relative_to(place)):
            raise UsageError(f"A run may not write to {place}. {_ADVICE}")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise UsageError(f"You cannot write to {folder}.")
    return folder


@contextmanager
def watched(folder: Path, sources: Sequence[str]) -> Iterator[None]:
    """On leaving, however that comes about, say which files were written."""
    for file in _data_near(folder, sources):
        if Path(file).resolve().is_relative_to(folder):
            raise UsageError(f"The run could change the data that it cites, {file}. {_ADVICE}")
    before = _within_limits(folder)
    copies = _copies_of(folder, before) if before else None
    try:
        yield
    finally:
        written = {name: new for name, new in _files_in(folder) if not _same(before.get(name), new)}
        lines = [f"{folder / name} ({wording.size(new.st_size)})" for name, new in written.items()]
        if len(lines) > _MOST_NAMED:
            lines[_MOST_NAMED:] = [f"and {len(lines) - _MOST_NAMED:,} more"]
        wrote = counted(len(written), "file") if written else f"nothing in {folder}"
        say(f"The run wrote {wrote}{':' if written else '.'}")
        for line in lines:
            say(f"  {one_line(line, 500)}")
        if copies:
            _put_back(
                folder, copies, [n for n in before if n in written or not _is_file(folder / n)]
            )


def _data_near(folder: Path, sources: Sequence[str]) -> Iterator[str]:
    """A log's folder has all that is below it, so an earlier run's results would count as data."""
    for source in (source for source in sources if not is_url(source)):
        yield source
        if Path(source).resolve() in folder.parents and not is_repository(source):
            yield from find(source).files.values()


def _files_in(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """With links, which are not followed."""
    for here, folders, files in os.walk(folder):
        folders.sort()
        for path in (Path(here, name) for name in sorted([*files, *folders])):
            if _is_file(path):
                yield path.relative_to(folder), path.lstat()


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _same(old: os.stat_result | None, new: os.stat_result) -> bool:
    return old is not None and (old.st_ino, old.st_ctime_ns) == (new.st_ino, new.st_ctime_ns)


def _within_limits(folder: Path) -> dict[Path, os.stat_result]:
    files, size = {}, 0
    for name, status in _files_in(folder):
        files[name] = status
        size += status.st_size
        if len(files) > MAX_FILES or size > MAX_BYTES:
            raise UsageError(
                f"{folder} holds over {MAX_FILES:,} files or {wording.size(MAX_BYTES)}, which is "
                f"too much to keep safe from the run. {_ADVICE}"
            )
    return files


def _copies_of(folder: Path, names: dict[Path, os.stat_result]) -> Path:
    parent = next(iter(granted([state_folder() / "out"])), None)
    copies = Path(tempfile.mkdtemp(prefix="ipyrlm-", dir=parent))
    try:
        for name in names:
            (copies / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / name, copies / name, follow_symlinks=False)
    except BaseException as error:
        shutil.rmtree(copies, ignore_errors=True)
        if isinstance(error, OSError):
            raise RlmError(
                f"Cannot keep a copy of what is in {folder}: {error}. {_ADVICE}"
            ) from None
        raise
    return copies


def _put_back(folder: Path, copies: Path, names: list[Path]) -> None:
    is_done = True
    for name in names:
        now, copy = folder / name, copies / name
        with suppress(OSError):
            if not copy.is_symlink() and filecmp.cmp(copy, now, shallow=False):
                continue
        did = "replaced" if _is_file(now) else "deleted"
        try:
            now.parent.mkdir(parents=True, exist_ok=True)
            kept = Path(shutil.move(copy, _free_name(now)))
        except OSError:
            kept, is_done = copy, False
        say(one_line(f"It {did} {name}. The earlier file is kept as {kept}", 1000))
    if is_done:
        shutil.rmtree(copies, ignore_errors=True)


def _free_name(path: Path) -> Path:
    """As `cp --backup=numbered` names them, but with the suffix last, so that they still open."""
    names = (path.with_name(f"{path.stem}.~{number}~{path.suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))
