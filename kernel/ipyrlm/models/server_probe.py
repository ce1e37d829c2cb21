"""Ask a self-hosted server about its model. Older builds tell less, which is not an error."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

from msgspec import Struct

from ipyrlm.core.chat import Profile
from ipyrlm.models.providers import Quirks

SMALL_BELOW = 3.9e9
"""A number of parameters. Models sold as 4B can drive a REPL; those sold as 3B mostly cannot."""


class GetJson(Protocol):
    def __call__(self, path: str, body: Mapping[str, Any] | None = None) -> Awaitable[Any]:
        """The JSON at a path from the server's root, or None if it has no such page."""


class ServerInfo(Struct, frozen=True):
    window: int | None = None
    parameters: int | None = None
    parallel: int | None = None

    @property
    def profile(self) -> Profile:
        return "small" if self.parameters and self.parameters < SMALL_BELOW else "capable"


async def _llamacpp(get_json: GetJson, model: str, quirks: Quirks) -> ServerInfo:
    props = await get_json("/props")
    entry = _model_entry(await get_json("/v1/models"), model)
    return ServerInfo(
        window=_positive_int(props, "default_generation_settings", "n_ctx"),
        parameters=_positive_int(entry, "meta", "n_params"),
        parallel=_positive_int(props, "total_slots"),
    )


async def _vllm(get_json: GetJson, model: str, quirks: Quirks) -> ServerInfo:
    return ServerInfo(
        window=_positive_int(_model_entry(await get_json("/v1/models"), model), "max_model_len")
    )


async def _ollama(get_json: GetJson, model: str, quirks: Quirks) -> ServerInfo:
    about = _nested(await get_json("/api/show", {"model": model}), "model_info")
    trained = _positive_int(about, f"{_nested(about, 'general.architecture')}.context_length")
    return ServerInfo(
        window=min(trained or quirks.window, quirks.window),
        parameters=_positive_int(about, "general.parameter_count"),
    )


async def _lmstudio(get_json: GetJson, model: str, quirks: Quirks) -> ServerInfo:
    # A model is loaded with a window that is often far below its own maximum.
    entry = _model_entry(await get_json("/api/v0/models"), model)
    return ServerInfo(window=_positive_int(entry, "loaded_context_length"))


PROBES: Mapping[str, Callable[[GetJson, str, Quirks], Awaitable[ServerInfo]]] = {
    "llamacpp": _llamacpp,
    "vllm": _vllm,
    "ollama": _ollama,
    "lmstudio": _lmstudio,
}


def _model_entry(listing: Any, model: str) -> Any:
    match _nested(listing, "data"):
        case [only]:
            return only
        case list(entries):
            return next((entry for entry in entries if _nested(entry, "id") == model), None)
    return None


def _nested(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _positive_int(document: Any, *keys: str) -> int | None:
    value = _nested(document, *keys)
    return value if isinstance(value, int) and value > 0 else None
