"""Which view a frame came from, so that a notebook can open the lines behind its rows.

A result stays a plain Polars frame, so this is kept beside it for as long as it lives.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from itertools import chain
from typing import Any, NamedTuple, ParamSpec, TypeVar

from ipyrlm.core.source import Source

P = ParamSpec("P")
T = TypeVar("T")
_BY_TEMPLATE = ("templates", "diff")


class Provenance(NamedTuple):
    view: Any
    verb: str
    others: tuple[Source, ...] = ()
    """The sources among the verb's arguments, such as the baseline of a `diff`."""


class Result(NamedTuple):
    """What is worth keeping of a result, to recognise the frames that are cut from it."""

    provenance: Provenance
    templates: Any
    """The frame itself, if it has a row for each template. Any other may be huge."""


listeners: list[Callable[[Result], None]] = []
"""Each is told of every result."""
_by_frame: dict[int, Provenance] = {}


def traced(verb: Callable[P, T]) -> Callable[P, T]:
    """The method, remembering the view that made each frame that it returns."""

    @wraps(verb)
    def tracing(*arguments: P.args, **keywords: P.kwargs) -> T:
        frame = verb(*arguments, **keywords)
        view, *given = chain(arguments, keywords.values())
        others = tuple(each for each in given if isinstance(each, Source))
        provenance = _by_frame[id(frame)] = Provenance(view, verb.__name__, others)
        weakref.finalize(frame, _by_frame.pop, id(frame), None)
        for listener in listeners:
            listener(Result(provenance, frame if verb.__name__ in _BY_TEMPLATE else None))
        return frame

    return tracing


def provenance_of(frame: object) -> Provenance | None:
    return _by_frame.get(id(frame))
