"""Which of a scope's bindings a name may refer to."""

from ipyrlm.sources.repos.calls.scopes import ANY_ARITY, Binding, Defined, Scope, is_import
from ipyrlm.sources.repos.graph.imports import family_of

OVERLOADING = ("java", "c")
"""The families in which definitions share a name, and a member needs no `this`."""


def reaching(
    scope: Scope, word: str, position: int, arity: int | None, is_deferred: bool = False
) -> list[Binding]:
    """The bindings of a name in one scope that may be in effect at a position.

    `is_deferred` means that the position is in a function, which may run at any later time.
    """
    if not (bindings := scope.bindings.get(word)):
        return []
    family = family_of(scope.path)
    if family == "java":
        bindings = [binding for binding in bindings if _fits(binding, arity)]
    if family in OVERLOADING and scope.kind in ("class", "file"):
        return bindings
    bindings = [b for b in bindings if not b.is_bounded or b.start <= position < b.end]
    if is_deferred and scope.kind == "file":  # By then the whole module has run.
        position = scope.end
    found, since = [], -1
    for binding in reversed(bindings):
        if binding.start <= position:
            found.append(binding)
            if binding.start < binding.end >= position:
                since = binding.start
                break
    # A later binding is in effect on a loop's next turn, unless each turn sets the name afresh.
    loops = scope.nearest("function", "lambda").loops if len(found) < len(bindings) else ()
    ends = [loop.stop for loop in loops if position in loop and loop.start >= since]
    until = scope.end if is_deferred else max(ends, default=position)
    found += [b for b in bindings if position < b.start <= until]
    if scope.kind == "class":  # A method may set a field at any time.
        return list(dict.fromkeys(found + [b for b in bindings if b.start == b.end]))
    if found or scope.kind == "file":
        return found or bindings
    # A function may be called above its definition.
    return [b for b in bindings if family != "python" and isinstance(b.value, Defined)]


def is_open(scope: Scope, is_deferred: bool) -> bool:
    """Whether its names can be used bare. `is_deferred` means from a function within it."""
    if scope.kind != "class" or scope.is_namespace:
        return True
    return family_of(scope.path) == "python" and not is_deferred


def _fits(binding: Binding, arity: int | None) -> bool:
    """In Java a method and a variable may have one name, and only a method is called."""
    value = binding.value
    if arity == ANY_ARITY or is_import(value):
        return True
    if isinstance(value, Defined) and value.scope.kind == "function":
        return arity is not None and value.scope.arity in (arity, None)
    return arity is None
