"""Choose what a model sees of a long output: some of each thing in it, in whole lines."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ipyrlm.core.text import clip, counted, fair_share
from ipyrlm.repl.listings import Listing

_LEAST_SHARE = 400
"""With less room than this for each listing, the output is cut as one text."""
_NOTE_CHARS = 100
_LONGEST_ROW = 2_000


class _Piece(NamedTuple):
    """A listing in the output, or the text between two."""

    start: int
    text: str
    listing: Listing | None = None


def excerpt(output: str, listings: Iterable[Listing], room: int, handle: str) -> str:
    """At most `room` characters. Each cut says what it left out, and where the handle has it."""
    pieces = list(_pieces(output, listings))
    share = fair_share((len(piece.text) for piece in pieces), room)
    if any(share < min(len(piece.text), _LEAST_SHARE) for piece in pieces):
        pieces, share = [_Piece(0, output)], room
    return "".join(_cut(piece, share, handle) for piece in pieces)


def _pieces(output: str, listings: Iterable[Listing]) -> Iterator[_Piece]:
    position = 0
    for listing in listings:
        text = listing.text.rstrip()
        if (start := output.find(text, position)) >= 0:  # Not every listing is printed.
            yield _Piece(position, output[position:start])
            yield _Piece(start, text, listing)
            position = start + len(text)
    yield _Piece(position, output[position:])


def _cut(piece: _Piece, room: int, handle: str) -> str:
    if len(piece.text) <= room:
        return piece.text
    if listing := piece.listing:
        shorter = listing.overview(room) or _first_rows(listing, piece.start, room, handle)
        if shorter:
            return shorter
    return _two_ends(piece, room, handle)


def _first_rows(listing: Listing, start: int, room: int, handle: str) -> str | None:
    lines, position = [listing.heading], start + len(listing.heading) + 1
    room -= len(listing.heading) + _NOTE_CHARS
    for row in listing.rows:
        shown = row
        if len(row) > _LONGEST_ROW:
            rest = counted(len(row) - _LONGEST_ROW, "character")
            shown = row[:_LONGEST_ROW] + _left_out(rest, handle, position + _LONGEST_ROW)
        if (room := room - len(shown) - 1) < 0:
            break
        lines.append(shown)
        position += len(row) + 1
    if len(lines) == 1:
        return None
    if left_out := listing.total - (len(lines) - 1):
        lines.append(_left_out(counted(left_out, listing.noun), handle, position))
    return "\n".join(lines)


def _two_ends(piece: _Piece, room: int, handle: str) -> str:
    text, kept = piece.text, room - _NOTE_CHARS
    if kept < _NOTE_CHARS:
        return clip(text, room)
    head, tail = text[: kept - kept // 3], text[-(kept // 3) :]
    # A line is cut only if leaving it out would waste much of the room.
    if (end := head.rfind("\n")) > len(head) // 2:
        head = head[:end]
    if 0 <= (begin := tail.find("\n")) < len(tail) // 2:
        tail = tail[begin + 1 :]
    rest = counted(len(text) - len(head) - len(tail), "character")
    return f"{head}\n{_left_out(rest, handle, piece.start + len(head))}\n{tail}"


def _left_out(what: str, handle: str, start: int) -> str:
    return f'… {what} left out: handle_read("{handle}", {start}) …'
