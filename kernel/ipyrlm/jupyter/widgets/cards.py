"""A source's card, and the list of all sources and handles."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ipyrlm.core.source import Bucket, Card
from ipyrlm.jupyter.render.bundles import Bundle, render, styled
from ipyrlm.repl.handles import VarHandle
from ipyrlm.sources.wording import size

_WORST_FIRST = ("FATAL", "ERROR", "WARN", "INFO", "DEBUG", "TRACE", "")
_SAMPLED_BARS = 20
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
    buckets = _merged(card.timeline) if card.sampled else card.timeline
    starts = [datetime.fromisoformat(bucket.start) for bucket in buckets[:2]]
    interval = (starts[-1] - starts[0]).total_seconds() if starts else 0
    bars, own = _bars(buckets, as_shares=card.sampled), len(card.describe())
    html = render("card", card=card, bars=bars, interval=interval, seen=seen, own=own)
    return styled(html, "card")


def variables_bundle(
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
        counts = [(level, bucket.counts[level]) for level in _WORST_FIRST if level in bucket.counts]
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
