"""What tokens cost. An unknown price is None, never zero."""

import math
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from ipyrlm.core.chat import ModelInfo, Tokens
from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import Settings

_LONGEST_CALL = timedelta(minutes=11)


class Price:
    def __init__(self, cost_at: Callable[[Tokens, datetime], float]) -> None:
        self._cost_at = cost_at
        self._cached_worst = lru_cache(maxsize=1_024)(self._worst)

    @classmethod
    def per_million(cls, uncached: float, cached: float, output: float) -> "Price":
        return cls(
            lambda t, _: (
                ((t.input - t.cached) * uncached + t.cached * cached + t.output * output) / 1e6
            )
        )

    def of(self, tokens: Tokens) -> float:
        return self._cost_at(tokens, datetime.now(UTC)) if tokens.cost is None else tokens.cost

    def at_worst(self, input_tokens: int, output_tokens: int) -> float:
        """Assume no cache hit, a surcharge for cache writes, and peak hours starting mid-call."""
        # Rounded, so that a batch of similar calls is priced once: the price list is slow.
        minute = datetime.now(UTC).replace(second=0, microsecond=0)
        return self._cached_worst(math.ceil(input_tokens / 128) * 128, output_tokens, minute)

    def _worst(self, input_tokens: int, output_tokens: int, now: datetime) -> float:
        return max(
            self._cost_at(
                Tokens(input=input_tokens, cache_written=written, output=output_tokens), when
            )
            for written in (0, input_tokens)
            for when in (now, now + _LONGEST_CALL)
        )


def find_price(model: ModelInfo, settings: Settings) -> Price | None:
    if model.human:
        return Price.per_million(0, 0, 0)
    given = (settings.price_input, settings.price_output)
    if settings.price_input is not None and settings.price_output is not None:
        cached = settings.price_input if settings.price_cached is None else settings.price_cached
        return Price.per_million(settings.price_input, cached, settings.price_output)
    if given != (None, None):
        raise UsageError("Set both price_input and price_output (USD per million tokens).")
    return _listed(model.name) if model.hosted else Price.per_million(0, 0, 0)


def _listed(name: str) -> Price | None:
    """The model's price in the list of genai-prices, if it is there."""
    import genai_prices

    provider, _, model = name.partition("/")
    if provider == "azure":  # A deployment's name does not reliably tell its model.
        return None

    def cost_at(tokens: Tokens, when: datetime) -> float:
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            cache_read_tokens=min(tokens.cached, tokens.input),
            cache_write_tokens=min(tokens.cache_written, max(tokens.input - tokens.cached, 0)),
            output_tokens=tokens.output,
        )
        price = genai_prices.calc_price(
            usage, model, provider_id=provider, genai_request_timestamp=when
        )
        return float(price.total_price)

    try:
        listed = cost_at(Tokens(input=1_000, output=1_000), datetime.now(UTC))
    except LookupError:
        return None
    # The list also has models with no prices, such as routers, and those are not free.
    return Price(cost_at) if listed > 0 else None
