"""Which files depend on which: through an import, or through a name that one of them defines."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ipyrlm.sources.repos.graph.imports import Module, Modules, family_of, module_of
from ipyrlm.sources.repos.syntax.languages import suffix_of
from ipyrlm.sources.repos.syntax.outlines import Outlines
from ipyrlm.sources.repos.syntax.parser import Outline, Symbol

MEMBERS = ("method", "declaration")
MAX_DEFINERS = 3
"""A name that could come from more files than this says nothing about any of them."""


class Edge(NamedTuple):
    """`file` depends on `target`, as seen at `line`, and uses these `names` from it."""

    file: str
    line: int
    target: str
    names: tuple[str, ...]

    @property
    def weight(self) -> float:
        return float((1 + len(self.names)) ** 0.5)


class Graph:
    """The dependencies among some files, and the symbols that each file defines."""

    def __init__(self, outlines: Outlines, paths: Sequence[str]) -> None:
        self.symbols: dict[str, list[Symbol]] = {}
        self.texts = outlines.texts
        self.paths = paths
        self.member_uses: dict[str, Counter[str]] = defaultdict(Counter)
        """For each file's methods, how many of the files that depend on it use that name."""
        self._members: dict[str, set[str]] = {}
        self._definers: dict[tuple[str, str], dict[str, Module]] = defaultdict(dict)
        for path, outline in outlines.of(paths):
            self.symbols[path] = outline.symbols
            self._members[path] = {s.name for s in outline.symbols if s.kind in MEMBERS}
            family, module = family_of(path), module_of(path)
            for symbol in outline.symbols:
                if _is_shared(symbol, family):
                    self._definers[family, symbol.name][path] = module
        self._modules = Modules(self.symbols)
        # The outlines are read twice, because the names that files use are too many to keep.
        self.edges = [
            edge for path, outline in outlines.of(paths) for edge in self._edges(path, outline)
        ]

    def files_imported(self, path: str, imported: str) -> Sequence[str]:
        """The files that this import would mean in the file `path`."""
        module = self._modules.resolve(path, imported)
        return () if module is None else self._modules.files(family_of(path), module)

    def _edges(self, path: str, outline: Outline) -> Iterator[Edge]:
        family = family_of(path)
        lines: dict[str, int] = {}
        names: dict[str, list[str]] = defaultdict(list)
        visible: set[Module] = set()
        picked: dict[str, set[Module]] = {}
        for imported, line in sorted(outline.imports.items(), key=lambda item: item[1]):
            if (module := self._modules.resolve(path, imported)) is not None:
                member = imported.partition(" ")[2]
                # `from a import b` makes nothing else of a visible, unless b is itself a module.
                if family == "python" and member and module[-1:] != (member,):
                    picked[member] = {module}
                else:
                    visible.add(module)
                # Go imports a whole folder, and only the names used say which of its files.
                if family != "go":
                    for target in self._modules.files(family, module):
                        lines.setdefault(target, line)
        if family in ("go", "java"):  # A file sees the rest of its package without an import.
            visible.add(tuple(path.split("/")[:-1]))
        for name, line in outline.uses.items():
            definers = self._definers.get((family, name))
            if definers and path not in definers:
                for target in _likely_definers(definers, picked.get(name, visible), family):
                    lines.setdefault(target, line)
                    names[target].append(name)
        lines.pop(path, None)
        for target in filter(self._members.__getitem__, lines):
            self.member_uses[target].update(outline.uses.keys() & self._members[target])
        return (Edge(path, line, target, tuple(names[target])) for target, line in lines.items())


def _is_shared(symbol: Symbol, family: str) -> bool:
    """Whether a use of its name in another file can be a dependency on this one."""
    if family == "c" and symbol.signature.startswith("static ") and symbol.kind == "function":
        return False
    if symbol.kind == "method":
        # Go and C++ define a type's methods in any file they like.
        return family in ("go", "c")
    return symbol.exported and symbol.kind != "module"


def _likely_definers(definers: dict[str, Module], visible: set[Module], family: str) -> list[str]:
    """Of the files that define a name, those that a file which sees these modules may mean."""
    if len(definers) > 50:
        return []
    found = [path for path, module in definers.items() if module in visible]
    if family == "c":
        # A header declares it, and the linker finds the file that defines it.
        if found or sum(map(_is_header, definers)) == 1:
            found += [path for path in definers if not (path in found or _is_header(path))]
    elif not found and family != "go":
        # A package may export the names of the modules in it.
        found = [path for path, module in definers.items() if module[:-1] in visible]
    return found if len(found) <= MAX_DEFINERS else []


def _is_header(path: str) -> bool:
    return suffix_of(path).startswith("h")
