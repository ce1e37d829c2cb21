"""Shorter forms of a conversation. Each is made from the full record, never from a shorter form."""

from collections.abc import Iterator, Sequence

from ipyrlm.core.chat import Message
from ipyrlm.core.text import clip, one_line, quoted
from ipyrlm.prompt.transcript import Transcript

EXCHANGES_KEPT = 6
_SHORT = 300
_USERS_WORDS_KEPT = 8
Messages = tuple[Message, ...]


def size(messages: Sequence[Message]) -> int:
    return sum(len(message.content) for message in messages)


def with_old_outputs_as_handles(history: Transcript) -> Messages:
    """The first stage: keep every turn, but replace long old outputs by handles that open them."""
    start = _tail_start(history, EXCHANGES_KEPT)
    old = (_as_handle(index, message) for index, message in enumerate(history.record[:start]))
    return (*old, *history.record[start:])


def outline(history: Transcript, room: int | None = None) -> str:
    """The turns before the last few, one line each.

    Given `room`, in characters, it includes outputs too, in as much detail as fits.
    """
    old = history.record[1 : _tail_start(history, EXCHANGES_KEPT)]
    width = 160 if room is None else max(room // max(len(old), 1) - 8, 24)
    lines = "\n".join(_outline(old, width, outputs=room is not None))
    return lines if room is None else clip(lines, room)


def restarted(history: Transcript, earlier: str, state: str, room: int) -> Messages:
    """The later stages: the question, a summary of the earlier turns, and the last few in full."""
    start = _tail_start(history, EXCHANGES_KEPT)
    parts = [
        "Earlier turns were compacted. All of them stay open as session://active/transcript.",
        quoted(earlier, "earlier turns") if earlier else "",
        *_users_words(history.record[:start]),
        state,
        "The latest turns follow.",
    ]
    recap = Message("user", "\n\n".join(filter(None, parts)))
    opening = (*history.preamble, Message("assistant", "(Working on it.)"), recap)
    tail = list(history.record[start:])
    for position in range(len(tail) - 2):  # Only if even the last few do not fit.
        if size(opening) + size(tail) > room:
            tail[position] = _as_handle(start + position, tail[position])
    while len(tail) > 3 and size(opening) + size(tail) > room:
        del tail[:2]
    return (*opening, *tail)


def _tail_start(history: Transcript, exchanges: int) -> int:
    replies = [index for index, message in enumerate(history.record) if message.role == "assistant"]
    return replies[-exchanges:][0] if replies else len(history.record)


def _is_output(message: Message) -> bool:
    return message.role == "user" and message.content.startswith(('<data from="cell', "The cell"))


def _after_data(message: Message) -> str:
    """The text after a message's data, which comes from the harness or the user."""
    return message.content.rpartition("</data>")[2]


def _users_words(messages: Sequence[Message]) -> list[str]:
    """What the user replied or directed during the run, which no later turn repeats."""
    lines = (line for m in messages if m.role == "user" for line in _after_data(m).split("\n"))
    said = [one_line(line, 400) for line in lines if line.startswith("The user says: ")]
    return said[-_USERS_WORDS_KEPT:]


def _as_handle(index: int, message: Message) -> Message:
    if not _is_output(message) or len(message.content) <= _SHORT:
        return message
    return Message(
        "user", f"(Output kept as session://active/messages/{index}.){_after_data(message)}"
    )


def _outline(messages: Sequence[Message], width: int, outputs: bool) -> Iterator[str]:
    for message in messages:
        _, asks, question = message.content.rpartition("Question: ")
        if message.role == "assistant":
            yield f"Step: {one_line(message.content, width)}"
        elif asks and not _is_output(message):
            yield f"Question: {one_line(question, 300)}"
        elif outputs:
            shown = message.content.replace('<data from="cell output">', "").replace("</data>", "")
            yield f"Gave: {one_line(shown, width)}"
