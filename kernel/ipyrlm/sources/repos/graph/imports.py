"""Resolving an import to the files that it means, using only the repository's paths."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from ipyrlm.sources.repos.syntax.languages import GRAMMARS, grammar_of

GO_MODULE = re.compile(r'(?m)^module[ \t]+"?([^\s"]+)')
"""The path that a go.mod declares."""
_STAND_FOR_THEIR_FOLDER = {"python": {"__init__"}, "js": {"index"}, "rust": {"mod", "lib", "main"}}

Module = tuple[str, ...]
"""The parts of a module's name from the top of the repository, such as ("shop", "store")."""


@lru_cache(4096)
def family_of(path: str) -> str:
    return GRAMMARS[grammar_of(path) or ""].family


def module_of(path: str) -> Module:
    """What an import would call this file, from the top of the repository."""
    *folders, name = path.split("/")
    family, stem = family_of(path), name.rpartition(".")[0].removesuffix(".d")
    if family == "go" or stem in _STAND_FOR_THEIR_FOLDER.get(family, ()):
        return tuple(folders)
    return (*folders, name if family == "c" else stem)


class Modules:
    """An index of the modules of some files, by their whole names and by every ending of those."""

    def __init__(
        self, paths: Iterable[str], go_modules: Mapping[str, Module] | None = None
    ) -> None:
        """`go_modules` has the folder of each Go module, by its path. They make imports exact."""
        self._go_modules = sorted((go_modules or {}).items(), reverse=True)
        self._exact: dict[tuple[str, Module], list[str]] = defaultdict(list)
        self._by_ending: dict[tuple[str, Module], set[Module]] = defaultdict(set)
        for path in paths:
            family, module = family_of(path), module_of(path)
            self._exact[family, module].append(path)
            if family == "java":
                self._exact.setdefault((family, module[:-1]), [])
        for family, module in self._exact:
            for start in range(len(module)):
                # Inside a package, `import json` does not mean the package's own json.py.
                if not (family == "python" and start and (family, module[:start]) in self._exact):
                    self._by_ending[family, module[start:]].add(module)

    def files(self, family: str, module: Module) -> Sequence[str]:
        return self._exact.get((family, module), ())

    def resolve(self, path: str, imported: str) -> Module | None:
        """The module that an import in the file `path` means, or None if it is not here."""
        family, folder = family_of(path), tuple(path.split("/")[:-1])
        if family in ("js", "c"):
            return self._by_path(family, folder, imported)
        if family == "go" and self._go_modules:
            inside = (
                (*root, *imported[len(name) :].split("/")[1:])
                for name, root in self._go_modules
                if f"{imported}/".startswith(f"{name}/")
            )
            return next((module for module in inside if (family, module) in self._exact), None)
        if family == "go":
            words = tuple(imported.split("/"))
            endings = (words[start:] for start in range(1, len(words)))
            return next(filter(None, (self._nearest(family, end, folder) for end in endings)), None)
        words = tuple(re.findall(r"\w+", imported))
        base = self._base(path, imported, words)
        if base is not None:
            words = tuple(word for word in words if word not in ("crate", "self", "super"))
        # The last words may name something in a module, rather than a module.
        for length in range(len(words), -1, -1):
            if base is not None:
                if (family, base + words[:length]) in self._exact:
                    return base + words[:length]
            elif found := self._nearest(family, words[:length], folder):
                return found
        return None if base is not None else self._under_its_name(family, words, folder)

    def _base(self, path: str, imported: str, words: Module) -> Module | None:
        """Where a relative import starts from, or None if the import is absolute."""
        folder = tuple(path.split("/")[:-1])
        if dots := len(imported) - len(imported.lstrip(".")):
            return folder[: max(len(folder) - dots + 1, 0)]
        if family_of(path) != "rust" or not words:
            return None
        own = module_of(path)
        if words[0] == "crate":
            return own[: len(own) - own[::-1].index("src")] if "src" in own else folder
        if words[0] in ("self", "super") or ("rust", (*own, words[0])) in self._exact:
            return own[: max(len(own) - words.count("super"), 0)]
        return None

    def _under_its_name(self, family: str, words: Module, folder: Module) -> Module | None:
        """For an import that starts with the name of a sibling crate, or of the opened package."""
        root: Module | None = () if family == "python" and (family, ()) in self._exact else None
        if family == "rust" and words:
            names = (words[0], words[0].replace("_", "-"))
            crates = (self._nearest(family, (name, "src"), folder) for name in names)
            root = next(filter(None, crates), None)
        if root is None:
            return None
        inner = (root + words[1:length] for length in range(len(words), 0 if root else 1, -1))
        return next((module for module in inner if (family, module) in self._exact), None)

    def _by_path(self, family: str, folder: Module, imported: str) -> Module | None:
        """For JavaScript and C, which import a file by its path."""
        if family == "js":
            imported = re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", imported, count=1)
        beside = posixpath.normpath("/".join([*folder, imported]))
        module = () if beside == "." else tuple(beside.split("/"))
        if (family == "c" or imported.startswith(".")) and (family, module) in self._exact:
            return module
        if family == "js" and "/" not in imported:
            return None  # A package from a registry.
        return self._nearest(family, tuple(imported.lstrip("@~/").split("/")), folder)

    def _nearest(self, family: str, ending: Module, folder: Module) -> Module | None:
        """Of the modules whose names have this ending, the nearest to `folder`."""

        def distance(module: Module) -> tuple[int, int, Module]:
            shared = posixpath.commonprefix([module, folder])
            return -len(shared), len(module), module

        return min(self._by_ending.get((family, ending), ()), key=distance, default=None)
