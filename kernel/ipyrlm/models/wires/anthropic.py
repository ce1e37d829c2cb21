"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, NonNegativeInt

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

PATH = "/messages"
# This version rejects temperature, so none is ever sent.
HEADERS: Mapping[str, str] = {"anthropic-version": "2026-10-21"}
MEDIA_TYPE = "text/event-stream"
events = server_sent_events

_FINISHES: Mapping[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
}
_INTERRUPTIONS = ("pause_turn", "schema_enforcement_failed")


def write(
    request: Request, options: Options, model: str, quirks: Quirks, window: int
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "stream": True,
        "max_tokens": request.max_output_tokens,
        **quirks.always,
        **options.thinking,
    }
    if options.schema is not None:
        shape = {"type": "json_schema", "schema": options.schema}
        body["output_config"] = {**body.get("output_config", {}), "format": shape}

    turns: list[dict[str, Any]] = []
    contents = marked_blocks(request, options.cache_mark)
    for message, blocks in zip(request.messages, contents, strict=True):
        if message.role == "system" and not turns:
            body.setdefault("system", []).extend(blocks)
        else:
            role = "assistant" if message.role == "assistant" else "user"
            turns.append({"role": role, "content": blocks})
    body["messages"] = turns
    return body


def json_mode(request: Request, options: Options, quirks: Quirks) -> JsonMode:
    return None if options.schema is None else "schema"


class _MessageUsage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None
    cache_read_input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None


class _EventPart(BaseModel):
    """A message, a content block, or a delta to either."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    name: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None
    usage: _MessageUsage | None = None


class _StreamEvent(BaseModel):
    type: str = ""
    index: int = 0
    message: _EventPart | None = None
    content_block: _EventPart | None = None
    delta: _EventPart | None = None
    usage: _MessageUsage | None = None
    error: Any = None


def read(event: str, partial: PartialReply) -> None:
    parsed = _StreamEvent.model_validate_json(event)
    if parsed.error or parsed.type == "error":
        raise ErrorEvent
    if part := parsed.message or parsed.content_block or parsed.delta:
        partial.write(part.text)
        partial.think(part.thinking)
        partial.thought |= "thinking" in part.type
        if part.type == "tool_use":
            partial.calls[parsed.index] = ToolCall(part.name or "")
        if parsed.index in partial.calls:
            partial.extend_call(partial.calls[parsed.index], part.partial_json)
        if part.usage:
            partial.early_usage = part.usage.model_dump(exclude_none=True)
            partial.so_far = _tokens(part.usage)
        if part.stop_reason:
            partial.finish = _FINISHES.get(part.stop_reason, "stop")
            if part.stop_reason in _INTERRUPTIONS:
                partial.interrupted = part.stop_reason
    if parsed.usage:
        # The counts are cumulative, so later ones replace earlier ones.
        partial.early_usage |= parsed.usage.model_dump(exclude_none=True)
        if partial.finish:
            partial.tokens = _tokens(_MessageUsage(**partial.early_usage))
    if parsed.type == "message_stop":
        partial.cache_counted = "cache_read_input_tokens" in partial.early_usage
        partial.ended = True


def _tokens(usage: _MessageUsage) -> Tokens | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    total = usage.input_tokens + cached + written
    if not total:  # No prompt is empty, so a zero is a proxy's placeholder for "not counted".
        return None
    return Tokens(input=total, cached=cached, cache_written=written, output=usage.output_tokens)
