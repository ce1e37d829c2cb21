"""What an expression may stand for, and what is known of the languages' own libraries."""

import builtins
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from ipyrlm.sources.repos.calls.scopes import Definition, Scope
from ipyrlm.sources.repos.graph.imports import Module


class Instance(Struct, frozen=True):
    of: Scope
    is_exact: bool = False
    """It was seen being made, so it is not of a subclass."""


class Super(Struct, frozen=True):
    of: Scope


class Namespace(Struct, frozen=True):
    family: str
    module: Module


class Outside(Struct, frozen=True):
    """Something that the repository does not define, under its dotted name."""

    family: str
    name: str
    kind: Literal["path", "instance", "attribute"] = "path"
    importer: str | None = None
    """The file that imports it, if a longer name may yet be a module of the repository."""

    @property
    def word(self) -> str:
        return self.name.rpartition(".")[2]


class Collection(Struct, frozen=True):
    items: "Values"
    is_mapping: bool = False


class Record(Struct, frozen=True):
    """A tuple, or a function's several results."""

    parts: "tuple[Values, ...]"


class Getter(Struct, frozen=True):
    """A collection's method, of which only the result is known."""

    result: "Values"


class Guess(Struct, frozen=True):
    """Anything, and so perhaps any definition of `word`."""

    word: str = ""
    is_method: bool = False


class Override(Struct, frozen=True):
    """Whatever a subtype of `of` defines as `word`."""

    of: Scope
    word: str


Value = (Scope | Definition | Instance | Super | Namespace | Outside) | (
    Collection | Record | Getter | Guess | Override
)
"""A `Scope` is a function or a class. A `Definition` is the variable that held the others."""
Values = frozenset[Value]

NOTHING: Values = frozenset()
UNKNOWN: Values = frozenset([Guess()])


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ANY_TYPES = _words("Any any object Object TypeVar NewType Callable var unknown")
WRAPPERS = _words("Optional Union Final ClassVar Awaitable Promise Readonly Partial Required")
SEQUENCES = _words(
    "list List set Set frozenset FrozenSet deque Deque Sequence MutableSequence Collection Queue "
    "Iterable Iterator Generator AsyncIterable AsyncIterator AsyncGenerator ContextManager "
    "Array ReadonlyArray ArrayList LinkedList HashSet Supplier"
)
MAPPINGS = _words(
    "dict Dict defaultdict DefaultDict OrderedDict Mapping MutableMapping Map HashMap Record"
)
ITEM_GETTERS = _words("get pop popleft setdefault poll peek next shift __enter__")
PYTHON_TYPES = _words("str bytes int float list dict set tuple open")
EMPTY_BASES = _words("object Generic Protocol ABC")
_GO = _words(
    "append cap clear close copy delete len max min panic print println recover any error bool "
    "byte rune string int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 float32 float64"
)
_JS = _words(
    "Array Boolean Buffer Date Error JSON Map Math Number Object Promise Reflect RegExp Set String "
    "Symbol TypeError URL WeakMap Request Response Headers "
    "console document process fetch parseInt setTimeout "
    "Partial Readonly ReadonlyArray Record Required Iterable"
)
BUILT_IN = {"python": frozenset(dir(builtins)), "go": _GO, "js": _JS}
CONSTRUCTORS = {"python": "__init__", "js": "constructor"}
"""In the other languages a constructor has the name of its class."""


def definitions_in(values: Iterable[Value]) -> set[Definition]:
    found = (value.definition if isinstance(value, Scope) else value for value in values)
    return {each for each in found if isinstance(each, Definition)}
