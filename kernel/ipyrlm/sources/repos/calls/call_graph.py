"""Calls as edges between definitions, followed in either direction."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from ipyrlm.sources.repos.calls.program import Program
from ipyrlm.sources.repos.calls.reader import TYPES
from ipyrlm.sources.repos.calls.resolver import Resolver
from ipyrlm.sources.repos.calls.scopes import (
    Defined,
    Definition,
    Expression,
    Import,
    Index,
    Name,
    Scope,
    Several,
    Site,
    Unary,
    spelling,
)
from ipyrlm.sources.repos.calls.values import (
    Guess,
    Instance,
    Namespace,
    Outside,
    Override,
    Super,
    Value,
    Values,
)
from ipyrlm.sources.repos.graph.imports import family_of, module_of
from ipyrlm.sources.repos.printed_results import PLACE, rows
from ipyrlm.sources.repos.syntax.languages import grammar_of
from ipyrlm.sources.repos.syntax.names import full_name

_NAMES = PLACE | {"caller": pl.String, "callee": pl.String}
EDGES = _NAMES | {"depth": pl.Int64, "certain": pl.Boolean}
CALLS = _NAMES | {"certain": pl.Boolean, "callee_file": pl.String, "callee_line": pl.Int64}

MAX_CANDIDATES = 10
"""A call that matches more definitions than this by name is one row, under its bare name."""

IsOurs = Callable[[str, int], bool]
"""Whether a line of a file is in the part or view that was asked."""


class Edge(NamedTuple):
    site: Site
    callee: Definition | str
    """A name alone, if the callee is outside the repository or could be any of many."""
    is_certain: bool

    @property
    def caller(self) -> Definition | None:
        return next((s.definition for s in self.site.scope.chain() if s.definition), None)

    def row(self) -> tuple[str, int, str | None, str]:
        caller, callee = self.caller, self.callee
        name = callee if isinstance(callee, str) else full_name(callee.symbol)
        return self.site.scope.path, self.site.line, caller and full_name(caller.symbol), name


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
        return _walk(first, lambda edge: edge.caller, self.calls_of, depth, is_ours)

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

    def calls_of(self, definitions: Sequence[Definition]) -> Iterator[Edge]:
        by_name: dict[str, set[Definition]] = {}
        for definition in definitions:
            by_name.setdefault(definition.symbol.name, set()).add(definition)
        for name, targets in by_name.items():
            for site in self._sites(name, targets):
                yield from self.reached(site, self._called(site), targets)

    def calls_by_spelling(self, words: Sequence[str]) -> Iterator[Edge]:
        """The calls of something that the repository does not define, such as "os.getenv"."""
        for file in self.program.files(self.program.containing(words[-1])):
            aliases = {b.word for b in file.bindings if spelling(b.value)[-1:] == [words[-1]]}
            for site in file.calls:
                if _last_word(site) in (words[-1], *aliases):
                    yield from self.spelled(site, words)

    def spelled(self, site: Site, words: Sequence[str]) -> Iterator[Edge]:
        values = self.resolver.values(site.expression)
        names = [re.findall(r"\w+", value.name) for value in values if isinstance(value, Outside)]
        is_certain = any(name[-len(words) :] == list(words) for name in names)
        if is_certain or spelling(site.expression)[-len(words) :] == list(words):
            yield Edge(site, ".".join(words), is_certain)

    def reached(self, site: Site, values: Values, targets: set[Definition]) -> Iterator[Edge]:
        """The edges from a site that has these values to any of the targets."""
        resolved, is_certain = _definitions(values), _is_certain(values)
        for target in targets:
            if target in resolved:
                yield Edge(site, target, is_certain)
            elif any(self._may_be(site, value, target) for value in values):
                yield Edge(site, target, False)

    def _edges_at(self, site: Site) -> Iterator[Edge]:
        values = self._called(site)
        resolved = _definitions(values)
        if any(isinstance(value, Scope) for value in values):  # Name the function, not its alias.
            resolved = {each for each in resolved if each.symbol.kind != "variable"}
        yield from (Edge(site, each, _is_certain(values)) for each in sorted(resolved, key=_place))
        family = family_of(site.scope.path)
        for word in sorted({v.word for v in values if isinstance(v, Guess | Override)} - {""}):
            found = [
                each
                for each in self.program.named(word, family)
                if each not in resolved and any(self._may_be(site, v, each) for v in values)
            ]
            if len({(each.path, each.symbol.parent) for each in found}) > MAX_CANDIDATES:
                yield Edge(site, word, False)
            else:
                yield from (Edge(site, each, False) for each in found)

    def _called(self, site: Site) -> Values:
        """The values of what a site calls, with the constructors of any classes among them."""
        found = set(self.resolver.values(site.expression))
        for value in list(found):
            if isinstance(value, Namespace):
                found |= self.resolver.member(value, "default")
        for value in list(found):
            if isinstance(value, Super) or (isinstance(value, Scope) and value.kind == "class"):
                made = self.resolver.constructors(value, site.arity)
                found |= {each for each in made if isinstance(each, Scope)}
            elif isinstance(value, Instance) and family_of(value.of.path) == "python":
                found |= {
                    v for v in self.resolver.member(value, "__call__") if isinstance(v, Scope)
                }
        return frozenset(found)

    def _may_be(self, site: Site, value: Value, target: Definition) -> bool:
        symbol, family = target.symbol, family_of(target.path)
        if not isinstance(value, Guess | Override) or family != family_of(site.scope.path):
            return False
        if value.word != symbol.name:
            is_constructor = symbol.name in ("__init__", "constructor", symbol.parent)
            return isinstance(value, Guess) and is_constructor and value.word == symbol.parent
        if family == "java" and symbol.kind in ("method", "declaration") and site.arity is not None:
            scope = self.program.scope(target)
            if scope and scope.arity not in (None, site.arity):
                return False
        if isinstance(value, Override):
            return symbol.kind == "method" and self._overrides(target, value.of)
        if symbol.kind == "function" and target.path != site.scope.path:
            is_private = family == "c" and symbol.signature.startswith("static ")
            if is_private or (symbol.parent and family == "python"):
                return False
        if value.is_method:
            return family == "js" or (symbol.parent is not None and symbol.kind != "function")
        return symbol.kind != "method" or family in ("java", "c", "rust")

    def _overrides(self, method: Definition, base: Scope) -> bool:
        """Whether a method's class is a subtype of `base`, by descent or by having its methods."""
        family, resolver = family_of(base.path), self.resolver
        kind = base.definition.symbol.kind if base.definition else "class"
        is_structural = kind in ("interface", "type") and family == "js"
        is_structural |= kind == "interface" and family in ("go", "rust")
        is_structural |= any(
            isinstance(each, Outside) and each.word == "Protocol"
            for declared in base.bases
            for each in resolver.instances(declared)
        )
        if family in ("go", "rust") and not is_structural:
            return False
        scope = self.program.scope(method)
        owners = resolver.values(scope.owner) if scope and scope.owner else ()
        for owner in (each for each in owners if isinstance(each, Scope)):
            lineage = [each for each in resolver.lineage(owner) if isinstance(each, Scope)]
            if any((each.path, each.start) == (base.path, base.start) for each in lineage):
                return True
            if is_structural and all(resolver.has_member(owner, w) for w in _methods(base)):
                return True
        return False

    def _sites(self, name: str, targets: set[Definition]) -> Iterator[Site]:
        """The calls that are spelled with this name, or with any other that leads to a target."""
        words = {name}
        if name in ("__init__", "constructor"):
            words = {each.symbol.parent or name for each in targets} | (words - {"constructor"})
        is_made = any(e.symbol.kind in TYPES or e.symbol.parent in words for e in targets)
        pending, paths = set(words), set[str]()
        while pending:
            paths.update(*map(self.program.containing, pending))
            pending = set()
            for file in self.program.files(sorted(paths)):
                for binding in file.bindings:
                    value = binding.value
                    if binding.word in words or binding.scope.kind not in ("file", "class"):
                        continue
                    spelled = [spelling(each)[-1:] for each in sources(value)]
                    if any(w and w[0] in words for w in spelled) and self._leads_to(value, targets):
                        words.add(binding.word)
                        # A default export is imported by its module's name alone.
                        module = module_of(binding.scope.path)
                        pending.add(
                            module[-1] if binding.word == "default" and module else binding.word
                        )
        for file in self.program.files(sorted(paths)):
            own = set(words)
            for binding in file.bindings:
                if isinstance(binding.value, Import) and "default" in words:
                    own.add(binding.word)
                own.update(
                    binding.word for e in sources(binding.value) if own & set(spelling(e)[-1:])
                )
            own |= {"cls", ""} if is_made else set()
            yield from (site for site in file.calls if _last_word(site) in own)

    def _leads_to(self, expression: Expression, targets: set[Definition]) -> bool:
        found = set(self.resolver.values(expression))
        for value in list(found):
            if isinstance(value, Scope) and value.kind == "class":
                found |= self.resolver.constructors(value, None)
        return not targets.isdisjoint(_definitions(found))


def sources(value: Expression) -> Iterator[Expression]:
    """The expressions whose names show what a binding may be another name for."""
    match value:
        case Several("either", parts):
            for part in parts:
                yield from sources(part)
        case Unary("instance", Index(_, arguments)):  # As in `type[Store]`.
            yield from arguments
        case Defined(scope):
            yield from (base.of if isinstance(base, Index) else base for base in scope.bases)
            if scope.definition:
                yield Name(scope.definition.symbol.name, scope, scope.start)
        case _:
            yield value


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
            if (to := onward(edge)) and not {(to, True), (to, is_certain)} & seen:
                seen.add((to, is_certain))
                reached[is_certain].append(to)
        if number < depth:
            level = [(e, sure and e.is_certain) for sure, to in reached.items() for e in step(to)]
    frame = rows(((*row, *rest) for row, rest in found.items()), EDGES)
    return frame.sort("depth", ~pl.col("certain"), "file", "line", "callee")


def _definitions(values: Iterable[Value]) -> set[Definition]:
    found = (value.definition if isinstance(value, Scope) else value for value in values)
    return {each for each in found if isinstance(each, Definition)}


def _is_certain(values: Values) -> bool:
    """A variable is certain whatever it holds. A function is, if no other way leads to a guess."""
    guesses = [value for value in values if isinstance(value, Guess)]
    if any(isinstance(value, Scope) for value in values):
        return not guesses
    return not any(guess.word for guess in guesses)


def _methods(of: Scope) -> list[str]:
    return [w for w, bound in of.bindings.items() if isinstance(bound[0].value, Defined)]


def _last_word(site: Site) -> str:
    return "".join(spelling(site.expression)[-1:])


def _place(definition: Definition) -> tuple[str, int]:
    return definition.path, definition.symbol.line
