"""What tokens cost. An unknown price is None, never zero."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from ipyrlm.core.chat import ModelInfo, Tokens
from ipyrlm.core.errors import UsageError
from ipyrlm.core.price_list import Listing, find_listing
from ipyrlm.core.settings import ProviderEntry, Settings

_LONGEST_CALL = timedelta(minutes=11)
_FREE = re.compile(r"openrouter/([^:]+:free|openrouter/free)")
_CACHE_WRITE = 1.25
"""Anthropic and OpenAI charge this multiple of the input price for what they write to a cache."""


class Price:
    def __init__(self, cost_at: Callable[[Tokens, datetime], float]) -> None:
        self._cost_at = cost_at
        self._cached_worst = lru_cache(maxsize=1_024)(self._worst)
        self._markup = 1.0
        self._fee = 0.0

    @classmethod
    def per_million(cls, uncached: float, cached: float, output: float) -> "Price":
        def cost_at(t: Tokens, when: datetime) -> float:
            fresh = max(t.input - t.cached, 0) + t.cache_written * (_CACHE_WRITE - 1)
            return (fresh * uncached + t.cached * cached + t.output * output) / 1e6

        return cls(cost_at)

    def of(self, tokens: Tokens) -> float:
        # A reported zero is not believed: gateways send it for what they cannot price.
        return tokens.cost or self._cost_at(tokens, datetime.now(UTC))

    def learn(self, tokens: Tokens) -> None:
        """Reserve more from now on, if this call cost more than it would have with no cache hit.

        A router may pick a dearer server, and an account may be on a dearer tier.
        """
        tokens = replace(tokens, cached=0)  # As in a reservation, which the markup multiplies.
        usual = replace(tokens, cost=None, service_tier=None)
        if usual == tokens:
            return
        if expected := self.of(usual):
            self._markup = max(self._markup, round(self.of(tokens) / expected, 6))
        else:  # It was thought free, and no multiple of nothing would keep a limit.
            self._fee = max(self._fee, self.of(tokens))

    def at_worst(self, input_tokens: int, output_tokens: int) -> float:
        """Assume no cache hit, a surcharge for cache writes, and peak hours starting mid-call."""
        # Rounded, so that a batch of similar calls is priced once: the price list is slow.
        minute = datetime.now(UTC).replace(second=0, microsecond=0)
        rounded = math.ceil(input_tokens / 128) * 128
        return self._fee + self._markup * self._cached_worst(rounded, output_tokens, minute)

    def _worst(self, input_tokens: int, output_tokens: int, now: datetime) -> float:
        return max(
            self._cost_at(
                Tokens(input=input_tokens, cache_written=written, output=output_tokens), when
            )
            for written in (0, input_tokens)
            for when in (now, now + _LONGEST_CALL)
        )


def find_price(model: ModelInfo, settings: Settings) -> Price | None:
    free = Price.per_million(0, 0, 0)
    if model.human:
        return free
    entry = settings.entry_for(model.name)
    if given := _given(settings) or (_given(entry) if entry else None):
        return given
    if not model.hosted or _FREE.fullmatch(model.name):
        return free
    provider, _, name = model.name.partition("/")
    if entry:
        listing = find_listing(name, settings.base_url or entry.base_url, None)
    else:
        listing = find_listing(name, settings.base_url, provider)
    return _listed(listing) if listing else None


def _given(prices: Settings | ProviderEntry) -> Price | None:
    if prices.price_input is None and prices.price_output is None:
        return None
    if prices.price_input is None or prices.price_output is None:
        raise UsageError("Set both price_input and price_output (USD per million tokens).")
    cached = prices.price_input if prices.price_cached is None else prices.price_cached
    return Price.per_million(prices.price_input, cached, prices.price_output)


def _listed(listing: Listing) -> Price | None:
    import genai_prices

    def cost_at(tokens: Tokens, when: datetime) -> float:
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            cache_read_tokens=min(tokens.cached, tokens.input),
            cache_write_tokens=min(tokens.cache_written, max(tokens.input - tokens.cached, 0)),
            output_tokens=tokens.output,
        )
        price = genai_prices.calc_price(
            usage,
            listing.model,
            provider_id=listing.provider_id,
            genai_request_timestamp=when,
            price_context={"service_tier": tokens.service_tier} if tokens.service_tier else None,
        )
        return float(price.total_price)

    listed = cost_at(Tokens(input=1_000, output=1_000), datetime.now(UTC))
    # The list also has models with no prices, such as routers, and those are not free.
    return Price(cost_at) if listed > 0 else None
