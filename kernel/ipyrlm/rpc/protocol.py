"""The messages between a REPL and the harness. A call's docstring says what it returns."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, ClassVar, Literal

from msgspec import Struct

from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import Question
from ipyrlm.core.chat import Message
from ipyrlm.core.effects import Effect
from ipyrlm.core.matching import Match, PointAtValue
from ipyrlm.core.meaning import Estimate, Label
from ipyrlm.core.source import Definitions, Parcel
from ipyrlm.core.summary import Summarise

Verdict = Literal["yes", "all", "no", "nobody"]
"""`all` approves the rest of the run; `nobody` means that there was no one to ask."""
APPROVE, DECLINE, APPROVE_THE_REST = APPROVAL_CHOICES = ("Approve", "Decline", "Approve the rest")


class _Body(Struct, frozen=True, kw_only=True, tag=True):
    pass


class Child(Struct, frozen=True, kw_only=True):
    question: str
    parcels: dict[str, Parcel] = {}
    text: str = ""
    """The context itself, in place of `parcels`, when no level of children is left."""


def as_pairs(results: Iterable[object]) -> list[tuple[object, Failure | None]]:
    """A batch's results as (value, failure), since in JSON a `Failure` looks like any object."""
    return [(None, item) if isinstance(item, Failure) else (item, None) for item in results]


class SpawnInfo(Struct, frozen=True):
    """What a REPL must know before it can send a `Spawn`."""

    depth: int
    """Levels of children left."""
    folder: str
    """Where to pack their contexts."""


# From any REPL to the harness.


class Query(_Body, frozen=True, kw_only=True):
    """Plain model calls. Returns each one's value or `Failure`, by `as_pairs`."""

    verb: ClassVar[str] = "llm_query"
    prompts: list[str]
    schema: dict[str, Any] | None = None


class AskSpawnInfo(_Body, frozen=True):
    """Returns `SpawnInfo`."""


class ReadSession(_Body, frozen=True, kw_only=True):
    """Returns the text of a `session://` object, or of them all, by name."""

    name: str | None = None


class OpenAddress(_Body, frozen=True, kw_only=True):
    """A model's cell is about to open a URL. Returns nothing, or is refused."""

    address: str


class Spawn(_Body, frozen=True, kw_only=True):
    """Child agents. Returns each one's `Answer` or `Failure`, by `as_pairs`."""

    verb: ClassVar[str] = "sub_RLM"
    children: list[Child]
    schema: dict[str, Any] | None = None
    fork: bool = False
    agent: str | None = None
    expect: str = ""
    stop_when: str = ""


SubCall = Query | Spawn | Match | PointAtValue | Label | Estimate | Summarise
"""The calls that reach a model."""


# From the kernel alone.


class Ask(_Body, frozen=True, kw_only=True):
    """Returns an `Answer`."""

    question: Question
    key: str
    """Asking with the key of an earlier question rewinds the conversation to just before it."""
    options: dict[str, str] = {}


class RunCommand(_Body, frozen=True, kw_only=True):
    """A `%rlm WORD` command. Returns text."""

    word: str
    arguments: tuple[str, ...] = ()


class Surroundings(_Body, frozen=True, kw_only=True):
    """The kernel's working folder, and its environment variables that hold settings or keys."""

    folder: str
    environment: dict[str, str]


class NextCell(_Body, frozen=True):
    """The user's cell has ended.

    Later calls belong to no question, and `Replays` starts to count identical requests anew.
    """


class FindUses(_Body, frozen=True, kw_only=True):
    """Asks the language servers where some definitions are used. Returns `Uses`."""

    root: str
    definitions: Definitions


class Stop(_Body, frozen=True):
    """The user has interrupted the question."""


class Steer(_Body, frozen=True, kw_only=True):
    """The user's message for the model's next turn."""

    text: str


# From the harness to a REPL.


class Load(_Body, frozen=True, kw_only=True):
    """A worker's first message: it confines itself and unpacks. Returns `ReplContents`."""

    parcels: dict[str, Parcel]
    confine: bool
    memory_bytes: int
    forbidden: str
    """A file that it must fail to open, as a test of its confinement."""


class RunCell(_Body, frozen=True, kw_only=True):
    """Returns a `CellResult`."""

    code: str
    step: int
    output_chars: int
    """How much of its output the model may see."""
    functions: tuple[str, ...] = ()
    """The names from `repl.effect_functions` that this cell may call."""
    folder: str = ""
    """Where their relative paths start."""


class Interrupt(_Body, frozen=True):
    """Has the kernel send itself SIGINT, where the harness cannot."""


class Approve(_Body, frozen=True, kw_only=True):
    """Returns a `Verdict`."""

    task: str
    step: int
    code: str
    reasons: tuple[str, ...]


class Choose(_Body, frozen=True, kw_only=True):
    """Returns an option or the user's own words, or None if there is no one to ask."""

    text: str
    options: tuple[str, ...]


class PlayModel(_Body, frozen=True, kw_only=True):
    """Returns the reply that the user types to a request, or None if there is no one to ask."""

    messages: tuple[Message, ...]
    seen: int
    """How many of the first messages they have already been shown."""


Person = Callable[[PlayModel], Awaitable[str | None]]


class Confirm(_Body, frozen=True, kw_only=True):
    """Returns whether the user agreed."""

    text: str
    unattended: bool = False
    """The answer where no one can be asked."""


Body = (
    SubCall
    | AskSpawnInfo
    | ReadSession
    | OpenAddress
    | Ask
    | RunCommand
    | Surroundings
    | NextCell
    | FindUses
    | Effect
    | Stop
    | Steer
    | Load
    | RunCell
    | Approve
    | Choose
    | PlayModel
    | Confirm
)
