"""What a run gives back."""

from typing import Any, Literal

from msgspec import Struct

from ipyrlm.core.evidence import Claim
from ipyrlm.core.text import counted

Status = Literal["complete", "partial", "blocked"]


class Usage(Struct, frozen=True, kw_only=True):
    """The tokens, calls and money that an agent used, sub-calls included. `+` adds two up."""

    input_tokens: int = 0
    """Tokens sent to models, the cached ones included."""
    cached_tokens: int = 0
    """The input tokens that the provider served from its cache."""
    output_tokens: int = 0
    """Tokens that models wrote."""
    model_calls: int = 0
    """Requests sent to models, retries included. Replays are not counted."""
    tool_calls: int = 0
    """Cells that were run, plus edits, commands, fetches and MCP calls."""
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
    """The result of a question or of a child agent. It is falsy if its status is `blocked`.

    `stop_reason` is `final`, the name of a limit such as `max_cost`, or one of these:

    - Something stopped the run: `interrupted`, `cancelled`, `hook`, `crash` or `error`.
    - Something was too large: `window` (the conversation), `answer_size` (a child's answer) or
      `too_large` (the data for a summary).
    - The model went wrong: `no_code`, `no_answer`, `repeating`, `open_tasks` or `schema`.
    - A check failed: `bad_reference`, `contradicted` or `doubt`.
    - A sub-call fell short: `failed_calls` or `partial_child`.
    - `plan`: nobody could be asked to approve the plan.
    - `small_model`: a small model cannot read this kind of data.
    """

    schema_version: int = 1
    """The version of this format, for answers that are saved as JSON."""
    task_id: str
    """Which agent answered: "0" is the one that you asked, and "0.2" its second child."""
    status: Status
    """`partial` if something was left out or is in doubt, and `blocked` if there is no result."""
    stop_reason: str
    """Why the work ended."""
    value: Any = None
    """What the model gave to `FINAL`, as JSON data. A frame becomes a list of its records."""
    text: str
    """The value as text. If there is no value, this says why."""
    corpus_revision: str | None = None
    """The revision of the data that the question was about, if it has one."""
    unresolved: list[str] = []
    """The questions that are still open, including any left by children or failed calls."""
    claims: list[Claim] = []
    """The statements that the answer rests on, each with its checked references."""
    usage: Usage = Usage()
    """What the agent and all its sub-calls used."""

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
    """What a batch returns in place of an item that failed. It is falsy, and is not a string."""

    kind: Literal["limit", "model", "schema", "input"]
    """What failed: a limit, the model, the reply's fit to the schema, or the item itself."""
    reason: str
    """What went wrong, in words."""
    limit: str = ""
    """The name of the setting to raise, if a limit was the cause."""

    def __bool__(self) -> bool:
        return False
