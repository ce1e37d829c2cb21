"""Wire formats: how a request is written and a stream is read. They know no provider by name."""

import json
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import httpx
from httpx_sse import EventSource

from ipyrlm.core.chat import Reply, Request, Tokens
from ipyrlm.models.providers import Quirks

Finish = Literal["stop", "length", "refused"]


@dataclass
class ToolCall:
    name: str = ""
    arguments: str = ""

    def __str__(self) -> str:
        try:
            arguments = json.loads(self.arguments or "{}")
        except ValueError:
            arguments = self.arguments
        call = json.dumps({"name": self.name, "arguments": arguments}, ensure_ascii=False)
        return f"<tool_call>{call}</tool_call>"


@dataclass
class PartialReply:
    """A reply that is still streaming in."""

    on_text: Callable[[str], None]
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: dict[int, ToolCall] = field(default_factory=dict)
    finish: Finish | None = None
    early_usage: dict[str, int] = field(default_factory=dict)
    """Usage that was reported early and may still grow."""
    tokens: Tokens | None = None
    """Usage, once it is final."""
    interrupted: str = ""
    """Why the provider stopped generating early. Its usage may still follow."""
    ended: bool = False

    def write(self, text: str | None) -> None:
        if text:
            self.text.append(text)
            self.on_text(text)

    def think(self, text: str | None) -> None:
        if text:
            self.reasoning.append(text)
            self.on_text("")

    def extend_call(self, call: ToolCall, arguments: str | None) -> None:
        if arguments:
            call.arguments += arguments
            self.on_text("")

    def to_reply(self) -> Reply:
        for call in self.calls.values():
            self.write(f"\n{call}" if self.text else str(call))
        return Reply(
            text="".join(self.text),
            finish=self.finish or "stop",
            reasoning="".join(self.reasoning),
            tokens=self.tokens,
        )


class ErrorEvent(Exception):
    """The event being read is an error, although the status was 200."""


class Wire(Protocol):
    """What each module of this package provides."""

    PATH: str
    HEADERS: Mapping[str, str]
    MEDIA_TYPE: str

    def write(
        self, request: Request, model: str, quirks: Quirks, window: int
    ) -> dict[str, Any]: ...

    def events(self, response: httpx.Response) -> AsyncIterator[str]: ...

    def read(self, event: str, partial: PartialReply) -> None: ...


async def server_sent_events(response: httpx.Response) -> AsyncIterator[str]:
    async for event in EventSource(response).aiter_sse():
        if event.data.strip():
            yield event.data
