"""Fetch one web page as text. Each redirect is checked just as the first URL is."""

import asyncio
import ipaddress
import re
from collections.abc import Awaitable, Callable

import httpx

from ipyrlm.core.effects import FetchedPage
from ipyrlm.core.errors import Refused, SourceError, UsageError

MAX_BYTES = 4_000_000
MAX_REDIRECTS = 5
SECONDS = 30
_TEXT = re.compile(r"^text/|\b(?:json|ndjson|jsonl|xml|yaml|toml|javascript)\b")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        embedded = ipaddress.IPv4Address(ip.packed[12:]) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or embedded or ip
    return ip.is_global and not ip.is_multicast


async def fetch(
    given: str, permit: Callable[[httpx.URL], Awaitable[None]], *, private: bool
) -> FetchedPage:
    url = _checked(given)
    for _ in range(MAX_REDIRECTS + 1):
        # Permission comes before the DNS look-up, which would already reveal the name to someone.
        await permit(url)
        try:
            async with asyncio.timeout(SECONDS):
                outcome = await _get(url, await _addresses(url, private))
        except TimeoutError:
            raise SourceError(f"{url.host} timed out after {SECONDS} s.") from None
        except (httpx.HTTPError, OSError) as error:
            raise SourceError(f"Cannot fetch from {url.host}: {error or 'no reply'}.") from None
        if isinstance(outcome, FetchedPage):
            return outcome
        url = outcome
    raise SourceError(f"That redirects more than {MAX_REDIRECTS} times.")


def _checked(given: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(given) if base else httpx.URL(given.strip())
    except httpx.InvalidURL as error:
        raise UsageError(f"That is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise UsageError("fetch takes an http or https URL, with no name or password in it.")
    return url.copy_with(fragment=None)


async def _addresses(url: httpx.URL, private: bool) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(url.raw_host.decode(), None)
    addresses = list(dict.fromkeys(str(socket_address[0]) for *_, socket_address in found))
    if not private and not all(map(is_public, addresses)):
        raise Refused(f"{url.host} is a private address, which needs `--allow web,private`.")
    return addresses


async def _get(url: httpx.URL, addresses: list[str]) -> FetchedPage | httpx.URL:
    """The page, or the URL that it redirects to.

    It connects to an address that was checked, since a second DNS look-up could give another.
    """
    options = {"sni_hostname": url.raw_host.decode()}
    headers = {"Host": url.netloc.decode(), "User-Agent": "ipyrlm"}
    # With an explicit transport, the client ignores the proxy variables.
    transport = httpx.AsyncHTTPTransport()
    try:
        async with (
            httpx.AsyncClient(transport=transport, timeout=SECONDS / 2) as client,
            client.stream(
                "GET", url.copy_with(host=addresses[0]), headers=headers, extensions=options
            ) as response,
        ):
            if response.has_redirect_location:
                return _checked(response.headers["location"], url)
            return FetchedPage(str(url), await _text(response, url))
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if not addresses[1:]:
            raise
    return await _get(url, addresses[1:])


async def _text(response: httpx.Response, url: httpx.URL) -> str:
    kind = response.headers.get("content-type", "text/plain").lower()
    if not response.is_success:
        raise SourceError(f"{url} gave {response.status_code} {response.reason_phrase}.")
    if not _TEXT.search(kind):
        raise SourceError(f"{url} is {kind}, and not text.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise SourceError(f"{url} is over {MAX_BYTES // 10**6} MB, which is the limit.")
    if "html" in kind:
        text = await asyncio.to_thread(_from_html, bytes(body), response.charset_encoding)
    else:
        text = body.decode(response.encoding or "utf-8", "replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _from_html(body: bytes, encoding: str | None) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(body, "html.parser", from_encoding=encoding)
    converter = MarkdownConverter(
        heading_style="ATX", strip=["img"], escape_underscores=False, escape_asterisks=False
    )
    try:
        return str(converter.convert_soup(soup)).strip()
    except RecursionError:
        raise SourceError("That page is nested too deeply to read.") from None
