"""What a run gives back."""

from typing import Any, Literal

from msgspec import Struct

from ipyrlm.core.evidence import Claim
from ipyrlm.core.text import counted

Status = Literal["complete", "partial", "blocked"]


class Usage(Struct, frozen=True, kw_only=True):
    """The tokens, calls and money that a task used, with all its sub-calls. Usages can be added."""

    input_tokens: int = 0
    """Tokens sent to models, the cached ones included."""
    cached_tokens: int = 0
    """The input tokens that the provider served from its cache."""
    output_tokens: int = 0
    """Tokens that models wrote."""
    model_calls: int = 0
    """Requests sent to models, retries included. A replayed reply is not one."""
    tool_calls: int = 0
    """Cells that were run, and effects such as edits and commands."""
    cost: float | None = 0.0
    """In USD, or None if a model's price is unknown."""
    estimated_calls: int = 0
    """Calls that reported no usage. Each is counted at the most that it could have used."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            model_calls=self.model_calls + other.model_calls,
            tool_calls=self.tool_calls + other.tool_calls,
            cost=None
            if self.cost is None or other.cost is None
            else round(self.cost + other.cost, 9),
            estimated_calls=self.estimated_calls + other.estimated_calls,
        )

    def __str__(self) -> str:
        calls = counted(self.model_calls, "model call")
        tokens = f"{self.input_tokens:,} tokens in ({self.cached_tokens:,} cached)"
        figures = f"{calls} · {tokens}, {self.output_tokens:,} out · {dollars(self.cost)}"
        return f"{figures} · {self.caveat}" if self.caveat else figures

    @property
    def caveat(self) -> str:
        """A warning if the figures are an upper estimate, or else an empty string."""
        lost = counted(self.estimated_calls, "call")
        return f"an upper estimate: {lost} reported no usage" if self.estimated_calls else ""


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"${cost:,.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}"


class Answer(Struct, frozen=True, kw_only=True):
    """The result of a question or of a child agent. It is falsy if its status is `blocked`."""

    schema_version: int = 1
    """The version of this format, for answers that are saved as JSON."""
    task_id: str
    """The task's path in the call tree: "0" is the root, and "0.2" its second child."""
    status: Status
    """`complete`; `partial` if something was left out or is in doubt; `blocked` with no result."""
    stop_reason: str
    """`final`, or what cut the work short: the name of a limit, `interrupted`, and so on."""
    value: Any = None
    """What the model gave to `FINAL`, as JSON data. A frame becomes a list of its records."""
    text: str
    """The value in words, or else why there is none."""
    corpus_revision: str | None = None
    """The revision of the data that the question was about, if it has one."""
    unresolved: list[str] = []
    """The questions that are still open, with those that children and failed calls left."""
    claims: list[Claim] = []
    """The statements that the answer rests on, each with its checked references."""
    usage: Usage = Usage()
    """What the task and all its sub-calls used."""

    def __bool__(self) -> bool:
        return self.status != "blocked"

    def __str__(self) -> str:
        if self.status == "complete" and not self.unresolved:
            return self.text
        return "\n".join([f"[{self.status}] {self.text}", *(f"Open: {q}" for q in self.unresolved)])

    def __repr__(self) -> str:
        # Printed answers enter prompts, so usage stays out: it differs on a replay.
        shown = f"text={self.text!r}" if self.value is None else f"value={self.value!r}"
        caveats = f", unresolved={self.unresolved!r}" if self.unresolved else ""
        claims = f", claims={self.claims!r}" if self.claims else ""
        return f"Answer(status={self.status!r}, {shown}{caveats}{claims})"


class Failure(Struct, frozen=True, repr_omit_defaults=True):
    """Stands in a batch's results for an item that failed. It is falsy, and is not a string."""

    kind: Literal["limit", "model", "schema", "input"]
    """What failed: a limit, the model, the reply's fit to the schema, or the item itself."""
    reason: str
    """What went wrong, in words."""
    limit: str = ""
    """The name of the setting to raise, if a limit was the cause."""

    def __bool__(self) -> bool:
        return False
