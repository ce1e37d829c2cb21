"""The parts of a request that only some models accept, and what is sent once one is refused.

No provider says beforehand what a model accepts, so it is learnt from the server's errors.
"""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.chat import Request
from ipyrlm.models.providers import Fields, Quirks

_UNEXPLAINED = "contains an invalid argument"  # All that some Gemini models say.
# The options that an error matches are tried in this order. So one about a schema's own fields, or
# about a temperature "while reasoning", costs nothing else.
_NAMED_BY = {
    "schema": r"response_format|schema|output_config\.format|structured output|json mode"
    f"|{_UNEXPLAINED}",
    "temperature": r"temperature|greedy sampling",
    "cache_mark": r"cache_control|prompt_cache",
    "stream_options": r"stream_options",
    # Not for a mere wrong value: a server might ignore the other name, and write without limit.
    "output_field": r"(?s)^(?=.*max_completion_tokens).*(extra_forbidden|unrecogni|unknown)",
    "thinking": rf"think|reasoning|effort|{_UNEXPLAINED}",
}


class Options(Struct, frozen=True, kw_only=True):
    """What one attempt sends."""

    schema: dict[str, Any] | None
    temperature: float | None
    cache_mark: Fields
    stream_options: bool
    output_field: str
    thinking: Fields


class Fallbacks:
    def __init__(self, quirks: Quirks) -> None:
        self._quirks = quirks
        self._refused: list[tuple[str, Any]] = []

    def options(self, request: Request) -> Options:
        """For each option, the best value that the server has not refused."""
        refused = [*self._refused, *request.without]
        chosen = {
            name: next((value for value in better if (name, value) not in refused), last)
            for name, (*better, last) in self._choices(request).items()
        }
        thinking_off = self._quirks.thinking.get("off", ())[:1]
        if not (
            self._quirks.temperature_while_thinking or chosen["thinking"] in (*thinking_off, {})
        ):
            chosen["temperature"] = None
        return Options(**chosen)

    def retry(self, request: Request, sent: Options, error: str) -> Request | None:
        """The request without a value that the error points to. None if there is no such value."""
        choices, without = self._choices(request), request.without
        for name, pattern in _NAMED_BY.items():
            if not re.search(pattern, error):
                continue
            if (value := getattr(sent, name)) != choices[name][-1]:
                return replace(request, without=(*without, (name, value)))
            # Doing without this option did not help, so it comes back while the next is tried.
            without = tuple(pair for pair in without if pair[0] != name)
        return None

    def remember(self, request: Request) -> None:
        """This request succeeded, so later ones do without what it did without."""
        self._refused += [pair for pair in request.without if pair not in self._refused]

    def _choices(self, request: Request) -> dict[str, tuple[Any, ...]]:
        """Each option's values, the best first. The last is never given up."""
        quirks = self._quirks
        return {
            "schema": (request.schema, None),
            "temperature": (request.temperature, None),
            "cache_mark": (quirks.cache_mark, {}),
            "stream_options": (quirks.stream_options, False),
            "output_field": (quirks.output_field, "max_tokens"),
            "thinking": (*quirks.thinking.get(request.thinking, ()), {}),
        }
