"""Calls as edges between definitions, followed in either direction."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import polars as pl

from ipyrlm.sources.repos.calls.call_sites import possible_calls, spelled_calls
from ipyrlm.sources.repos.calls.guesses import may_reach
from ipyrlm.sources.repos.calls.program import Program
from ipyrlm.sources.repos.calls.reader import TYPES
from ipyrlm.sources.repos.calls.resolver import Resolver
from ipyrlm.sources.repos.calls.scopes import (
    Definition,
    Scope,
    Site,
    spelling,
)
from ipyrlm.sources.repos.calls.values import (
    CONSTRUCTORS,
    Guess,
    Outside,
    Override,
    Values,
    definitions_in,
)
from ipyrlm.sources.repos.calls.visibility import OVERLOADING
from ipyrlm.sources.repos.graph.imports import family_of
from ipyrlm.sources.repos.printed_results import PLACE, rows
from ipyrlm.sources.repos.syntax.languages import grammar_of
from ipyrlm.sources.repos.syntax.names import full_name

_NAMES = PLACE | {"caller": pl.String, "callee": pl.String}
EDGES = _NAMES | {"depth": pl.Int64, "certain": pl.Boolean}
CALLS = _NAMES | {"certain": pl.Boolean, "callee_file": pl.String, "callee_line": pl.Int64}

MAX_FILES_IN_A_STEP = 2000
"""Past the first depth, common names would soon have every file of a large repository parsed."""
MAX_CANDIDATES = 10
"""A call that matches more definitions than this by name is one row, under its bare name."""

IsOurs = Callable[[str, int], bool]
"""Whether a line of a file is in the part or view that was asked."""


class Edge(NamedTuple):
    site: Site
    callee: Definition | str
    """A name alone, if the callee is outside the repository or could be any of many."""
    is_certain: bool
    is_overloaded: bool = False
    """The callee's name is certain, but not which of its definitions is meant."""

    @property
    def caller(self) -> Definition | None:
        return next((s.definition for s in self.site.scope.chain() if s.definition), None)

    def row(self) -> tuple[str, int, str | None, str]:
        caller, callee = self.caller, self.callee
        name = callee if isinstance(callee, str) else full_name(callee.symbol)
        return self.site.scope.path, self.site.line, caller and full_name(caller.symbol), name


class Targets:
    """Some definitions, indexed by the words that a call of one may be spelled with."""

    def __init__(self, definitions: Sequence[Definition]) -> None:
        self.all = set(definitions)
        self.by_word: dict[str | None, list[Definition]] = {}
        for each in definitions:
            is_constructor = each.symbol.name in CONSTRUCTORS.values()
            for word in (each.symbol.name, *([each.symbol.parent] if is_constructor else [])):
                self.by_word.setdefault(word, []).append(each)


class CallGraph:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.resolver = Resolver(program)

    def table(self, paths: Sequence[str]) -> pl.DataFrame:
        self.program.index_all()
        found: dict[tuple[object, ...], tuple[bool, str | None, int | None]] = {}
        for file in self.program.files([path for path in paths if grammar_of(path)]):
            for edge in (edge for site in file.calls for edge in self._edges_at(site)):
                to = edge.callee
                place = (None, None) if isinstance(to, str) else (to.path, to.symbol.top)
                key = (*edge.row(), place[0])
                if key not in found or edge.is_certain > found[key][0]:
                    found[key] = edge.is_certain, place[0], place[1]
        return rows(((*key[:4], *rest) for key, rest in found.items()), CALLS)

    def callers(self, first: Iterable[Edge], depth: int, is_ours: IsOurs) -> pl.DataFrame:
        step = partial(self.calls_of, most_files=MAX_FILES_IN_A_STEP)
        return _walk(first, lambda edge: edge.caller, step, depth, is_ours)

    def callees(self, start: Sequence[Definition], depth: int, is_ours: IsOurs) -> pl.DataFrame:
        def onward(edge: Edge) -> Definition | None:
            # A class is entered through its constructor, which has an edge of its own.
            to = edge.callee
            return None if isinstance(to, str) or to.symbol.kind in (*TYPES, "variable") else to

        return _walk(self.calls_in(start), onward, self.calls_in, depth, is_ours)

    def calls_in(self, definitions: Sequence[Definition]) -> Iterator[Edge]:
        for scope in filter(None, map(self.program.scope, definitions)):
            for site in self.program.file(scope.path).calls:
                if scope.start <= site.position < scope.end:
                    yield from self._edges_at(site)

    def calls_of(
        self, definitions: Sequence[Definition], most_files: int | None = None
    ) -> Iterator[Edge]:
        targets = Targets(definitions)
        for site in possible_calls(self.resolver, targets.all, most_files):
            yield from self.edges_to(
                site, self.resolver.called(site.expression, site.arity), targets
            )

    def calls_by_spelling(self, words: Sequence[str], is_defined: bool) -> Iterator[Edge]:
        """The calls of a library's name, such as "os.getenv"."""
        for file in self.program.files(self.program.containing(words[-1:])):
            for site in spelled_calls(file, {words[-1]}):
                yield from self.spelled(site, words, is_defined)

    def spelled(self, site: Site, words: Sequence[str], is_defined: bool) -> Iterator[Edge]:
        """If the repository defines the name too, only an import of just that name counts."""
        values = self.resolver.values(site.expression)
        names = [re.findall(r"\w+", value.name) for value in values if isinstance(value, Outside)]
        if is_defined and list(words) not in names:
            return
        is_certain = any(name[-len(words) :] == list(words) for name in names)
        if is_certain or spelling(site.expression)[-len(words) :] == list(words):
            yield Edge(site, ".".join(words), is_certain)

    def edges_to(self, site: Site, values: Values, targets: Targets) -> Iterator[Edge]:
        """The edges from a site that has these values to any of the targets."""
        resolved = definitions_in(values)
        for target in resolved & targets.all:
            is_chosen = _overloads(target, resolved) <= targets.all
            yield Edge(site, target, _is_certain(values) and is_chosen)
        for word in _guessed_words(values):
            yield from self._guesses(site, values, targets.by_word.get(word, ()))

    def _edges_at(self, site: Site) -> Iterator[Edge]:
        values = self.resolver.called(site.expression, site.arity)
        resolved = definitions_in(values)
        if any(isinstance(value, Scope) for value in values):  # Name the function, not its alias.
            resolved = {each for each in resolved if each.symbol.kind != "variable"}
        for each in sorted(resolved, key=lambda each: (each.path, each.symbol.line)):
            yield Edge(site, each, _is_certain(values), len(_overloads(each, resolved)) > 1)
        for word in _guessed_words(values):
            named = self.program.named(word, family_of(site.scope.path))
            found = list(islice(self._guesses(site, values, named), MAX_CANDIDATES + 1))
            yield from found if len(found) <= MAX_CANDIDATES else [Edge(site, word, False)]

    def _guesses(self, site: Site, values: Values, among: Iterable[Definition]) -> Iterator[Edge]:
        resolved = definitions_in(values)
        for each in among:
            if each not in resolved and any(
                may_reach(self.resolver, site, v, each) for v in values
            ):
                yield Edge(site, each, False)


def _walk(
    first: Iterable[Edge],
    onward: Callable[[Edge], Definition | None],
    step: Callable[[Sequence[Definition]], Iterable[Edge]],
    depth: int,
    is_ours: IsOurs,
) -> pl.DataFrame:
    """Each call once: at its least depth by certain edges if it has one, or else by any."""
    found: dict[tuple[str, int, str | None, str], tuple[int, bool]] = {}
    seen: set[tuple[Definition, bool]] = set()
    level = [(edge, edge.is_certain) for edge in first]
    for number in range(1, depth + 1):
        reached: dict[bool, list[Definition]] = {True: [], False: []}
        for edge, is_certain in sorted(level, key=lambda pair: not pair[1]):
            if not is_ours(*(row := edge.row())[:2]):
                continue
            if row not in found or is_certain > found[row][1]:
                found[row] = number, is_certain
            is_sure = is_certain and not edge.is_overloaded
            if (to := onward(edge)) and not {(to, True), (to, is_sure)} & seen:
                seen.add((to, is_sure))
                reached[is_sure].append(to)
        if number < depth:
            level = [(e, sure and e.is_certain) for sure, to in reached.items() for e in step(to)]
    frame = rows(((*row, *rest) for row, rest in found.items()), EDGES)
    return frame.sort("depth", ~pl.col("certain"), "file", "line", "callee")


def _is_certain(values: Values) -> bool:
    """A variable is certain whatever it holds. A function is, if no other way leads to a guess."""
    guesses = [value for value in values if isinstance(value, Guess)]
    if any(isinstance(value, Scope) for value in values):
        return not guesses
    return not any(guess.word for guess in guesses)


def _guessed_words(values: Values) -> list[str]:
    return sorted({v.word for v in values if isinstance(v, Guess | Override)} - {""})


def _overloads(of: Definition, among: set[Definition]) -> set[Definition]:
    """Those that only the types of the arguments could tell from it, and itself."""
    if family_of(of.path) not in OVERLOADING:
        return {of}
    alike = (of.symbol.name, of.symbol.parent, of.symbol.kind)
    return {d for d in among if (d.symbol.name, d.symbol.parent, d.symbol.kind) == alike}
