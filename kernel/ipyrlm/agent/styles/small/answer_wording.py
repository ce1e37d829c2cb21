"""A query's result, put into words for a person or into the shape that a schema asks for."""

import re
from collections.abc import Iterator
from itertools import permutations
from typing import Any

from ipyrlm.agent.schemas import misfit
from ipyrlm.core.text import one_line

_MAX_CHARS = 420
_MICROSECONDS = re.compile(r"(?<=^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3})000$")


def is_nothing(value: Any) -> bool:
    return value in (None, [], 0)


def in_words(value: Any) -> str:
    if not isinstance(value, list):
        return _value(value)
    shown: list[str] = []
    for row in value:
        line = _row(row)
        if shown and sum(map(len, shown)) + 3 * len(shown) + len(line) > _MAX_CHARS:
            break
        shown.append(line)
    if len(shown) < len(value):
        shown.append(f"and {len(value) - len(shown)} more, in the answer's value")
    return shown[0] if len(shown) == 1 else "\n".join(f"- {line}" for line in shown)


def fitted(value: Any, schema: dict[str, Any]) -> Any:
    """The first arrangement of the result that fits, or the result as it is."""
    return next((v for v in _arrangements(value, schema) if not misfit(v, schema)), value)


def _row(row: dict[str, Any]) -> str:
    (_, first), *others = row.items()
    details = ", ".join(_detail(name, value) for name, value in others)
    return one_line(_value(first), _MAX_CHARS - 60) + (
        f" ({one_line(details, 200)})" if details else ""
    )


def _detail(name: str, value: Any) -> str:
    if name in ("lines", "rows", "definitions"):
        return f"{_value(value)} {name[:-1] if value == 1 else name}"
    return f"{name.replace('_', ' ')}: {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1 else f"{value:,.4f}".rstrip("0").rstrip(".")
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    return "(none)" if value is None else one_line(_MICROSECONDS.sub("", str(value)), _MAX_CHARS)


def _arrangements(value: Any, schema: dict[str, Any]) -> Iterator[Any]:
    yield value
    rows = [list(row.values()) for row in value] if isinstance(value, list) else [[value]]
    yield [row[0] for row in rows]
    names = list(schema.get("properties", ()))
    if len(names) == 1:
        yield {names[0]: [row[0] for row in rows]}
    if len(rows) == 1:
        yield rows[0][0]
        if len(names) <= len(rows[0]) <= 3:
            for cells in permutations(rows[0][: len(names)]):
                yield dict(zip(names, cells, strict=True)) if names else value
        yield in_words(value)
