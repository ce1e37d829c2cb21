"""A revision's files, modules and definitions, each found and parsed only when it is asked for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import polars as pl

from ipyrlm.sources.repos.calls.reader import Reader
from ipyrlm.sources.repos.calls.scopes import Definition, File, Scope
from ipyrlm.sources.repos.graph.imports import GO_MODULE, Module, Modules, family_of
from ipyrlm.sources.repos.shards import FileTexts
from ipyrlm.sources.repos.syntax.languages import grammar_of
from ipyrlm.sources.repos.syntax.outlines import Outlines

Index = dict[str, list[Definition]]

_WORDS_IN_A_REGEX = 500
_MOST_SEARCHES = 200
"""After so many searches for definitions, it is quicker to index them all."""


class Program:
    def __init__(self, texts: FileTexts, outlines: Outlines, paths: Sequence[str]) -> None:
        self.texts, self.outlines = texts, outlines
        self.paths = [path for path in paths if grammar_of(path)]
        self._go_mods = [path for path in paths if path.rpartition("/")[2] == "go.mod"]
        self._files: dict[str, File] = {}
        self._named: Index = {}
        self._is_indexed = False
        self._packages: dict[Module, Index] = {}

    def file(self, path: str) -> File:
        return self._files.get(path) or self.files([path])[0]

    def files(self, paths: Sequence[str]) -> list[File]:
        missing = [path for path in paths if path not in self._files]
        for document in self.texts.documents(missing, "Parsing"):
            self._files[document.file] = Reader(document.file, document.text or "").file()
        return [self._files[path] for path in paths]

    def scope(self, definition: Definition) -> Scope | None:
        return self.file(definition.path).scopes.get(definition)

    def containing(self, words: Iterable[str]) -> list[str]:
        """The files in which any of these is a whole word."""
        escaped, edge = [*map(pl.escape_regex, words)], "[^A-Za-z0-9_]"
        groups = (
            "|".join(escaped[n : n + _WORDS_IN_A_REGEX])
            for n in range(0, len(escaped), _WORDS_IN_A_REGEX)
        )
        tests = [pl.col("text").str.contains(f"(?:^|{edge})(?:{group}){edge}") for group in groups]
        batches = self.texts.batches(self.paths, "Searching")
        return [
            path for batch in batches for path in batch.filter(pl.any_horizontal(tests))["file"]
        ]

    def named(self, word: str, family: str) -> list[Definition]:
        """Every definition of a name in one family of languages."""
        if len(self._named) >= _MOST_SEARCHES:
            self.index_all()
        if word not in self._named and not self._is_indexed:
            self._named[word] = self._index(self.containing([word])).get(word, [])
        return [found for found in self._named.get(word, ()) if family_of(found.path) == family]

    def index_all(self) -> None:
        """Prepare for so many calls of `named` that a search for each would be slower."""
        if not self._is_indexed:
            self._named, self._is_indexed = self._index(self.paths), True

    def in_go_package(self, package: Module, word: str) -> list[Definition]:
        if package not in self._packages:
            self._packages[package] = self._index(self.modules.files("go", package))
        return self._packages[package].get(word, [])

    @cached_property
    def modules(self) -> Modules:
        return Modules(self.paths, self.go_modules)

    @cached_property
    def go_modules(self) -> dict[str, Module]:
        """The folder of each Go module, by the path that imports it."""
        return {
            declared[1]: tuple(document.file.split("/")[:-1])
            for document in self.texts.documents(self._go_mods)
            if (declared := GO_MODULE.search(document.text or ""))
        }

    @cached_property
    def mixed_in(self) -> dict[str, list[str]]:
        """By a name, the Python files in which it is one of a class's several bases."""
        found = defaultdict(list)
        bases = pl.col("text").str.extract_all(r"\bclass \w+(?:\[[^()]*\])?\([^():]*,[^():]*")
        paths = [path for path in self.paths if family_of(path) == "python"]
        for batch in self.texts.batches(paths, "Searching"):
            for path, headers in batch.select("file", bases).drop_nulls().iter_rows():
                for word in set(re.findall(r"\w+", " ".join(headers))):
                    found[word].append(path)
        return found

    @cached_property
    def folders(self) -> set[tuple[str, str]]:
        """The family and name of each folder that holds code."""
        return {(family_of(path), name) for path in self.paths for name in path.split("/")[:-1]}

    def _index(self, paths: Sequence[str]) -> Index:
        index: Index = defaultdict(list)
        for path, outline in self.outlines.of(paths):
            for symbol in outline.symbols:
                index[symbol.name].append(Definition(path, symbol))
        return index
