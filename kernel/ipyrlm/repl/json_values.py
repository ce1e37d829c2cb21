"""Turn what a cell computed into JSON for the pipe, and into words for a person."""

import dataclasses
import json
import math
import sys
from collections.abc import Iterator, Mapping, Sized
from datetime import date, time, timedelta
from enum import Enum
from itertools import starmap
from numbers import Number
from pathlib import PurePath
from typing import Any

from ipyrlm.core.answer import Answer, Failure
from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Source
from ipyrlm.repl.namespace import is_frame

MAX_VALUE_CHARS = 1_000_000
_MAX_ROWS = 10_000
_TEXT_TYPES = (date, time, timedelta, PurePath)
_LIBRARY_TEXT_TYPES = (("numpy", "datetime64"), ("pandas", "Period"), ("uuid", "UUID"))


def plain(value: Any) -> Any:
    """JSON data with the same meaning, or a `UsageError` that says what to pass instead."""
    if isinstance(value, Enum):
        return plain(value.value)
    if value is None or isinstance(value, bool):
        return value
    for kind in (str, int):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Failure):
        raise UsageError(f"That holds a Failure, which is not a result: {value.reason}")
    if isinstance(value, Answer):
        return value.text if value.value is None else plain(value.value)
    if isinstance(value, Source):
        return value._text_(MAX_VALUE_CHARS)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return _plain_object(value)


def _plain_object(value: Any) -> Any:
    if getattr(value, "shape", ()) and isinstance(value, Sized) and len(value) > _MAX_ROWS:
        raise UsageError(f"That has {len(value):,} rows; the most is {_MAX_ROWS:,}. Summarise it.")
    if is_frame(value):
        if hasattr(type(value), "to_dicts"):  # Polars, or a subclass such as a repository's rows.
            return plain(value.to_dicts())
        labelled = any(value.index.names) or value.index.dtype.kind != "i"
        return plain((value.reset_index() if labelled else value).to_dict("records"))
    if value is _if_imported("pandas", "NA") or value is _if_imported("pandas", "NaT"):
        return None
    library_types = tuple(filter(None, starmap(_if_imported, _LIBRARY_TEXT_TYPES)))
    if isinstance(value, _TEXT_TYPES + library_types):
        return str(value)
    for method in ("model_dump", "to_dict", "to_list", "tolist"):
        if not isinstance(value, type) and callable(getattr(value, method, None)):
            return plain(getattr(value, method)())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain(dataclasses.asdict(value))
    if isinstance(value, Number):
        number = float(value)  # type: ignore[arg-type]
        return int(number) if number.is_integer() else plain(number)
    if isinstance(value, Sized) and not isinstance(value, Iterator | bytes):
        return [plain(item) for item in value]  # type: ignore[attr-defined]
    raise UsageError(
        f"A {type(value).__name__} is not data. Give text, numbers, lists, dicts or frames."
    )


def _if_imported(module: str, name: str) -> Any:
    """A library that has not been imported has made no values, so there is no need to import it."""
    return getattr(sys.modules.get(module), name, None)


def in_words(value: Any) -> str:
    """JSON data as text. Records become a table, and a table of one cell is just that cell."""
    if isinstance(value, str):
        return value
    if not _is_table(value):
        return json.dumps(value, ensure_ascii=False)
    if len(value) == 1 and len(value[0]) == 1:
        return in_words(*value[0].values())
    rows = [list(value[0]), ["---"] * len(value[0])]
    rows += [[in_words(cell) for cell in record.values()] for record in value]
    cells = ([cell.replace("|", r"\|").replace("\n", " ") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _is_table(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(row, dict) and row and list(row) == list(value[0]) for row in value)
    )
