"""The values that pass through a step, and the two kinds of plug-in: `Style` and `Aid`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from ipyrlm.core.cells import CellResult, Final, Question, Variable
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.core.events import StepStatus
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.rpc.protocol import Verdict

AskModel = Callable[[Transcript], Awaitable[Reply]]
"""Gets the model's next reply in a conversation."""


@dataclass(frozen=True)
class Move:
    """A model's reply, parsed into the cell that it wants to run and its reason."""

    said: str
    """The part of the reply that stays in the transcript."""
    reason: str = ""
    code: str = ""
    note: str = ""
    """Feedback on the reply's form. If there is no code, it says what to do instead."""


@dataclass
class StepResult:
    """What came of a move. Aids may add notes, and replace or withdraw the answer."""

    status: StepStatus = "not_run"
    cell: CellResult = field(default_factory=CellResult)
    """What the REPL reported. It is empty if the cell did not run."""
    final: Final | None = None
    """The answer as it now stands. If the aids leave one here, the loop ends."""
    assigned: tuple[Variable, ...] = ()
    declined: bool = False
    """The user, or a hook of theirs, refused the cell."""
    notes: list[str] = field(default_factory=list)
    """What the harness tells the model, after the cell's output."""

    @property
    def ran(self) -> bool:
        return self.status != "not_run"

    def withdraw(self, note: str) -> None:
        """Tell the model something that it must read before any answer can stand."""
        self.final = None
        self.notes.append(note)


class User:
    """The person whom an agent can ask. This base class stands for no one, as a child has."""

    async def approve(self, code: str, reasons: tuple[str, ...]) -> Verdict:
        return "nobody"

    async def choose(self, text: str, options: tuple[str, ...]) -> str | None:
        return None


class Aid:
    """Middleware around each cell. Any method may end the run by raising `Blocked`."""

    is_a_gate = False
    """Whether an objection from `before` means that permission was refused."""

    async def rewrite(self, move: Move) -> Move:
        """Called first. The move that it returns is the one that is shown, approved and run."""
        return move

    async def before(self, move: Move) -> str | None:
        """Return an objection for the model to read, if the cell must not run."""
        return None

    async def after(self, move: Move, result: StepResult) -> None:
        """Called whether or not the cell ran. It may change `result`."""


class Style(Protocol):
    """How one kind of model is prompted, and how its replies are parsed."""

    def introduce(self, question: Question, history: Transcript) -> tuple[Message, ...]:
        """The messages that ask a question, after the system prompt if the history is empty."""

    def adapt(self, request: Request) -> Request:
        """Add what this kind of model needs in each request, such as a grammar."""

    def read(self, reply: Reply) -> Move:
        """Parse a reply. It is also given unfinished ones, to show them as they are written."""

    def describe(self, result: StepResult) -> str:
        """The message that tells the model what came of its move."""

    def aids(self) -> list[Aid]:
        """The aids that only this kind of model gets."""
