"""Asking a small model to pick, by its letter, the one of a few lines that is wanted."""

from collections.abc import Sequence

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.text import inert

LETTERS = "ABCD"
NONE = "none"
_RULE = f"Give the letter of the log line that means what is wanted, in any words, or else {NONE}."
_LESSONS = (
    ("backups finished", ["Starting backup #", "Backup # aborted", "Snapshot # written"], "C"),
    ("storage ran out", ["Write of # failed: no space left", "Mounted disk #"], "A"),
    ("the fan stopped", ["Fan started", "Job # stopped"], NONE),
    ("parcels sent", ["Sending parcel #", "Sent parcel # to #", "Error while sending #"], "B"),
    ("bad badge", ["Badge # scanned", "Door # open", "Lift idle", "Card # not recognised"], "D"),
    ("someone bought a seat", ["Booking # paid by amy", "Seat # is not for sale"], "A"),
    ("lamps replaced", ["Replaced fuse #", "Lamp # is dim", "Valve # replaced"], NONE),
    ("jobs run by amy", ["Job run by bob", "Job run by amy"], "B"),
)


def request_to_pick(inquiry: Inquiry, wanted: str, lines: Sequence[str]) -> Request:
    messages = [Message("system", _RULE)]
    for lesson, options, reply in _LESSONS:
        messages += [_asking(lesson, options), Message("assistant", reply)]
    messages.append(_asking(wanted, lines))
    return inquiry.request(messages, grammar=f'root ::= "{NONE}" | [{LETTERS[: len(lines)]}]')


def _asking(wanted: str, lines: Sequence[str]) -> Message:
    listed = "".join(f"{letter}. {line}\n" for letter, line in zip(LETTERS, lines, strict=False))
    return Message("user", inert(f"{listed}Wanted: {wanted}"))
