"""Where a provider is, and the checks on an address and a key that a user gives."""

import re
from urllib.parse import urlsplit

from msgspec import Struct

from ipyrlm.core.errors import UsageError


class Endpoint(Struct, frozen=True, kw_only=True):
    title: str
    url: str | None = None
    example: str = ""
    """Shown when there is no default URL."""
    bare_path: str = ""
    """The path of the API, added if the user gives only a host."""
    key_variable: str | None = None
    key_header: str = "authorization"
    hosted: bool = False
    if_down: str = "Check the network, any proxy, and the base URL."
    """Advice for when the server cannot be reached."""
    if_unknown: str = "Check its name against the provider's list of models."
    """Advice for when the server does not know the model."""

    def owns(self, url: str) -> bool:
        """Whether `url` is on the provider's own server."""
        # Not even *.openai.azure.com counts: anyone can rent a name there.
        if self.url is None:
            return False
        ours, theirs = urlsplit(self.url), urlsplit(url)
        return (ours.scheme, ours.netloc.lower()) == (theirs.scheme, theirs.netloc.lower())


def clean_url(url: str, endpoint: Endpoint) -> str:
    """The API's root URL. No error repeats the URL, since a malformed one may hold a key."""
    fix = f"Write it like {endpoint.url or endpoint.example}"
    url = url.strip()
    try:
        parts = urlsplit(url)
        _ = parts.port
        (parts.hostname or "").encode("idna")
    except ValueError:
        raise UsageError(f"The base URL has a malformed host or port. {fix}") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError(f"The base URL must start with http:// or https:// and a host. {fix}")
    if not url.isprintable() or " " in url:
        raise UsageError(f"The base URL holds a space or a control character. {fix}")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError(
            f"The base URL cannot hold a login, a query or a fragment. {fix} "
            "and give any key with `%rlm key` or IPYRLM_API_KEY."
        )
    # People paste the URL of the chat call as often as that of the API's root.
    path = re.sub(r"/(chat/completions|messages|api/chat)$", "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc}{path or endpoint.bare_path}"


def clean_key(key: str | None) -> str | None:
    key = (key or "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise UsageError(
            "The key holds a space, a line break or a character outside ASCII. "
            "Copy it again, with nothing around it."
        )
    return key or None
