"""OpenAI's chat completions, which most other servers speak too."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt

from ipyrlm.core.chat import Request, Tokens
from ipyrlm.models.providers import Quirks
from ipyrlm.models.wires import ErrorEvent, Finish, PartialReply, ToolCall, server_sent_events

PATH = "/chat/completions"
HEADERS: Mapping[str, str] = {}
MEDIA_TYPE = "text/event-stream"
events = server_sent_events

_FINISHES: Mapping[str, Finish] = {"length": "length", "content_filter": "refused"}
_INTERRUPTIONS = ("insufficient_system_resource", "aborted", "abort", "error")


def write(request: Request, model: str, quirks: Quirks, window: int) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "stream": True,
        "stream_options": {"include_usage": True},
        quirks.output_field: request.max_output_tokens,
        **quirks.always,
        **quirks.thinking.get(request.thinking, {}),
    }
    if request.temperature is not None and (
        request.thinking == "off" or quirks.temperature_while_thinking
    ):
        body["temperature"] = request.temperature
    if request.grammar and quirks.grammars:
        body["grammar"] = request.grammar
    elif request.schema is not None and quirks.json == "schema":
        named = {"name": "reply", "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    elif _suits_object_mode(request):
        body["response_format"] = {"type": "json_object"}
    body["messages"] = [{"role": m.role, "content": m.content} for m in request.messages]
    return body


def _suits_object_mode(request: Request) -> bool:
    """The json_object mode writes only objects, and is rejected unless the prompt mentions JSON."""
    return (
        request.schema is not None
        and request.schema.get("type") == "object"
        and any("json" in message.content.lower() for message in request.messages)
    )


class _FunctionDelta(BaseModel):
    name: str | None = None
    arguments: str | None = None


class _CallDelta(BaseModel):
    index: int | None = None
    function: _FunctionDelta | None = None


class _Delta(BaseModel):
    content: str | None = None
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


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    prompt_cache_hit_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _InputDetails | None = None
    cost: NonNegativeFloat | None = None

    def tokens(self) -> Tokens | None:
        # No prompt is empty, so a zero is a placeholder for "not counted".
        if not self.prompt_tokens or self.completion_tokens is None:
            return None
        details = self.prompt_tokens_details or _InputDetails()
        return Tokens(
            input=self.prompt_tokens,
            cached=self.prompt_cache_hit_tokens or details.cached_tokens or 0,
            cache_written=details.cache_write_tokens or 0,
            output=self.completion_tokens,
            cost=self.cost,
        )


class _Timings(BaseModel):
    """llama.cpp's own report of usage."""

    cache_n: int = 0
    prompt_n: int = 0
    predicted_n: int = 0

    def tokens(self) -> Tokens | None:
        total = self.cache_n + self.prompt_n
        return Tokens(input=total, cached=self.cache_n, output=self.predicted_n) if total else None


class _Chunk(BaseModel):
    object: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    timings: _Timings | None = None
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
        partial.finish = partial.finish or _FINISHES.get(reason, "stop")
        if reason in _INTERRUPTIONS:
            partial.interrupted = reason
    # Some servers send a running count with every chunk; it is final only once the text is.
    if (counted := chunk.usage or chunk.timings) and (partial.finish or not choice):
        partial.tokens = counted.tokens() or partial.tokens
    if chunk.error or chunk.object == "error" or (choice and choice.error):
        raise ErrorEvent


def _read_delta(delta: _Delta, partial: PartialReply) -> None:
    partial.think(delta.reasoning_content or delta.reasoning)
    partial.write(delta.content)
    if delta.refusal:
        partial.write(delta.refusal)
        partial.finish = "refused"
    for position, part in enumerate(delta.tool_calls or ()):
        call = partial.calls.setdefault(position if part.index is None else part.index, ToolCall())
        if part.function:
            call.name = part.function.name or call.name
            partial.extend_call(call, part.function.arguments)
