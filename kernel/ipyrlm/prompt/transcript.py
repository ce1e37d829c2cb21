"""A conversation only grows, so each request repeats the last one and can be served from cache.

The one exception is `restart`, by which compaction begins a new prefix on purpose.
"""

from typing import Literal

from ipyrlm.core.chat import Message, with_postscript


class Transcript:
    """Its parts are immutable, so a shallow copy is a point to rewind to."""

    def __init__(self, messages: tuple[Message, ...] = ()) -> None:
        self._messages = self._record = messages
        self.question = ""
        self.preamble: tuple[Message, ...] = ()
        """The head and the current question as they would open a new conversation."""
        self.cells: tuple[str, ...] = ()
        """The code that has really run."""
        self.caveats: tuple[str, ...] = ()
        """What earlier answers left in doubt."""

    @property
    def messages(self) -> tuple[Message, ...]:
        return self._messages

    @property
    def record(self) -> tuple[Message, ...]:
        """All that was ever said, whatever has been compacted."""
        return self._record

    def extend(self, messages: tuple[Message, ...]) -> None:
        self._messages += messages
        self._record += messages

    def add(self, role: Literal["user", "assistant"], content: str) -> None:
        self.extend((Message(role, content),))

    def note_as_sent(self, postscript: str) -> None:
        """The last message was first sent with this at its end."""
        self._messages = with_postscript(self._messages, postscript)
        self._record = with_postscript(self._record, postscript)

    def end_turn(self, content: str) -> None:
        """Speak for the model if it is its turn: some chat templates need roles to alternate."""
        if self._messages and self._messages[-1].role == "user":
            self.add("assistant", content)

    def restart(self, messages: tuple[Message, ...], record: tuple[Message, ...] = ()) -> None:
        self._messages, self._record = messages, record or self._record
