"""A conversation only grows, so each request repeats the last one and can be served from cache.

The one exception is `restart`, with which compaction begins a new prefix on purpose.
"""

from typing import Literal

from ipyrlm.core.chat import Message, with_postscript


class Transcript:
    """A conversation. Its attributes are immutable, so a shallow copy is a point to rewind to."""

    def __init__(self, messages: tuple[Message, ...] = ()) -> None:
        self._messages = self._record = messages
        self.question = ""
        self.preamble: tuple[Message, ...] = ()
        """The prompt's head and the current question, as they would open a new conversation."""
        self.cells: tuple[str, ...] = ()
        """The code that has really run."""
        self.caveats: tuple[str, ...] = ()
        """What earlier answers left in doubt."""

    @property
    def messages(self) -> tuple[Message, ...]:
        """What is sent to the model."""
        return self._messages

    @property
    def record(self) -> tuple[Message, ...]:
        """Every message so far, including those that compaction has dropped or shortened."""
        return self._record

    def extend(self, messages: tuple[Message, ...]) -> None:
        self._messages += messages
        self._record += messages

    def add(self, role: Literal["user", "assistant"], content: str) -> None:
        self.extend((Message(role, content),))

    def note_as_sent(self, postscript: str) -> None:
        """Add the postscript that the last message was sent with, so later requests repeat it."""
        self._messages = with_postscript(self._messages, postscript)
        self._record = with_postscript(self._record, postscript)

    def end_turn(self, content: str) -> None:
        """Add a reply if the model owes one: some chat templates need roles to alternate."""
        if self._messages and self._messages[-1].role == "user":
            self.add("assistant", content)

    def restart(self, messages: tuple[Message, ...], record: tuple[Message, ...] = ()) -> None:
        self._messages, self._record = messages, record or self._record
