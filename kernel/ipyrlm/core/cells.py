"""A REPL as the agent knows it: a question goes with its data, code goes in, a result comes out."""

import json
from typing import Any, Literal, Protocol

from msgspec import Struct

from ipyrlm.core.answer import Failure, Status
from ipyrlm.core.evidence import Assertion, Claim
from ipyrlm.core.settings import Count
from ipyrlm.core.source import Anchor, Card

OUTPUT_CHARS = 1_000
"""Longer output becomes a handle."""
READ_CHARS = 4_096
DELIBERATE_CHARS = READ_CHARS + 1_024
"""The most that a cell which reads a handle, or a repository's file, may show."""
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


class Question(Struct, frozen=True, kw_only=True):
    text: str
    cards: dict[str, Card] = {}
    """The context, by the name of the variable that holds each part."""
    anchors: tuple[Anchor, ...] = ()
    """Where the harness finds the context's lines."""
    other_anchors: tuple[Anchor, ...] = ()
    """Those of the other open sources, which an answer may cite too."""
    memories: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    """Which of the prompt's conditional sections apply, beside those for the cards."""
    guidance: tuple[str, ...] = ()
    """Directions from the harness, the user or the project. Never text from the data."""
    direction: str = ""
    """As guidance, but for this question alone."""
    granted: tuple[str, ...] = ()
    """The kinds of effect that this question may have."""
    tasks: tuple[str, ...] = ()
    gone: tuple[str, ...] = ()
    """Variables that the conversation knows of, and that a restart took."""
    variables: tuple[Variable, ...] = ()
    user_cells: tuple[str, ...] = ()
    """What the user ran since the last question."""
    model_made: frozenset[str] = frozenset()
    """The variables that a model's cell was the last to bind."""
    schema: dict[str, Any] | None = None
    expect: str = ""
    stop_when: str = ""


class Persona(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A kind of agent."""

    name: str
    version: Literal[1] = 1
    description: str = ""
    prompt: str = ""
    model: str | None = None
    functions: tuple[Literal["llm_query", "sub_RLM"], ...] = ("llm_query", "sub_RLM")
    """The ways of spending that it has. Each brings its batched form, and `llm_query` `label`."""
    reads_only: bool = False
    stop_when: str = ""
    max_turns: Count | None = None


class UserQuestion(Struct, frozen=True):
    text: str
    options: tuple[str, ...] = ()


class Final(Struct, frozen=True, kw_only=True):
    value: Any
    text: str
    status: Status = "complete"
    unresolved: tuple[str, ...] = ()
    stop_reason: str = "final"
    assertions: tuple[Assertion, ...] = ()
    claims: tuple[Claim, ...] = ()
    """What the harness made of the assertions."""
    settled: dict[str, int] = {}
    """For each name of something left open, the place of the claim that covers it."""

    @property
    def size(self) -> int:
        value = self.value if isinstance(self.value, str) else json.dumps(self.value)
        return max(len(self.text), len(value))


class CellResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    output: str = ""
    """Already short enough for the model: long output is its handle's head and tail."""
    handle: str | None = None
    gist: str = ""
    error: str | None = None
    final: Final | None = None
    ask: UserQuestion | None = None
    tasks: dict[str, bool] | None = None
    skills: tuple[tuple[str, str], ...] = ()
    rejected: tuple[Failure, ...] = ()
    """Items that failed in the REPL itself, unseen by the harness."""
    cited: tuple[Anchor, ...] = ()
    """With a final answer, where its citations lead."""
    variables: tuple[Variable, ...] = ()


class Repl(Protocol):
    confined: bool

    async def run(self, code: str, step: int) -> CellResult: ...
