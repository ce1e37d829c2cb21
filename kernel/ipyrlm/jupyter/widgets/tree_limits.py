"""How much of a call tree is drawn: what the user opened, or what fits if it is saved."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import TypeVar

from ipyrlm.core.call_tree import Call, Node
from ipyrlm.core.chat import Message
from ipyrlm.core.events import ROOT
from ipyrlm.core.text import clip, one_line, printable
from ipyrlm.jupyter.render.remarks import refusal, was_declined

T = TypeVar("T")
_ROWS = 8
_CHILD_ROWS = 20
"""For children that were handed data, whose rows together cover it."""
_LABEL_CHARS = 120
_SHARED_CHARS_SHOWN = 20
_END_LINES = 6
_END_CHARS = 600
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


def differences(texts: Sequence[str]) -> list[str]:
    """A label for each text, without the long start that they share if they then differ."""
    shared = os.path.commonprefix(list(texts)) if len(set(texts)) > 1 else ""  # noqa: RUF071
    cut = max(shared.rfind(space, 0, -_SHARED_CHARS_SHOWN) for space in " \n") + 1
    if len(shared) - cut > 2 * _SHARED_CHARS_SHOWN:
        cut = len(shared) - _SHARED_CHARS_SHOWN
    return ["…" * (cut > 0) + one_line(text[cut : cut + 400], _LABEL_CHARS) for text in texts]


@dataclass(frozen=True)
class Siblings:
    """What neighbouring tasks have in common is said once, above their rows."""

    question: str
    share: str
    rows: list[tuple[Node, str, str]]
    """Each task, with what is its own of the question and of the data."""


def grouped(nodes: Sequence[Node]) -> Iterator[Siblings]:
    runs = [list(run) for _, run in groupby(nodes, lambda node: node.start.question)]
    for asked_alike, several in groupby(runs, lambda run: bool(run[1:] and run[0].start.share)):
        if asked_alike:
            for run in several:
                yield Siblings(run[0].start.question, "", [(n, "", n.start.share) for n in run])
            continue
        others = [node for run in several for node in run]
        shares = [node.start.share for node in others]
        common = shares[0] if len(others) > 1 and len(set(shares)) == 1 else ""
        labels = differences([node.start.question for node in others])
        own = ("" if common else share for share in shares)
        yield Siblings("", common, list(zip(others, labels, own, strict=True)))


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
    grouped = staticmethod(grouped)
    was_declined = staticmethod(was_declined)

    def status(self, node: Node) -> str:
        return "declined" if self._refusal(node) else node.status

    def result(self, node: Node) -> str:
        """A task's answer, or why there is none. It is empty while the task runs."""
        return self._refusal(node) or ("" if node.answer is None else node.answer.text)

    def _refusal(self, node: Node) -> str:
        answer = node.answer
        return "" if answer is None or answer.stop_reason != "refused" else refusal(answer.text)

    def prompts(self, calls: Sequence[Call]) -> list[str]:
        """What sets each call of a batch apart from the others."""
        last = [call.request[-1].content if call.request else "" for call in calls]
        return differences(last) if len(calls) > 1 else [""] * len(calls)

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
        rows = _CHILD_ROWS if nodes and nodes[0].start.share else _ROWS
        if self.is_open(key) or len(nodes) <= rows + 2:
            shown = nodes
        else:
            notable = [node for node in nodes[rows:] if node.status != "complete"]
            shown = [*nodes[:rows], *notable[:_ROWS]]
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

    def ends(self, key: str, text: str) -> tuple[str, str]:
        """A long text's start and end, until the user asks for all. A saved one is short."""
        if not self.live or self.is_open(key):
            return text, ""
        start = "".join(text[:_END_CHARS].splitlines(True)[:_END_LINES])
        end = "".join(text[-_END_CHARS:].splitlines(True)[-_END_LINES:])
        return (start, end) if len(text) > 2 * len(start + end) else (text, "")

    def text(self, node: Node, text: str) -> str:
        if not self.live:
            is_root = node.start.task == ROOT
            text = clip(text, _SAVED_TEXT["root" if is_root else node.start.kind])
            self._room -= 0 if is_root else len(text) + _MARKUP_CHARS
        return printable(text)
