"""A source's card, with how much of the source has reached a model, and the list of sources."""

import math
import re
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

from IPython.display import publish_display_data

from ipyrlm.core.call_tree import CallTree, Node
from ipyrlm.core.errors import RlmError
from ipyrlm.core.source import Bucket, Card, Source
from ipyrlm.jupyter.render.bundles import Bundle, render, styled
from ipyrlm.repl.handles import VarHandle
from ipyrlm.sources.time_chart import COLOUR_OF_NONE, LEVEL_COLOURS
from ipyrlm.sources.wording import size

_CARD_IN_A_PROMPT = re.compile(r'<data from="card">\n(.*?)\n</data>', re.DOTALL)
_COLOURS = LEVEL_COLOURS | {"": COLOUR_OF_NONE}
_SAMPLED_BARS = 20
_BLOCKS = " ▁▂▃▄▅▆▇█"


@dataclass
class Seen:
    """Characters sent to models in questions about a source: an upper bound on what they saw."""

    questions: int = 0
    by_root: int = 0
    by_others: int = 0


@dataclass
class _ShownCard:
    seen: Seen = field(default_factory=Seen)
    display_id: str = ""


@dataclass(frozen=True)
class _Bar:
    label: str
    block: str
    """The bar as a character, for where styles are stripped."""
    heights: list[tuple[str, float]]


class SourceCards:
    """Shows cards, and updates them after each question."""

    def __init__(self) -> None:
        self._shown: dict[int, _ShownCard] = {}

    def bundle(self, source: Source) -> Bundle:
        html = card_html(source._card_(), self._of(source).seen)
        return {"text/html": html, "text/plain": repr(source)}

    def show(self, source: Source) -> None:
        display_id = self._of(source).display_id = uuid4().hex
        publish_display_data(self.bundle(source), transient={"display_id": display_id})

    def listing(self, sources: Mapping[str, Source], handles: Mapping[str, VarHandle]) -> Bundle:
        cards, problems = {}, {}
        for name, source in sources.items():
            try:
                cards[name] = source._card_(), self._of(source).seen
            except RlmError as error:
                problems[name] = str(error)
        return _listing_bundle(cards, problems, handles)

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
                with suppress(RlmError):  # An unreadable source must not hide the answer.
                    publish_display_data(self.bundle(source), transient=transient, update=True)

    def _of(self, source: Source) -> _ShownCard:
        if id(source) not in self._shown:
            self._shown[id(source)] = _ShownCard()
            weakref.finalize(source, self._shown.pop, id(source), None)
        return self._shown[id(source)]


def card_html(card: Card, seen: Seen) -> str:
    buckets: Sequence[Bucket] = card.timeline
    if card.sampled:  # Its bars are shares, which say nothing unless there are several levels.
        levels = {level for bucket in buckets for level in bucket.counts}
        buckets = _merged(buckets) if len(levels) > 1 else []
    starts = [datetime.fromisoformat(bucket.start) for bucket in buckets[:2]]
    interval = (starts[-1] - starts[0]).total_seconds() if starts else 0
    bars, own = _bars(buckets, as_shares=card.sampled), len(card.describe())
    chart = {"bars": bars, "interval": interval, "colours": _COLOURS}
    html = render("card", card=card, seen=seen, own=own, **chart)
    return styled(html, "card")


def _listing_bundle(
    sources: Mapping[str, tuple[Card, Seen]],
    problems: Mapping[str, str],
    handles: Mapping[str, VarHandle],
) -> Bundle:
    """`problems` says why each of the other sources cannot be read."""
    rows: list[tuple[str, ...]] = [
        (name, card.kind, card.title, card.facts.get("size") or size(card.size_bytes))
        for name, (card, _) in sources.items()
    ]
    rows += [(name, "unreadable", "", problem) for name, problem in problems.items()]
    rows += [(name, "handle", "", f"{len(h.text):,} characters") for name, h in handles.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    html = render("variables", sources=sources, problems=problems, handles=handles)
    return {
        "text/html": styled(html, "card"),
        "text/plain": text or "No sources or handles yet. Open one with rlm_open.",
    }


def _data_sent(node: Node) -> int:
    """Characters that could have come from the data: a prompt, or an agent's cards and outputs."""
    if node.start.kind == "query":
        return sum(len(call.request[-1].content) for call in node.calls)
    shown = sum(len(s.end.output) + len(s.end.error) for s in node.steps.values() if s.end)
    if node.parent is None or not node.calls:  # The root's card is counted where it is drawn.
        return shown
    # A small model's first message has a table in place of a card, so all of it is counted.
    opening = node.calls[0].request[-1].content
    return shown + sum(map(len, _CARD_IN_A_PROMPT.findall(opening) or [opening]))


def _merged(buckets: Sequence[Bucket]) -> list[Bucket]:
    """A sample is read in patches, and narrow bars would show the gaps between them as silence."""
    width = math.ceil(len(buckets) / _SAMPLED_BARS) or 1
    groups = (buckets[first : first + width] for first in range(0, len(buckets), width))
    return [
        Bucket(group[0].start, sum((Counter(each.counts) for each in group), Counter()))
        for group in groups
    ]


def _bars(buckets: Sequence[Bucket], *, as_shares: bool) -> list[_Bar]:
    """A sample shows the mix of levels at a time, but not how much was logged then."""
    tallest = max((sum(bucket.counts.values()) for bucket in buckets), default=0)
    bars = []
    for bucket in buckets:
        counts = [(level, bucket.counts[level]) for level in _COLOURS if level in bucket.counts]
        detail = ", ".join(f"{count:,} {level}".strip() for level, count in counts)
        total = sum(bucket.counts.values())
        full = (total if as_shares else tallest) or 1
        bars.append(
            _Bar(
                f"{datetime.fromisoformat(bucket.start):%Y-%m-%d %H:%M:%S} · {detail or 'none'}",
                "" if as_shares else _BLOCKS[math.ceil(8 * total / full)],
                [(level, round(100 * count / full, 1)) for level, count in counts],
            )
        )
    return bars
