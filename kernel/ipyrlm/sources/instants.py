"""In SQL, a time that is written with an offset means that instant.

DuckDB drops the offset of '2026-03-14T11:00:00Z' when it compares that with a plain TIMESTAMP.
Only the query's plan tells such a time from the same text used as text.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

_ZONE = r" ?(?:Z|[+-]\d\d(?::?\d\d)?)| (?:[A-Z]{3,4}|[A-Z]+/[\w/+-]+)"
WITH_OFFSET = re.compile(rf"'\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:{_ZONE})'", re.I)

Span = tuple[int, int]
"""Where some of a query starts and stops, in bytes."""


class Rewriter:
    def __init__(self, query: str, tree: str, stand_ins: Mapping[str, str]) -> None:
        """`tree` is from `json_serialize_sql`. `stand_ins` has a constant for each parameter."""
        self._query = query.encode()
        self._replaced: list[tuple[Span, Span]] = []
        """Where each stand-in is in `to_plan`, and its parameter in the query."""
        pieces, done = b"", 0
        for (start, stop), name in sorted(set(_parameters(tree))):
            pieces += self._query[done:start] + b" "
            at, pieces, done = len(pieces), pieces + f"{stand_ins[name.lower()]} ".encode(), stop
            self._replaced.append(((at, len(pieces)), (start, stop)))
        self.to_plan = (pieces + self._query[done:]).decode()
        """The query with no parameters, which would keep it from being planned. It is not run."""

    def keeping_offsets(self, plan: str) -> str:
        """`plan` is what `json_serialize_plan` makes of `to_plan`."""
        written = self._query
        for start, stop in sorted(set(map(self._in_query, self._times(plan))), reverse=True):
            # In TIMESTAMP '…' the type goes too, as only a literal may follow it.
            before = re.sub(
                rb"(?i)\b(?:timestamp(?: without time zone)?|datetime)\s*$", b"", written[:start]
            )
            # DuckDB needs the seconds before an offset.
            full = rb"regexp_replace(%b, '^(.{16})([^:])', '\1:00\2')" % written[start:stop]
            written = before + b" CAST(%b::TIMESTAMPTZ AS TIMESTAMP)" % full + written[stop:]
        return written.decode()

    def _times(self, plan: str) -> Iterator[Span]:
        for node in _objects(plan):
            if node.get("type") == "OPERATOR_CAST" and node["return_type"]["id"] == "TIMESTAMP":
                text = f"'{node['children'][0].get('value', {}).get('value')}'"
                # The place of `'…'::TIMESTAMP` may be that of its operator alone.
                end = node["query_location"] + node["query_location_length"]
                at = self.to_plan.encode().rfind(text.encode(), 0, end)
                if WITH_OFFSET.fullmatch(text) and at >= 0:
                    yield at, at + len(text.encode())

    def _in_query(self, span: Span) -> Span:
        shift = 0
        for (start, stop), parameter in self._replaced:
            if start == span[0]:
                return parameter
            if start < span[0]:
                shift = parameter[1] - stop
        return span[0] + shift, span[1] + shift


def _parameters(tree: str) -> Iterator[tuple[Span, str]]:
    for node in _objects(tree):
        if node.get("type") == "VALUE_PARAMETER":
            start = node["query_location"]
            yield (start, start + node["query_location_length"]), node["identifier"]


def _objects(serialized: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        found.append(node)
        return node

    with suppress(RecursionError):
        json.loads(serialized, object_hook=visit)
    return found
