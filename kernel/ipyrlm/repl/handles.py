"""Long output stays in the REPL under a name, and the model sees only its two ends."""

import hashlib
from dataclasses import dataclass

from ipyrlm.core.errors import UsageError

MAX_KEPT_CHARS = 64 << 20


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
