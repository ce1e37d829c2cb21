"""Checks of the arguments that several verbs take."""

from operator import index

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line


def whole_number(value: int, name: str, least: int = 0) -> int:
    """Check the user's argument called `name`."""
    try:
        if index(value) >= least:
            return index(value)
    except TypeError:
        pass
    shown = one_line(repr(value), 80)
    raise SourceError(f"{name} must be a whole number, {least} or more, not {shown}.")


def some_words(value: str, name: str) -> str:
    """Check the user's question or description, which is called `name`."""
    if not isinstance(value, str) or not value.strip():
        raise SourceError(f"{name} must be a few words in a string, not {value!r}.")
    return str(value)
