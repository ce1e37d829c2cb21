"""A small model's style for a question with no data. Nothing can check it, so it is partial."""

import json

from msgspec.structs import replace

from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.styles.small.explaining import UNCHECKED
from ipyrlm.core.cells import Question
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.core.text import inert
from ipyrlm.prompt.transcript import Transcript

_REPLY_TOKENS = 300


class PlainStyle:
    def __init__(self, question: Question) -> None:
        self._schema = question.schema

    def introduce(self, question: Question, history: Transcript) -> tuple[Message, ...]:
        form = (
            "a few words" if self._schema is None else f"JSON that fits {json.dumps(self._schema)}"
        )
        return (Message("user", f"There is no data. Answer in {form}.\n{inert(question.text)}"),)

    def adapt(self, request: Request) -> Request:
        most = min(request.max_output_tokens, _REPLY_TOKENS)
        return replace(request, schema=self._schema, temperature=0.0, max_output_tokens=most)

    def read(self, reply: Reply) -> Move:
        value = said = reply.text.strip()
        if not said:
            return Move("(nothing)", note="Answer in words.")
        if self._schema is not None:
            try:
                value = json.loads(said)
            except ValueError:
                return Move(said, note="Reply with JSON only.")
        reason = "No data is open, so the model answers from memory."
        return Move(said, reason, unchecked(repr(value)))

    def describe(self, result: StepResult) -> str:
        return result.cell.error or " ".join(result.notes)

    def aids(self) -> list[Aid]:
        return []


def unchecked(value: str) -> str:
    """A cell that gives this expression as an answer which nothing has checked."""
    return f'FINAL(\n    {value},\n    status="partial",\n    unresolved=[{UNCHECKED!r}],\n)'
