"""From the name that a user gives to its definitions, its callers and its uses."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources.repos.calls.call_graph import CallGraph, Edge, Targets
from ipyrlm.sources.repos.calls.reader import TYPES, Reader
from ipyrlm.sources.repos.calls.scopes import ANY_ARITY, Definition
from ipyrlm.sources.repos.calls.values import Namespace, Value, definitions_in
from ipyrlm.sources.repos.graph.imports import family_of, module_of
from ipyrlm.sources.repos.syntax import names

_MOST_FILES_FOR_A_HINT = 300


def definitions(graph: CallGraph, name: str) -> list[Definition]:
    """Those that `symbols` finds, or else what a class inherits or a module exports by the name."""
    program, (*qualifier, word) = graph.program, names.words_of(name)
    found = names.definitions(program.texts, program.outlines, program.paths, name)
    if found or not qualifier or "*" in name:
        return [Definition(*each) for each in found]
    holders: list[Value | None] = [
        program.scope(each)
        for each in definitions(graph, ".".join(qualifier))
        if each.symbol.kind in TYPES
    ]
    holders += {
        Namespace(family_of(path), module_of(path))
        for path in program.paths
        if list(module_of(path)[-len(qualifier) :]) == qualifier
    }
    holders += [
        Namespace("go", folder)
        for module, folder in program.go_modules.items()
        if qualifier[-1] in module.split("/")[-2:]
    ]
    values = [v for each in holders if each for v in graph.resolver.member(each, word, ANY_ARITY)]
    own = definitions_in(values)
    own = {each for each in own if each.symbol.name == word} or own
    return sorted(own, key=lambda each: (each.path, each.symbol.line))


def calls_of(graph: CallGraph, name: str) -> Iterable[Edge]:
    found, words = definitions(graph, name), names.words_of(name)
    outside = [] if found and len(words) == 1 else list(graph.calls_by_spelling(words, bool(found)))
    if not found and not outside:
        raise unknown(graph, name)
    return [*graph.calls_of(found), *outside]


def uses(graph: CallGraph, name: str, paths: Sequence[str]) -> names.Mentions:
    """For each file, the line and role of each mention that may mean a qualified name."""
    words, targets = names.words_of(name), Targets(definitions(graph, name))
    found = {path: list(_uses(graph, path, words, targets)) for path in paths}
    if not targets.all and not any(found.values()):
        # A name is known if it is used anywhere, although it is not in these files.
        others = sorted({*graph.program.containing(words[-1:])} - {*paths})
        if not any(any(_uses(graph, path, words, targets)) for path in others):
            raise unknown(graph, name)
    return found


def _uses(
    graph: CallGraph, path: str, words: Sequence[str], targets: Targets
) -> Iterator[tuple[int, str]]:
    [document] = graph.program.texts.documents([path])
    for site, role in Reader(path, document.text or "").mentions(words[-1]):
        values = graph.resolver.values(site.expression)
        ours = graph.edges_to(site, values, targets)
        if any(ours) or any(graph.spelled(site, words, bool(targets.all))):
            yield site.line, role


def unknown(graph: CallGraph, name: str) -> SourceError:
    """The error for a name that has no definition, with the nearest names that have one."""
    program, (*qualifier, word) = graph.program, names.words_of(name)
    # A misspelled name most likely has one half right.
    half = max(len(word) // 2, 1)
    clues = [word, *qualifier[-1:], word[:half], word[half:]]
    found = (names.files_containing(program.texts, program.paths, [clue]) for clue in clues)
    paths = list(dict.fromkeys(path for each in found for path in each))
    near: dict[str, set[str]] = {}
    for _, outline in program.outlines.of(sorted(paths[:_MOST_FILES_FOR_A_HINT])):
        for symbol in outline.symbols:
            near.setdefault(symbol.name, set()).add(names.full_name(symbol))
    similar = [full for own in get_close_matches(word, near) for full in sorted(near[own])]
    similar = get_close_matches(name, similar, cutoff=0)
    hint = f"Did you mean {' or '.join(map(repr, similar))}?" if similar else "See symbols()."
    return SourceError(f"{one_line(repr(name), 100)} is not defined here. {hint}")
