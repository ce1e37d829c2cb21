"""The embedded model: llama.cpp's server, run in this process and called by the usual client."""

import asyncio
import os
import secrets
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ipyrlm.core.chat import ModelInfo, Reply, Request, Tokens
from ipyrlm.core.errors import ModelError
from ipyrlm.core.progress import Reporter, Silent
from ipyrlm.models.endpoints import Endpoint
from ipyrlm.models.local.prefixes import PrefixCache
from ipyrlm.models.local.weights import in_background, locate, models_folder
from ipyrlm.models.providers import PROVIDERS, Provider
from ipyrlm.models.server_probe import PROBES
from ipyrlm.models.threads import in_thread, usable_cores

if TYPE_CHECKING:
    from ipyrlm.models.client import Client

_DEFAULT_WINDOW = 8192
_QUIRKS = replace(
    PROVIDERS["llamacpp"].quirks,
    # The engine notices that we have hung up in mid-prompt only when it writes progress to us.
    always={"cache_prompt": True, "return_progress": True},
)


class LocalModel:
    _client: "Client"

    def __init__(self, name: str, spec: str, window: int | None) -> None:
        self._name, self._window = name, window
        self._fetch = locate(spec)
        self._engine: Any = None
        self._info: ModelInfo | None = None
        self._prefixes: PrefixCache | None = None
        self._starting, self._slot = asyncio.Lock(), asyncio.Lock()

    async def prepare(self, reporter: Reporter) -> ModelInfo:
        async with self._starting:
            if self._info is None:
                self._info = await self._start(await in_background(self._fetch, reporter))
            return self._info

    async def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        info = await self.prepare(Silent())
        async with self._slot:
            # A lone message is a one-off question about data, which no later process will repeat.
            prefixes = self._prefixes if len(request.messages) > 1 else None
            hashes = prefixes.hashes(request.messages) if prefixes else frozenset()
            worth_saving = prefixes and await prefixes.restore(hashes)
            reply = await self._client.complete(request, info.window, on_text)
            if prefixes and worth_saving:
                await prefixes.save(hashes)
        return reply

    async def close(self) -> None:
        if self._engine is not None:
            await self._client.close()
        self._engine = self._info = self._prefixes = None

    async def _start(self, weights: Path) -> ModelInfo:
        from ipyrlm.models.client import Client

        key, states = secrets.token_urlsafe(24), _states_folder()
        self._engine = await in_thread(lambda: _start_engine(weights, self._window, key, states))
        url = f"{self._engine.listening_address}/v1"
        endpoint = Endpoint(title="The embedded model", url=url, if_down="Restart the kernel.")
        self._client = Client(self._name, Provider("openai", endpoint, _QUIRKS), url, key)
        server = await PROBES["llamacpp"](self._client.get_json, self._name, _QUIRKS)
        if states:
            file = weights.stat()
            identity = f"{weights} {file.st_size} {file.st_mtime_ns} {version('xllamacpp')}"
            self._prefixes = PrefixCache(states, identity, self._act_on_slot)
        return ModelInfo(
            name=self._name,
            window=min(self._window or _DEFAULT_WINDOW, server.window or _DEFAULT_WINDOW),
            profile=server.profile,
            grammars=True,
            parallel=1,
        )

    async def _act_on_slot(self, action: str, file: str) -> bool:
        result = await self._client.get_json(f"/slots/0?action={action}", {"filename": file})
        return result is not None


def _start_engine(weights: Path, window: int | None, key: str, states: Path | None) -> Any:
    """Start llama.cpp's server on a loopback port, protected by `key`.

    It stops when the last reference to it is dropped.
    """
    # OpenMP's threads spin while they wait, which starves them all when the cores are shared.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.api_keys = ["127.0.0.1"], [key]
    params.offline, params.ui, params.verbosity, params.warmup = True, False, -1, False
    params.n_ctx, params.n_parallel = window or _DEFAULT_WINDOW, 1
    # A cancellation is noticed only between batches.
    params.n_batch = params.n_ubatch = 64
    params.n_threads_http = 2
    params.cache_ram_mib = 1024
    if states:
        params.slot_save_path = f"{states}{os.sep}"
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads, cpu.poll = usable_cores(), 0
    try:
        return xllamacpp.Server(params)
    except RuntimeError:
        raise ModelError(
            f"llama.cpp cannot load {weights}. If it is cut short or is no GGUF chat model, "
            "delete or replace it; if memory is short, lower `window`.",
            tokens=Tokens(),
        ) from None


def _states_folder() -> Path | None:
    """The folder for saved KV caches, or None if it cannot be written.

    It is private, because a saved state holds its prompt's tokens.
    """
    folder = models_folder() / "prefixes-v1"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError:
        return None
    return folder
