"""What a comparison keeps: every trial, and the figures and verdicts that follow from them."""

from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from ipyrlm.core.answer import Status, Usage
from ipyrlm.core.errors import UsageError
from ipyrlm.evals.tasks import Expected, Plan
from ipyrlm.store.private_files import write_atomically

VERSION = 1
Strategy = Literal["one_call", "retrieval", "batches", "rlm_flat", "rlm"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
BASELINES = STRATEGIES[:3]
Outcome = Literal["right", "wrong", "unsure", "limit", "failed"]
"""A miss is `wrong` if it was given as complete, and `unsure` if it was marked as partial."""


class Asked(Struct, frozen=True, kw_only=True):
    id: str
    kind: str
    question: str
    answer: Expected


class Trial(Struct, frozen=True, kw_only=True):
    task: str
    kind: str
    strategy: Strategy
    repeat: int
    outcome: Outcome
    status: Status
    stop_reason: str
    value: Any
    text: str
    coverage: float | None
    """None when the task lists no evidence."""
    references: int
    invalid_references: int
    contradictions: int
    sub_calls: int
    """Model calls that the RLM's cells made, at any depth."""
    usage: Usage
    seconds: float


class Estimate(Struct, frozen=True):
    """A mean over the tasks, with its 95% interval."""

    mean: float
    low: float
    high: float


class StrategyScore(Struct, frozen=True, kw_only=True):
    correct: Estimate
    coverage: Estimate | None
    references: int
    invalid_references: int
    contradictions: int
    sub_calls: int
    tokens: Estimate
    cost: Estimate | None
    seconds: Estimate
    outcomes: dict[str, dict[Outcome, int]]
    """By kind of task."""


class Verdict(Struct, frozen=True, kw_only=True):
    strategy: Strategy
    against: Strategy
    gain: Estimate
    cost_ratio: float | None
    """Of money, or of tokens if the model is free or has no price. None if `against` used none."""
    decision: Literal["adopt", "reject", "inconclusive"]


class Result(Struct, kw_only=True):
    version: int = VERSION
    ipyrlm: str
    model: str
    scripted: bool
    small: bool
    fingerprint: str
    """A digest of the plan, the tasks, their data and the settings. Resuming needs the same."""
    plan: Plan
    verdicts: list[Verdict] = []
    scores: dict[Strategy, StrategyScore] = {}
    """Both stay empty until every trial has run."""
    tasks: list[Asked]
    trials: list[Trial] = []


def save(result: Result, path: Path) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n")


def load(path: Path) -> Result:
    try:
        content = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if content.get("version", VERSION) != VERSION:
            raise UsageError(f"{path} was written by a newer ipyrlm. Upgrade, or change --out.")
        return msgspec.convert(content, Result)
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is not a result ({error}). Move it, or change --out.") from None
