"""How sources are displayed, and the count of how much of each has reached a model."""

import re
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from uuid import uuid4

from IPython.display import publish_display_data

from ipyrlm.core.call_tree import CallTree, Node
from ipyrlm.core.errors import RlmError
from ipyrlm.core.source import Source
from ipyrlm.jupyter.render.bundles import Bundle
from ipyrlm.jupyter.widgets.cards import Seen, card_html, variables_bundle
from ipyrlm.repl.handles import VarHandle

if TYPE_CHECKING:
    from ipyrlm.jupyter.front_end import FrontEnd

_CARD = re.compile(r'<data from="card">\n(.*?)\n</data>', re.DOTALL)


@dataclass
class _Shown:
    seen: Seen = field(default_factory=Seen)
    display_id: str = ""


class SourceViews:
    def __init__(self) -> None:
        self._shown: dict[int, _Shown] = {}

    def bundle(self, source: Source, front_end: "FrontEnd") -> Bundle:
        if not _is_view(source):
            return self._card(source)
        from ipyrlm.jupyter.widgets.pager import Pager

        front_end.connect()
        return Pager.of_source(source).bundle() | {"text/plain": repr(source)}

    def show_card(self, source: Source) -> None:
        display_id = self._of(source).display_id = uuid4().hex
        publish_display_data(self._card(source), transient={"display_id": display_id})

    def listing(self, sources: Mapping[str, Source], handles: Mapping[str, VarHandle]) -> Bundle:
        cards, problems = {}, {}
        for name, source in sources.items():
            try:
                cards[name] = source._card_(), self._of(source).seen
            except RlmError as error:
                problems[name] = str(error)
        return variables_bundle(cards, problems, handles)

    def count_what_was_seen(self, parts: Iterable[object], tree: CallTree) -> None:
        if not (nodes := tree.in_order()):
            return
        by_root, by_others = _data_sent(nodes[0]), sum(map(_data_sent, nodes[1:]))
        for source in {id(part): part for part in parts if isinstance(part, Source)}.values():
            shown = self._of(source)
            shown.seen.questions += 1
            shown.seen.by_root += by_root
            shown.seen.by_others += by_others
            if shown.display_id:
                transient = {"display_id": shown.display_id}
                with suppress(RlmError):  # The answer must still be shown.
                    publish_display_data(self._card(source), transient=transient, update=True)

    def _card(self, source: Source) -> Bundle:
        html = card_html(source._card_(), self._of(source).seen)
        return {"text/html": html, "text/plain": repr(source)}

    def _of(self, source: Source) -> _Shown:
        if id(source) not in self._shown:
            self._shown[id(source)] = _Shown()
            weakref.finalize(source, self._shown.pop, id(source), None)
        return self._shown[id(source)]


def _is_view(source: Source) -> bool:
    """Chosen lines, as against what `rlm_open` returns. By name, so that no reader is imported."""
    return type(source).__name__ in ("Log", "View")


def _data_sent(node: Node) -> int:
    """Characters that could have come from the data: a prompt, or an agent's cards and outputs."""
    if node.start.kind == "query":
        return sum(len(call.request[-1].content) for call in node.calls)
    shown = sum(len(t.end.output) + len(t.end.error) for t in node.turns.values() if t.end)
    if node.parent is None or not node.calls:  # The root's card is counted where it is drawn.
        return shown
    opening = node.calls[0].request[-1].content  # A small model's has a table in place of a card.
    return shown + sum(map(len, _CARD.findall(opening) or [opening]))
