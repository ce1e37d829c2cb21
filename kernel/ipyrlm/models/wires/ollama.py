"""Ollama's own chat API. Its OpenAI-style one can neither set the window nor refuse to truncate."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

import httpx
from pydantic import BaseModel, NonNegativeInt

from ipyrlm.core.chat import Request, Tokens
from ipyrlm.models.fallbacks import Options
from ipyrlm.models.providers import Quirks
from ipyrlm.models.wires import ErrorEvent, JsonMode, PartialReply, ToolCall

PATH = "/api/chat"
HEADERS: Mapping[str, str] = {}
MEDIA_TYPE = "application/x-ndjson"


def write(
    request: Request, options: Options, model: str, quirks: Quirks, window: int
) -> dict[str, Any]:
    sampling: dict[str, float] = {"num_ctx": window, "num_predict": request.max_output_tokens}
    if options.temperature is not None:
        sampling["temperature"] = options.temperature
    body: dict[str, Any] = {
        "model": model,
        "stream": True,
        "options": sampling,
        **quirks.always,
        **options.thinking,
    }
    if options.schema is not None:
        body["format"] = options.schema
    body["messages"] = [{"role": m.role, "content": m.content} for m in request.messages]
    return body


def json_mode(request: Request, options: Options, quirks: Quirks) -> JsonMode:
    return None if options.schema is None else "schema"


async def events(response: httpx.Response) -> AsyncIterator[str]:
    # httpx's own line reader also splits at characters that JSON leaves bare inside a string.
    rest = ""
    async for text in response.aiter_text():
        *lines, rest = (rest + text).split("\n")
        for line in filter(str.strip, lines):
            yield line


class _ToolFunction(BaseModel):
    name: str = ""
    arguments: Any = None


class _ToolCall(BaseModel):
    function: _ToolFunction


class _Message(BaseModel):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Line(BaseModel):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: NonNegativeInt | None = None
    prompt_eval_cached_count: NonNegativeInt | None = None
    eval_count: NonNegativeInt | None = None
    error: Any = None


def read(event: str, partial: PartialReply) -> None:
    line = _Line.model_validate_json(event)
    if line.error:
        raise ErrorEvent
    if line.message:
        partial.think(line.message.thinking)
        partial.write(line.message.content)
        for call in line.message.tool_calls or ():
            arguments = json.dumps(call.function.arguments or {})
            partial.calls[len(partial.calls)] = ToolCall(call.function.name, arguments)
    if line.done:
        partial.ended = True
        partial.finish = "length" if line.done_reason == "length" else "stop"
        if line.prompt_eval_count and line.eval_count is not None:
            partial.cache_counted = line.prompt_eval_cached_count is not None
            cached = line.prompt_eval_cached_count or 0
            total = max(line.prompt_eval_count, cached)
            partial.tokens = Tokens(input=total, cached=cached, output=line.eval_count)
