"""The outline that `repo.map` gives: the definitions that other code depends on most."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ipyrlm.core.text import one_line
from ipyrlm.sources.repos.graph.dependencies import Graph
from ipyrlm.sources.repos.syntax.parser import Symbol

DAMPING = 0.85
ROUNDS = 30
_LINE_CHARS = 120
_FOOTER_CHARS = 40


def outline(graph: Graph, paths: Sequence[str], max_chars: int) -> str:
    """Files in order of rank, each with its chosen definitions in their own order."""
    chosen: dict[str, list[Symbol]] = {}
    room = max_chars - _FOOTER_CHARS
    for path, symbol in _candidates(graph, paths):
        cost = 0 if path in chosen else len(path) + 1
        cost += len(_entry(symbol)) + 1 if symbol else 0
        if cost <= room:
            room -= cost
            chosen.setdefault(path, []).extend([symbol] if symbol else [])
        elif room < 20:
            break
    lines = []
    for path, symbols in chosen.items():
        lines += [path, *map(_entry, sorted(symbols, key=lambda symbol: symbol.line))]
    if len(chosen) < len(paths):
        lines.append(f"… and {len(paths) - len(chosen):,} more: see files()")
    return "\n".join(lines)[:max_chars]


def _entry(symbol: Symbol) -> str:
    indent = "  " if symbol.exported else "    "
    return f"{indent}{symbol.top}: {one_line(symbol.signature, _LINE_CHARS)}"


def _candidates(graph: Graph, paths: Sequence[str]) -> Iterator[tuple[str, Symbol | None]]:
    """The definitions, best first, and then every file by itself, shallowest first."""
    ranks, inflow = _ranks(graph)
    scored: list[tuple[float, str, Symbol]] = []
    for path in filter(graph.symbols.__contains__, paths):
        scored += _scored(path, graph.symbols[path], ranks[path], inflow[path])
    scored.sort(key=lambda item: (-round(item[0], 12), item[1], item[2].line))
    yield from ((path, symbol) for _, path, symbol in scored)
    yield from ((path, None) for path in sorted(paths, key=lambda path: path.count("/")))


def _scored(
    path: str, symbols: Collection[Symbol], rank: float, inflow: dict[str, float]
) -> Iterator[tuple[float, str, Symbol]]:
    """Score one file's definitions. `inflow` is the rank that arrives through each name.

    A member scores less than its class. Each further definition scores less than the one before, so
    that one large file does not fill the outline.
    """
    owners: dict[str | None, float] = {}
    seen = Counter[str | None]()
    # Overloads and the branches of an #if define one name many times.
    firsts: dict[tuple[str | None, str], Symbol] = {}
    for symbol in symbols:
        if symbol.kind != "module":
            firsts.setdefault((symbol.parent, symbol.name), symbol)
    for symbol in firsts.values():
        owner = None if symbol.exported else symbol.parent
        seen[owner] += 1
        if symbol.exported:
            score = inflow.get(symbol.name, 0) + rank / (10 * seen[owner] ** 0.5)
        elif symbol.kind in ("method", "declaration"):
            score = owners.get(owner, rank / 10) / (4 + 2 * seen[owner])
        else:
            continue
        score /= 5 if symbol.name.startswith(("_", "test")) else 1
        score /= 3 if symbol.kind in ("variable", "macro") else 1
        owners.setdefault(symbol.name, score)
        yield score, path, symbol


def _ranks(graph: Graph) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Each file's PageRank, and how much of it arrives through each of its names."""
    index = {path: number for number, path in enumerate(graph.symbols)}
    sources = np.array([index[edge.file] for edge in graph.edges], int)
    targets = np.array([index[edge.target] for edge in graph.edges], int)
    weights = np.array([edge.weight for edge in graph.edges])
    # Each file keeps a share, so that one with a single import does not hand over all its rank.
    shares = weights / (np.bincount(sources, weights, len(index))[sources] + 2)
    ranks = np.ones(len(index))
    for _ in range(ROUNDS):
        ranks = 1 + DAMPING * np.bincount(targets, ranks[sources] * shares, len(index))
    inflow: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for edge, flow in zip(graph.edges, (ranks[sources] * shares).tolist(), strict=True):
        for name in edge.names:
            inflow[edge.target][name] += flow / len(edge.names) ** 0.5
    return dict(zip(index, ranks.tolist(), strict=True)), inflow
