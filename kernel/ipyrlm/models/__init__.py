"""Language models, by name. Opening a model does no I/O and imports nothing heavy."""

from collections.abc import Mapping

from ipyrlm.core.chat import Model
from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import IN_PROCESS, ProviderEntry
from ipyrlm.models.endpoints import clean_key, clean_url
from ipyrlm.models.providers import PROVIDERS, Provider, from_entry
from ipyrlm.rpc.protocol import Person

__all__ = [
    "DEFAULT_MODEL",
    "HUMAN",
    "find_provider",
    "is_default_endpoint",
    "key_variable",
    "open_model",
]

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM3-3B"
HUMAN = "human"
Entries = Mapping[str, ProviderEntry]
_NONE: Entries = {}


def open_model(
    name: str,
    *,
    base_url: str | None = None,
    key: str | None = None,
    window: int | None = None,
    person: Person | None = None,
    entries: Entries = _NONE,
) -> Model:
    """The model called `provider/model`. `window` overrides the known or discovered one."""
    provider = find_provider(name, entries)
    prefix, _, model = name.partition("/")
    if window is not None and window < 1:
        raise UsageError(f"A window of {window} tokens holds nothing. Give a positive number.")
    if name == HUMAN:
        from ipyrlm.models.human import HumanModel

        return HumanModel(person, window)
    if provider is None and base_url:
        raise UsageError(
            f"{name} runs in this process, so a base URL would be ignored. Unset IPYRLM_BASE_URL "
            "and `base_url`, or name the server's model, as in openai/MODEL or vllm/MODEL."
        )
    if prefix == "scripted":
        from ipyrlm.models.scripted import ScriptedModel

        return ScriptedModel(name, model, window)
    if provider is None:
        from ipyrlm.models.local.model import LocalModel

        return LocalModel(name, model, window)

    from ipyrlm.models.remote import RemoteModel

    endpoint = provider.endpoint
    url = clean_url(base_url, endpoint) if base_url else endpoint.url
    if url is None:
        raise UsageError(
            f"{name} needs the address of its server. "
            f"Set IPYRLM_BASE_URL or `base_url`, for example to {endpoint.example}"
        )
    return RemoteModel(name, model, provider, url, clean_key(key), window)


def key_variable(name: str, entries: Entries = _NONE) -> str | None:
    """The environment variable that usually holds the key for this model's provider."""
    provider = find_provider(name, entries)
    return provider.endpoint.key_variable if provider else None


def is_default_endpoint(name: str, base_url: str | None, entries: Entries = _NONE) -> bool:
    """Whether requests go to the provider itself, so that its key may go with them."""
    provider = find_provider(name, entries)
    if not base_url:
        return True
    return provider is not None and provider.endpoint.owns(clean_url(base_url, provider.endpoint))


def find_provider(name: str, entries: Entries = _NONE) -> Provider | None:
    """None for a model in this process. An entry outranks a provider that we add later."""
    prefix, _, model = name.partition("/")
    known = dict.fromkeys([*PROVIDERS, *entries, *IN_PROCESS])
    if name != HUMAN and (prefix not in known or not model.strip()):
        raise UsageError(
            f"{name!r} is not a model's name. Write provider/model, as in "
            f"deepseek/deepseek-flash. The providers are {', '.join(known)}. "
            "`providers` in the settings file adds others."
        )
    return from_entry(prefix, entries[prefix]) if prefix in entries else PROVIDERS.get(prefix)
