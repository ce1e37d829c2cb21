"""A conversation only grows, so each request repeats the last one and can be served from cache."""

from typing import Literal

from ipyrlm.core.chat import Message


class Transcript:
    def __init__(self, messages: tuple[Message, ...] = ()) -> None:
        self._messages = messages
        self.question = ""
        self.cells: tuple[str, ...] = ()
        """The code that has really run."""

    @property
    def messages(self) -> tuple[Message, ...]:
        return self._messages

    def extend(self, messages: tuple[Message, ...]) -> None:
        self._messages += messages

    def add(self, role: Literal["user", "assistant"], content: str) -> None:
        self.extend((Message(role, content),))

    def end_turn(self, content: str) -> None:
        """Speak for the model if it is its turn: some chat templates need roles to alternate."""
        if self._messages and self._messages[-1].role == "user":
            self.add("assistant", content)
