"""What a run gives back."""

from typing import Any, Literal

from msgspec import Struct

from ipyrlm.core.evidence import Claim
from ipyrlm.core.text import counted

Status = Literal["complete", "partial", "blocked"]


class Usage(Struct, frozen=True, kw_only=True):
    """What a task and all its descendants used. `input_tokens` includes the cached ones."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    cost: float | None = 0.0
    """USD, or None when the model's price is unknown."""
    estimated_calls: int = 0
    """Calls whose usage was never reported. Each is counted at the most that it could have been."""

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
        lost = counted(self.estimated_calls, "call")
        return f"an upper estimate: {lost} reported no usage" if self.estimated_calls else ""


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"${cost:,.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}"


class Answer(Struct, frozen=True, kw_only=True):
    """The result of a question. `value` is what the model gave `FINAL`; `text` is it in words."""

    schema_version: int = 1
    task_id: str
    status: Status
    stop_reason: str
    """`final`, or what cut the work short: the name of a limit, `interrupted`, and so on."""
    value: Any = None
    text: str
    corpus_revision: str | None = None
    unresolved: list[str] = []
    claims: list[Claim] = []
    usage: Usage = Usage()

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
    """An item of a batch that failed. It is falsy, and cannot be mistaken for a reply."""

    kind: Literal["limit", "model", "schema", "input"]
    reason: str
    limit: str = ""
    """The setting to raise, if a limit was the cause."""

    def __bool__(self) -> bool:
        return False
