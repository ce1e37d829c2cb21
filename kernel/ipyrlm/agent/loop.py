"""Algorithm 1 of the RLM paper. Every root and every child is this class with different data."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ipyrlm.agent.interfaces import AskModel, Move, StepResult, Style
from ipyrlm.core.cells import Final, Question
from ipyrlm.core.errors import LimitReached
from ipyrlm.core.settings import how_to_raise
from ipyrlm.prompt.transcript import Transcript


@dataclass
class Agent:
    model: AskModel
    repl: Callable[[Move], Awaitable[StepResult]]
    style: Style
    history: Transcript
    max_turns: int

    async def solve(self, question: Question) -> Final:
        self.history.extend(self.style.introduce(question, self.history))
        for _ in range(self.max_turns):
            move = self.style.read(await self.model(self.history))
            self.history.add("assistant", move.said)
            result = await self.repl(move)
            if result.final is not None:
                return result.final
            self.history.add("user", self.style.describe(result))
        raise LimitReached(
            f"Ran out of turns: {self.max_turns} passed without an answer. "
            + how_to_raise("max_turns"),
            "max_turns",
        )
