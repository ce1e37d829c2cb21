"""A notebook's questions as one transcript, which asking a question again rewinds."""

import re
from copy import copy

from msgspec.structs import replace

from ipyrlm.core.cells import Question
from ipyrlm.core.chat import ModelInfo
from ipyrlm.prompt.transcript import Transcript

_CHARS_PER_TOKEN_FREE = 2
"""At about three characters a token, this leaves a third of the window for the new question."""


class Conversation:
    def __init__(self) -> None:
        self.history = Transcript()
        self._before: dict[str, Transcript] = {}
        self._asked: dict[str, Question] = {}
        self._small = False

    def __len__(self) -> int:
        return len(self._before)

    def restart_for(self, model: ModelInfo, key: str) -> str | None:
        """Forget the earlier questions if this model cannot go on from them, and say why."""
        kept = self._before.get(key, self.history).messages
        why = None
        if kept and model.small != self._small:
            why = "The model has changed"
        elif sum(len(message.content) for message in kept) > model.window * _CHARS_PER_TOKEN_FREE:
            why = "The earlier questions fill the model's window"
        if why:
            self.history, self._before = Transcript(), {}
        self._small = model.small
        return why

    def starts_with(self, key: str) -> bool:
        return next(iter(self._before), key) == key

    def begin(self, key: str, question: Question) -> Question:
        """Make room for a question, and return it as it is to be put."""
        if key in self._before:
            self.history = copy(self._before[key])
            while self._before.popitem()[0] != key:
                pass
        if not self._before:
            question = replace(question, user_cells=())
        if key in self._asked and _is_the_same(self._asked[key], question):
            question = self._asked[key]
        self._before[key] = copy(self.history)
        self._asked[key] = question
        return question


def _is_the_same(earlier: Question, now: Question) -> bool:
    """A replay needs the very same words, and the first run itself left new variables behind."""
    new = {variable.name for variable in set(now.variables) - set(earlier.variables)}
    mentioned = set(re.findall(r"\w+", now.text))
    still_there = {v.name for v in earlier.variables} <= {v.name for v in now.variables}
    same_words = all(
        getattr(earlier, part) == getattr(now, part) for part in ("text", "cards", "memories")
    )
    return same_words and still_there and not (new - now.model_made) & mentioned
