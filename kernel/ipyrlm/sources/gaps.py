"""Telling what a result leaves out, such as lines that could not be parsed.

It is printed, so that a model reads it too, and to standard error, so that a script's own output
stays as it is.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

listeners: list[Callable[[str], None]] = []
"""Each is given every sentence that is printed."""
_noted: ContextVar[list[str] | None] = ContextVar("noted", default=None)


def note(*sentences: str) -> None:
    """Have the verb that is running say these when it ends."""
    if (noted := _noted.get()) is not None:
        noted.extend(sentence for sentence in sentences if sentence and sentence not in noted)


@contextmanager
def collected() -> Iterator[list[str]]:
    """What is noted meanwhile, which is then not printed."""
    noted: list[str] = []
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


def telling_gaps(verb: Callable[P, T]) -> Callable[P, T]:
    """The verb, printing what it noted. One that calls others says each thing once."""

    @wraps(verb)
    def telling(*arguments: P.args, **keywords: P.kwargs) -> T:
        if _noted.get() is not None:
            return verb(*arguments, **keywords)
        with collected() as noted:
            result = verb(*arguments, **keywords)
        for sentence in noted:
            print(f"Note: {sentence}", file=sys.stderr)
            for listener in listeners:
                listener(sentence)
        return result

    return telling
