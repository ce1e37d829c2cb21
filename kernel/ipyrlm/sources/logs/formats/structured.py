"""Detecting the formats that name their own fields: JSON Lines, logfmt and tables."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import fields, levels, time_patterns
from ipyrlm.sources.logs.formats.layout import MAX_FIELDS, Layout, field_names
from ipyrlm.sources.logs.formats.regexes import capturing

# The usual keys for each standard column, best first, in lower case and without punctuation.
_USUAL_KEYS = {
    "time": "timestamp time ts t datetime realtimetimestamp eventtime timecreated timegenerated "
    "asctime logtime timeiso8601 timelocal timemillis timeunixnano tdate createdat created "
    "starttime startutc instantepochsecond recordtimetimestamp date",
    "level": "level loglevel severity severitytext levelname lvl leveldisplayname priority l s "
    "levelno severitynumber recordlevelname entrytype",
    "component": "component logger loggername loglogger syslogidentifier sourcecontext category "
    "channel target module program providername name service servicename app application comm "
    "tag source c caller",
    "message": "message msg m mt renderedmessage messagetemplate shortmessage fieldsmessage "
    "textpayload body content event log text description request",
}
_PAIR = re.compile(rf'([^ ="]+)=({fields.QUOTED}|[^ ]*) *')
_HEADING = re.compile(r"[^\W\d].{0,60}|[@_#].{0,60}|")
_COMMA_TIME = re.compile(r'[^"]*:\d\d,\d{3}[] :]')
_W3C = re.compile(r"#[Ff]ields:?([ \t])")
_MAX_DEPTH = 4

Path = tuple[str, ...]


def json_lines(lines: Sequence[str]) -> Layout | None:
    objects = [found for line in lines if (found := _object(line)) is not None]
    if not objects or len(objects) < len(lines) / 2:
        return None
    values = defaultdict(list)
    for found in objects:
        for path, value in _leaves(found):
            values[path].append(value)
    paths = {"$" + "".join(f'["{part}"]' for part in path): path for path in values}
    names = {key: ".".join(path) for key, path in paths.items()}
    docker = {"log", "stream", "time"} <= set(names.values())
    layout = Layout("docker" if docker else "json", syntax="json")
    layout = _with_columns(layout, lines, names, [len(seen) for seen in values.values()])
    fields = {name: _json_type(values[paths[keys[0]]]) for name, keys in layout.keys.items()}
    return replace(layout, fields=fields)


def _json_type(values: list[object]) -> str:
    kinds = {type(value) for value in values if value is not None}
    if any(isinstance(value, int) and abs(value) >= 2**63 for value in values):
        return "VARCHAR"
    if kinds in ({float}, {int, float}):
        return "DOUBLE"
    if kinds == {int}:
        return "BIGINT"
    return "BOOLEAN" if kinds == {bool} else "VARCHAR"


def _object(line: str) -> dict[str, Any] | None:
    try:
        return json.loads(line) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None


def _leaves(found: dict[str, Any], above: Path = ()) -> Iterator[tuple[Path, object]]:
    for key, value in found.items():
        if not key or '"' in key or "\\" in key or not key.isprintable():
            continue  # A JSON path cannot name it.
        if isinstance(value, dict) and len(above) < _MAX_DEPTH:
            yield from _leaves(value, (*above, key))
        else:
            yield (*above, key), value


def logfmt(lines: Sequence[str]) -> Layout | None:
    rows = []
    for line in lines:
        if _PAIR.match(line):
            pairs = list(_PAIR.finditer(line))
            if len(pairs) > 1 and sum(len(pair[0]) for pair in pairs) > 0.8 * len(line):
                rows.append(dict.fromkeys(pair[1] for pair in pairs))
    if not rows or len(rows) < len(lines) / 2:
        return None
    seen = Counter(key for row in rows for key in row)
    layout = Layout("logfmt", syntax="logfmt", start=r'^[^ \t="]+=')
    return _with_columns(layout, lines, {key: key for key in seen}, list(seen.values()))


def table(lines: Sequence[str], delimiters: str = ",\t;|", trusted: bool = False) -> Layout | None:
    """A table with a heading in its first lines. `trusted` if the user says that it is one."""
    for index, line in enumerate(lines[:20]):
        if w3c := _W3C.match(line):
            layout = Layout("w3c", syntax="table", delimiter=w3c[1], start=r"^[^#\s]")
            rows = [row for row in lines if not row.startswith("#")]
            return _with_table_columns(layout, line[w3c.end() :].strip().split(w3c[1]), rows)
        for delimiter in delimiters:
            names = _split(line, delimiter)
            if len(names) < 2 or not all(map(_HEADING.fullmatch, names)):
                continue
            rows = [row for row in lines[index + 1 :] if row != line]
            widths = [len(_split(row, delimiter)) for row in rows[:50]]
            regular = widths.count(len(names)) >= len(widths) / 2
            if trusted or (regular and _is_heading(names, rows, delimiter)):
                name = "tsv" if delimiter == "\t" else "csv"
                layout = Layout(name, syntax="table", delimiter=delimiter, heading=line)
                return _with_table_columns(layout, names, rows)
    return None


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        return []


def _is_heading(names: list[str], rows: Sequence[str], delimiter: str) -> bool:
    """Whether a row of words is a heading, and not merely the first record or prose."""
    if len(set(names)) < len(names) or any(re.search(r"\d\d:\d\d", name) for name in names):
        return False
    roles = {
        role
        for role, usual in _USUAL_KEYS.items()
        for n in names
        if _normalised(n) in usual.split()
    }
    if len(roles) >= 2:
        return True
    # A banner with a comma in it, above times such as 12:00:00,123, only looks like a table.
    if any(name.count(" ") > 2 for name in names) or any(map(_COMMA_TIME.match, rows[:20])):
        return False
    below = [_split(row, delimiter) for row in rows[:20]]
    columns = zip(*(row for row in below if len(row) == len(names)), strict=True)
    return any(all(field[:1].isdigit() for field in column) for column in columns)


def _with_table_columns(layout: Layout, names: list[str], rows: Sequence[str]) -> Layout:
    keys = {str(index): name for index, name in enumerate(names)}
    plain = [_normalised(name) for name in names]
    if "date" in plain and "time" in plain:
        both = f"{plain.index('date')}+{plain.index('time')}"
        if _values_fit("time", fields.read(layout, pl.Series(rows, dtype=pl.String), both)):
            keys = {both: "timestamp"} | {k: n for k, n in keys.items() if k not in both.split("+")}
    layout = _with_columns(layout, rows, keys, [len(rows)] * len(keys))
    if layout.heading is None:
        return layout
    # A line starts a record if it has a time in the time's column, or enough fields.
    field = fields.table_field(layout.delimiter) + f"[{layout.delimiter}]"
    start = f"^(?:{field}){{{max(1, len(names) // 2)}}}"
    if "time" in layout.keys:
        position = layout.keys["time"][0].partition("+")[0]
        start = rf'^(?:{field}){{{position}}} *"?(?:[A-Z][a-z]+[ ,]+){{0,2}}\d[^ ]*'
        start += f"(?:.*[{layout.delimiter}])" if int(position) < len(names) - 1 else ""
        start += rf"|^(?:{field}){{{len(names) - 1}}}"
    return replace(layout, start=capturing(start))


def _with_columns(
    layout: Layout, lines: Sequence[str], names: Mapping[str, str], counts: Sequence[int]
) -> Layout:
    """Give the standard columns the keys that suit them, and make fields of the others."""
    series = pl.Series(lines, dtype=pl.String)
    seen = dict(zip(names, counts, strict=True))
    keys: dict[str, tuple[str, ...]] = {}
    scale: dict[str, str] = {}
    unassigned = dict(names)
    for role, usual in _USUAL_KEYS.items():
        ranks = {name: rank for rank, name in enumerate(usual.split())}
        suited = [key for key in unassigned if _normalised(unassigned[key]) in ranks]
        if role == "time" and not suited:
            suited = [key for key in unassigned if re.search("time|date", unassigned[key].lower())][
                :5
            ]
        covered = pl.repeat(False, len(series), eager=True)
        for key in sorted(suited, key=lambda key: ranks.get(_normalised(names[key]), 0)):
            values = fields.read(layout, series, key)
            # Two keys can stand for one column only if no line has both.
            if _values_fit(role, values) and not (covered & values.is_not_null()).any():
                if role == "component" and seen[key] < len(lines) / 10:
                    continue
                covered |= values.is_not_null()
                keys[role] = (*keys.get(role, ()), key)
                scale = scale or (levels.scale(names[key], values) if role == "level" else {})
                del unassigned[key]
    kept = set(sorted(unassigned, key=lambda key: -seen[key])[:MAX_FIELDS])
    chosen = [key for key in unassigned if key in kept]
    keys |= {
        n: (k,) for n, k in zip(field_names(unassigned[k] for k in chosen), chosen, strict=True)
    }
    notes = []
    if len(unassigned) > MAX_FIELDS:
        notes.append(f"Of {len(unassigned)} fields, only the {MAX_FIELDS} commonest are columns.")
    return replace(layout, keys=keys, levels=scale, assumptions=tuple(notes))


def _values_fit(role: str, values: pl.Series) -> bool:
    """Whether most of the values look like those of this standard column."""
    few = values.drop_nulls().head(30).to_list()
    if role == "time":
        good = [
            text
            for text in few
            if any(time_patterns.match(pattern, text) for pattern in time_patterns.PATTERNS)
        ]
    elif role == "level":
        good = [text for text in few if text.isdigit() or levels.named(text)]
    else:
        good = [text for text in few if not re.fullmatch(r"\d+|\w+=\S*", text)]
    return len(good) >= len(few) / 2


def _normalised(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())
