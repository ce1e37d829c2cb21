"""One attempt at one request over HTTP. Every way in which it can fail is a ModelError."""

import asyncio
import importlib
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, cast

import httpx
from pydantic import ValidationError

from ipyrlm.core.chat import Reply, Request
from ipyrlm.models.connections import Connections
from ipyrlm.models.error_messages import Complaint, Explainer
from ipyrlm.models.providers import Provider
from ipyrlm.models.wires import Draft, ErrorEvent, Wire

_ASK_TIMEOUT = httpx.Timeout(30, connect=10)
_DRAIN_SECONDS = 0.25
_ERROR_BYTES = 64 * 1024


class Client:
    def __init__(self, model: str, provider: Provider, url: str, key: str | None) -> None:
        endpoint = provider.endpoint
        self._explain = Explainer(model, endpoint, url, key)
        if key is None and endpoint.hosted and endpoint.owns(url):
            raise self._explain.missing_key()
        self._wire = cast(Wire, importlib.import_module(f"ipyrlm.models.wires.{provider.wire}"))
        headers = dict(self._wire.HEADERS)
        if not provider.quirks.keeps_alive:
            headers["connection"] = "close"
        if key:
            scheme = "Bearer " if endpoint.key_header == "authorization" else ""
            headers[endpoint.key_header] = scheme + key
        self._connections = Connections(url, headers)
        self._model, self._quirks = model, provider.quirks
        self._root = url.removesuffix("/v1")
        self._chat = httpx.URL((self._root if provider.wire == "ollama" else url) + self._wire.PATH)
        self._rejected: list[tuple[str, Any]] = []
        self._seen_alive = False

    async def complete(
        self, request: Request, window: int, on_text: Callable[[str], None]
    ) -> Reply:
        body = self._wire.write(request, self._model, self._quirks, window)
        body = {name: value for name, value in body.items() if (name, value) not in self._rejected}
        draft = Draft(on_text)
        with self._network(draft):
            async with self._connections.send(self._chat, _encode(body)) as response:
                self._seen_alive = True
                if response.status_code != 200:
                    raise self._turned_down(await _complaint(response), body)
                await self._read(response, draft)
        if draft.interrupted or not draft.ended:
            raise self._explain.cut(draft.interrupted or "the stream ended early", draft.tokens)
        return draft.reply()

    async def ask(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """The JSON at a path from the server's root, or None if it has no such page."""
        url, content = httpx.URL(self._root + path), None if body is None else _encode(body)
        with self._network(Draft(lambda text: None)):
            async with self._connections.send(url, content, _ASK_TIMEOUT) as response:
                self._seen_alive = True
                if response.status_code == 200:
                    with suppress(ValueError):
                        return json.loads(await response.aread())
                elif (complaint := await _complaint(response)).fault not in (
                    "unreachable",
                    "invalid",
                ):
                    raise self._explain.complaint(complaint)
        return None

    async def close(self) -> None:
        await self._connections.close()

    async def _read(self, response: httpx.Response, draft: Draft) -> None:
        if self._wire.MEDIA_TYPE not in response.headers.get("content-type", ""):
            text = await _head(response)
            if re.search(r'"error"\s*:\s*["{]', text):
                raise self._explain.complaint(Complaint.parse(200, text, response.headers))
            raise self._explain.garbled(text)
        events = self._wire.events(response)
        async for event in events:
            try:
                self._wire.read(event, draft)
            except ErrorEvent:
                complaint = Complaint.parse(200, event, {})
                raise self._explain.complaint(complaint, draft.tokens) from None
            except ValidationError as error:
                if error.errors()[0]["type"] == "json_invalid":
                    raise self._explain.cut("an event was not whole", draft.tokens) from None
                raise self._explain.garbled(event) from None
            if draft.ended:
                await _drain(events)
                return

    def _turned_down(self, complaint: Complaint, body: Mapping[str, Any]) -> Exception:
        """If the server objects to a field that we can do without, the next attempt omits it."""
        error = self._explain.complaint(complaint)
        if error.fault == "invalid":
            for name in self._quirks.wishes:
                if name in body and name in complaint.signs:
                    self._rejected.append((name, body[name]))
                    error.retryable, error.retry_after = True, 0
        return error

    @contextmanager
    def _network(self, draft: Draft) -> Iterator[None]:
        # The causes are dropped because a traceback would show the request, and so the key.
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self._explain.unreachable(error, seen_alive=self._seen_alive) from None
        except httpx.ReadTimeout:
            raise self._explain.cut("it sent nothing for too long", draft.tokens) from None
        except httpx.RequestError as error:
            raise self._explain.cut(str(error) or type(error).__name__, draft.tokens) from None


def _encode(body: Mapping[str, Any]) -> bytes:
    # Text from a log may hold lone surrogates, which servers reject even when escaped.
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


async def _drain(events: AsyncIterator[str]) -> None:
    """Only a stream read to its end frees its connection, but the reply is whole either way."""
    with suppress(TimeoutError, httpx.RequestError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in events:
                pass


async def _head(response: httpx.Response) -> str:
    received = b""
    with suppress(httpx.RequestError):
        async for part in response.aiter_bytes():
            received += part
            if len(received) > _ERROR_BYTES:
                break
    return received.decode(errors="replace")


async def _complaint(response: httpx.Response) -> Complaint:
    return Complaint.parse(response.status_code, await _head(response), response.headers)
