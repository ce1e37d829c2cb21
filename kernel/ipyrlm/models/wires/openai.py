"""OpenAI's chat completions, which most other servers speak too."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace
from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt

from ipyrlm.core.chat import Request, Tokens
from ipyrlm.models.fallbacks import Options
from ipyrlm.models.providers import Quirks
from ipyrlm.models.wires import (
    ErrorEvent,
    Finish,
    JsonMode,
    PartialReply,
    ToolCall,
    server_sent_events,
)
from ipyrlm.models.wires.cache_marks import marked_blocks

PATH = "/chat/completions"
HEADERS: Mapping[str, str] = {}
MEDIA_TYPE = "text/event-stream"
events = server_sent_events

_FINISHES: Mapping[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refused",
}
_INTERRUPTIONS = (
    "insufficient_system_resource",
    "aborted",
    "abort",
    "error",
    "function_call_filter",
)


def write(
    request: Request, options: Options, model: str, quirks: Quirks, window: int
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "stream": True,
        options.output_field: request.max_output_tokens,
        **options.thinking,
        **quirks.always,
    }
    if options.stream_options:
        body["stream_options"] = {"include_usage": True}
    if options.temperature is not None:
        body["temperature"] = options.temperature
    if options.temperature == 0:
        body |= quirks.greedy
    if request.grammar and quirks.grammars:
        body["grammar"] = request.grammar
    match json_mode(request, options, quirks):
        case "schema":
            named = {"name": "reply", "schema": options.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        case "object":
            body["response_format"] = {"type": "json_object"}
    body["messages"] = [{"role": m.role, "content": m.content} for m in request.messages]
    if options.cache_mark:
        contents = marked_blocks(request, options.cache_mark)
        for message, blocks in zip(body["messages"], contents, strict=True):
            message["content"] = blocks
    return body


def json_mode(request: Request, options: Options, quirks: Quirks) -> JsonMode:
    if options.schema is None or (request.grammar and quirks.grammars):
        return None
    if quirks.json == "schema":
        return "schema"
    # The json_object mode writes only objects, and is rejected unless the prompt mentions JSON.
    mentioned = any("json" in message.content.lower() for message in request.messages)
    return "object" if mentioned and options.schema.get("type") == "object" else None


class _FunctionDelta(BaseModel):
    name: str | None = None
    arguments: str | None = None


class _CallDelta(BaseModel):
    index: int | None = None
    function: _FunctionDelta | None = None


class _Part(BaseModel):
    """A part of the content, which Mistral's thinking models send as a list."""

    text: str | None = None
    thinking: "list[_Part] | str | None" = None


class _Delta(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _InputDetails(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None


class _OutputDetails(BaseModel):
    reasoning_tokens: NonNegativeInt | None = None


class _CostDetails(BaseModel):
    upstream_inference_cost: NonNegativeFloat | None = None
    total_cost: NonNegativeFloat | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None
    prompt_cache_hit_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _InputDetails | None = None
    completion_tokens_details: _OutputDetails | None = None
    cost: NonNegativeFloat | _CostDetails | None = None
    cost_details: _CostDetails | None = None
    is_byok: bool | None = None

    @property
    def cached(self) -> int | None:
        if self.prompt_cache_hit_tokens is not None or not self.prompt_tokens_details:
            return self.prompt_cache_hit_tokens
        return self.prompt_tokens_details.cached_tokens

    def tokens(self) -> Tokens | None:
        # No prompt is empty, so a zero is a placeholder for "not counted".
        if not self.prompt_tokens or (self.completion_tokens is None and not self.total_tokens):
            return None
        output = self.completion_tokens or 0
        thinking = (self.completion_tokens_details or _OutputDetails()).reasoning_tokens or 0
        return Tokens(
            input=self.prompt_tokens,
            cached=self.cached or 0,
            cache_written=(self.prompt_tokens_details or _InputDetails()).cache_write_tokens or 0,
            # Gemini and some others bill for thinking, but leave it out of completion_tokens.
            output=max(
                output + thinking if thinking > output else output,
                (self.total_tokens or 0) - self.prompt_tokens,
            ),
            cost=self._whole_cost(),
        )

    def _whole_cost(self) -> float | None:
        cost = self.cost.total_cost if isinstance(self.cost, _CostDetails) else self.cost
        if not self.is_byok:
            return cost
        # With the user's own upstream key, OpenRouter's `cost` is only its fee.
        upstream = (self.cost_details or _CostDetails()).upstream_inference_cost
        return upstream + (cost or 0) if upstream else None


class _Timings(BaseModel):
    """llama.cpp's own report of usage."""

    cache_n: int = 0
    prompt_n: int = 0
    predicted_n: int = 0

    @property
    def cached(self) -> int:
        return self.cache_n

    def tokens(self) -> Tokens | None:
        total = self.cache_n + self.prompt_n
        return Tokens(input=total, cached=self.cache_n, output=self.predicted_n) if total else None


class _Groq(BaseModel):
    usage: _Usage | None = None
    error: str | None = None


class _Chunk(BaseModel):
    object: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    timings: _Timings | None = None
    x_groq: _Groq | None = None
    service_tier: str | None = None
    error: Any = None


def read(event: str, partial: PartialReply) -> None:
    if event.strip() == "[DONE]":
        partial.ended = True
        return
    chunk = _Chunk.model_validate_json(event)
    choice = chunk.choices[0] if chunk.choices else None
    if choice and choice.delta:
        _read_delta(choice.delta, partial)
    if choice and (reason := choice.finish_reason):
        kind = reason.partition(":")[0]  # Gemini adds its own reason after a colon.
        partial.finish = partial.finish or _FINISHES.get(kind, "stop")
        if kind in _INTERRUPTIONS:
            partial.interrupted = reason
    groq = chunk.x_groq
    if groq and groq.error:
        partial.interrupted = groq.error
    counted = chunk.usage or (groq.usage if groq else None) or chunk.timings
    # Some servers send a running count with every chunk; it is final only once the text is.
    if counted and (partial.finish or not choice) and (tokens := counted.tokens()):
        partial.tokens = replace(tokens, service_tier=chunk.service_tier)
        partial.cache_counted = counted.cached is not None
    if chunk.error or chunk.object == "error" or (choice and choice.error):
        raise ErrorEvent


def _read_delta(delta: _Delta, partial: PartialReply) -> None:
    partial.think(delta.reasoning_content or delta.reasoning)
    if isinstance(delta.content, list):
        for piece in delta.content:
            thoughts = piece.thinking or ""
            partial.think(
                thoughts if isinstance(thoughts, str) else "".join(t.text or "" for t in thoughts)
            )
            partial.write(piece.text)
    else:
        partial.write(delta.content)
    if delta.refusal:
        partial.write(delta.refusal)
        partial.finish = "refused"
    for position, part in enumerate(delta.tool_calls or ()):
        call = partial.calls.setdefault(position if part.index is None else part.index, ToolCall())
        if part.function:
            call.name = part.function.name or call.name
            partial.extend_call(call, part.function.arguments)
