"""The outline that `repo.map` gives: entry points and central types first.

A definition scores by how many files use it, how much there is to it, and how near it is to an
entry point. A method scores a share of its type's score.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ipyrlm.core.text import one_line
from ipyrlm.sources.repos.graph.dependencies import MEMBERS, Graph
from ipyrlm.sources.repos.graph.entry_points import EntryPoints
from ipyrlm.sources.repos.graph.file_roles import is_product
from ipyrlm.sources.repos.graph.imports import family_of
from ipyrlm.sources.repos.syntax.parser import Symbol

_SIGNATURE_CHARS = 64
_FOOTER_CHARS = 40
_MOST_MISFITS = 20
_DECORATOR = re.compile(r"@[\w.]+(\([^()]*\))? ")
_PUBLIC = re.compile(r"\bpub(lic)? ")
_INTERNAL = re.compile(r"(^|/)(internal/|_[^_]|(utils?|helpers?|compat)[./])|\.d\.[cm]?ts$")
"""Files that serve the rest, and TypeScript's declarations, which repeat it."""

Scored = tuple[float, str, Symbol]


def outline(graph: Graph, paths: Sequence[str], max_chars: int) -> str:
    """Files in order of rank, each with its chosen definitions in their own order."""
    chosen: dict[str, list[Symbol]] = {}
    room, misfits = max_chars - _FOOTER_CHARS, 0
    for path, symbol in _candidates(graph, paths):
        cost = 0 if path in chosen else len(path) + 1
        cost += len(_entry(symbol)) + 1 if symbol else 0
        if cost <= room:
            room -= cost
            chosen.setdefault(path, []).extend([symbol] if symbol else [])
        elif room < 20 or (misfits := misfits + 1) > _MOST_MISFITS:
            break
    lines = []
    for path, symbols in chosen.items():
        lines += [path, *map(_entry, sorted(symbols, key=lambda symbol: symbol.line))]
    if len(chosen) < len(paths):
        lines.append(f"… and {len(paths) - len(chosen):,} more: see files()")
    return "\n".join(lines)[:max_chars]


def _entry(symbol: Symbol) -> str:
    # Go's methods are not inside their type, and would seem to belong to the line above.
    indent = "  " if symbol.exported or symbol.signature.startswith("func ") else "    "
    return f"{indent}{symbol.top}: {_shortened(symbol.signature)}"


def _shortened(signature: str) -> str:
    """A long signature loses its decorators, and then its last parameters."""
    while len(signature) > _SIGNATURE_CHARS and (decorator := _DECORATOR.match(signature)):
        signature = signature[decorator.end() :]
    if (
        len(signature) > _SIGNATURE_CHARS
        and (end := signature.rfind(", ", 0, _SIGNATURE_CHARS)) > 0
    ):
        return f"{signature[:end]}, …"
    return one_line(signature, _SIGNATURE_CHARS + 24)


def _candidates(graph: Graph, paths: Sequence[str]) -> Iterator[tuple[str, Symbol | None]]:
    """The product's definitions, best first, then the others, and then every file by itself."""
    ranking, code = _Ranking(graph), list(filter(graph.symbols.__contains__, paths))
    for wanted in (True, False):
        scored = ranking.scores([path for path in code if is_product(path) == wanted])
        scored.sort(key=lambda item: -item[0])
        yield from ((path, symbol) for _, path, symbol in scored)
    yield from ((path, None) for path in sorted(paths, key=lambda path: path.count("/")))


class _Ranking:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._entries = graph, EntryPoints(graph)
        self._users = Counter((edge.target, name) for edge in graph.edges for name in edge.names)
        self._top: dict[str, int] = {}
        """For each language, how deep the product's outermost files are."""
        for path in filter(is_product, graph.symbols):
            family, depth = family_of(path), path.count("/")
            self._top[family] = min(depth, self._top.get(family, depth))
        self._nearness = self._near_entry_points()

    def scores(self, paths: Sequence[str]) -> list[Scored]:
        members: dict[tuple[object, str | None], list[tuple[str, Symbol]]] = defaultdict(list)
        owners: list[tuple[str, str, list[Symbol]]] = []
        for path in paths:
            # Go and C++ define a type's methods in any file of its folder.
            scope = path.rpartition("/")[0] if family_of(path) in ("go", "c") else path
            owners.append((path, scope, own := []))
            for symbol in _distinct(self._graph.symbols[path]):
                if symbol.exported:
                    own.append(symbol)
                elif symbol.kind in MEMBERS:
                    members[scope, symbol.parent].append((path, symbol))
        found: list[Scored] = []
        for path, scope, own in owners:
            weight, family = self._weight(path), family_of(path)
            merits = [
                (
                    self._merit(path, family, symbol, len(members.get((scope, symbol.name), ()))),
                    symbol,
                )
                for symbol in own
            ]
            merits.sort(key=lambda item: -item[0])
            # Each further definition counts for less, so that one file does not fill the outline.
            for place, (merit, symbol) in enumerate(merits):
                found.append((score := weight * merit / (1 + place / 4), path, symbol))
                if methods := members.pop((scope, symbol.name), None):
                    found += self._methods(score, methods)
        found += [(0, path, symbol) for rest in members.values() for path, symbol in rest]
        return self._with_programs_first(found)

    def _with_programs_first(self, found: list[Scored]) -> list[Scored]:
        """The first program comes near the top. There may be many, so each further one is lower."""
        best = max((score for score, _, _ in found), default=0)
        programs = [
            (not self._entries.is_declared(path, symbol), path.count("/"), number)
            for number, (_, path, symbol) in enumerate(found)
            if self._entries.is_program(path, symbol)
        ]
        for place, (is_undeclared, _, number) in enumerate(sorted(programs), 1):
            score, path, symbol = found[number]
            found[number] = max(score, best / place**2 / (4 if is_undeclared else 1)), path, symbol
        return found

    def _merit(self, path: str, family: str, symbol: Symbol, methods: int) -> float:
        key = path, symbol.name
        near = self._nearness.get(key, 0)
        substance = 1 + min(methods, 40) + min(symbol.end_line - symbol.line, 200) / 20
        if symbol.kind != "variable":  # A package's interface matters, however little code it has.
            substance += 10 * near**2
        merit: float = ((0.5 + self._users.get(key, 0)) * substance) ** 0.5
        return merit * (1 + 3 * near) * _visibility(family, symbol)

    def _methods(self, score: float, methods: list[tuple[str, Symbol]]) -> Iterator[Scored]:
        """What runs when the object is called comes first, and then what other files use."""
        called = self._entries.run_when_called(methods)

        def merit(method: tuple[str, Symbol]) -> float:
            path, symbol = method
            if symbol.name in (symbol.parent, "constructor"):  # It would repeat its class's line.
                return 0
            uses = self._graph.member_uses[path][symbol.name]
            length = min(symbol.end_line - symbol.line, 100)
            return float(
                (0.2 + uses) * (1 + length / 20) * _visibility(family_of(path), symbol) ** 3
            )

        methods.sort(key=lambda method: (method[1].name not in called, -merit(method)))
        for place, (path, symbol) in enumerate(methods):
            yield score * 0.6 / (1 + place), path, symbol

    def _weight(self, path: str) -> float:
        depth = path.count("/") - self._top.get(family_of(path), 0)
        return 0.8 ** max(depth, 0) * (0.3 if _INTERNAL.search(path) else 1)

    def _near_entry_points(self) -> dict[tuple[str, str], float]:
        """1 for a name that an outermost entry point defines or uses, and half for each step on."""
        reached = self._entries.prominence()
        nearness = {
            (path, symbol.name): near
            for path, near in reached.items()
            for symbol in self._graph.symbols[path]
        }
        for _ in range(3):
            further: dict[str, float] = {}
            for edge in self._graph.edges:
                if near := reached.get(edge.file):
                    further[edge.target] = max(near / 2, further.get(edge.target, 0))
                    for key in ((edge.target, name) for name in edge.names):
                        nearness[key] = max(near, nearness.get(key, 0))
            reached = further
        return nearness


def _distinct(symbols: Sequence[Symbol]) -> Iterator[Symbol]:
    """Overloads and the branches of an #if define one name many times. The longest is kept."""
    longest: dict[tuple[str | None, str], Symbol] = {}
    for symbol in symbols:
        other = longest.setdefault((symbol.parent, symbol.name), symbol)
        if other is not symbol and symbol.end_line - symbol.line > other.end_line - other.line:
            longest[symbol.parent, symbol.name] = symbol
    return (symbol for symbol in longest.values() if symbol.kind != "module")


def _visibility(family: str, symbol: Symbol) -> float:
    match family:
        case "go":
            is_public = symbol.name[:1].isupper()
        case "java" | "rust":
            is_public = symbol.kind == "declaration" or bool(_PUBLIC.search(symbol.signature))
        case _:
            is_public = not (symbol.name[:1] in "_#" or symbol.signature.startswith("private "))
    return 1 if is_public else 0.3
