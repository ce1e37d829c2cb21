"""A model behind an HTTP API. The client is imported only when it is first needed."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ipyrlm.core.chat import ModelInfo, Reply, Request
from ipyrlm.core.price_list import find_listing
from ipyrlm.core.progress import Reporter, Silent
from ipyrlm.models.providers import Provider
from ipyrlm.models.server_probe import PROBES, ServerInfo

if TYPE_CHECKING:
    from ipyrlm.models.client import Client


class RemoteModel:
    def __init__(
        self,
        name: str,
        model: str,
        provider: Provider,
        url: str,
        key: str | None,
        window: int | None,
    ) -> None:
        self._name, self._model, self._provider = name, model, provider
        self._url, self._key, self._window = url, key, window
        self._client: Client | None = None
        self._info: ModelInfo | None = None

    async def prepare(self, reporter: Reporter) -> ModelInfo:
        if self._info is None:
            client, provider = self._connect(), self._provider
            quirks = provider.quirks_of(self._model)
            server = ServerInfo()
            if provider.probe:
                server = await PROBES[provider.probe](client.get_json, self._model, quirks)
            self._info = ModelInfo(
                name=self._name,
                window=self._window or server.window or self._known_window() or quirks.window,
                hosted=provider.endpoint.hosted,
                profile=server.profile,
                grammars=quirks.grammars,
                parallel=server.parallel,
                cache_primers=quirks.cache_primers,
                thinks_unasked=quirks.thinks_unasked,
            )
        return self._info

    async def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        info = await self.prepare(Silent())
        return await self._connect().complete(request, info.window, on_text)

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _known_window(self) -> int | None:
        entry = self._provider.entry
        if entry and entry.window:
            return entry.window
        if not self._provider.endpoint.hosted:
            return None
        provider_id = None if entry else self._name.partition("/")[0]
        listing = find_listing(self._model, self._url, provider_id)
        return listing.window if listing else None

    def _connect(self) -> "Client":
        if self._client is None:
            from ipyrlm.models.client import Client

            self._client = Client(self._model, self._provider, self._url, self._key)
        return self._client
