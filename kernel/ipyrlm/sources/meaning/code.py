"""Data as it is written in the code that a verb prints, for the user to check and to paste."""

import re
from collections.abc import Iterable

from ipyrlm.sources.database import literal


def python_string(text: str) -> str:
    """A raw string where that is possible, since patterns are full of backslashes."""
    if "\\" in text and text.isprintable() and not text.endswith(("\\", '"')):
        for quote in ('"', '"""'):
            if quote not in text:
                return f"r{quote}{text}{quote}"
    return repr(text)


def sql_string(text: str) -> str:
    """DuckDB's parser would stop at a NUL."""
    return literal(text).replace("\0", "' || chr(0) || '")


def is_among(expression: str, texts: Iterable[str]) -> str:
    first, *others = map(sql_string, texts)
    return (
        f"{expression} IN ({', '.join([first, *others])})" if others else f"{expression} = {first}"
    )


def regex_for(text: str) -> str:
    """For Polars and for DuckDB alike, with no more escapes than they need."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
