"""Every setting, with its default, and the options that `%%rlm` and `ipyrlm ask` share."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ipyrlm.core.chat import Profile, Thinking

Approval = Literal["manual", "reads", "auto"]
Role = Literal["root", "child", "thinker", "critic", "summariser"]
SmallPiece = Literal["examples", "grammar", "columns", "phrases", "lookup", "doubts"]
"""The kinds of help that only a small model gets."""
Piece = Literal[
    SmallPiece,
    "repeats",
    "advice",
    "reminders",
    "tasks",
    "gists",
    "compaction",
    "agents_md",
    "skills",
]
"""The features that the `off` setting can switch off."""
Grant = Literal["edit", "shell", "web", "private", "mcp"]
"""`private` lets `web` reach addresses that are not on the public internet."""
HookEvent = Literal[
    "conversation_start",
    "conversation_end",
    "question",
    "before_cell",
    "after_cell",
    "before_child",
    "after_child",
    "before_compaction",
    "failure",
    "answer",
]
IN_PROCESS = ("local", "scripted")
"""The providers that have no server."""
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class McpServer(Struct, frozen=True, forbid_unknown_fields=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    """`${NAME}` in a value stands for that environment variable."""

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("A server has either a `command` or a `url`")
        if self.headers and self.command:
            raise ValueError("`headers` are for a server with a `url`. A `command` takes `env`")


_OUR_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}
"""What a call is reserved for depends on these."""


class ProviderEntry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An OpenAI-compatible provider that the user adds."""

    base_url: str
    key_variable: str | None = None
    hosted: bool = True
    window: Count | None = None
    price_input: Dollars | None = None
    price_cached: Dollars | None = None
    price_output: Dollars | None = None
    output_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    thinking: Literal["effort", "template", "none"] = "effort"
    json: Literal["schema", "object"] = "schema"
    extra_body: dict[str, Any] = {}

    def __post_init__(self) -> None:
        # Every process knows a key by this ending, without reading the settings.
        if not re.fullmatch(r"(?!IPYRLM_)\w+_API_KEY", self.key_variable or "ANY_API_KEY"):
            raise ValueError(
                "`key_variable` is the name of a variable, such as ACME_API_KEY. Only a name that "
                "ends in _API_KEY is masked and kept from cells and commands"
            )
        if (self.price_input is None) != (self.price_output is None):
            raise ValueError("Set both `price_input` and `price_output`")
        if ours := sorted(self.extra_body.keys() & _OUR_FIELDS):
            raise ValueError(f"`extra_body` cannot set `{ours[0]}`, which the limits depend on")


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    model: str | None = None
    """None chooses the embedded model."""
    child_model: str | None = None
    thinker_model: str | None = None
    critic_model: str | None = None
    summariser_model: str | None = None
    base_url: str | None = None
    send_key_to_base_url: bool = False
    window: Count | None = None
    profile: Profile | None = None
    """None infers it from the number of parameters."""
    thinking: Thinking = "off"
    price_input: Dollars | None = None
    price_cached: Dollars | None = None
    price_output: Dollars | None = None
    providers: dict[str, ProviderEntry] = {}

    max_cost: Dollars = 1.0
    token_budget: Count = 2_000_000
    max_calls: Count = 500
    max_tool_calls: Count = 1_000
    concurrency: Count = 16
    timeout: Seconds = 900.0
    depth: Annotated[int, Meta(ge=0, le=3)] = 1
    max_turns: Count = 25
    max_output_tokens: Count = 4_096
    output_chars: Annotated[int, Meta(ge=1_000, le=200_000)] | None = None
    """How much of a cell's output a model sees. None goes by its window."""
    lifetime_cost: Dollars = 10.0
    child_cell_timeout: Seconds = 120.0
    child_memory_mb: Count = 2_048

    approve: Approval = "reads"
    grants: tuple[str, ...] = ()
    mask_patterns: tuple[str, ...] = ()
    fresh: bool = False
    recording: str = ""
    """A file that keeps the recorded replies in place of your cache, so that you can share them."""
    check_support: bool = False
    remember: bool = False
    plan: bool = False
    think_first: Thinking = "off"
    playbook: bool = False
    off: tuple[Piece, ...] = ()

    allow: tuple[Grant, ...] = ()
    hooks: dict[HookEvent, tuple[str, ...]] = {}
    hook_timeout: Seconds = 10.0
    skills: tuple[str, ...] = ()
    mcp_servers: dict[str, McpServer] = {}
    language_servers: dict[str, str] = {}

    def __post_init__(self) -> None:
        for name in self.providers:
            if not re.fullmatch(r"[\w.-]+", name) or name in (*IN_PROCESS, "human"):
                raise ValueError(f"A provider cannot be named {name!r}")

    def entry_for(self, model: str) -> ProviderEntry | None:
        """The entry that describes this model's provider, if the user added it."""
        return self.providers.get(model.partition("/")[0])


OPTIONS = {
    "model": ("PROVIDER/MODEL", "the model to ask, such as deepseek/deepseek-flash"),
    "profile": ("small|capable", "how to prompt that model; by default, as its size suggests"),
    "depth": ("N", "levels of child agents, from 0 to 3"),
    "token_budget": ("TOKENS", "the most tokens for this question, children included"),
    "max_cost": ("USD", "the most money for this question"),
    "max_calls": ("N", "the most model calls for this question"),
    "timeout": ("SECONDS", "the deadline for this question"),
    "approve": ("manual|reads|auto", "which of the model's cells run without asking"),
    "allow": ("edit,shell,web,mcp", "what the model may do beyond reading"),
    "plan": (None, "have a plan written, for you to approve first"),
    "think_first": ("off|low|medium|high", "think before acting; high adds a critic"),
    "fresh": (None, "ask anew instead of replaying recorded replies"),
    "check_support": (None, "ask a second call whether the cited lines support each claim"),
    "remember": (None, "keep the answer's checked claims in this project's memory"),
}
"""For each setting that is also an option: its metavar (None for a switch) and its help."""


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def limits_of(settings: Settings) -> dict[str, float]:
    """The limits that apply to one question, by the name of their setting."""
    names = ("max_cost", "token_budget", "max_calls", "max_tool_calls", "timeout", "max_turns")
    return {name: getattr(settings, name) for name in names}


def without_how_to_raise(text: str) -> str:
    """Remove the advice of `how_to_raise` from a message that goes to a model.

    A model cannot raise a limit, and would think that "the same cell" meant its own.
    """
    return re.sub(r" ?Raise it with [^.\n]*\. Then run the same cell[^.\n]*\.", "", text)


def how_to_raise(setting: str, *, takes_options: bool = True) -> str:
    """Tell the user how to raise a limit. Without `takes_options`, no flag is suggested."""
    is_an_option = takes_options and setting in OPTIONS
    means = flag(setting) if is_an_option else f"`%rlm config {setting} VALUE`"
    return (
        f"Raise it with {means}. Then run the same cell again, not fresh, "
        "and pay only for what is new."
    )
