"""Which files a confined process needs in order to import, and no more.

A folder on the search path may also hold keys, or be the user's project. So only Python's own
folders are granted whole. In any other, the packages are picked out.
"""

import csv
import json
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import all_suffixes
from pathlib import Path

USERS_FOLDERS = "IPYRLM_USERS_FOLDERS"
"""The home and working folders, as they were before the process was moved to its scratch."""

_PROJECT_MARKS = (".git", "ipyrlm.toml", "pyproject.toml")
_ARCHIVES = (".egg", ".whl", ".zip")


def users_folders() -> list[Path]:
    if handed_over := os.environ.get(USERS_FOLDERS):
        return list(map(Path, json.loads(handed_over)))
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    try:
        return [home, Path.cwd()]
    except FileNotFoundError:
        return [home]


class Libraries:
    def __init__(self, scratch: Path) -> None:
        self.readable = _pythons_own()
        self.listable: list[Path] = []
        """Folders whose names an import must see. That does not let their files be read."""
        self._own = [_real(folder) for folder in self.readable]
        home, *working = users_folders()
        self._private = [home, *working, _real(scratch)]
        self._projects = [
            above
            for folder in working
            for above in (folder, *folder.parents)
            if not home.is_relative_to(above)
            and any(os.path.exists(above / mark) for mark in _PROJECT_MARKS)  # noqa: PTH110
        ]
        for entry in self._unless_settled(sys.path):
            self._add_search_folder(entry)
        for package in self._unless_settled(_editable_packages()):
            self._add_loose([package], package)
        for folder in self._unless_settled(os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
            self.readable += (p for p in _entries(folder) if ".so" in p.suffixes and _is_file(p))

    def _unless_settled(self, entries: Sequence[str]) -> Iterator[Path]:
        """Leave out what is granted already, and whatever holds a private folder."""
        for path in map(_real, filter(os.path.isabs, entries)):
            holds_private = any(folder.is_relative_to(path) for folder in self._private)
            if not holds_private and not any(map(path.is_relative_to, self._own)):
                yield path

    def _add_search_folder(self, folder: Path) -> None:
        if folder.suffix in _ARCHIVES:
            self.readable.append(folder)
            return
        # In an editable install, each child would otherwise be granted our package file by file.
        entries = [entry for entry in _entries(folder) if entry not in self._own]
        if installed := {p for e in entries if e.suffix == ".dist-info" for p in _installed_by(e)}:
            self.readable += installed.intersection(entries)
            self.listable.append(folder)
        self._add_loose([e for e in entries if e not in installed and _is_importable(e)], folder)

    def _add_loose(self, packages: list[Path], folder: Path) -> None:
        """Code that no installer put there, unless it is the project that the user is in."""
        if packages and not any(map(folder.is_relative_to, self._projects)):
            self.readable += (file for package in packages for file in _visible_files(package))
            self.listable.append(folder)


def _pythons_own() -> list[Path]:
    """Library folders only: a whole prefix may be a project (`venv .`) or hold one (/usr/src)."""
    bases = {sys.base_prefix, sys.base_exec_prefix}
    folders = {"lib", sys.platlibdir, "share/zoneinfo"}
    search_path = map(Path, sys.path)
    return [
        *(Path(base, folder) for base in bases for folder in folders),
        *(entry for entry in search_path if entry.name in ("site-packages", "dist-packages")),
        Path(__file__).parents[1],  # Our own package, which may be an editable install.
    ]


def _editable_packages() -> list[str]:
    """Those that setuptools reaches by an import hook, and not by the search path."""
    hooks = [hook for name, hook in sys.modules.items() if name.startswith("__editable__")]
    stems = [stem for hook in hooks for stem in getattr(hook, "MAPPING", {}).values()]
    return [path for stem in stems for path in (stem, f"{stem}.py")]


def _installed_by(metadata: Path) -> set[Path]:
    """The files and folders beside a `.dist-info` that its package is made of."""
    try:
        rows = csv.reader((metadata / "RECORD").read_text("utf-8").splitlines())
        return {metadata.parent / top for top in {row[0].partition("/")[0] for row in rows if row}}
    except (OSError, ValueError, csv.Error):
        return set()


def _is_importable(path: Path) -> bool:
    if path.suffix in (".dist-info", ".egg-info"):  # Versions and entry points are read from it.
        return True
    name = path.name.partition(".")[0]
    is_a_module = path.name.removeprefix(name) in all_suffixes() and _is_file(path)
    return name.isidentifier() and (is_a_module or _is_file(path / "__init__.py"))


def _visible_files(package: Path) -> Iterator[Path]:
    """A package's code and data, without the likes of `.env` and `.git`."""
    if _is_file(package):
        yield package
    for folder, folders, files in os.walk(package):
        folders[:] = [name for name in folders if name[0] != "."]
        yield from (Path(folder, name) for name in files if name[0] != ".")


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


# Unlike Path's methods, these raise nothing for a path that is forbidden or is a loop of links.
_is_file = os.path.isfile


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
