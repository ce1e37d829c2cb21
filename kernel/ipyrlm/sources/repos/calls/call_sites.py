"""The calls that are worth resolving to find some definitions' callers.

They are those spelled with a definition's name, or with another name that leads to it: an alias, a
variable that holds it, or a class that inherits it as its constructor.
"""

from collections.abc import Iterator

from ipyrlm.sources.gaps import note
from ipyrlm.sources.repos.calls.resolver import Resolver
from ipyrlm.sources.repos.calls.scopes import (
    Binding,
    Defined,
    Definition,
    Expression,
    File,
    Import,
    Index,
    Several,
    Site,
    Unary,
    Unpacked,
    last_word,
)
from ipyrlm.sources.repos.calls.values import CONSTRUCTORS, definitions_in
from ipyrlm.sources.repos.graph.imports import module_of


def possible_calls(
    resolver: Resolver, targets: set[Definition], most_files: int | None
) -> Iterator[Site]:
    """There are none, and that is noted, if over `most_files` would have to be parsed."""
    program, constructors = resolver.program, set(CONSTRUCTORS.values())
    words = {target.symbol.name for target in targets}
    words |= {t.symbol.parent or "" for t in targets if t.symbol.name in constructors}
    # Nearly every file has a constructor, and one that calls a target's names its class too.
    pending, paths = words - constructors - {""}, set[str]()
    while pending:
        paths.update(program.containing(pending))
        if most_files is not None and len(paths) > most_files:
            note(
                f"Some callers were not followed further: their names are in over {most_files:,} "
                "files. Ask for the callers of those that matter."
            )
            return
        pending = set()
        for binding in (b for file in program.files(sorted(paths)) for b in file.bindings):
            is_shared = binding.scope.kind in ("file", "class")
            if not (is_shared and _is_alias(binding, words)):
                continue
            if targets.isdisjoint(definitions_in(resolver.called(binding.value))):
                continue
            if binding.word == "default":  # It is imported by its module's name alone.
                pending.update({*module_of(binding.scope.path)[-1:]} - words)
            elif binding.word not in words:
                pending.add(binding.word)
            words |= {binding.word, *pending}
    for file in program.files(sorted(paths)):
        yield from spelled_calls(file, words | {"cls", ""})


def spelled_calls(file: File, words: set[str]) -> list[Site]:
    """The calls in a file of any of these names, or of what the file binds to one of them."""
    words = set(words)
    for binding in sorted(file.bindings, key=lambda binding: binding.start):
        if _is_alias(binding, words):
            words.add(binding.word)
    return [site for site in file.calls if last_word(site.expression) in words]


def _is_alias(binding: Binding, words: set[str]) -> bool:
    return not words.isdisjoint(filter(None, _origins(binding.value)))


def _origins(value: Expression) -> Iterator[str]:
    """The names that a binding of this value may be another name for."""
    match value:
        case Several("either", parts) | Unpacked(Several("tuple", parts)):
            yield from (word for part in parts for word in _origins(part))
        case Unary("instance", Index(of, arguments)) if last_word(of) in ("type", "Type"):
            yield from (word for argument in arguments for word in _origins(argument))
        case Unary("instance", Several() as union):
            yield from (w for part in union.parts for w in _origins(Unary("instance", part)))
        case Defined(scope):
            yield from (last_word(b.of if isinstance(b, Index) else b) for b in scope.bases)
            yield scope.definition.symbol.name if scope.definition else ""
        case Import():
            yield "default"
        case _:
            yield last_word(value)
