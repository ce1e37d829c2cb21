"""Where a request asks for its prefix to be cached. There are at most three marks."""

from typing import Any

from ipyrlm.core.chat import Request
from ipyrlm.models.providers import Fields

Blocks = list[dict[str, Any]]


def marked_blocks(request: Request, mark: Fields) -> list[Blocks]:
    """Each message as blocks of text, with `mark` added to those that end a prefix worth caching.

    They are the instructions, what a batch shares, and the whole of a conversation that will grow.
    """
    messages, shared = request.messages, request.shared_chars
    contents = []
    for message in messages:
        contents.append(_blocks(message.content, shared, mark))
        shared -= len(message.content)
    first_turn = next((n for n, m in enumerate(messages) if m.role != "system"), len(messages))
    if first_turn:
        contents[first_turn - 1][-1].update(mark)
    if _will_grow(request):
        contents[-1][-1].update(mark)
    return contents


def _will_grow(request: Request) -> bool:
    """Whether more turns are likely. A cache write costs extra, so only then is it worthwhile."""
    if request.shared_chars:
        return any(message.role == "assistant" for message in request.messages)
    return len(request.messages) > 1


def _blocks(text: str, shared: int, mark: Fields) -> Blocks:
    """The text, split and marked if the shared prefix ends in it. Claude rejects a blank block."""
    ends_here = 0 < shared <= len(text)
    parts = [text if text.strip() else "(empty)"]
    if ends_here and text[:shared].strip() and text[shared:].strip():
        parts = [text[:shared], text[shared:]]
    blocks: Blocks = [{"type": "text", "text": part} for part in parts]
    if ends_here:
        blocks[0].update(mark)
    return blocks
