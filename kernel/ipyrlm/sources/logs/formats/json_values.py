"""Reading values out of JSON objects. DuckDB's parser reads each object once, for all its keys."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ipyrlm.sources.logs.formats.regexes import QUOTED

OPENING = r"^\s*\{"

_MAX_DEPTH = 4
_STRAY_COMMA = re.compile(rf"({QUOTED})|,(?=\s*(?:[]}}]|$))")
_BYTES = r"^\[[0-9]{1,3}(?:,[0-9]{1,3})*\]$"


def read(texts: pl.Series, pointers: Sequence[str]) -> tuple[list[pl.Series], pl.Series]:
    """The text at each JSON pointer, and which of the texts are objects."""
    # The records of a list end in commas.
    if texts.head(3).str.ends_with(",").any():
        texts = texts.str.strip_suffix(",")
    valid, *values = _extracted(texts, pointers)
    are_objects = any(not column.has_nulls() for column in values)
    opened = valid if are_objects else texts.str.contains(OPENING).fill_null(False)
    failed = (opened & ~valid).arg_true()
    if len(failed):
        # Python's parser takes a lone surrogate, or a raw tab in a string.
        objects = map(to_object, texts.gather(failed))
        mended = pl.Series(
            [None if found is None else _as_json(found) for found in objects], dtype=pl.String
        )
        for column, again in zip([valid, *values], _extracted(mended, pointers), strict=True):
            column.scatter(failed, again)
    if "/MESSAGE" in pointers:
        _decode_byte_lists(values[pointers.index("/MESSAGE")])
    return values, valid & opened


def to_object(text: str) -> dict[str, Any] | None:
    if not text.lstrip().startswith("{"):
        return None
    found = _loaded(text)
    return _loaded(_STRAY_COMMA.sub(lambda match: match[1] or "", text)) if found is None else found


def leaves(found: dict[str, Any], above: str = "") -> Iterator[tuple[str, object]]:
    """The pointer to each value that is not itself a further object, with that value."""
    for key, value in found.items():
        if not key or not key.isprintable():
            continue
        pointer = f"{above}/{key.replace('~', '~0').replace('/', '~1')}"
        if isinstance(value, dict) and above.count("/") < _MAX_DEPTH:
            yield from leaves(value, pointer)
        else:
            yield pointer, value


def name_of(pointer: str) -> str:
    return pointer[1:].replace("/", ".").replace("~1", "/").replace("~0", "~")


def _extracted(texts: pl.Series, pointers: Sequence[str]) -> list[pl.Series]:
    from ipyrlm.sources.database import computed, literal

    listed = ", ".join(map(literal, pointers or ["/"]))
    columns = "".join(f", found[{n}] AS value_{n}" for n in range(1, len(pointers) + 1))
    query = f"""SELECT found IS NOT NULL AS valid{columns}
        FROM (SELECT try(json_extract_string(text, [{listed}])) AS found FROM frame)"""
    return computed(query, texts.to_frame("text")).rechunk().get_columns()


def _loaded(text: str) -> dict[str, Any] | None:
    try:
        found: dict[str, Any] = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return found


def _as_json(found: dict[str, Any]) -> str:
    return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(found, ensure_ascii=False))


def _decode_byte_lists(messages: pl.Series) -> None:
    """journald writes a message that has colours, or is not UTF-8, as a list of its bytes."""
    rows = messages.str.contains(_BYTES).fill_null(False).arg_true()
    lists = (json.loads(text) for text in messages.gather(rows))
    decoded = [bytes(byte % 256 for byte in each).decode(errors="replace") for each in lists]
    messages.scatter(rows, pl.Series(decoded, dtype=pl.String))
