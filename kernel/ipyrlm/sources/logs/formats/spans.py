"""Which lines make up each record: a line with a header, and any stack trace or pieces after it."""

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from ipyrlm.sources.logs.formats import cells
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import (
    Positions,
    format_of,
    payload_positions,
    unwrapped,
)

REACH = 100
"""How many lines of other streams may come between two lines of one record."""

Flags = NDArray[np.bool_]


class Links(Struct, frozen=True):
    """How some lines hang together."""

    begins: Flags
    """True where a line has a header."""
    kept: Flags
    """False for the lines in no record: blank ones, or the names of a table's columns."""
    owners: Positions
    """For each line, the position of the one that opens its record, with a header or without."""


class Spans(Struct, frozen=True):
    """Where records begin and end, as positions among some lines."""

    firsts: Positions
    lasts: Positions
    """Where another stream interrupts a record, this is the last line before it does."""
    links: Links
    has_interrupted: bool = False

    def texts(self, lines: pl.Series) -> pl.Series:
        """The text of each record."""
        kept = self.links.kept
        if np.count_nonzero(kept) == len(self.firsts):
            return self.heads(lines)
        frame = pl.DataFrame({"text": lines, "owner": self.links.owners}).filter(pl.Series(kept))
        return frame.group_by("owner", maintain_order=True).agg("text")["text"].list.join("\n")

    def heads(self, lines: pl.Series) -> pl.Series:
        return lines if len(self.firsts) == len(lines) else lines.gather(self.firsts)

    def to_parse(self, layout: Layout, lines: pl.Series) -> pl.Series:
        """As much of each record as parsing needs."""
        return self.texts(lines) if layout.spans_lines else self.heads(lines)


def links_of(
    layout: Layout, lines: pl.Series, follows: Flags, continuing: Flags | None = None
) -> Links:
    """`follows` is false after a gap. For `continuing`, see `Reading`."""
    begins, formats = _beginnings(layout, lines, follows)
    kept = begins.copy()
    if len(others := np.flatnonzero(~begins)):
        kept[others] = lines.gather(others).str.contains(r"\S").to_numpy()
    if layout.skip:
        kept &= ~lines.str.contains(layout.skip).to_numpy()
    if continuing is None:
        continuing = np.zeros(len(lines), np.bool_)
    elif layout.syntax == "table":
        begins[:-1] |= continuing[1:] & follows[1:]
        begins, kept = begins & ~continuing, kept | continuing
    if not (layout.payloads and layout.has_streams):
        return one_after_another(begins & kept, kept, follows)
    above = np.where(follows, np.arange(-1, len(lines) - 1), -1)
    _link_streams(layout, lines, np.flatnonzero(formats == 0), follows, continuing, begins, above)
    owners = np.where(begins | (above < 0), np.arange(len(lines)), above)
    # Each round doubles the length of the chains that have been followed to their start.
    while not np.array_equal(further := owners[owners], owners):
        owners = further
    return Links(begins, kept, owners)


def follows_on(numbers: NDArray[np.int64]) -> Flags:
    """Which of these lines come right after the one before."""
    return np.append(False, numbers[1:] - numbers[:-1] == 1)[: len(numbers)]


def one_after_another(begins: Flags, kept: Flags, follows: Flags) -> Links:
    """The links of lines that each begin a record, or continue the line above."""
    owners = np.arange(len(begins))
    if not (opens := begins | ~follows).all():
        owners = np.maximum.accumulate(owners * opens)
    return Links(begins, kept, owners)


def spans_of(links: Links) -> Spans:
    if links.begins.all() and links.kept.all():
        return Spans(links.owners, links.owners, links)
    at = np.flatnonzero(links.kept)
    owners = links.owners[at]
    opens = np.flatnonzero(np.diff(owners, prepend=-1))
    firsts, lasts = at[opens], at[np.append(opens[1:], len(at))[: len(opens)] - 1]
    # A later run of an interrupted record has an owner that came before.
    is_new = np.diff(np.maximum.accumulate(owners[opens]), prepend=-1) > 0
    return Spans(firsts[is_new], lasts[is_new], links, not is_new.all())


def inside_cells(layout: Layout, lines: pl.Series) -> Flags | None:
    """For lines that are all in memory, those that begin within a table's cell."""
    if not has_cells_to_find(layout):
        return None
    inside = np.zeros(len(lines), np.bool_)
    inside[list(cells.inside_cells(lines, layout.delimiter, len(layout.heading)))] = True
    return inside


def has_cells_to_find(layout: Layout) -> bool:
    return layout.syntax == "table" and layout.name != "w3c"


def records_in(layout: Layout, lines: pl.Series) -> pl.Series:
    """As much as parsing needs of each record of a sample that has a header."""
    spans = spans_of(
        links_of(layout, lines, np.arange(len(lines)) > 0, inside_cells(layout, lines))
    )
    return spans.to_parse(layout, lines).filter(spans.links.begins[spans.firsts])


def _beginnings(layout: Layout, lines: pl.Series, follows: Flags) -> tuple[Flags, Positions]:
    """Which lines begin a record, and the format of each, with no regard to payloads."""
    formats = format_of(layout, lines)
    if layout.other and len(others := np.flatnonzero((formats > 0) & follows)):
        # After "upstream said:", a line of JSON is that record's body, whatever keys it has.
        is_announced = lines.gather(others - 1).str.contains(r": *$").to_numpy()
        formats[others[is_announced & (formats[others - 1] == 0) & (not layout.loose)]] = -1
    begins = formats >= 0
    loose = np.array([*(each.loose for each in layout.alternatives()), layout.loose])
    if loose.any() and not begins.all():
        # A line in no format is a record if the nearest line above that has one is a loose one's.
        nearest = np.maximum.accumulate(np.arange(len(lines)) * (begins | ~follows))
        others = np.flatnonzero(~begins & loose[formats[nearest]])
        begins[others] = lines.gather(others).str.contains(r"\S").to_numpy()
    if layout.unfinished and not layout.wraps:
        begins[1:] &= ~(lines.str.contains(layout.unfinished).to_numpy()[:-1] & follows[1:])
    return begins, formats


def _link_streams(
    layout: Layout,
    lines: pl.Series,
    at: Positions,
    follows: Flags,
    continuing: Flags,
    begins: Flags,
    above: Positions,
) -> None:
    """For the wrapped lines, which are `at`: correct `begins` and `above` within each stream."""
    if not len(at):
        return
    messages, streams = unwrapped(layout, lines.gather(at))
    codes = streams.rank("dense").to_numpy()
    order = np.argsort(codes, kind="stable")
    at, codes, messages = at[order], codes[order], messages.gather(order)
    payloads, stretch = payload_positions(layout, streams)[order], np.cumsum(~follows)[at]
    linked = (
        (np.diff(codes) == 0)
        & ((np.diff(stretch) == 0) | continuing[at[1:]])
        & (np.diff(at) <= REACH + 1)
    )
    linked = np.append(False, linked)
    above[at] = np.where(linked, np.roll(at, 1), -1)
    for position, payload in enumerate(layout.payloads):
        own = np.flatnonzero(payloads == position)
        begins[at[own]], _ = _beginnings(payload, messages.gather(own), linked[own])
    if layout.unfinished:
        is_cut = lines.str.contains(layout.unfinished).to_numpy()[at]
        begins[at[linked & np.roll(is_cut, 1)]] = False
