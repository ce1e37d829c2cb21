"""JSON documents that hold a list of records, as clouds export them.

Where each record has lines of its own, as in indented JSON, the document is read as it stands.
Otherwise it is unpacked into JSON Lines, so that a line still leads to one record. Opening a file
asks which, so this module must not import Polars.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.formats.layout import WHOLE_RECORD, Layout

MAX_BYTES = 256 * 2**20
"""A document that must be unpacked is held in memory."""

_ENVELOPES = ("Records", "records", "logEvents")
"""Keys whose list holds the records, even where a file has many documents."""
_LISTS = (*_ENVELOPES, "events", "entries", "logs", "items", "data", "value", "results")
_OF_ONE_RECORD = re.compile(r"(?i)@?(?:time|timestamp|ts|level|severity|msg|message)")
_SIMPLE_PAIR = r'"[^"]*"\s*:\s*(?:"[^"]*"|[\w.-]+|\[\s*\])\s*,\s*'
_OPENING = re.compile(
    rf'\s*(?:\{{\s*(?:{_SIMPLE_PAIR})*"(?:{"|".join(_LISTS)})"\s*:\s*)?\[(?P<gap>\s*)\{{'
)
_EMPTY = re.compile(rf'\s*(?:\{{\s*"(?:{"|".join(_LISTS[:5])})"\s*:\s*\[\s*\][^{{]*\}}|\[\s*\])\s*')
_OTLP = re.compile(r'\s*\{\s*"resource(?:Logs|_logs)"\s*:')
# Some exporters keep the names of the protocol's own fields.
_SNAKE_CASE = re.compile(
    rb'"(?:(?:resource|scope)_logs|log_records|severity_\w+|\w*time_unix_nano|[a-z]+_value)"(?=\s*:)'
)


def indented(lines: Sequence[str]) -> Layout | None:
    """The layout of a list of records that each begin a line, or of indented objects in a row."""
    head = "\n".join(lines[:50])
    opening = _list_opening(head)
    # Each of many indented objects may merely hold a list, such as an order's items.
    if opening and lines.count("{") > 1 and re.search('"(?:items|data|value|results)"', opening[0]):
        opening = None
    if opening and "\n" in opening["gap"]:
        indent = len(opening["gap"].rpartition("\n")[2])
    elif re.match(r'\s*\{\n\s+"', head):
        indent = 0
    else:
        return None
    return Layout(
        "json",
        syntax="json",
        header_lines=WHOLE_RECORD,
        start=rf"^\s{{{indent}}}\{{",
        skip=rf"^\s{{0,{indent - 1}}}\S" if indent else r"^[\[\]]|^\{.*\[$",
    )


def must_be_unpacked(head: str) -> bool:
    """Whether a file that starts so is a document whose records share lines, or is OTLP."""
    if _OTLP.match(head) or _EMPTY.fullmatch(head):
        return True
    if not (opening := _list_opening(head)) or "\n" in opening["gap"]:
        return False
    first, _, rest = head.strip().partition("\n")
    try:
        found, end = json.JSONDecoder().raw_decode(first)
    except (ValueError, RecursionError):
        return not rest or first.rstrip().endswith(("{", "}", ","))
    if first[end:].strip() or isinstance(found, list):
        return not first[end:].strip()
    # One of JSON Lines may merely hold a list, such as an order's items.
    has_envelope = not rest or any(key in found for key in _ENVELOPES)
    return has_envelope and not any(map(_OF_ONE_RECORD.fullmatch, found))


def unpacked(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A line for each record. The file is one document, or has one on each line."""
    lines = _lines(name, chunks)
    first = next((line for line in lines if line.strip()), b"")
    if _records(first) is None:
        whole = bytearray()
        for line in chain([first], lines):
            whole += line
            _check_size(name, whole)
        if (records := _records(whole)) is None:
            raise SourceError(
                f"{name} begins as a JSON document, but is cut short or damaged. "
                "To read it as text, pass format='plain'."
            )
        yield from records
        return
    for line in chain([first], lines):
        records = _records(line)
        # A damaged line is kept, to be counted among those that could not be parsed.
        yield from [line.rstrip() + b"\n"] if records is None else records


def _list_opening(head: str) -> re.Match[str] | None:
    opening = _OPENING.match(head)
    keys = re.findall(r'"([^"]*)"\s*:', opening[0]) if opening else []
    return None if any(map(_OF_ONE_RECORD.fullmatch, keys)) else opening


def _lines(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    line = bytearray()
    for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            yield bytes(line) + piece + b"\n"
            line.clear()
        line += rest
        _check_size(name, line)
    if line:
        yield bytes(line)


def _check_size(name: str, document: bytearray) -> None:
    if len(document) > MAX_BYTES:
        raise SourceError(
            f"{name} is one JSON document of over {MAX_BYTES >> 20} MiB, which is the limit. "
            "Rewrite it with a record on each line, as jq -c '.[]' does for a list."
        )


def _records(document: bytes | bytearray) -> Iterable[bytes] | None:
    """None if it is not JSON, or holds no list of records."""
    if b'"resource_logs"' in document[:100]:
        document = _SNAKE_CASE.sub(
            lambda key: re.sub(rb"_(.)", lambda m: m[1].upper(), key[0]), document
        )
    try:
        found = msgspec.json.decode(document, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
        if isinstance(found, dict) and "resourceLogs" in found:
            resources = msgspec.json.decode(found["resourceLogs"])
            return [msgspec.json.encode(record) + b"\n" for record in _from_otlp(resources)]
        if isinstance(found, dict):
            listed = next(found[key] for key in found if key in _LISTS)
            found = msgspec.json.decode(listed, type=list[msgspec.Raw])
    except (msgspec.DecodeError, StopIteration, AttributeError, KeyError, TypeError, ValueError):
        return None
    return (re.sub(rb"\s*\n\s*", b" ", bytes(record)) + b"\n" for record in found)


def _from_otlp(resources: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Each record with its resource and its scope."""
    for resource in resources:
        source = _plain_pairs(resource.get("resource", {}).get("attributes", []))
        for scope in resource.get("scopeLogs", []):
            origin = {"resource": source, "scope": {"name": scope.get("scope", {}).get("name")}}
            yield from (_plain_record(record) | origin for record in scope.get("logRecords", []))


def _plain_record(record: dict[str, Any]) -> dict[str, Any]:
    """With plain values in place of OTLP's typed ones."""
    time = int(record.get("timeUnixNano", 0)) or int(record.get("observedTimeUnixNano", 0))
    return {
        **record,
        "timeUnixNano": str(time) if time else None,
        "severityText": record.get("severityText") or None,
        "body": _plain(record.get("body", {})),
        "attributes": _plain_pairs(record.get("attributes", [])),
    }


def _plain_pairs(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    return {pair["key"]: _plain(pair.get("value", {})) for pair in pairs}


def _plain(typed: dict[str, Any]) -> Any:
    if not typed:
        return None
    kind, value = next(iter(typed.items()))
    if kind == "kvlistValue":
        return _plain_pairs(value.get("values", []))
    if kind == "arrayValue":
        return list(map(_plain, value.get("values", [])))
    return int(value) if kind == "intValue" else value
