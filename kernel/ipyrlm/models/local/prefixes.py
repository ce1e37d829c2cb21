"""Save the engine's KV cache after a long prompt, so that a new process need not read it again.

The hashes here only choose a file. llama.cpp compares the tokens itself, so a poor choice costs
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
_BLOCKS_WORTH_RESTORING = 2
_BLOCKS_WORTH_SAVING = 6

Hashes = frozenset[str]
SlotAction = Callable[[str, str], Awaitable[bool]]
"""Makes the engine "save" or "restore" the named file, and returns whether it did."""


class PrefixCache:
    def __init__(self, folder: Path, identity: str, act: SlotAction) -> None:
        self._folder, self._identity, self._act = folder, identity, act
        self._loaded: Hashes = frozenset()

    def hashes(self, messages: tuple[Message, ...]) -> Hashes:
        """A running hash after each block, so two prompts share one for each common block."""
        text = "".join(f"{m.role}\0{m.content}\0" for m in messages).encode(errors="replace")
        running = hashlib.blake2b(self._identity.encode(), digest_size=8)
        hashes = set()
        for start in range(0, len(text), _BLOCK_BYTES):
            running.update(text[start : start + _BLOCK_BYTES])
            hashes.add(running.hexdigest())
        return frozenset(hashes)

    async def restore(self, hashes: Hashes) -> bool:
        """Load the best saved state, if it shares more of the prompt than the loaded one.

        Returns whether enough of the prompt is new for its state to be worth saving.
        """
        loaded = len(hashes & self._loaded)
        saved, state = self._best(hashes)
        self._loaded = hashes
        if state and saved >= loaded + _BLOCKS_WORTH_RESTORING:
            with suppress(OSError, ModelError):
                state.touch()
                if not await self._act("restore", state.name):
                    _delete(state)
                    saved = 0
        return len(hashes) - max(saved, loaded) >= _BLOCKS_WORTH_SAVING

    async def save(self, hashes: Hashes) -> None:
        state = self._folder / f"{secrets.token_hex(8)}.kv"
        # The reply is already in hand, and a full disk must not lose it.
        with suppress(OSError, ModelError):
            state.touch(0o600)
            if await self._act("save", state.name):
                # A state is found only through this file, so writing it last publishes the state.
                state.with_suffix(".marks").write_text(" ".join(hashes))
            else:
                _delete(state)
            self._trim()

    def _best(self, hashes: Hashes) -> tuple[int, Path | None]:
        best: tuple[int, Path | None] = (0, None)
        for index in self._folder.glob("*.marks"):
            with suppress(OSError, ValueError):
                if (shared := len(hashes.intersection(index.read_text().split()))) > best[0]:
                    best = shared, index.with_suffix(".kv")
        return best

    def _trim(self) -> None:
        room = MAX_BYTES
        states = [(state.stat(), state) for state in self._folder.glob("*.kv")]
        for status, state in sorted(states, key=lambda pair: -pair[0].st_mtime):
            unpublished = not state.with_suffix(".marks").exists()
            if status.st_size > room or (unpublished and time.time() - status.st_mtime > 600):
                _delete(state)
            else:
                room -= status.st_size


def _delete(state: Path) -> None:
    state.with_suffix(".marks").unlink(missing_ok=True)
    state.unlink(missing_ok=True)
