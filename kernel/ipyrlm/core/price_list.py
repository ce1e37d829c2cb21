"""A model's entry in the list that comes with genai-prices. The list is never fetched anew."""

from contextlib import suppress
from dataclasses import dataclass


@dataclass(frozen=True)
class Listing:
    provider_id: str
    model: str
    window: int | None


def find_listing(model: str, url: str | None, provider_id: str | None) -> Listing | None:
    """If `url` is a listed provider's, its price holds. Otherwise that of `provider_id` does."""
    from genai_prices.data_snapshot import get_snapshot

    listed = get_snapshot()
    if url:
        with suppress(LookupError):
            provider_id = listed.find_provider(None, None, url.strip()).id
    if provider_id in (None, "azure"):  # A deployment's name does not reliably tell its model.
        return None
    try:
        provider, found = listed.find_provider_model(model, None, provider_id, None)
    except LookupError:
        return None
    return Listing(provider.id, model, found.context_window)
