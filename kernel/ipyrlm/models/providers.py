"""Each provider as data: its wire format, its endpoint, and its quirks."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.chat import Thinking
from ipyrlm.core.settings import ProviderEntry
from ipyrlm.models.endpoints import Endpoint, clean_url

Fields = Mapping[str, Any]
Levels = Mapping[Thinking, tuple[Fields, ...]]


class Quirks(Struct, frozen=True, kw_only=True):
    window: int = 128_000
    """Assumed if neither the server nor the price list gives one."""
    cache_primers: int = 0
    cache_mark: Fields = {}
    """Added to the block of text that ends a prefix to be cached."""
    output_field: str = "max_tokens"
    stream_options: bool = True
    """Whether usage has to be asked for. Some servers always send it, and reject the asking."""
    thinking: Levels = {}
    """The fields that select each level, the best first. If all are refused, none is sent."""
    thinks_unasked: bool = True
    """Whether some of its models think even with thinking off."""
    temperature_while_thinking: bool = True
    greedy: Fields = {}
    """Fields that must go with a temperature of 0."""
    json: Literal["schema", "object"] = "schema"
    grammars: bool = False
    keeps_alive: bool = True
    always: Fields = {}
    """Fields that are added to every request."""


class Provider(Struct, frozen=True):
    wire: Literal["openai", "anthropic", "ollama"]
    endpoint: Endpoint
    quirks: Quirks
    probe: Literal["llamacpp", "vllm", "ollama", "lmstudio"] | None = None
    """How to ask the server about its window and its model's size."""
    exceptions: Mapping[str, Fields] = {}
    """Other quirks for the models whose name matches a pattern, where no error would teach us."""
    entry: ProviderEntry | None = None
    """The entry in the settings that it was made from, if it is not one of ours."""

    def quirks_of(self, model: str) -> Quirks:
        found = (other for pattern, other in self.exceptions.items() if re.search(pattern, model))
        return replace(self.quirks, **next(found, {}))


def _levels(off: tuple[Fields, ...], on: Callable[[str], Fields], *otherwise: Fields) -> Levels:
    return {
        "off": off,
        "low": (on("low"), *otherwise),
        "medium": (on("medium"), *otherwise),
        "high": (on("high"), *otherwise),
    }


def _or_the_lowest(off: Fields, on: Callable[[str], Fields], *otherwise: Fields) -> Levels:
    """A model that cannot stop thinking is asked for a low effort, as its default is higher."""
    return _levels((off, on("low")), on, *otherwise)


def _effort(level: str) -> Fields:
    return {"reasoning_effort": level}


def _template(thinks: bool) -> Fields:
    return {"chat_template_kwargs": {"enable_thinking": thinks}}


_BY_EFFORT = _or_the_lowest(_effort("none"), _effort)
# These servers leave thinking to the model's chat template.
_BY_TEMPLATE = _levels((_template(False),), lambda level: _template(True))

_CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
_GPT_WITH_BREAKPOINTS = r"gpt-(5\.[6-9]|[6-9])"
_OPENAI = Quirks(
    cache_primers=1,
    # Reasoning models reject max_tokens, and this one counts their reasoning too.
    output_field="max_completion_tokens",
    thinking=_BY_EFFORT,
    temperature_while_thinking=False,
)
# Left alone, these cache only a whole prompt, so a batch's shared prefix would never be read.
_OPENAI_EXCEPTIONS = {
    _GPT_WITH_BREAKPOINTS: {"cache_mark": {"prompt_cache_breakpoint": {"mode": "explicit"}}}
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
            # A common prefix is stored only once two requests have diverged after it.
            cache_primers=2,
            # Thinking is on unless it is switched off, and its efforts are low, high and max.
            thinking={
                "off": ({"thinking": {"type": "disabled"}},),
                "low": ({"thinking": {"type": "enabled"}, "reasoning_effort": "low"},),
                "medium": ({"thinking": {"type": "enabled"}, "reasoning_effort": "high"},),
                "high": ({"thinking": {"type": "enabled"}, "reasoning_effort": "max"},),
            },
            thinks_unasked=False,
            temperature_while_thinking=False,
            # It has json_object but no json_schema.
            json="object",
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
        exceptions=_OPENAI_EXCEPTIONS,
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
        exceptions=_OPENAI_EXCEPTIONS,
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
            thinking=_or_the_lowest(
                {"reasoning": {"effort": "none"}}, lambda level: {"reasoning": {"effort": level}}
            ),
            temperature_while_thinking=False,
        ),
        # Others cache by themselves, and a mark at the end makes Gemini bill the prompt twice.
        exceptions={f"anthropic/|{_GPT_WITH_BREAKPOINTS}": {"cache_mark": _CACHE_CONTROL}},
    ),
    "gemini": Provider(
        "openai",
        Endpoint(
            title="Gemini",
            url="https://generativelanguage.googleapis.com/v1beta/openai",
            bare_path="/v1beta/openai",
            key_variable="GEMINI_API_KEY",
            hosted=True,
        ),
        Quirks(cache_primers=1, thinking=_BY_EFFORT),
        # The price list gives no window for these.
        exceptions={r"gemini-([\d.]+-)?pro(?!.*(image|tts))": {"window": 1_000_000}},
    ),
    "mistral": Provider(
        "openai",
        Endpoint(
            title="Mistral",
            url="https://api.mistral.ai/v1",
            bare_path="/v1",
            key_variable="MISTRAL_API_KEY",
            hosted=True,
        ),
        Quirks(
            stream_options=False,
            # Most of its models that think have the one effort, high.
            thinking=_levels((_effort("none"),), _effort, _effort("high")),
            # Some of its models default to a lower top_p, and then refuse the request.
            greedy={"top_p": 1},
        ),
    ),
    "groq": Provider(
        "openai",
        Endpoint(
            title="Groq",
            url="https://api.groq.com/openai/v1",
            bare_path="/openai/v1",
            key_variable="GROQ_API_KEY",
            hosted=True,
        ),
        Quirks(
            cache_primers=1,
            output_field="max_completion_tokens",
            stream_options=False,
            thinking=_BY_EFFORT,
        ),
    ),
    "lmstudio": Provider(
        "openai",
        Endpoint(
            title="LM Studio",
            url="http://localhost:1234/v1",
            bare_path="/v1",
            if_down="Start its server with `lms server start`, or correct the base URL.",
            if_unknown="Use a name that `lms ls` lists.",
        ),
        Quirks(window=4096, thinking=_BY_EFFORT),
        probe="lmstudio",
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
        Quirks(window=8192, thinking=_BY_TEMPLATE),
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
            thinking=_BY_TEMPLATE,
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
            # A cache entry can be read once the response that wrote it has begun.
            cache_primers=1,
            cache_mark=_CACHE_CONTROL,
            thinking=_or_the_lowest(
                {"thinking": {"type": "disabled"}},
                lambda level: {
                    "thinking": {"type": "adaptive"},
                    "output_config": {"effort": level},
                },
            ),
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
            thinking=_levels(({"think": False},), lambda level: {"think": level}, {"think": True}),
            # By default it drops what does not fit, and says so only in its own log.
            always={"truncate": False, "shift": False},
        ),
        probe="ollama",
        # It takes only named levels, and ignores false without a word.
        exceptions={
            "gpt-oss": {"thinking": _levels(({"think": "low"},), lambda level: {"think": level})}
        },
    ),
}


def from_entry(name: str, entry: ProviderEntry) -> Provider:
    """The provider that an entry in the settings describes."""
    endpoint = Endpoint(
        title=name,
        example="https://HOST/v1",
        bare_path="/v1",
        key_variable=entry.key_variable,
        hosted=entry.hosted,
        if_down=f"Check the network, any proxy, and providers.{name}.base_url in the settings.",
    )
    quirks = Quirks(
        output_field=entry.output_field,
        thinking={"effort": _BY_EFFORT, "template": _BY_TEMPLATE}.get(entry.thinking, {}),
        json=entry.json,
        always=entry.extra_body,
    )
    url = clean_url(entry.base_url, endpoint)
    return Provider("openai", replace(endpoint, url=url), quirks, entry=entry)
