"""A run is the work on one question, and a task is one node of its call tree."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, NoReturn, Protocol

from ipyrlm.agent.evidence.checker import Corpus
from ipyrlm.agent.model_calls import CallContext, Caller, MeteredModel
from ipyrlm.agent.sub_calls import SubCalls
from ipyrlm.budget.deadline import Deadline
from ipyrlm.budget.ledger import Account, Amount
from ipyrlm.core.answer import Answer, Usage
from ipyrlm.core.cells import MOST_OUTPUT_CHARS, OUTPUT_CHARS, Final, Persona, Repl, ReplContents
from ipyrlm.core.errors import ModelError
from ipyrlm.core.events import Notice, TaskFinished
from ipyrlm.core.progress import Reporter, Silent
from ipyrlm.core.settings import Piece, Role
from ipyrlm.core.source import Parcel
from ipyrlm.effects.hooks import Hooks
from ipyrlm.prompt.transcript import Transcript

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

ONE_TOOL_CALL = Usage(tool_calls=1)


Embed = Callable[[Sequence[str], Reporter], Awaitable["NDArray[np.float32]"]]
"""Gives a unit vector for each text."""


async def _no_embeddings(texts: Sequence[str], reporter: Reporter) -> NoReturn:
    raise ModelError("There is no embedding model here.")


class Workers(Protocol):
    def open(
        self, task: "Task", parcels: dict[str, Parcel]
    ) -> AbstractAsyncContextManager[tuple[Repl, ReplContents]]:
        """Start a REPL for a child, with these parcels loaded into it."""


@dataclass(kw_only=True)
class Run(CallContext):
    """What all the tasks of one question share."""

    models: dict[str, MeteredModel]
    """By role. `root` is always there."""
    open_model: Callable[[str], Awaitable[MeteredModel]]
    """Opens another model by name, for a persona that has its own."""
    deadline: Deadline
    workers: Workers
    reporter: Reporter = field(default_factory=Silent)
    embed: Embed = _no_embeddings
    hooks: Hooks = field(default_factory=Hooks)
    denies_address: Callable[[str], bool] = lambda address: False
    stopped: tuple[str, str] | None = None
    """The stop reason and a sentence about it, once the run has been stopped from outside."""
    _slots: dict[int, asyncio.Semaphore] = field(default_factory=dict)

    def model_for(self, role: Role) -> MeteredModel:
        return self.models.get(role, self.models["root"])

    def uses(self, piece: Piece) -> bool:
        return piece not in self.settings.off

    def notify(self, text: str) -> None:
        self.emit(Notice(text=text))

    def worker_slots(self, depth: int) -> asyncio.Semaphore:
        """Each depth has its own limit, so parents that wait never starve their children."""
        return self._slots.setdefault(depth, asyncio.Semaphore(self.settings.concurrency))


class Task:
    """An agent, a batch of plain calls, or an effect. It has its own id and its own account."""

    def __init__(
        self, run: Run, id: str, account: Account, depth: int, model: MeteredModel
    ) -> None:
        self.run = run
        self.id = id
        self.account = account
        self.depth = depth
        """How many levels of children it may still have."""
        self.caller = Caller(run, id, account, model)
        self._child_numbers = count(1)

        # The rest is an agent's state, which its aids and its cells' calls share.
        self.persona: Persona | None = None
        self.history = Transcript()
        self.corpus = Corpus()
        self.sub_calls = SubCalls()
        self.step = 0
        self.steps_that_changed_files: set[int] = set()
        self.address_checks: list[Callable[[str], Awaitable[None]]] = []
        """Each must pass before the running cell opens a URL."""

    @property
    def model(self) -> MeteredModel:
        return self.caller.model

    @property
    def output_chars(self) -> int:
        """How much of a cell's output its model sees."""
        info = self.model.info
        if info.small:  # It is told results by its style, and never reads output.
            return OUTPUT_CHARS
        # By default, about fifty full outputs fit the window. Whatever is set, three do.
        wanted = self.run.settings.output_chars or min(info.window // 16, MOST_OUTPUT_CHARS)
        return max(min(wanted, info.window), OUTPUT_CHARS)

    def child(self, account: Account, model: MeteredModel) -> "Task":
        id = f"{self.id}.{next(self._child_numbers)}"
        return Task(self.run, id, account, max(self.depth - 1, 0), model)

    async def charge_tool_call(self) -> None:
        await self.account.reserve(Amount.of(ONE_TOOL_CALL))
        self.account.settle(Amount.of(ONE_TOOL_CALL), ONE_TOOL_CALL)

    def finish(self, final: Final) -> Answer:
        """However a task ends, it ends here, with an `Answer` and an event."""
        answer = Answer(
            task_id=self.id,
            status=final.status,
            stop_reason=final.stop_reason,
            value=final.value,
            text=final.text,
            corpus_revision=self.corpus.revision,
            unresolved=list(final.unresolved),
            claims=list(final.claims),
            usage=self.account.usage,
        )
        self.run.emit(TaskFinished(task=self.id, answer=answer))
        return answer
