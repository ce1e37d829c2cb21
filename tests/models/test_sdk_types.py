"""Every request that we can send, checked against the request type of the provider's own SDK."""

import importlib
import itertools
import types
import typing
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pytest
from msgspec.structs import replace
from pydantic import BaseModel

from exchanges import request
from ipyrlm.core.chat import Message, Thinking
from ipyrlm.core.settings import ProviderEntry
from ipyrlm.models import find_provider
from ipyrlm.models.fallbacks import Fallbacks
from ipyrlm.models.providers import PROVIDERS

pytestmark = pytest.mark.slow  # Importing the SDKs takes seconds.

STREAMING = "completion_create_params:CompletionCreateParams"
OPENAI = f"openai.types.chat.{STREAMING}Streaming"
# For each model: its SDK's type, and the documented fields that its server has beyond that type.
# Those that have no SDK for this API tell their users to use OpenAI's.
SDKS = {
    "openai/gpt-5": (OPENAI, set()),
    "openai/gpt-6-sol": (OPENAI, set()),
    "azure/gpt-6-sol": (OPENAI, set()),
    "gemini/m": (OPENAI, set()),
    "lmstudio/m": (OPENAI, set()),
    "added/m": (OPENAI, set()),
    "deepseek/m": (OPENAI, {"thinking"}),
    "openrouter/m": (OPENAI, {"reasoning"}),
    "openrouter/anthropic/m": (OPENAI, {"reasoning", "cache_control"}),
    "vllm/m": (OPENAI, {"chat_template_kwargs"}),
    "llamacpp/m": (OPENAI, {"chat_template_kwargs", "cache_prompt", "grammar"}),
    "groq/m": (f"groq.types.chat.{STREAMING}", set()),
    "mistral/m": ("mistralai.client.models:ChatCompletionStreamRequest", set()),
    "anthropic/m": ("anthropic.types.message_create_params:MessageCreateParamsStreaming", set()),
    "ollama/m": ("ollama._types:ChatRequest", {"truncate", "shift"}),
    "ollama/gpt-oss": ("ollama._types:ChatRequest", {"truncate", "shift"}),
}
TURNS = (Message("system", "s"), "In JSON", Message("assistant", ""), "c")
SHAPES = [
    request(),
    request(*TURNS, temperature=0.0, schema={"type": "object"}),
    request("shared own", shared_chars=6, grammar='root ::= "a"'),
]
REFUSALS = [
    "thinking",
    "schema",
    "cache_control",
    "stream_options",
    "unknown max_completion_tokens",
]


def bodies(name):
    """Each shape at each level of thinking, and what follows as a server refuses an option."""
    provider = find_provider(name, {"added": ProviderEntry(base_url="http://127.0.0.1:1")})
    wire = importlib.import_module(f"ipyrlm.models.wires.{provider.wire}")
    quirks = provider.quirks_of(model := name.partition("/")[2])
    for shape, level, refusal in itertools.product(SHAPES, get_args(Thinking), REFUSALS):
        asked, fallbacks = replace(shape, thinking=level), Fallbacks(quirks)
        while True:
            options = fallbacks.options(asked)
            yield wire.write(asked, options, model, quirks, 8_192)
            if not (asked := fallbacks.retry(asked, options, refusal)):
                break


@cache
def fields_of(kind):
    """For each field of a TypedDict or a model, its type and whether it is required."""
    if issubclass(kind, BaseModel):
        fields = kind.model_fields.items()
        return {f.alias or name: (f.annotation, f.is_required()) for name, f in fields}
    hints = typing.get_type_hints(kind, include_extras=True)
    return {name: (hint, get_origin(hint) is typing.Required) for name, hint in hints.items()}


def fits(value, kind, more):
    """Stricter than the SDKs are themselves: they pass on unknown fields, and unknown values."""
    origin, inner = get_origin(kind), get_args(kind)
    if hasattr(origin or kind, "__value__"):  # An alias, perhaps with a parameter.
        meant = (origin or kind).__value__
        return fits(value, meant[inner] if inner else meant, more)
    if origin in (Annotated, typing.Required, typing.NotRequired):
        return fits(value, inner[0], more)
    if origin in (Union, types.UnionType):
        # Ollama takes any mapping in place of its typed messages and options.
        typed = [each for each in inner if get_origin(each) is not Mapping]
        return any(fits(value, each, more) for each in typed)
    if origin is Literal:
        return value in inner
    if origin in (dict, Mapping):
        return isinstance(value, dict)
    if origin and issubclass(origin, Iterable):
        return isinstance(value, list) and all(fits(item, inner[0], more) for item in value)
    if hasattr(kind, "__required_keys__") or hasattr(kind, "model_fields"):
        fields = fields_of(kind)
        return (
            isinstance(value, dict)
            and all(name in value for name, (_, required) in fields.items() if required)
            and all(
                fits(item, fields[name][0], more) if name in fields else name in more
                for name, item in value.items()
            )
        )
    return kind in (Any, object) or type(value) is kind or (kind, type(value)) == (float, int)


def accepts(name, body):
    where, more = SDKS[name]
    module, _, kind = where.partition(":")
    return fits(body, getattr(importlib.import_module(module), kind), more)


def test_every_provider_is_checked():
    assert {name.partition("/")[0] for name in SDKS} > PROVIDERS.keys()


@pytest.mark.parametrize("name", SDKS)
def test_every_request_fits(name):
    assert [body for body in bodies(name) if not accepts(name, body)] == []


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("openai/gpt-5", {"reasoning_effort": "off"}),
        ("openai/gpt-5", {"max_output_tokens": 5}),
        ("openai/gpt-5", {"response_format": {"type": "json_schema", "json_schema": {}}}),
        (
            "openai/gpt-5",
            {
                "messages": [
                    {
                        "role": "user",
                        "content": [{"type": "text", "text": "a", "cache_control": {}}],
                    }
                ]
            },
        ),
        ("groq/m", {"stream_options": {"include_usage": True}}),
        ("groq/m", {"reasoning_effort": "minimal"}),
        ("mistral/m", {"max_completion_tokens": 5}),
        ("mistral/m", {"reasoning_effort": "off"}),
        ("anthropic/m", {"output_config": {"effort": "none"}}),
        ("anthropic/m", {"thinking": {"type": "enabled"}}),
        ("anthropic/m", {"max_tokens": "5"}),
        ("ollama/m", {"options": {"max_tokens": 5}}),
        ("ollama/m", {"think": {"effort": "low"}}),
    ],
)
def test_an_unknown_field_or_a_wrong_value_does_not(name, change):
    assert not accepts(name, next(bodies(name)) | change)
