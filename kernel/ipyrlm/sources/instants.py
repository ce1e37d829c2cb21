"""In SQL, a time that is written with an offset means that instant.

DuckDB drops the offset of '2026-03-14T11:00:00Z' when it compares that with a plain TIMESTAMP.
"""

import json
import re
from contextlib import suppress
from typing import Any

_ZONE = r" ?(?:Z|[+-]\d\d(?::?\d\d)?)| (?:[A-Z]{3,4}|[A-Z]+/[\w/+-]+)"
WITH_OFFSET = re.compile(rf"'\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:{_ZONE})'", re.I)


def keeping_offsets(query: str, plan: str) -> str:
    """`plan` is from `json_serialize_plan`. It tells a time from the same text used as text."""
    casts: dict[int, tuple[int, str]] = {}

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "OPERATOR_CAST" and node["return_type"]["id"] == "TIMESTAMP":
            text = f"'{node['children'][0].get('value', {}).get('value')}'"
            if WITH_OFFSET.fullmatch(text):
                casts[node["query_location"]] = node["query_location_length"], text
        return node

    with suppress(RecursionError):
        json.loads(plan, object_hook=visit)
    written = query.encode()
    for start, (length, text) in sorted(casts.items(), reverse=True):
        # The place of `'…'::TIMESTAMP` may be that of its operator alone.
        if (at := written.rfind(text.encode(), 0, start + length)) >= 0:
            # In TIMESTAMP '…' the type goes too, as only a literal may follow it.
            before = re.sub(
                rb"(?i)\b(?:timestamp(?: without time zone)?|datetime)\s*$", b"", written[:at]
            )
            converted = f"CAST({_in_full(text)}::TIMESTAMPTZ AS TIMESTAMP)".encode()
            written = before + converted + written[at + len(text) :]
    return written.decode()


def _in_full(text: str) -> str:
    """With the seconds, which DuckDB needs before an offset."""
    return re.sub(r"^(.{17})(?!:)", r"\1:00", text)
