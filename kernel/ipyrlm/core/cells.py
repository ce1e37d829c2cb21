"""What passes between an agent and its REPL: the question, each cell's result, and the answer."""

import json
from typing import Any, Literal, Protocol

from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.answer import Failure, Status
from ipyrlm.core.evidence import Assertion, Claim
from ipyrlm.core.settings import Count
from ipyrlm.core.source import Anchor, Card

OUTPUT_CHARS = 1_000
"""Longer output is kept under a handle. Every model may see at least this much of it."""
MOST_OUTPUT_CHARS = 8_000
"""The most of an output that a model sees, unless `output_chars` is set."""
READ_CHARS = 4_096
EXTRA_FOR_READING = READ_CHARS + 24
"""How much more than others a cell may show if it reads a handle, or a repository's file."""
INLINE_CHARS = 200_000
"""The most text that one model call may be given."""
ANSWER_CHARS = 8_000
"""The most that a child may hand back."""

FUNCTIONS = (
    "rlm_open",
    "llm_query",
    "llm_query_batched",
    "sub_RLM",
    "rlm_query",
    "sub_RLM_batched",
    "handle_read",
    "rlm_session_objects",
    "ask_user",
    "task_list",
    "cite",
    "claim",
    "FINAL",
)
CONTEXT_NAMES = ("context", "ctx", "contexts")


class Variable(Struct, frozen=True, omit_defaults=True):
    """A name in a REPL, described without any of its data."""

    name: str
    summary: str
    kind: Literal["object", "callable", "module"]
    origin: str
    """The dotted name of the module, of the callable, or of the object's type."""
    columns: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()
    """Of a list or the like, the dotted names of the types of its first items."""


class ReplContents(Struct, frozen=True):
    """What a child's REPL holds once it has loaded its context."""

    cards: dict[str, Card] = {}
    variables: tuple[Variable, ...] = ()


class Question(Struct, frozen=True, kw_only=True):
    """A question, with everything that an agent is told along with it."""

    text: str
    schema: dict[str, Any] | None = None
    """A JSON Schema that the answer's value must fit."""
    expect: str = ""
    stop_when: str = ""

    # What the REPL holds.
    cards: dict[str, Card] = {}
    """The context, by the name of the variable that holds each part."""
    anchors: tuple[Anchor, ...] = ()
    """Where the harness finds the context's lines."""
    other_anchors: tuple[Anchor, ...] = ()
    """The same for the other open sources, which an answer may cite too."""
    variables: tuple[Variable, ...] = ()
    model_made: frozenset[str] = frozenset()
    """The variables that were last assigned by a model's cell, and not by the user's."""
    user_cells: tuple[str, ...] = ()
    """What the user ran since the last question."""

    # What the harness adds.
    memories: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    """Which of the prompt's conditional sections apply, besides those for the cards."""
    guidance: tuple[str, ...] = ()
    """Directions from the harness, the user or the project. Never text from the data."""
    direction: str = ""
    """Like `guidance`, but for this question alone."""
    granted: tuple[str, ...] = ()
    """The kinds of effect that this question may have."""
    output_folder: str = ""
    """Where cells may save files for the user."""
    tasks: tuple[str, ...] = ()
    """The steps of an approved plan."""
    gone: tuple[str, ...] = ()
    """Variables that a resumed conversation mentions, but that were lost in the restart."""


class Persona(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A named kind of agent, such as the planner or one from an `agents/NAME.toml` file."""

    name: str
    version: Literal[1] = 1
    description: str = ""
    prompt: str = ""
    model: str | None = None
    functions: tuple[Literal["llm_query", "sub_RLM"], ...] = ("llm_query", "sub_RLM")
    """The sub-calls that it may make, with their batched forms. `label` needs `llm_query`."""
    reads_only: bool = False
    stop_when: str = ""
    max_turns: Count | None = None


class UserQuestion(Struct, frozen=True):
    text: str
    options: tuple[str, ...] = ()


class Final(Struct, frozen=True, kw_only=True):
    """An answer that is still being checked. `Task.finish` turns it into an `Answer`."""

    value: Any
    text: str
    status: Status = "complete"
    unresolved: tuple[str, ...] = ()
    stop_reason: str = "final"
    assertions: tuple[Assertion, ...] = ()
    """The claims as the cell stated them, unchecked."""
    claims: tuple[Claim, ...] = ()
    """The checked claims. The harness overwrites whatever a REPL sends here."""
    settled: dict[str, int] = {}
    """By the name of an open point, the index of the claim that settles it."""

    @property
    def size(self) -> int:
        value = self.value if isinstance(self.value, str) else json.dumps(self.value)
        return max(len(self.text), len(value))

    def as_partial(self, stop_reason: str, *unresolved: str) -> "Final":
        unresolved = (*self.unresolved, *unresolved)
        return replace(self, status="partial", stop_reason=stop_reason, unresolved=unresolved)


STOPPED = Final(value=None, text="Stopped.", status="blocked", stop_reason="cancelled")
"""How a task ends if it is cancelled before it has any other result."""


class CellResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a REPL reports after it has run one of the model's cells."""

    output: str = ""
    """Already short enough for the model: of a long output, only an excerpt."""
    handle: str | None = None
    """The name under which a long output is kept."""
    is_cut: bool = False
    gist: str = ""
    """One line that describes an output that was cut."""
    error: str | None = None
    final: Final | None = None
    ask: UserQuestion | None = None
    tasks: dict[str, bool] | None = None
    """What the cell gave to `task_list`."""
    skills: tuple[tuple[str, str], ...] = ()
    """The name and the file of each call to `load_skill`."""
    rejected: tuple[Failure, ...] = ()
    """Items of a batch that failed in the REPL itself, where the harness could not see it."""
    estimates: tuple[str, ...] = ()
    """A sentence about each estimate that the cell names."""
    gaps: tuple[str, ...] = ()
    """What the cell's results were said to lack, such as lines that could not be parsed."""
    cited: tuple[Anchor, ...] = ()
    """With a final answer, the sources that its citations point into."""
    variables: tuple[Variable, ...] = ()


class Repl(Protocol):
    confined: bool

    async def run(self, code: str, step: int) -> CellResult: ...
