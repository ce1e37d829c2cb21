"""How much of a call tree is drawn: what the user opened, or what fits if it is saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

from ipyrlm.core.call_tree import Call, Node
from ipyrlm.core.chat import Message
from ipyrlm.core.events import ROOT
from ipyrlm.core.text import clip, printable

T = TypeVar("T")
_ROWS = 8
_OPEN_SIBLINGS = 3
_SAVED_CALLS = 2
_SAVED_MESSAGES = 4
_SAVED_CHARS = 60_000
"""For everything below the root. The root's own share is bounded by its number of steps."""
_MARKUP_CHARS = 500
_SAVED_TEXT = {"root": 5_000, "agent": 1_200, "query": 240, "effect": 240}
"""A sub-call's prompt is mostly the user's data, which a notebook must not hold."""


@dataclass(frozen=True)
class SplitRequest:
    repeated: list[Message]
    """The prefix shared with an earlier request: the most that a provider's cache can serve."""
    new: list[Message]

    @property
    def sizes(self) -> tuple[int, int]:
        return sum(len(m.content) for m in self.repeated), sum(len(m.content) for m in self.new)


def split_request(call: Call) -> SplitRequest:
    messages = list(call.request)
    same = len(_common_prefix(call.earlier, messages))
    repeated, new = messages[:same], messages[same:]
    if new and same < len(call.earlier) and call.earlier[same].role == new[0].role:
        role, content = new[0].role, new[0].content
        lines = _common_prefix(
            call.earlier[same].content.splitlines(True), content.splitlines(True)
        )
        if cut := sum(map(len, lines)):
            repeated.append(Message(role, content[:cut]))
            new[0] = Message(role, content[cut:])
    return SplitRequest(repeated, new)


def _common_prefix(one: Sequence[T], other: Sequence[T]) -> list[T]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return [item for item, _ in pairs]


class TreeDrawing:
    """What `templates/tree.html` asks as it draws the tree once.

    A live drawing shows whatever is open. A saved one includes folded parts while it has room.
    """

    def __init__(self, *, live: bool, opened: Mapping[str, bool], detailed: bool, waiting: bool):
        self.live = live
        self.waiting = waiting
        self._opened = opened if live else {}
        self._detailed = detailed
        self._room = _SAVED_CHARS

    request = staticmethod(split_request)

    def is_open(self, key: str, default: bool = False) -> bool:
        return self._opened.get(key, default)

    def opens_itself(self, node: Node) -> bool:
        if node.parent is None:
            return bool(node.children)
        few = len(node.parent.children) <= _OPEN_SIBLINGS
        return self.live and few and node.answer is None and node.start.kind == "agent"

    def has_body(self, node: Node, is_open: bool) -> bool:
        if self.live or not self._detailed:
            return is_open
        return node.start.task == ROOT or self._room > 0

    def children(self, key: str, nodes: Sequence[Node]) -> Sequence[Node]:
        """The first few, and a few more of those that are not complete."""
        if self.is_open(key) or len(nodes) <= _ROWS + 2:
            shown = nodes
        else:
            notable = [node for node in nodes[_ROWS:] if node.status != "complete"]
            shown = [*nodes[:_ROWS], *notable[:_ROWS]]
        self._room -= _MARKUP_CHARS * len(shown)
        return shown

    def calls(self, key: str, calls: Sequence[T]) -> Sequence[T]:
        return calls if self.is_open(key) else calls[: _ROWS if self.live else _SAVED_CALLS]

    def latest(self, messages: Sequence[Message]) -> Sequence[Message]:
        """When saved, only the first and the last few: a request may hold a whole conversation."""
        left_out = 0 if self.live else len(messages) - _SAVED_MESSAGES
        if left_out <= 0:
            return messages
        note = Message("user", f"… {left_out:,} messages left out …")
        return [messages[0], note, *messages[left_out + 1 :]]

    def text(self, node: Node, text: str) -> str:
        if not self.live:
            is_root = node.start.task == ROOT
            text = clip(text, _SAVED_TEXT["root" if is_root else node.start.kind])
            self._room -= 0 if is_root else len(text) + _MARKUP_CHARS
        return printable(text)
