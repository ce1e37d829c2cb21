"""Make one attempt at a request over HTTP. Every failure of the attempt is a ModelError."""

import asyncio
import importlib
import json
import re
import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, cast

import httpx
from pydantic import ValidationError

from ipyrlm.core.chat import Exchange, Reply, Request, Tokens
from ipyrlm.core.errors import OptionRefused, UsageError
from ipyrlm.models.error_messages import ErrorFactory, ServerError
from ipyrlm.models.fallbacks import Fallbacks
from ipyrlm.models.providers import Provider
from ipyrlm.models.wires import ErrorEvent, PartialReply, Wire

_PROBE_TIMEOUT = httpx.Timeout(30, connect=10)
# A provider may queue a request for ten minutes, and a CPU may need as long to read a prompt.
_REPLY_TIMEOUT = httpx.Timeout(connect=10, read=600, write=60, pool=None)
_ONE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=30)
_DRAIN_SECONDS = 0.25
_ERROR_BYTES = 64 * 1024


class Client:
    def __init__(self, model: str, provider: Provider, url: str, key: str | None) -> None:
        endpoint = provider.endpoint
        self._errors = ErrorFactory(model, endpoint, url, key)
        if key is None and endpoint.hosted and endpoint.key_variable and endpoint.owns(url):
            raise self._errors.missing_key()
        self._wire = cast(Wire, importlib.import_module(f"ipyrlm.models.wires.{provider.wire}"))
        headers = dict(self._wire.HEADERS)
        if not provider.quirks.keeps_alive:
            headers["connection"] = "close"
        if key:
            scheme = "Bearer " if endpoint.key_header == "authorization" else ""
            headers[endpoint.key_header] = scheme + key
        self._connections = _ConnectionPool(url, headers)
        self._model, self._quirks = model, provider.quirks_of(model)
        self._root = url.removesuffix("/v1")
        self._chat = httpx.URL((self._root if provider.wire == "ollama" else url) + self._wire.PATH)
        self._fallbacks = Fallbacks(self._quirks)
        self._seen_alive = False

    async def complete(
        self, request: Request, window: int, on_text: Callable[[str], None]
    ) -> Reply:
        options = self._fallbacks.options(request)
        body = self._wire.write(request, options, self._model, self._quirks, window)
        partial = PartialReply(on_text)

        def billed() -> Tokens | None:
            return partial.billed_at_most(request.max_output_tokens)

        with self._network_errors(billed):
            async with self._connections.send(self._chat, _encode(body)) as response:
                self._seen_alive = True
                refusal = await self._read(response, partial)
        if refusal:
            tokens = partial.billed_at_most(request.max_output_tokens, stopped=True)
            error = self._errors.from_server(refusal, tokens, began=partial.began)
            retry = self._fallbacks.retry(request, options, refusal.codes_and_text)
            if retry and error.fault == "invalid" and not refusal.bad_generation:
                error = OptionRefused(str(error), retryable=True, tokens=error.tokens)
                error.retry = retry
            raise error
        if partial.interrupted or not partial.ended:
            raise self._errors.cut(partial.interrupted or "the stream ended early", billed())
        self._fallbacks.remember(request)
        exchange = Exchange(
            json=self._wire.json_mode(request, options, self._quirks),
            thinking=dict(options.thinking),
            cache_marks=bool(options.cache_mark),
            cache_counted=partial.cache_counted,
        )
        return partial.to_reply(exchange)

    async def get_json(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """The JSON at a path from the server's root, or None if it has no such page."""
        url, content = httpx.URL(self._root + path), None if body is None else _encode(body)
        with self._network_errors(lambda: None):
            async with self._connections.send(url, content, _PROBE_TIMEOUT) as response:
                self._seen_alive = True
                if response.status_code == 200:
                    with suppress(ValueError):
                        return json.loads(await response.aread())
                else:
                    server_error = await _server_error(response)
                    if server_error.fault not in ("unreachable", "invalid"):
                        raise self._errors.from_server(server_error)
        return None

    async def close(self) -> None:
        await self._connections.close()

    async def _read(self, response: httpx.Response, partial: PartialReply) -> ServerError | None:
        """Read the reply into `partial`. Returns the server's error, if it sent one."""
        if response.status_code != 200:
            return await _server_error(response)
        if self._wire.MEDIA_TYPE not in response.headers.get("content-type", ""):
            text = await _start_of_body(response)
            if re.search(r'"error"\s*:\s*["{]', text):
                return ServerError.parse(200, text, response.headers)
            raise self._errors.garbled(text)
        events = self._wire.events(response)
        async for event in events:
            try:
                self._wire.read(event, partial)
            except ErrorEvent:
                return ServerError.parse(200, event, {})
            except ValidationError as error:
                if error.errors()[0]["type"] != "json_invalid":
                    raise self._errors.garbled(event) from None
                partial.interrupted = "an event was not whole"
                break
            if partial.ended:
                await _drain(events)
                break
        return None

    @contextmanager
    def _network_errors(self, billed: Callable[[], Tokens | None]) -> Iterator[None]:
        """Turn httpx's errors into ModelErrors."""
        # The causes are dropped because a traceback would show the request, and so the key.
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self._errors.unreachable(error, seen_alive=self._seen_alive) from None
        except httpx.ReadTimeout:
            raise self._errors.cut("it sent nothing for too long", billed()) from None
        except httpx.RequestError as error:
            raise self._errors.cut(str(error) or type(error).__name__, billed()) from None


class _ConnectionPool:
    """Kept-alive connections to one server, with one transport for each request in flight.

    A shared httpcore pool polls every connection whenever any request starts or ends, which in a
    wide fan-out costs more than the request itself. Nothing here follows a redirect or logs a
    request.
    """

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        origin = httpx.URL(url)
        self._headers = httpx.Headers(
            {"content-type": "application/json", "user-agent": "ipyrlm", **headers}
        )
        self._proxy = _proxy_for(origin)
        # Loading the root certificates is slow, and plain HTTP never reads them.
        secure = origin.scheme == "https"
        self._tls = (
            httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        self._idle: list[httpx.AsyncHTTPTransport] = []

    @asynccontextmanager
    async def send(
        self, url: httpx.URL, body: bytes | None = None, timeout: httpx.Timeout = _REPLY_TIMEOUT
    ) -> AsyncIterator[httpx.Response]:
        request = httpx.Request(
            "GET" if body is None else "POST",
            url,
            headers=self._headers,
            content=body,
            extensions={"timeout": timeout.as_dict()},
        )
        transport = self._idle.pop() if self._idle else self._new_transport()
        try:
            response = await transport.handle_async_request(request)
            try:
                yield response
            finally:
                await response.aclose()
        except BaseException:
            # Hanging up is the only way to tell a server to stop generating.
            await transport.aclose()
            raise
        self._idle.append(transport)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _new_transport(self) -> httpx.AsyncHTTPTransport:
        try:
            return httpx.AsyncHTTPTransport(self._tls, limits=_ONE_CONNECTION, proxy=self._proxy)
        except (ImportError, ValueError, httpx.InvalidURL):
            raise UsageError(
                "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. Write it like "
                "http://HOST:PORT, or run `pip install 'httpx[socks]'` for a SOCKS proxy."
            ) from None


def _proxy_for(origin: httpx.URL) -> str | None:
    if origin.host in ("localhost", "127.0.0.1", "::1"):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(origin.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(origin.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _encode(body: Mapping[str, Any]) -> bytes:
    # Text from a log may hold lone surrogates, which servers reject even when escaped.
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


async def _drain(events: AsyncIterator[str]) -> None:
    """Read a stream to its end to free its connection. The reply is complete even if this fails."""
    with suppress(TimeoutError, httpx.RequestError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in events:
                pass


async def _start_of_body(response: httpx.Response) -> str:
    received = b""
    with suppress(httpx.RequestError):
        async for part in response.aiter_bytes():
            received += part
            if len(received) > _ERROR_BYTES:
                break
    return received.decode(errors="replace")


async def _server_error(response: httpx.Response) -> ServerError:
    return ServerError.parse(response.status_code, await _start_of_body(response), response.headers)
