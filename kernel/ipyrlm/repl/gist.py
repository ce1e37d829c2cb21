"""One line on what a long output is, since the model sees only its two ends."""

import json
import re
from collections import Counter

from ipyrlm.core.text import one_line

_LARGEST_PARSED = 1 << 20
_LINES_COMPARED = 5_000


def gist(output: str) -> str:
    lines = output.split("\n")
    if len(output) <= _LARGEST_PARSED and (described := _json(output)):
        return described
    if len(lines) > 3 and lines[2].startswith("|-"):
        return f"a table, {one_line(lines[0], 40)}, with columns {one_line(lines[1], 200)}"
    if output.startswith("Traceback (most recent call last)"):
        return f"a traceback that ends in {one_line(lines[-1], 160)}"
    shapes = Counter(re.sub(r"\d+", "#", line[:200]) for line in lines[:_LINES_COMPARED])
    ((commonest, count),) = shapes.most_common(1)
    size = f"{len(lines):,} line(s) and {len(output):,} characters"
    if count < 3 or not any(map(str.isalpha, commonest)):
        return f"text of {size}"
    of = f" of the first {_LINES_COMPARED:,}" if len(lines) > _LINES_COMPARED else ""
    return f"{size}; {count:,}{of} are like {one_line(commonest, 120)}"


def _json(output: str) -> str | None:
    try:
        value = json.loads(output)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict):
        return f"a JSON object with keys {one_line(', '.join(value), 200)}"
    if not isinstance(value, list) or not value:
        return None
    keys = f", the first with keys {', '.join(value[0])}" if isinstance(value[0], dict) else ""
    return one_line(f"a list of {len(value):,} items{keys}", 240)
