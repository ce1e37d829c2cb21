"""How much of a call tree one drawing shows: what is open if live, and what fits if saved."""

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
"""For everything below the root, whose own share is bounded by its turns."""
_MARKUP_CHARS = 500
_SAVED_TEXT = {"root": 5_000, "agent": 1_200, "query": 240, "effect": 240}
"""A sub-call's prompt is mostly the corpus, which a notebook must not hold."""


@dataclass(frozen=True)
class Request:
    repeated: list[Message]
    """What an earlier request began with too: all that a provider can serve from its cache."""
    new: list[Message]

    @property
    def sizes(self) -> tuple[int, int]:
        return sum(len(m.content) for m in self.repeated), sum(len(m.content) for m in self.new)


def split_request(call: Call) -> Request:
    messages = list(call.request)
    same = len(_in_common(call.earlier, messages))
    repeated, new = messages[:same], messages[same:]
    if new and same < len(call.earlier) and call.earlier[same].role == new[0].role:
        role, content = new[0].role, new[0].content
        lines = _in_common(call.earlier[same].content.splitlines(True), content.splitlines(True))
        if cut := sum(map(len, lines)):
            repeated.append(Message(role, content[:cut]))
            new[0] = Message(role, content[cut:])
    return Request(repeated, new)


def _in_common(one: Sequence[T], other: Sequence[T]) -> list[T]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return [item for item, _ in pairs]


class Look:
    def __init__(self, *, live: bool, chosen: Mapping[str, bool], detailed: bool, waiting: bool):
        self.live = live
        self.waiting = waiting
        self._chosen = chosen if live else {}
        self._detailed = detailed
        self._room = _SAVED_CHARS

    request = staticmethod(split_request)

    def is_open(self, key: str, default: bool = False) -> bool:
        return self._chosen.get(key, default)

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
        """The first few, and as many again of those that need attention."""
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
        """A request that is all new may hold a whole conversation."""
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
