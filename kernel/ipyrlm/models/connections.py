"""Kept-alive connections to one server. Nothing here follows a redirect or logs a request."""

import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import httpx

from ipyrlm.core.errors import UsageError

# A provider may queue a request for ten minutes, and a CPU may take as long over a prompt.
REPLY_TIMEOUT = httpx.Timeout(connect=10, read=600, write=60, pool=None)
_ONE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=30)


class Connections:
    """One transport for each request in flight.

    A shared httpcore pool polls every connection whenever any request starts or ends, which costs
    more than the request itself in a wide fan-out.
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
        self, url: httpx.URL, body: bytes | None = None, timeout: httpx.Timeout = REPLY_TIMEOUT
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
