"""One request to one model, in terms that every provider can be mapped to."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import force_setattr

from ipyrlm.core.progress import Reporter

Thinking = Literal["off", "low", "medium", "high"]
Profile = Literal["small", "capable"]
"""How a model is prompted and helped. A small one cannot drive a REPL unaided."""


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    messages: tuple[Message, ...]
    max_output_tokens: int
    """A hard cap on all billed output, thinking included."""
    thinking: Thinking = "off"
    temperature: float | None = None
    """Left out where the provider would reject it."""
    schema: dict[str, Any] | None = None
    """JSON Schema for the reply, enforced where the provider can. The prompt states it too."""
    grammar: str | None = None
    """GBNF for the reply; ignored unless `ModelInfo.grammars`."""
    shared_chars: int = 0
    """In a batch, how many leading characters of the messages all of its requests share."""
    without: tuple[tuple[str, Any], ...] = ()
    """In a retry, the options that the server may have refused, as pairs of name and value."""


def with_postscript(messages: tuple[Message, ...], text: str) -> tuple[Message, ...]:
    """The messages, with `text` added to the end of the last one."""
    *before, last = messages
    return (*before, Message(last.role, last.content + text))


class Tokens(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Usage as the provider reported it. `input` includes `cached` and `cache_written`."""

    input: int = 0
    cached: int = 0
    cache_written: int = 0
    output: int = 0
    cost: float | None = None
    """In USD, if the provider reports it."""
    service_tier: str | None = None
    """An account's own settings can put it on a tier with other prices."""
    estimated: bool = False
    """The reply broke off, so `output` is only an upper bound."""


class Exchange(Struct, frozen=True, kw_only=True):
    """What a server accepted in a request, and what it told in return."""

    json: Literal["schema", "object"] | None
    thinking: dict[str, Any]
    cache_marks: bool
    cache_counted: bool


class Reply(Struct, frozen=True, kw_only=True):
    text: str
    """A native tool call is appended to it as `<tool_call>{name, arguments}</tool_call>`."""
    finish: Literal["stop", "length", "refused"] = "stop"
    reasoning: str = ""
    tokens: Tokens | None = None
    """None if the provider did not report usage, which must not be taken for zero."""
    exchange: Exchange | UnsetType = UNSET
    """For `ipyrlm doctor`. It is not recorded, and only a model behind a server has one."""


class ModelInfo(Struct, frozen=True, kw_only=True):
    name: str
    """`provider/model`, as the user wrote it."""
    window: int
    """The context window, in tokens of input and output together."""
    hosted: bool = False
    """Requests may be billed, so an unknown price must not count as free."""
    profile: Profile = "capable"
    scripted: bool = False
    human: bool = False
    grammars: bool = False
    parallel: int | None = None
    """The most requests that it can serve at once."""
    cache_primers: int = 0
    """How many requests must be answered before the provider serves a shared prefix from cache."""
    thinks_unasked: bool = False
    """Whether it may think even with thinking off."""
    _stored_small: bool | UnsetType = field(default=UNSET, name="small")
    """What earlier releases stored in place of `profile`. It is read, and never written."""

    def __post_init__(self) -> None:
        if self._stored_small is True:
            force_setattr(self, "profile", "small")
        force_setattr(self, "_stored_small", UNSET)

    @property
    def small(self) -> bool:
        return self.profile == "small"

    @property
    def label(self) -> str:
        if self.human:
            return "human (a person, not a model)"
        return f"{self.name} (scripted, not a real model)" if self.scripted else self.name


class Model(Protocol):
    async def prepare(self, reporter: Reporter) -> ModelInfo:
        """Do whatever must precede the first request. Safe to cancel, and cheap to repeat."""

    async def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        """Make exactly one attempt, and raise `ModelError` if it fails.

        `on_text` gets the text as it streams in. For each piece of reasoning it gets an empty
        string, which shows that the model is still working.
        """

    async def close(self) -> None: ...
