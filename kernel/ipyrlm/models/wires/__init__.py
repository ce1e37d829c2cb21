"""Wire formats: how a request is written and a stream is read. They know no provider by name."""

import json
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import httpx
from httpx_sse import EventSource
from msgspec.structs import replace

from ipyrlm.core.chat import Exchange, Reply, Request, Tokens
from ipyrlm.models.fallbacks import Options
from ipyrlm.models.providers import Quirks

Finish = Literal["stop", "length", "refused"]
JsonMode = Literal["schema", "object"] | None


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
    so_far: Tokens | None = None
    """That usage, if its input is final."""
    thought: bool = False
    """Whether it began to think. All thinking is billed, though little or none may be shown."""
    cache_counted: bool = False
    tokens: Tokens | None = None
    """Usage, once it is final."""
    interrupted: str = ""
    """Why the provider stopped generating early. Its usage may still follow."""
    ended: bool = False

    @property
    def began(self) -> bool:
        """Whether there is any sign that the model has worked."""
        return any((self.text, self.thought, self.calls, self.so_far, self.tokens))

    def write(self, text: str | None) -> None:
        if text:
            self.text.append(text)
            self.on_text(text)

    def think(self, text: str | None) -> None:
        if text:
            self.thought = True
            self.reasoning.append(text)
            self.on_text("")

    def extend_call(self, call: ToolCall, arguments: str | None) -> None:
        if arguments:
            call.arguments += arguments
            self.on_text("")

    def billed_at_most(self, most_output: int, *, stopped: bool = False) -> Tokens | None:
        """The usage of a failed reply. `stopped` if the server said that it wrote no more."""
        if self.tokens or not self.so_far:
            return self.tokens
        if stopped and not (self.thought or self.calls):
            written = len("".join(self.text).encode(errors="replace"))
            most_output = min(self.so_far.output + written, most_output)
        return replace(self.so_far, output=most_output, estimated=True)

    def to_reply(self, exchange: Exchange) -> Reply:
        for call in self.calls.values():
            self.write(f"\n{call}" if self.text else str(call))
        return Reply(
            text="".join(self.text),
            finish=self.finish or "stop",
            reasoning="".join(self.reasoning),
            tokens=self.tokens,
            exchange=exchange,
        )


class ErrorEvent(Exception):
    """The event being read is an error, although the status was 200."""


class Wire(Protocol):
    """What each module of this package provides."""

    PATH: str
    HEADERS: Mapping[str, str]
    MEDIA_TYPE: str

    def write(
        self, request: Request, options: Options, model: str, quirks: Quirks, window: int
    ) -> dict[str, Any]: ...

    def json_mode(self, request: Request, options: Options, quirks: Quirks) -> JsonMode:
        """How `write` asks for JSON, if it does."""

    def events(self, response: httpx.Response) -> AsyncIterator[str]: ...

    def read(self, event: str, partial: PartialReply) -> None: ...


async def server_sent_events(response: httpx.Response) -> AsyncIterator[str]:
    async for event in EventSource(response).aiter_sse():
        if event.data.strip():
            yield event.data
