"""What a cell's result means, and what the model might do next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.agent.styles.small.subjects import Field

Row = dict[str, Any]
Rows = list[Row]


class NextStep(NamedTuple):
    note: str
    """What the model is told."""
    plans: Sequence[Plan] = ()
    """What it may reply. With none, it plans freely."""
    rows: Sequence[Row] = ()
    """The lines that it chooses among."""
    is_a_doubt: bool = False
    """The note is also a caveat, for whatever that step finds."""


@dataclass
class Finding:
    value: Any
    """None if there is no answer."""
    text: str
    doubts: list[str] = field(default_factory=list)
    next_step: NextStep | None = None
    """One that may find something better."""
    is_evidence: bool = False
    """The next step builds on this one, and does not replace it."""
    column: Field | None = None
    """The column that the value is from."""
    place: tuple[Any, ...] = ()
    """The file and the line, if one line decided it."""
    figure: Any = None
    """The count or the statistic by which the value was chosen."""
    quotes_a_line: bool = False
    has_own_claims: bool = False
    """The claims are a sub-call's, so the first is not this text."""


Reader = Callable[[Any], Finding]
"""Is given what the cell gave to FINAL."""


class Found(NamedTuple):
    """What a first step found, which the second is about."""

    value: str
    field: Field | None
    place: tuple[Any, ...]
    line: str
    """The text of the first that was cited."""
