"""The forms in which the verbs list items for a model, and in which it replies."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any, TypeVar

from ipyrlm.core.text import inert

MOST_CHARS_IN_A_CALL = 40_000
"""Models grow careless in long lists, well before their window is full."""
T = TypeVar("T")


def json_line(item: Mapping[str, object]) -> str:
    """It is made inert here, so that the backslash which that adds is escaped as JSON needs."""
    return inert(json.dumps(item, ensure_ascii=False), in_json=True)


def in_turn(lists: Iterable[Sequence[T]]) -> list[T]:
    """The first of each list, then the second of each: any first few are then a fair share."""
    return [each for each in chain.from_iterable(zip_longest(*lists)) if each is not None]


def object_schema(**properties: object) -> dict[str, Any]:
    required = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **required}


def objects_in(reply: str) -> Iterator[dict[str, Any]]:
    """Each whole JSON object, nested ones too, even if the reply is in prose or was cut off."""
    decoder = json.JSONDecoder(strict=False)  # Models put real line breaks in strings.
    for start in (position for position, character in enumerate(reply) if character == "{"):
        try:
            value = decoder.raw_decode(reply, start)[0]
            json.dumps(value, ensure_ascii=False).encode()  # Half a surrogate pair cannot be sent.
        except (ValueError, RecursionError):
            continue
        yield value
