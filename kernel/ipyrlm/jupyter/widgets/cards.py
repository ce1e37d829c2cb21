"""A source's card, and the list of all sources and handles."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from ipyrlm.core.source import Card
from ipyrlm.jupyter.bundles import Bundle, render, styled
from ipyrlm.repl.handles import VarHandle
from ipyrlm.sources.wording import size

_WORST_FIRST = ("FATAL", "ERROR", "WARN", "INFO", "DEBUG", "TRACE", "")
_BLOCKS = " ▁▂▃▄▅▆▇█"


@dataclass
class Seen:
    """Characters that reached models in questions about a source: at most this much of it did."""

    questions: int = 0
    by_root: int = 0
    by_others: int = 0


@dataclass(frozen=True)
class _Bar:
    label: str
    block: str
    """The bar as a character, for where styles are stripped."""
    heights: list[tuple[str, float]]


def card_html(card: Card, seen: Seen) -> str:
    starts = [datetime.fromisoformat(bucket.start) for bucket in card.timeline[:2]]
    interval = (starts[-1] - starts[0]).total_seconds() if starts else 0
    own = len(card.describe())
    html = render("card", card=card, bars=_bars(card), interval=interval, seen=seen, own=own)
    return styled(html, "card")


def variables_bundle(
    sources: Mapping[str, tuple[Card, Seen]], handles: Mapping[str, VarHandle]
) -> Bundle:
    rows: list[tuple[str, ...]] = [
        (name, card.kind, card.title, card.facts.get("size") or size(card.size_bytes))
        for name, (card, _) in sources.items()
    ]
    rows += [(name, "handle", "", f"{len(h.text):,} characters") for name, h in handles.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return {
        "text/html": styled(render("variables", sources=sources, handles=handles), "card"),
        "text/plain": text or "No sources or handles yet. Open one with rlm_open.",
    }


def _bars(card: Card) -> list[_Bar]:
    tallest = max((sum(bucket.counts.values()) for bucket in card.timeline), default=0) or 1
    bars = []
    for bucket in card.timeline:
        counts = [(level, bucket.counts[level]) for level in _WORST_FIRST if level in bucket.counts]
        detail = ", ".join(f"{count:,} {level}".strip() for level, count in counts)
        bars.append(
            _Bar(
                f"{datetime.fromisoformat(bucket.start):%Y-%m-%d %H:%M:%S} · {detail or 'none'}",
                _BLOCKS[-(-8 * sum(bucket.counts.values()) // tallest)],
                [(level, round(100 * count / tallest, 1)) for level, count in counts],
            )
        )
    return bars
