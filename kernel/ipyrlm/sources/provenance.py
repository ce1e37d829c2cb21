"""Which view a frame came from, so that a notebook can open the lines behind its rows.

A result stays a plain Polars frame, so this is kept beside it for as long as it lives.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Provenance(NamedTuple):
    view: Any
    verb: str


_by_frame: dict[int, Provenance] = {}


def traced(verb: Callable[P, T]) -> Callable[P, T]:
    """The method, remembering the view that made each frame that it returns."""

    @wraps(verb)
    def tracing(*arguments: P.args, **keywords: P.kwargs) -> T:
        frame = verb(*arguments, **keywords)
        _by_frame[id(frame)] = Provenance(arguments[0], verb.__name__)
        weakref.finalize(frame, _by_frame.pop, id(frame), None)
        return frame

    return tracing


def provenance_of(frame: object) -> Provenance | None:
    return _by_frame.get(id(frame))
