"""Everything that happens in a run. The notebook, the terminal and the journal all show this.

A task's id is its path in the call tree: the root is "0", and its second child "0.2".
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from ipyrlm.core.answer import Answer, Usage
from ipyrlm.core.chat import Message, ModelInfo

ROOT = "0"
StepStatus = Literal["ok", "error", "not_run"]


class _Event(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    pass


class RunStarted(_Event, frozen=True, kw_only=True):
    model: ModelInfo
    limits: dict[str, float]
    """By the name of the setting."""
    folder: str = ""
    recording: str = ""
    """The name of the file that replies are replayed from, if not from the user's cache."""


class TaskStarted(_Event, frozen=True, kw_only=True):
    task: str
    kind: Literal["agent", "query", "user", "effect"]
    """`query` is a batch of plain calls, and `user` the user's own call outside a question."""
    question: str
    share: str = ""
    """For a child: its part of the data, in a few words."""
    expect: str = ""
    stop_when: str = ""
    opening: str = ""
    """For a child agent: a cell that rebuilds its context in a notebook of its own."""
    earlier_cells: tuple[str, ...] = ()
    earlier_caveats: tuple[str, ...] = ()
    """For the root: what resuming needs from the conversation's earlier runs."""


class Drafting(_Event, frozen=True, kw_only=True):
    """The reply so far. It is shown but not journalled, since `ModelCalled` has all of it."""

    task: str
    step: int
    reason: str
    code: str


class ModelCalled(_Event, frozen=True, kw_only=True):
    """One attempt at a call.

    Its request was the first `kept` messages of the task's previous request, and then `added`.
    """

    task: str
    step: int = 0
    kept: int = 0
    added: tuple[Message, ...]
    reply: str = ""
    error: str = ""
    usage: Usage
    replayed: bool = False
    seconds: float = 0.0


class StepStarted(_Event, frozen=True, kw_only=True):
    task: str
    step: int
    reason: str
    code: str
    """Empty when the reply held none."""
    replayed: bool = False


class StepFinished(_Event, frozen=True, kw_only=True):
    task: str
    step: int
    status: StepStatus
    output: str = ""
    error: str = ""
    notes: tuple[str, ...] = ()
    """What the harness told the model about this step."""
    usage: Usage = Usage()


class Compacted(_Event, frozen=True, kw_only=True):
    """The root's conversation, `record`, was shortened to `messages`. Resuming needs both."""

    task: str
    messages: tuple[Message, ...]
    record: tuple[Message, ...]


class TaskFinished(_Event, frozen=True, kw_only=True):
    task: str
    answer: Answer


class Notice(_Event, frozen=True, kw_only=True):
    text: str


class Progress(_Event, frozen=True, kw_only=True):
    label: str
    done: int
    total: int


class Waiting(_Event, frozen=True, kw_only=True):
    """What the run is waiting for. The text is empty once the wait is over."""

    text: str


Event = (
    RunStarted
    | TaskStarted
    | Drafting
    | ModelCalled
    | StepStarted
    | StepFinished
    | Compacted
    | TaskFinished
    | Notice
    | Progress
    | Waiting
)
Emit = Callable[[Event], None]
