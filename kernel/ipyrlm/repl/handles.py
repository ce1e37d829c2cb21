"""Long output stays in the REPL under a name, so that the model can read what it was not shown."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass

from ipyrlm.core.errors import UsageError
from ipyrlm.core.text import one_line

MAX_KEPT_CHARS = 64 << 20
_LARGEST_PARSED = 1 << 20
_LINES_COMPARED = 5_000


@dataclass(frozen=True)
class VarHandle:
    name: str
    text: str

    def __repr__(self) -> str:
        return f"var_handle({self.name!r}, {len(self.text):,} characters)"


class Handles:
    def __init__(self) -> None:
        self.by_name: dict[str, VarHandle] = {}

    def keep(self, text: str) -> VarHandle:
        # Named by content, so that the same output makes the same prompt and can be replayed.
        name = "h_" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
        self.by_name.pop(name, None)
        handle = self.by_name[name] = VarHandle(name, text)
        size = sum(len(kept.text) for kept in self.by_name.values())
        while size > MAX_KEPT_CHARS and len(self.by_name) > 1:
            size -= len(self.by_name.pop(next(iter(self.by_name))).text)
        return handle

    def find(self, handle: object) -> VarHandle:
        if isinstance(handle, VarHandle):
            return handle
        if isinstance(handle, str) and handle in self.by_name:
            return self.by_name[handle]
        known = ", ".join(map(repr, list(self.by_name)[-10:])) or "none yet"
        raise UsageError(f"There is no handle {str(handle)[:40]!r}. The handles are: {known}.")


handles = Handles()


def gist(output: str) -> str:
    """One line on what a long output is, to go with an excerpt of it."""
    lines = output.split("\n")
    if len(output) <= _LARGEST_PARSED and (described := _gist_of_json(output)):
        return described
    if output.startswith("Traceback (most recent call last)"):
        return f"a traceback that ends in {one_line(lines[-1], 160)}"
    shapes = Counter(re.sub(r"\d+", "#", line[:200]) for line in lines[:_LINES_COMPARED])
    ((commonest, count),) = shapes.most_common(1)
    size = f"{len(lines):,} line(s) and {len(output):,} characters"
    if count < 3 or not any(map(str.isalpha, commonest)):
        return f"text of {size}"
    of = f" of the first {_LINES_COMPARED:,}" if len(lines) > _LINES_COMPARED else ""
    return f"{size}; {count:,}{of} are like {one_line(commonest, 120)}"


def _gist_of_json(output: str) -> str | None:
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
