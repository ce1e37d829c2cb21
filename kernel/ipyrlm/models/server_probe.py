"""What a self-hosted server can tell about its model. Older builds tell less, which is no error."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

from msgspec import Struct

from ipyrlm.models.providers import Quirks

SMALL_BELOW = 3.9e9
"""Parameters. Models sold as 4B can drive a REPL; those sold as 3B mostly cannot."""


class Ask(Protocol):
    def __call__(self, path: str, body: Mapping[str, Any] | None = None) -> Awaitable[Any]:
        """The JSON at a path from the server's root, or None if it has no such page."""


class Facts(Struct, frozen=True):
    window: int | None = None
    parameters: int | None = None
    parallel: int | None = None

    @property
    def small(self) -> bool:
        return self.parameters is not None and self.parameters < SMALL_BELOW


async def _llamacpp(ask: Ask, model: str, quirks: Quirks) -> Facts:
    props = await ask("/props")
    entry = _entry(await ask("/v1/models"), model)
    return Facts(
        window=_count(props, "default_generation_settings", "n_ctx"),
        parameters=_count(entry, "meta", "n_params"),
        parallel=_count(props, "total_slots"),
    )


async def _vllm(ask: Ask, model: str, quirks: Quirks) -> Facts:
    return Facts(window=_count(_entry(await ask("/v1/models"), model), "max_model_len"))


async def _ollama(ask: Ask, model: str, quirks: Quirks) -> Facts:
    about = _dig(await ask("/api/show", {"model": model}), "model_info")
    trained = _count(about, f"{_dig(about, 'general.architecture')}.context_length")
    return Facts(
        window=min(trained or quirks.window, quirks.window),
        parameters=_count(about, "general.parameter_count"),
    )


SURVEYS: Mapping[str, Callable[[Ask, str, Quirks], Awaitable[Facts]]] = {
    "llamacpp": _llamacpp,
    "vllm": _vllm,
    "ollama": _ollama,
}


def _entry(listing: Any, model: str) -> Any:
    match _dig(listing, "data"):
        case [only]:
            return only
        case list(entries):
            return next((entry for entry in entries if _dig(entry, "id") == model), None)
    return None


def _dig(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _count(document: Any, *keys: str) -> int | None:
    value = _dig(document, *keys)
    return value if isinstance(value, int) and value > 0 else None
