"""A file as the resolver sees it: nested scopes, the names that they bind, and its calls.

Types are expressions too, so that every language fits the same few forms.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from ipyrlm.sources.repos.syntax.parser import Symbol

ANY_ARITY = -1


class Definition(NamedTuple):
    path: str
    symbol: Symbol


class Expression(Struct, frozen=True):
    """By itself, one of which nothing is known."""


class Name(Expression, frozen=True):
    word: str
    scope: "Scope"
    position: int
    arity: int | None = None
    """The number of arguments, where it chooses among overloads."""


class Member(Expression, frozen=True):
    of: Expression
    word: str
    arity: int | None = None


class Import(Expression, frozen=True):
    path: str
    module: str


class Defined(Expression, frozen=True):
    scope: "Scope"


class Unary(Expression, frozen=True):
    form: str
    """One of "call", "instance" (of a type), "super", "each", "enter", or the type "array"."""
    of: Expression


class Index(Expression, frozen=True):
    """An item of a collection, or a generic type."""

    of: Expression
    arguments: tuple[Expression, ...]


class Unpacked(Expression, frozen=True):
    of: Expression
    place: int


class Several(Expression, frozen=True):
    form: str
    """One of "either" (of none at all, for null), "tuple" or "literal"."""
    parts: tuple[Expression, ...] = ()


@dataclass(eq=False, slots=True)
class Binding:
    word: str
    scope: "Scope"
    value: Expression
    is_declared: bool
    """Its value is an instance of a declared type."""
    start: int
    """Where it takes effect."""
    end: int
    """The end of its block. Until there, it hides earlier bindings."""
    variable: Definition | None = None
    """What it defines, if it is a field or a module's variable."""
    is_bounded: bool = False
    """It has no effect past `end`, as when a branch has tested the type."""


ScopeKind = Literal["file", "class", "function", "lambda", "block", "branch"]


@dataclass(eq=False, slots=True, repr=False)
class Scope:
    """A lambda has no `this` of its own, and a branch has no names of its own."""

    kind: ScopeKind
    path: str
    start: int
    body: int
    end: int
    definition: Definition | None = None
    outer: "Scope | None" = None
    bindings: dict[str, list[Binding]] = field(default_factory=dict)
    loops: list[range] = field(default_factory=list)
    wildcards: list[Expression] = field(default_factory=list)
    bases: list[Expression] = field(default_factory=list)
    result: Expression | None = None
    """The declared type of what it returns."""
    returned: list[Expression] = field(default_factory=list)
    owner: Expression | None = None
    """The class of a method."""
    arity: int | None = None
    is_property: bool = False

    @property
    def is_namespace(self) -> bool:
        return self.definition is not None and self.definition.symbol.kind == "module"

    def chain(self) -> list["Scope"]:
        """This scope and those around it, the innermost first."""
        chain = [self]
        while outer := chain[-1].outer:
            chain.append(outer)
        return chain

    def nearest(self, *kinds: ScopeKind) -> "Scope":
        """The innermost scope of one of these kinds, or else the file's."""
        scope = self
        while scope.kind not in kinds and scope.outer:
            scope = scope.outer
        return scope


class Site(NamedTuple):
    """A place where something is called or mentioned."""

    line: int
    position: int
    expression: Expression
    scope: Scope
    arity: int | None = None


class File(NamedTuple):
    top: Scope
    scopes: dict[Definition, Scope]
    bindings: list[Binding]
    calls: list[Site]


def is_import(expression: Expression) -> bool:
    return isinstance(expression.of if isinstance(expression, Member) else expression, Import)


def last_word(expression: Expression) -> str:
    return expression.word if isinstance(expression, Name | Member) else ""


def spelling(expression: Expression) -> list[str]:
    """The words at the end of an expression: ["db", "save"] for `open().db.save`."""
    words = []
    while isinstance(expression, Member):
        words.append(expression.word)
        expression = expression.of
    return [*([expression.word] if isinstance(expression, Name) else []), *reversed(words)]
