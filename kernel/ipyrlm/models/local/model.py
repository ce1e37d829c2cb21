"""The embedded model: a GGUF file, an engine in this process, and the usual client before it."""

import asyncio
import secrets
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ipyrlm.core.chat import ModelInfo, Reply, Request
from ipyrlm.core.progress import Reporter, Silent
from ipyrlm.models.local.engine import DEFAULT_WINDOW, start_engine
from ipyrlm.models.local.prefixes import Prefixes
from ipyrlm.models.local.weights import Job, locate, models_folder
from ipyrlm.models.providers import PROVIDERS, Endpoint, Provider
from ipyrlm.models.server_probe import SURVEYS
from ipyrlm.models.threads import in_thread

if TYPE_CHECKING:
    from ipyrlm.models.client import Client

_QUIRKS = replace(
    PROVIDERS["llamacpp"].quirks,
    # Writing progress is how the engine learns, in mid-prompt, that we have hung up.
    always={"cache_prompt": True, "return_progress": True},
)


class LocalModel:
    _client: "Client"

    def __init__(self, name: str, spec: str, window: int | None) -> None:
        self._name, self._window = name, window
        self._fetch = locate(spec)
        self._engine: Any = None
        self._info: ModelInfo | None = None
        self._prefixes: Prefixes | None = None
        self._starting, self._slot = asyncio.Lock(), asyncio.Lock()

    async def prepare(self, reporter: Reporter) -> ModelInfo:
        async with self._starting:
            if self._info is None:
                job = Job(reporter, threading.Event())
                try:
                    weights = await in_thread(lambda: self._fetch(job))
                finally:
                    job.abandoned.set()
                self._info = await self._start(weights)
            return self._info

    async def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        info = await self.prepare(Silent())
        async with self._slot:
            # A lone message is a one-off question about data, which no later process will repeat.
            prefixes = self._prefixes if len(request.messages) > 1 else None
            marks = prefixes.marks(request.messages) if prefixes else frozenset()
            novel = prefixes and await prefixes.restore(marks)
            reply = await self._client.complete(request, info.window, on_text)
            if prefixes and novel:
                await prefixes.save(marks)
        return reply

    async def close(self) -> None:
        if self._engine is not None:
            await self._client.close()
        self._engine = self._info = self._prefixes = None

    async def _start(self, weights: Path) -> ModelInfo:
        from ipyrlm.models.client import Client

        key, states = secrets.token_urlsafe(24), _states_folder()
        self._engine = await in_thread(lambda: start_engine(weights, self._window, key, states))
        url = f"{self._engine.listening_address}/v1"
        endpoint = Endpoint(title="The embedded model", url=url, if_down="Restart the kernel.")
        self._client = Client(self._name, Provider("openai", endpoint, _QUIRKS), url, key)
        facts = await SURVEYS["llamacpp"](self._client.ask, self._name, _QUIRKS)
        if states:
            file = weights.stat()
            identity = f"{weights} {file.st_size} {file.st_mtime_ns} {version('xllamacpp')}"
            self._prefixes = Prefixes(states, identity, self._act_on_slot)
        return ModelInfo(
            name=self._name,
            window=min(self._window or DEFAULT_WINDOW, facts.window or DEFAULT_WINDOW),
            small=facts.small,
            grammars=True,
            parallel=1,
        )

    async def _act_on_slot(self, action: str, file: str) -> bool:
        return await self._client.ask(f"/slots/0?action={action}", {"filename": file}) is not None


def _states_folder() -> Path | None:
    """A state holds its prompt's tokens, so it is private. A read-only cache has none."""
    folder = models_folder() / "prefixes-v1"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError:
        return None
    return folder
