"""What a REPL and the harness say to each other. Each docstring names what is returned."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from msgspec import Struct

from ipyrlm.core.answer import Answer, Failure
from ipyrlm.core.cells import Question
from ipyrlm.core.chat import Message
from ipyrlm.core.effects import Effect
from ipyrlm.core.source import Definitions, Parcel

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


class Outcome(Struct, frozen=True, omit_defaults=True):
    """One item of a batch."""

    value: Any = None
    answer: Answer | None = None
    failure: Failure | None = None


class Terms(Struct, frozen=True):
    depth: int
    """Levels of children left."""
    folder: str
    """Where to pack their contexts."""


# From any REPL to the harness.


class Query(_Body, frozen=True, kw_only=True):
    """Returns an `Outcome` for each prompt."""

    prompts: list[str]
    schema: dict[str, Any] | None = None


class AskTerms(_Body, frozen=True):
    """Returns `Terms`."""


class ReadSession(_Body, frozen=True, kw_only=True):
    """Returns the text of a `session://` object, or of them all, by name."""

    name: str | None = None


class OpenAddress(_Body, frozen=True, kw_only=True):
    """A model's cell is about to open a URL. Returns nothing, or is refused."""

    address: str


class Spawn(_Body, frozen=True, kw_only=True):
    """Returns an `Outcome` for each child."""

    children: list[Child]
    schema: dict[str, Any] | None = None
    fork: bool = False
    agent: str | None = None
    expect: str = ""
    stop_when: str = ""


# From the kernel alone.


class Ask(_Body, frozen=True, kw_only=True):
    """Returns an `Answer`."""

    question: Question
    key: str
    """Asking with the key of an earlier question rewinds the conversation to just before it."""
    options: dict[str, str] = {}


class Command(_Body, frozen=True, kw_only=True):
    """Returns text."""

    word: str
    arguments: tuple[str, ...] = ()


class Surroundings(_Body, frozen=True, kw_only=True):
    """Where the kernel now is, and its variables that bear on settings."""

    folder: str
    environment: dict[str, str]


class NextCell(_Body, frozen=True):
    """A cell is behind the kernel: calls are the user's own again, and a new vote begins."""


class FindUses(_Body, frozen=True, kw_only=True):
    """Returns `Uses`."""

    root: str
    definitions: Definitions


class Stop(_Body, frozen=True):
    pass


class Steer(_Body, frozen=True, kw_only=True):
    """The user's message for the model's next turn."""

    text: str


# From the harness to a REPL.


class Load(_Body, frozen=True, kw_only=True):
    """A worker confines itself and unpacks. Returns a `Question` with only cards and variables."""

    parcels: dict[str, Parcel]
    confine: bool
    memory_bytes: int
    forbidden: str


class RunCell(_Body, frozen=True, kw_only=True):
    """Returns a `CellResult`."""

    code: str
    step: int
    functions: tuple[str, ...] = ()
    """Those of `repl.effects` that this cell has, and the folder where their paths start."""
    folder: str = ""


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
    Query
    | AskTerms
    | ReadSession
    | OpenAddress
    | Spawn
    | Ask
    | Command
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
