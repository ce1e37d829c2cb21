"""The formats in which each record names its own fields: JSON and logfmt."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources import spellings
from ipyrlm.sources.logs.formats import field_types, json_values, roles, trailers
from ipyrlm.sources.logs.formats.layout import UNKNOWN, Layout
from ipyrlm.sources.logs.formats.regexes import QUOTED

JSON_LINES = Layout("json", syntax="json", start=json_values.OPENING, loose=True)
LOGFMT = Layout("logfmt", syntax="logfmt", start=r'^[^ \t="]+=')

_PAIR = re.compile(rf'([^ ="]+)=({QUOTED}|[^ ]*) *')
_TRAILING_WORD = re.compile(rf"({trailers.KEY})?((?:{QUOTED}|[^ ])*) *")
_PLACEHOLDER = re.compile(f"|{spellings.PLACEHOLDER}")


def json_lines(lines: Sequence[str], share: float = 0.5) -> Layout | None:
    objects = sum(json_values.to_object(line) is not None for line in lines)
    return JSON_LINES if objects and objects >= len(lines) * share else None


def logfmt(lines: Sequence[str]) -> Layout | None:
    rows = sum(bool(_pairs(line)) for line in lines)
    return LOGFMT if rows and rows >= len(lines) / 2 else None


def with_keys(layout: Layout, records: Sequence[str]) -> Layout:
    """The layout with a column for each key in these records that it does not have yet."""
    is_json = layout.syntax == "json"
    values: defaultdict[str, dict[int, object]] = defaultdict(dict)
    for position, record in enumerate(records):
        pairs = (
            json_values.leaves(json_values.to_object(record) or {}) if is_json else _pairs(record)
        )
        for key, value in pairs:
            seen = values[key]
            if value is not None:
                seen[position] = value
    if is_json and "/@t" in values and ("/@mt" in values or "/@m" in values):
        # Serilog's compact format leaves out the level of most records.
        layout = replace(layout, keys=layout.keys | {"level": ("/@l",)}, default_level="INFO")
    names = {key: json_values.name_of(key) if is_json else key for key in values}
    type_of = _json_type if is_json else text_type
    return roles.with_keys(layout, names, dict(values), len(records), type_of)


def with_trailing_keys(layout: Layout, texts: Sequence[str]) -> Layout:
    """The layout with a field for each new key in what follows some of its headers."""
    known = layout.all_keys()
    values: defaultdict[str, dict[int, object]] = defaultdict(dict)
    for position, trailer in enumerate(trailers.spaced(pl.Series(texts, dtype=pl.String))):
        for key, value in _TRAILING_WORD.findall(trailer):
            if key and key not in known and not value.startswith("="):
                values[key][position] = value.strip("\"',;")
    return roles.with_fields(layout, {key: key[:-1] for key in values}, values, text_type)


def text_type(values: roles.Values, table: Layout | None = None) -> str:
    return field_types.suggested(pl.Series(list(values.values()), dtype=pl.String), table)


def _pairs(line: str) -> Iterable[tuple[str, object]]:
    pairs = list(_PAIR.finditer(line)) if _PAIR.match(line) else []
    if len(pairs) < 2 or sum(len(pair[0]) for pair in pairs) <= 0.8 * len(line):
        return []
    return [(pair[1], pair[2].strip("\"'")) for pair in pairs]


def _json_type(values: roles.Values) -> str:
    """A string is text even if it holds digits, unless most values of its key are numbers."""
    given = [v for v in values.values() if not (isinstance(v, str) and _PLACEHOLDER.fullmatch(v))]
    kinds = set(map(type, given))
    if not given:
        return UNKNOWN
    if kinds == {bool}:
        return "BOOLEAN"
    numbers = [value for value in given if type(value) in (int, float)]
    if 2 * len(numbers) < len(given) or any(type(n) is int and abs(n) >= 2**63 for n in numbers):
        return "VARCHAR"
    if len(numbers) < len(given):
        return text_type(dict(enumerate(json.dumps(value).strip('"') for value in given)))
    return "DOUBLE" if float in kinds else "BIGINT"
