"""What an expression stands for, going by scopes, imports, classes and declared types.

Nothing is run, and arguments are not followed into functions. Where the way is lost the result is a
`Guess`, so that a call is left out only if it is known to mean something else.
"""

import re
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from ipyrlm.sources.repos.calls import values as known
from ipyrlm.sources.repos.calls.program import Program
from ipyrlm.sources.repos.calls.scopes import (
    ANY_ARITY,
    Binding,
    Defined,
    Definition,
    Expression,
    Import,
    Index,
    Member,
    Name,
    Scope,
    Several,
    Unary,
    Unpacked,
    is_import,
    last_word,
)
from ipyrlm.sources.repos.calls.values import (
    NOTHING,
    UNKNOWN,
    Collection,
    Getter,
    Guess,
    Instance,
    Namespace,
    Outside,
    Override,
    Record,
    Super,
    Value,
    Values,
)
from ipyrlm.sources.repos.calls.visibility import OVERLOADING, is_open, reaching
from ipyrlm.sources.repos.graph.imports import family_of, module_of

T = TypeVar("T")

_MOST_STEPS = 100
"""How deeply one expression may lead to others. Past it, the value is unknown."""
_MOST_VALUES = 32
_MOST_ANCESTORS = 64


class Resolver:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._remembered: dict[Hashable, Values] = {}
        self._lineages: dict[Scope, list[Value]] = {}
        self._steps = 0

    def values(self, expression: Expression) -> Values:
        return self._step(partial(self._values, expression), UNKNOWN)

    def member(self, value: Value, word: str, arity: int | None = None) -> Values:
        match value:
            case Instance(of, is_exact):
                overrides = NOTHING if is_exact else _one(Override(of, word))
                return self._inherited(self.lineage(of), word, arity) | overrides
            case Scope(kind="class"):
                return self._inherited(self.lineage(value), word, arity)
            case Super(of):
                # In a mixin of Python's, it is in a class that this one does not inherit from.
                is_mixin = family_of(of.path) == "python" and not hasattr(object, word)
                root = "" if is_mixin else "object"
                return self._inherited(self.lineage(of)[1:], word, arity, root)
            case Namespace():
                return self._exported(value, word) or _one(
                    value if word == "default" else Guess(word)
                )
            case Outside(family, name, kind, importer) if kind != "attribute":
                name = name if word == "default" else f"{name.removesuffix('.')}.{word}"
                if importer and (found := self._module(importer, name)):
                    return found
                # What a library's object holds may be ours, but in Go not without an assertion.
                kind = "attribute" if kind == "instance" and family != "go" else kind
                return _one(Outside(family, name, kind, importer))
            case Collection(items) if word in known.ITEM_GETTERS:
                return _one(Getter(items))
            case Collection(items) if word in ("values", "items"):
                items = items if word == "values" else _one(Record((UNKNOWN, items)))
                return _one(Getter(_one(Collection(items))))
            case Collection() | Record():
                return _one(Outside("", word, "attribute"))
        # What an unresolved import holds need not be a method.
        return _one(Guess(word, not isinstance(value, Guess) or value.is_method or not value.word))

    def called(self, expression: Expression, arity: int | None = None) -> Values:
        """Its values, with what else a call of them reaches, such as a class's constructor."""
        found = self.values(expression)
        found |= _union(self._default(v) for v in found if isinstance(v, Namespace))
        for value in found:
            if isinstance(value, Super) or (isinstance(value, Scope) and value.kind == "class"):
                found |= {v for v in self._constructors(value, arity) if isinstance(v, Scope)}
        return found

    def _constructors(self, value: Scope | Super, arity: int | None) -> Values:
        of = value.of if isinstance(value, Super) else value
        lineage = self.lineage(of)[isinstance(value, Super) :]
        if word := known.CONSTRUCTORS.get(family_of(of.path)):
            return self._inherited(lineage, word, None, "object")
        first = lineage[0] if lineage else None
        if isinstance(first, Scope) and first.definition:
            return self._own(
                first, first.definition.symbol.name, ANY_ARITY if arity is None else arity
            )
        return NOTHING

    def lineage(self, of: Scope) -> list[Value]:
        """A class and its ancestors, in the order in which a member is sought."""
        if of not in self._lineages:
            self._lineages[of] = [of]  # For a class that is its own ancestor.
            self._lineages[of] = [of, *self._step(partial(self._ancestors, of), [*UNKNOWN])]
        return self._lineages[of]

    def has_member(self, of: Scope, word: str) -> bool:
        """Whether a class has this member, or may inherit it from outside."""
        lineage = self.lineage(of)
        return any(not isinstance(c, Scope) or self._own(c, word, None) for c in lineage)

    def _values(self, expression: Expression) -> Values:
        match expression:
            case Name():
                return self._look_up(expression)
            case Member(of, word) if last_word(of) == "cls":  # It may be a subclass.
                classes = [v for v in self.values(of) if isinstance(v, Scope)]
                return self._map(of, lambda v: self.member(v, word)) | {
                    Override(c, word) for c in classes
                }
            case Member(of, word, arity):
                return self._map(of, lambda value: self.member(value, word, arity))
            case Defined(scope):
                return _one(scope)
            case Import(path, module):
                return self._module(path, module) or self._not_here(path, module)
            case Unary("instance", of):
                return self.instances(of)
            case Unary("call", of):
                return self._map(of, self._result)
            case Unary("super", of):
                return self._map(of, lambda v: _one(Super(v)) if isinstance(v, Scope) else UNKNOWN)
            case Unary("each", of):
                return self._map(of, lambda value: self._item(value, is_iterated=True))
            case Unary("enter", of):
                return self._map(of, self._entered)
            case Index(of):
                return self._map(of, self._item)
            case Unpacked(of, place):
                return self._map(of, lambda value: self._part(value, place))
            case Several("either", parts):
                return _held(_union(map(self.values, parts)))
            case Several("tuple", parts):
                return _one(Record(tuple(_held(self.values(part)) for part in parts)))
            case Several("literal"):
                return _one(Outside("", "", "instance"))
        return UNKNOWN

    def _map(self, expression: Expression, step: Callable[[Value], Values]) -> Values:
        found = [v for v in self.values(expression) if not isinstance(v, Definition | Override)]
        return _union(map(step, found if 0 < len(found) <= _MOST_VALUES else UNKNOWN))

    def _once(self, key: Hashable, find: Callable[[], Values]) -> Values:
        if key not in self._remembered:
            self._remembered[key] = NOTHING  # What depends on itself adds nothing to itself.
            try:
                self._remembered[key] = self._step(find, UNKNOWN)
            except BaseException:
                del self._remembered[key]
                raise
        return self._remembered[key]

    def _step(self, find: Callable[[], T], too_deep: T) -> T:
        if self._steps > _MOST_STEPS:
            return too_deep
        self._steps += 1
        try:
            return find()
        finally:
            self._steps -= 1

    # Names.

    def _look_up(self, name: Name) -> Values:
        word, family = name.word, family_of(name.scope.path)
        is_deferred = False  # Whether a function's body lies between the name and the scope.
        for scope in name.scope.chain():
            if scope.kind == "class" and family in OVERLOADING:
                for each in self.lineage(scope):
                    if isinstance(each, Scope) and (found := self._own(each, word, name.arity)):
                        return found | {Override(scope, word)}
            elif is_open(scope, is_deferred) and (
                bindings := reaching(scope, word, name.position, name.arity, is_deferred)
            ):
                return self._bound(bindings)
            is_deferred |= scope.kind in ("function", "lambda") and name.position >= scope.body
        return self._once((scope, word, name.arity), lambda: self._global(scope, word, name.arity))

    def _global(self, top: Scope, word: str, arity: int | None) -> Values:
        """A name that its own file does not bind."""
        family = family_of(top.path)
        if family == "go" and (found := self._exported(Namespace("go", module_of(top.path)), word)):
            return found
        if family != "js" and (found := self._by_wildcard(top, word, arity)):
            return found
        if family == "java" and (found := self._module(top.path, f".{word}")):
            return found
        if family == "c" and (found := self._linked(top, word)):
            return found
        if word in known.BUILT_IN.get(family, ()) or (family == "java" and word[:1].isupper()):
            return _one(Outside(family, word))
        return _one(Guess(word))

    def _linked(self, top: Scope, word: str) -> Values:
        """In C, the only class of this name, or the only function if a header declares it."""
        named = self.program.named(word, "c")
        included = [v for each in top.wildcards for v in self.values(each)]
        headers = {v.module for v in included if isinstance(v, Namespace)} | {module_of(top.path)}
        is_declared = any(
            d.symbol.kind == "declaration" and module_of(d.path) in headers for d in named
        )
        kinds = ("class", "function") if is_declared else ("class",)
        found = [
            d
            for d in named
            if d.symbol.kind in kinds and not d.symbol.signature.startswith("static ")
        ]
        return self._defined(found) if len(found) == 1 else NOTHING

    def _bound(self, bindings: Sequence[Binding]) -> Values:
        return _union(self._once(each, partial(self._value_of, each)) for each in bindings)

    def _value_of(self, binding: Binding) -> Values:
        found = self.values(binding.value)
        if not is_import(binding.value):
            found = _held(found)
            if UNKNOWN & found and not binding.is_declared:
                declared = [b for b in binding.scope.bindings[binding.word] if b.is_declared]
                found = self._bound(declared[:1]) or found
        return found | {binding.variable} if binding.variable else found

    def _defined(self, definitions: Iterable[Definition]) -> Values:
        found: set[Value] = set()
        for definition in definitions:
            if definition.symbol.kind == "variable":
                top = self.program.file(definition.path).top
                found |= self._bound(top.bindings.get(definition.symbol.name, ()))
            elif scope := self.program.scope(definition):
                found.add(scope)
        return frozenset(found)

    # Modules.

    def _module(self, path: str, imported: str) -> Values:
        """What an import means, or nothing if that is not in the repository."""
        return self._once((path, imported), lambda: self._find_module(path, imported))

    def _find_module(self, path: str, imported: str) -> Values:
        family, modules = family_of(path), self.program.modules
        module = modules.resolve(path, imported)
        if module is None or not modules.files(family, module):
            return NOTHING
        if family == "python" and (first := imported.partition(".")[0]) in sys.stdlib_module_names:
            # Only a file at the top, or beside the importer, hides the standard library's.
            folder = tuple(path.split("/")[:-1])
            if module[:1] != (first,) and module[: len(folder) + 1] != (*folder, first):
                return NOTHING
        found = _one(Namespace(family, module))
        if family in ("python", "java", "rust"):
            # The last words may name something in the module, as they always do in Java.
            words = [w for w in re.findall(r"\w+", imported) if w not in ("crate", "self", "super")]
            if module and module[-1] in words:
                words = words[len(words) - words[::-1].index(module[-1]) - (family == "java") :]
            elif not imported.startswith((".", "crate", "self", "super")):
                words = words[1:]
            for word in words:
                found = _union(self._within(value, word) for value in found)
        return found

    def _within(self, value: Value, word: str) -> Values:
        """A further word of an import."""
        return (
            self._exported(value, word)
            if isinstance(value, Namespace)
            else self.member(value, word)
        )

    def _not_here(self, path: str, imported: str) -> Values:
        family, words = family_of(path), re.findall(r"[\w-]+", imported)
        if family in ("python", "java"):
            return _one(Outside(family, imported, importer=path))
        # A build tool may give one of the repository's own folders a name that we cannot follow.
        is_unsure = family != "go" or not self.program.go_modules
        if is_unsure and any((family, word) in self.program.folders for word in words):
            return _one(Guess(words[-1]))
        if family == "rust" and words[:1] not in (["std"], ["core"], ["alloc"]):
            return _one(Guess(words[-1] if words else ""))
        return _one(Outside(family, ".".join(words)))

    def _exported(self, namespace: Namespace, word: str) -> Values:
        inner = Namespace(namespace.family, (*namespace.module, word))
        found = self._once((namespace, word), partial(self._find_export, namespace, word))
        return found or (
            _one(inner) if self.program.modules.files(inner.family, inner.module) else NOTHING
        )

    def _find_export(self, namespace: Namespace, word: str) -> Values:
        family, module = namespace.family, namespace.module
        if family == "go":
            return self._defined(
                d for d in self.program.in_go_package(module, word) if d.symbol.exported
            )
        tops = [file.top for file in self.program.files(self.program.modules.files(family, module))]
        if bindings := [b for top in tops for b in reaching(top, word, top.end, None)]:
            return self._bound(bindings)
        found = _union(self._by_wildcard(top, word, None) for top in tops)
        if not found and family == "js" and word != "default":
            found = _union(self.member(value, word) for value in self._default(namespace))
        return found

    def _default(self, namespace: Namespace) -> Values:
        """What a JavaScript module exports as a whole, perhaps by passing on another's."""

        def find() -> Values:
            whole = _held(self._exported(namespace, "default"))
            return _union(self._default(v) if isinstance(v, Namespace) else _one(v) for v in whole)

        return self._once(namespace, find)

    def _by_wildcard(self, top: Scope, word: str, arity: int | None) -> Values:
        for wildcard in top.wildcards:
            for value in self.values(wildcard):
                found = NOTHING
                if isinstance(value, Namespace):
                    found = self._exported(value, word)
                elif isinstance(value, Scope):
                    found = self._own(value, word, arity)
                elif isinstance(value, Outside) and value.importer:
                    found = self._module(value.importer, f"{value.name}.{word}")
                if found:
                    return found
        return NOTHING

    # Classes.

    def _ancestors(self, of: Scope) -> list[Value]:
        lines = [
            self.lineage(value.of) if isinstance(value, Instance) else [value]
            for base in of.bases
            for value in sorted(self.instances(base), key=_order)
        ]
        # A shared ancestor comes after all that inherit from it.
        found = list(dict.fromkeys(each for line in lines[::-1] for each in line[::-1]))[::-1]
        if family_of(of.path) == "go":  # What a struct embeds itself hides what those embed.
            found = list(dict.fromkeys([*(line[0] for line in lines), *found]))
        return found if len(found) <= _MOST_ANCESTORS else [*found[:_MOST_ANCESTORS], *UNKNOWN]

    def _inherited(
        self, lineage: Sequence[Value], word: str, arity: int | None, root: str = ""
    ) -> Values:
        """`root` names the class outside that has the member, if none of the lineage does."""
        empty: Values = NOTHING
        for each in lineage:
            if isinstance(each, Scope):
                found = self._own(each, word, arity)
                if not all(isinstance(value, Definition) for value in found):
                    return found | empty
                empty |= found  # It is only set to null here, and an ancestor may say more.
        if empty:
            return empty
        others = [
            each
            for each in lineage
            if not isinstance(each, Scope)
            and not (isinstance(each, Outside) and each.word in known.EMPTY_BASES)
        ]
        if others:
            return _union(self.member(each, word) for each in others)
        return _one(Outside("", f"{root}.{word}") if root else Guess(word, is_method=True))

    def _own(self, of: Scope, word: str, arity: int | None) -> Values:
        """A member that a class itself defines."""
        bindings, family = reaching(of, word, of.end, arity), family_of(of.path)
        found = self._bound([b for b in bindings if b.is_declared] or bindings)
        if of.definition and family in ("go", "rust", "c"):  # Methods are written elsewhere.
            if family == "go":
                named = self.program.in_go_package(module_of(of.path), word)
            else:
                named = self.program.named(word, family)
            methods = [d for d in named if d.symbol.parent == of.definition.symbol.name]
            methods = [d for d in methods if d.symbol.kind == "method"]
            here = [d for d in methods if d.path == of.path and family != "go"]
            found |= self._defined(here or methods)
        getters = {v for v in found if isinstance(v, Scope) and v.is_property}
        if getters:
            defined = {getter.definition for getter in getters if getter.definition}
            return found - getters | defined | _union(map(self._result, getters))
        return found

    # Types.

    def instances(self, declared: Expression) -> Values:
        """The values that have a declared type."""
        match declared:
            case Several("either", parts):
                return _union(map(self.instances, parts))
            case Several("tuple", parts):
                return _one(Record(tuple(map(self.instances, parts))))
            case Several("literal"):
                return self.values(declared)
            case Unary("array", of):
                return _one(Collection(self.instances(of)))
            case Index(of, arguments) if arguments:
                return self._map(of, lambda generic: self._applied(generic, arguments))
        return self._map(declared, _instance)

    def _applied(self, generic: Value, arguments: Sequence[Expression]) -> Values:
        word = generic.word if isinstance(generic, Outside) else ""
        is_java = isinstance(generic, Outside) and generic.family == "java"
        if is_java and word == "Optional":
            return _one(Collection(self.instances(arguments[0])))
        if word in known.WRAPPERS or word == "Annotated":
            return _union(map(self.instances, arguments[: 1 if word == "Annotated" else None]))
        if word in known.SEQUENCES:
            return _one(Collection(self.instances(arguments[0])))
        if word in known.MAPPINGS:
            return _one(Collection(self.instances(arguments[-1]), is_mapping=True))
        if word in ("tuple", "Tuple"):
            return _one(Record(tuple(map(self.instances, arguments))))
        if word in ("type", "Type"):
            found = self.instances(arguments[0])
            return frozenset(v.of if isinstance(v, Instance) else Guess() for v in found)
        # An unknown container may pass calls on to what it holds, as a proxy does.
        return _instance(generic) if is_java or word in ("", *known.EMPTY_BASES) else UNKNOWN

    def _result(self, called: Value) -> Values:
        match called:
            case Scope(kind="class"):
                return _one(Instance(called, is_exact=True))
            case Scope():
                return self._once(called, lambda: self._returned(called)) or UNKNOWN
            case Getter(result):
                return result
            case Namespace("js"):
                return _union(map(self._result, self._default(called))) or UNKNOWN
            # A capital marks a class, or in Go any function of a library.
            case Outside(_, name) if called.word[:1].isupper() or name in known.PYTHON_TYPES:
                return _instance(called)
        return UNKNOWN

    def _returned(self, function: Scope) -> Values:
        declared = self.instances(function.result) if function.result else UNKNOWN
        if declared != UNKNOWN or not function.returned:
            return declared
        return _held(_union(map(self.values, function.returned)))

    def _entered(self, value: Value) -> Values:
        if isinstance(value, Outside):
            return _one(value)
        methods = self.member(value, "__enter__")
        return _union(self._result(v) for v in methods if not isinstance(v, Override | Definition))

    def _item(self, value: Value, is_iterated: bool = False) -> Values:
        if isinstance(value, Instance) and family_of(value.of.path) == "go":
            value = self.lineage(value.of)[-1]
        if isinstance(value, Collection) and not (is_iterated and value.is_mapping):
            return value.items
        return _one(value) if isinstance(value, Scope) and not is_iterated else UNKNOWN

    def _part(self, value: Value, place: int) -> Values:
        if isinstance(value, Record):
            return value.parts[place] if place < len(value.parts) else UNKNOWN
        # In Go, `x, ok := …` gives x the value.
        is_go = isinstance(value, Instance) and family_of(value.of.path) == "go" and place == 0
        is_go |= isinstance(value, Outside) and value.family == "go"
        return _one(value) if is_go else self._item(value, is_iterated=True)


def _instance(value: Value) -> Values:
    if isinstance(value, Scope) and value.kind == "class":
        return _one(Instance(value))
    if isinstance(value, Outside) and value.word not in known.ANY_TYPES | {"Self"}:
        return _one(Outside(value.family, value.name, "instance"))
    return UNKNOWN


def _held(found: Values) -> Values:
    """Values as another variable holds them, which is not the one that they were read from."""
    return frozenset(value for value in found if not isinstance(value, Definition))


def _order(value: Value) -> tuple[str, int]:
    return (value.of.path, value.of.start) if isinstance(value, Instance) else ("", 0)


def _one(value: Value) -> Values:
    return frozenset([value])


def _union(groups: Iterable[Values]) -> Values:
    return NOTHING.union(*groups)
