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
    "conversation",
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
ABOUT_THE_MODEL = ("window", "profile", "price_input", "price_cached", "price_output")
"""The settings that describe `model`, and would be wrong for another."""
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class McpServer(Struct, frozen=True, forbid_unknown_fields=True):
    """An MCP server that the user adds."""

    command: str = ""
    """The program that runs the server. Give either this or `url`."""
    args: tuple[str, ...] = ()
    """The program's arguments."""
    env: dict[str, str] = {}
    """Environment variables for the program. Besides these it gets only basic ones, such as
    `PATH`."""
    url: str = ""
    """The address of a server that speaks streamable HTTP."""
    headers: dict[str, str] = {}
    """HTTP headers to send to `url`. `${NAME}` in a value stands for that environment variable."""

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
    """The root address of its API."""
    key_variable: str | None = None
    """The environment variable that holds its key, if it needs one. The name must end in
    `_API_KEY`, which is how ipyrlm knows to hide its value."""
    hosted: bool = True
    """Set it to false for your own server. Calls are then free, and prompts are not masked."""
    window: Count | None = None
    """The context window of its models, in tokens. By default the listed one, or 128,000."""
    price_input: Dollars | None = None
    """USD per million input tokens, for all its models. By default the listed price."""
    price_cached: Dollars | None = None
    """The same, for input tokens that come from the provider's cache."""
    price_output: Dollars | None = None
    """The same, for output tokens."""
    output_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """The request field that limits a reply's length: `max_tokens` or `max_completion_tokens`. Your
    limits hold only if the server obeys this field."""
    thinking: Literal["effort", "template", "none"] = "effort"
    """How the `thinking` setting is sent: `effort` as `reasoning_effort`, `template` as
    `chat_template_kwargs`, or `none`."""
    json: Literal["schema", "object"] = "schema"
    """`schema` if the server takes a JSON Schema, or `object` if it only has a JSON mode."""
    extra_body: dict[str, Any] = {}
    """More fields for every request, such as `{ top_k = 20 }`."""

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
    """The string below each field is its entry in docs/reference.md."""

    model: str | None = None
    """The model to ask, as `provider/model`. By default the embedded model."""
    child_model: str | None = None
    """The model for sub-calls: child agents, `llm_query` and questions about meaning. By default
    `model`."""
    thinker_model: str | None = None
    """The model that thinks for `think_first`. By default `model`."""
    critic_model: str | None = None
    """The model that criticises each thought when `think_first` is `high`. By default `model`."""
    summariser_model: str | None = None
    """The model that summarises a conversation that has grown too long. By default `model`."""
    base_url: str | None = None
    """An address to call in place of the provider's usual one."""
    send_key_to_base_url: bool = False
    """Whether the key in the provider's environment variable may be sent to `base_url`."""
    window: Count | None = None
    """How many tokens `model` can hold at once: its context window. By default the model's own."""
    profile: Profile | None = None
    """How `model` is prompted and helped: `small` or `capable`. By default its size decides."""
    thinking: Thinking = "off"
    """The level of the model's built-in reasoning: `off`, `low`, `medium` or `high`."""
    price_input: Dollars | None = None
    """USD per million input tokens of `model`. By default the listed price."""
    price_cached: Dollars | None = None
    """The same, for input tokens that come from the provider's cache."""
    price_output: Dollars | None = None
    """The same, for output tokens."""
    providers: dict[str, ProviderEntry] = {}
    """Providers that you add. Each is a table `[providers.NAME]`."""

    max_cost: Dollars = 1.0
    """The most USD that one question may cost, children included."""
    token_budget: Count = 2_000_000
    """The most tokens that one question may use, children included."""
    max_calls: Count = 500
    """The most model calls that one question may make, children included."""
    max_tool_calls: Count = 1_000
    """The most cells, edits, commands, fetches and MCP calls that one question may run."""
    concurrency: Count = 16
    """How many requests may run at once, and how many children on each level."""
    timeout: Seconds = 900.0
    """The deadline for one question, in seconds."""
    depth: Annotated[int, Meta(ge=0, le=3)] = 1
    """How many levels of child agents there may be, from 0 to 3."""
    max_turns: Count = 25
    """The most steps that each agent may take."""
    max_output_tokens: Count = 4_096
    """The most tokens in one reply, reasoning included. A reply never gets more than an eighth of
    the window."""
    output_chars: Annotated[int, Meta(ge=1_000, le=200_000)] | None = None
    """How many characters of a cell's output a capable model sees. By default it is `window`
    divided by 16, kept between 1,000 and 8,000."""
    lifetime_cost: Dollars = 10.0
    """The most USD that one kernel may spend, over all its questions."""
    child_cell_timeout: Seconds = 120.0
    """How many seconds each of a child's cells may run."""
    child_memory_mb: Count = 2_048
    """How many megabytes of memory each child may use."""

    approve: Approval = "reads"
    """Which of the model's cells run without asking you: none (`manual`), those that only compute
    (`reads`) or all (`auto`)."""
    grants: tuple[str, ...] = ()
    """More files and folders that the confined kernel may read, and that `--allow edit` may
    change."""
    mask_patterns: tuple[str, ...] = ()
    """More regular expressions for secrets to hide from a hosted model."""
    fresh: bool = False
    """Whether to call the model again, even if a recorded reply could be replayed."""
    recording: str = ""
    """A file that keeps the recorded replies in place of your cache, so that you can share them."""
    check_support: bool = False
    """Whether a second call judges if the cited lines support each claim."""
    remember: bool = False
    """Whether to save each answer's checked claims, for later conversations in this project."""
    plan: bool = False
    """Whether the model first writes a plan for you to approve."""
    think_first: Thinking = "off"
    """Extra calls that think before the model acts: once (`low`), before every step (`medium`), or
    before every step and with a critic (`high`)."""
    playbook: bool = False
    """Whether each conversation opens with three strategies from your playbook."""
    off: tuple[Piece, ...] = ()
    """The kinds of help for the model to switch off, such as `reminders`."""

    allow: tuple[Grant, ...] = ()
    """What the model may do besides reading: any of `edit`, `shell`, `web`, `private` and `mcp`."""
    hooks: dict[HookEvent, tuple[str, ...]] = {}
    """Shell commands to run at events such as `before_cell`, in a table `[hooks]`."""
    hook_timeout: Seconds = 10.0
    """How many seconds a hook may run."""
    skills: tuple[str, ...] = ()
    """More folders in which to look for skills."""
    mcp_servers: dict[str, McpServer] = {}
    """MCP servers whose tools the model may call. Each is a table `[mcp_servers.NAME]`."""
    language_servers: dict[str, str] = {}
    """The command that starts each language's server, in a table `[language_servers]`."""

    def __post_init__(self) -> None:
        for name in self.providers:
            if not re.fullmatch(r"[\w.-]+", name) or name in (*IN_PROCESS, "human"):
                raise ValueError(f"A provider cannot be named {name!r}")

    def entry_for(self, model: str) -> ProviderEntry | None:
        """The entry that describes this model's provider, if the user added it."""
        return self.providers.get(model.partition("/")[0])


OPTIONS = {
    "model": ("PROVIDER/MODEL", "the model to ask, such as deepseek/deepseek-flash"),
    "profile": ("small|capable", "how to prompt and help the model; by default its size decides"),
    "depth": ("N", "how many levels of child agents there may be, from 0 to 3"),
    "token_budget": ("TOKENS", "the most tokens that a question may use, children included"),
    "max_cost": ("USD", "the most that a question may cost"),
    "max_calls": ("N", "the most model calls that a question may make"),
    "timeout": ("SECONDS", "how long a question may take"),
    "approve": ("manual|reads|auto", "which of the model's cells run without asking"),
    "allow": ("edit,shell,web,mcp", "what the model may do besides reading"),
    "plan": (None, "have the model write a plan, which you approve before it starts"),
    "think_first": ("off|low|medium|high", "make extra calls that think before the model acts"),
    "fresh": (None, "call the model again, instead of replaying its recorded replies"),
    "check_support": (None, "have a second call judge whether the cited lines support each claim"),
    "remember": (None, "save the answer's checked claims, for later conversations in this project"),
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
