"""The parts of a turn, and the two places where help plugs into the loop."""

from dataclasses import dataclass, field
from typing import Protocol

from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import Final, Question, UserQuestion, Variable
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.rpc.protocol import Verdict


@dataclass(frozen=True)
class Move:
    """A reply, understood."""

    said: str
    """The part of the reply that stays in the transcript."""
    reason: str = ""
    code: str = ""
    note: str = ""
    """Feedback on the reply's form. Where there is no code, it says what to do instead."""


@dataclass
class Result:
    """What came of a move. Aids may add notes, and replace or withdraw the final answer."""

    ran: bool
    output: str = ""
    handle: str | None = None
    gist: str = ""
    error: str | None = None
    final: Final | None = None
    ask: UserQuestion | None = None
    tasks: dict[str, bool] | None = None
    skills: tuple[tuple[str, str], ...] = ()
    rejected: tuple[Failure, ...] = ()
    declined: bool = False
    notes: list[str] = field(default_factory=list)
    assigned: tuple[Variable, ...] = ()

    def withdraw(self, why: str) -> None:
        self.final = None
        self.notes.append(why)


class User:
    """Whoever an agent can ask. This one is nobody, which is all that a child has."""

    async def approve(self, code: str, reasons: tuple[str, ...]) -> Verdict:
        return "nobody"

    async def choose(self, text: str, options: tuple[str, ...]) -> str | None:
        return None


class Aid:
    """Watches each move. Any method may end the run by raising `Blocked`."""

    is_a_gate = False
    """Its objection is a refusal, and not advice."""

    async def rewrite(self, move: Move) -> Move:
        """It is called first, so what it returns is what is shown, approved and run."""
        return move

    async def before(self, move: Move) -> str | None:
        """Return what to tell the model, if the cell must not run."""
        return None

    async def after(self, move: Move, result: Result) -> None:
        return None


class Style(Protocol):
    """How one kind of model is spoken to, and how it is understood."""

    def introduce(self, question: Question, history: Transcript) -> tuple[Message, ...]:
        """The messages that put a question, beginning with the head if the history is empty."""

    def shape(self, request: Request) -> Request:
        """Add what a turn needs, such as a grammar."""

    def read(self, reply: Reply) -> Move:
        """It is also given unfinished replies, to show them as they are written."""

    def account(self, result: Result) -> str: ...

    def aids(self) -> list[Aid]: ...
