"""Values as an answer shows them, and in the shape that a schema asks for."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ipyrlm.agent.schemas import misfit
from ipyrlm.core.text import one_line

_VALUE_CHARS = 200
_QUOTE_CHARS = 170
_CHARS_FOR_THE_MODEL = 150
_LIST_CHARS = 330
_MICROSECONDS = re.compile(r"(?<=^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3})000$")


def shown(value: Any, unit: str | None = None) -> str:
    if isinstance(value, float):
        text = f"{value:.4g}" if abs(value) < 1 else f"{value:.2f}".rstrip("0").rstrip(".")
    else:
        text = one_line(_MICROSECONDS.sub("", str(value)), _VALUE_CHARS)
    return f"{text} {unit}" if unit else text


def in_quotes(line: str) -> str:
    return f"“{one_line(line, _QUOTE_CHARS)}”"


def for_the_model(line: str) -> str:
    return one_line(line, _CHARS_FOR_THE_MODEL)


def listed(items: Sequence[str], out_of: int | None = None) -> str:
    """As many as fit in a sentence."""
    kept = list(items[:1])
    for item in items[1:]:
        if len(", ".join([*kept, item])) > _LIST_CHARS:
            break
        kept.append(item)
    more = (len(items) if out_of is None else out_of) - len(kept)
    return ", ".join(kept) + (f" and {more:,} more" if more else "")


def fitted(value: Any, text: str, schema: dict[str, Any], beside: Any = None) -> Any:
    """The first arrangement of the result that fits, or the result as it is."""
    forms = [*_arrangements(value, text, schema)]
    if len(names := list(schema.get("properties", ()))) == 2:
        forms += [dict(zip(order, (value, beside), strict=True)) for order in (names, names[::-1])]
    return next((form for form in forms if not misfit(form, schema)), value)


def _arrangements(value: Any, text: str, schema: dict[str, Any]) -> Iterator[Any]:
    forms = [value, list(value) if isinstance(value, dict | list) else [value]]
    if isinstance(value, str) and re.fullmatch(r"-?\d{1,15}", value):
        forms.append(int(value))
    if not isinstance(value, dict | list):
        forms += [str(value), [str(value)]]
    yield from forms
    if len(names := list(schema.get("properties", ()))) == 1:
        yield from ({names[0]: form} for form in [*forms, text])
    yield text
