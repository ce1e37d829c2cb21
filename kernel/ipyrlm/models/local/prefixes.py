"""The engine's state after a long prompt, kept on disk so that a new process need not reread it.

The marks here only choose a file. llama.cpp compares the tokens itself, so a poor choice costs
time and never changes what the model sees.
"""

import hashlib
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from ipyrlm.core.chat import Message
from ipyrlm.core.errors import ModelError

MAX_BYTES = 2 << 30
_BLOCK_BYTES = 128
_WORTH_RESTORING = 2
_WORTH_SAVING = 6

Marks = frozenset[str]
SlotAction = Callable[[str, str], Awaitable[bool]]
"""Has the engine "save" or "restore" the file of that name, and says whether it did."""


class Prefixes:
    def __init__(self, folder: Path, identity: str, act: SlotAction) -> None:
        self._folder, self._identity, self._act = folder, identity, act
        self._live: Marks = frozenset()

    def marks(self, messages: tuple[Message, ...]) -> Marks:
        """A hash of each leading stretch, so that two prompts share as many as blocks of prefix."""
        text = "".join(f"{m.role}\0{m.content}\0" for m in messages).encode(errors="replace")
        running = hashlib.blake2b(self._identity.encode(), digest_size=8)
        marks = set()
        for start in range(0, len(text), _BLOCK_BYTES):
            running.update(text[start : start + _BLOCK_BYTES])
            marks.add(running.hexdigest())
        return frozenset(marks)

    async def restore(self, marks: Marks) -> bool:
        """Load the best saved state, if it beats the live one. Say if a new one is worth saving."""
        live = len(marks & self._live)
        saved, state = self._best(marks)
        self._live = marks
        if state and saved >= live + _WORTH_RESTORING:
            with suppress(OSError, ModelError):
                state.touch()
                if not await self._act("restore", state.name):
                    _forget(state)
                    saved = 0
        return len(marks) - max(saved, live) >= _WORTH_SAVING

    async def save(self, marks: Marks) -> None:
        state = self._folder / f"{secrets.token_hex(8)}.kv"
        # The reply is already in hand, and a full disk must not lose it.
        with suppress(OSError, ModelError):
            state.touch(0o600)
            if await self._act("save", state.name):
                # A state is found only through its marks, so writing them last publishes it.
                state.with_suffix(".marks").write_text(" ".join(marks))
            else:
                _forget(state)
            self._trim()

    def _best(self, marks: Marks) -> tuple[int, Path | None]:
        best: tuple[int, Path | None] = (0, None)
        for index in self._folder.glob("*.marks"):
            with suppress(OSError, ValueError):
                if (shared := len(marks.intersection(index.read_text().split()))) > best[0]:
                    best = shared, index.with_suffix(".kv")
        return best

    def _trim(self) -> None:
        room = MAX_BYTES
        states = [(state.stat(), state) for state in self._folder.glob("*.kv")]
        for status, state in sorted(states, key=lambda pair: -pair[0].st_mtime):
            unpublished = not state.with_suffix(".marks").exists()
            if status.st_size > room or (unpublished and time.time() - status.st_mtime > 600):
                _forget(state)
            else:
                room -= status.st_size


def _forget(state: Path) -> None:
    state.with_suffix(".marks").unlink(missing_ok=True)
    state.unlink(missing_ok=True)
