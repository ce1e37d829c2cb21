"""Each provider as data: its wire format, its endpoint, and its quirks."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from msgspec import Struct

from ipyrlm.core.chat import Thinking
from ipyrlm.core.errors import UsageError

Fields = Mapping[str, Any]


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
        return (ours.scheme, ours.netloc) == (theirs.scheme, theirs.netloc.lower())


class Quirks(Struct, frozen=True, kw_only=True):
    window: int = 128_000
    """Assumed when the server is not asked, or does not say."""
    cache_primers: int = 0
    output_field: str = "max_tokens"
    thinking: Mapping[Thinking, Fields] = {}
    """The request fields that select each level of thinking."""
    temperature_while_thinking: bool = True
    json: Literal["schema", "object"] = "schema"
    grammars: bool = False
    keeps_alive: bool = True
    always: Fields = {}
    """Fields that are added to every request."""
    optional_fields: tuple[str, ...] = ()
    """Fields that only some of the provider's models accept. Once rejected, a field is left out."""


class Provider(Struct, frozen=True):
    wire: Literal["openai", "anthropic", "ollama"]
    endpoint: Endpoint
    quirks: Quirks
    probe: Literal["llamacpp", "vllm", "ollama"] | None = None
    """How to ask the server about its window and its model's size."""


def _thinking_levels(off: Fields, on: Callable[[str], Fields]) -> Mapping[Thinking, Fields]:
    return {level: off if level == "off" else on(level) for level in get_args(Thinking)}


_OPENAI = Quirks(
    cache_primers=1,
    # Reasoning models reject max_tokens, and this one counts their reasoning too.
    output_field="max_completion_tokens",
    thinking=_thinking_levels(
        {"reasoning_effort": "none"}, lambda level: {"reasoning_effort": level}
    ),
    temperature_while_thinking=False,
    # Older models have no reasoning effort, and some cannot turn it off. An Azure deployment's name
    # does not tell which kind it is.
    optional_fields=("reasoning_effort", "temperature", "response_format"),
)

# These servers leave thinking to the model's chat template.
_THINKING_BY_TEMPLATE: Mapping[Thinking, Fields] = {
    level: {"chat_template_kwargs": {"enable_thinking": level != "off"}}
    for level in get_args(Thinking)
}

PROVIDERS: Mapping[str, Provider] = {
    "deepseek": Provider(
        "openai",
        Endpoint(
            title="DeepSeek",
            url="https://api.deepseek.com",
            key_variable="DEEPSEEK_API_KEY",
            hosted=True,
            if_unknown="Try deepseek/deepseek-flash or deepseek/deepseek-v4-pro.",
        ),
        Quirks(
            window=1_000_000,
            # A common prefix is stored only once two requests have diverged after it.
            cache_primers=2,
            # Thinking is on unless it is switched off, and its efforts are low, high and max.
            thinking={
                "off": {"thinking": {"type": "disabled"}},
                "low": {"thinking": {"type": "enabled"}, "reasoning_effort": "low"},
                "medium": {"thinking": {"type": "enabled"}, "reasoning_effort": "high"},
                "high": {"thinking": {"type": "enabled"}, "reasoning_effort": "max"},
            },
            temperature_while_thinking=False,
            # It has json_object but no json_schema.
            json="object",
            optional_fields=("response_format",),
        ),
    ),
    "openai": Provider(
        "openai",
        Endpoint(
            title="OpenAI",
            url="https://api.openai.com/v1",
            bare_path="/v1",
            key_variable="OPENAI_API_KEY",
            hosted=True,
        ),
        _OPENAI,
    ),
    "azure": Provider(
        "openai",
        Endpoint(
            title="Azure OpenAI",
            example="https://RESOURCE.openai.azure.com/openai/v1",
            bare_path="/openai/v1",
            key_variable="AZURE_OPENAI_API_KEY",
            key_header="api-key",
            hosted=True,
            if_unknown="Write azure/DEPLOYMENT, with the name of your deployment.",
        ),
        _OPENAI,
    ),
    "openrouter": Provider(
        "openai",
        Endpoint(
            title="OpenRouter",
            url="https://openrouter.ai/api/v1",
            bare_path="/api/v1",
            key_variable="OPENROUTER_API_KEY",
            hosted=True,
            if_unknown="Write openrouter/AUTHOR/MODEL, as listed at openrouter.ai/models.",
        ),
        Quirks(
            cache_primers=1,
            # OpenRouter translates this one field for each upstream provider.
            thinking=_thinking_levels(
                {"reasoning": {"effort": "none"}}, lambda level: {"reasoning": {"effort": level}}
            ),
            temperature_while_thinking=False,
            # Some upstream providers cannot turn reasoning off.
            optional_fields=("reasoning", "temperature", "response_format"),
        ),
    ),
    "vllm": Provider(
        "openai",
        Endpoint(
            title="vLLM",
            example="http://localhost:8000/v1",
            bare_path="/v1",
            key_variable="VLLM_API_KEY",
            if_down="Start it with `vllm serve`, or correct the base URL.",
            if_unknown="Use the name that the server lists at /v1/models.",
        ),
        Quirks(window=8192, thinking=_THINKING_BY_TEMPLATE, optional_fields=("response_format",)),
        probe="vllm",
    ),
    "llamacpp": Provider(
        "openai",
        # Its documented default port differs from its Docker image's, so none is assumed.
        Endpoint(
            title="llama.cpp",
            example="http://localhost:8080/v1",
            bare_path="/v1",
            key_variable="LLAMA_API_KEY",
            if_down="Start it with `llama-server`, or correct the base URL.",
            if_unknown="Use the name that the server lists at /v1/models.",
        ),
        Quirks(
            window=4096,
            thinking=_THINKING_BY_TEMPLATE,
            grammars=True,
            # It offers keep-alive but hangs up after each stream, racing the next request.
            keeps_alive=False,
            always={"cache_prompt": True},
        ),
        probe="llamacpp",
    ),
    "anthropic": Provider(
        "anthropic",
        Endpoint(
            title="Anthropic",
            url="https://api.anthropic.com/v1",
            bare_path="/v1",
            key_variable="ANTHROPIC_API_KEY",
            hosted=True,
        ),
        Quirks(
            window=200_000,
            # A cache entry can be read once the response that wrote it has begun.
            cache_primers=1,
            thinking=_thinking_levels(
                {"thinking": {"type": "disabled"}},
                lambda level: {
                    "thinking": {"type": "adaptive"},
                    "output_config": {"effort": level},
                },
            ),
            # The kinds of thinking vary by model, and only part of JSON Schema can be enforced.
            optional_fields=("thinking", "output_config"),
        ),
    ),
    "ollama": Provider(
        "ollama",
        Endpoint(
            title="Ollama",
            url="http://localhost:11434",
            if_down="Start it with `ollama serve`, or correct the base URL.",
            if_unknown="Fetch it with `ollama pull {model}`.",
        ),
        Quirks(
            # Ollama allocates the whole window, so a model's own maximum may not fit in memory.
            window=16_384,
            thinking={level: {"think": level != "off"} for level in get_args(Thinking)},
            # By default it drops what does not fit, and says so only in its own log.
            always={"truncate": False, "shift": False},
            optional_fields=("think",),
        ),
        probe="ollama",
    ),
}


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
