"""A model's entry in the list that comes with genai-prices. The list is never fetched anew."""

from contextlib import suppress
from dataclasses import dataclass


@dataclass(frozen=True)
class Listing:
    provider_id: str
    model: str
    window: int | None


def find_listing(model: str, url: str | None, provider_id: str | None) -> Listing | None:
    """The listing of the provider at `url` if it has one, or else that of `provider_id`."""
    from genai_prices.data_snapshot import get_snapshot

    listed, at_url = get_snapshot(), None
    if url:
        with suppress(LookupError):
            at_url = listed.find_provider(None, None, url.strip()).id
    # Gemini's long form of a name, and OpenRouter's cheapest route. Its other routes can cost more.
    model = model.removeprefix("models/").removesuffix(":floor")
    for candidate in (at_url, provider_id):
        if candidate not in (None, "azure"):  # A deployment's name may not tell its model.
            with suppress(LookupError):
                provider, found = listed.find_provider_model(model, None, candidate, None)
                return Listing(provider.id, model, found.context_window)
    return None
