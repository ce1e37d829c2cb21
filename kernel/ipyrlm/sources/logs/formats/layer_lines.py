"""Dealing a sample's lines out to the layers of a layout."""

import numpy as np
import polars as pl

from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import format_of, payload_positions, starts, unwrapped
from ipyrlm.sources.logs.formats.spans import records_in


def lines_by_format(layout: Layout, lines: pl.Series) -> list[tuple[Layout, pl.Series]]:
    """Each alternative, with the lines that it starts and those that continue them."""
    if layout.other is None:
        return [(layout, lines)]
    formats = format_of(layout, lines)
    formats = formats[np.maximum.accumulate(np.arange(len(lines)) * (formats >= 0))]
    return [(each, lines.filter(formats == n)) for n, each in enumerate(layout.alternatives())]


def messages_by_payload(layout: Layout, lines: pl.Series) -> list[pl.Series]:
    if not layout.payloads:
        return []
    messages, streams = messages_and_streams(layout, lines)
    positions = payload_positions(layout, streams)
    return [messages.filter(positions == position) for position in range(len(layout.payloads))]


def messages_and_streams(layout: Layout, lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The messages, with the pieces of each joined, and their streams, one after another."""
    lines = lines.filter(starts(layout, lines)) if layout.has_streams else records_in(layout, lines)
    messages, streams = unwrapped(layout, lines)
    is_cut = lines.str.contains(layout.unfinished) if layout.unfinished else False
    frame = pl.DataFrame({"text": messages, "stream": streams}).with_columns(is_cut=is_cut)
    frame = frame.sort("stream", maintain_order=True)
    if frame["is_cut"].any():
        whole = (~pl.col("is_cut")).shift(fill_value=True).cum_sum()
        pieces = frame.group_by("stream", whole, maintain_order=True).agg("text")
        frame = pieces.with_columns(pl.col("text").list.join(""))
    return frame["text"], frame["stream"]
