"""From lines to rows, one for each record, with what could not be understood on the way."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from ipyrlm.sources.log_schema import KEY
from ipyrlm.sources.logs.formats import templates
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import WELL_FORMED, Positions, parse
from ipyrlm.sources.logs.formats.spans import Flags, Spans, links_of, spans_of
from ipyrlm.sources.logs.io import oddities
from ipyrlm.sources.logs.io.oddities import Oddities
from ipyrlm.sources.records import LINE_BITS

PLACING = ("_piece", "line", "end_line")
ALWAYS = frozenset({"time", "level"})
"""The parsed columns that every scan keeps."""
NEW_KEYS = "_new_keys"
"""Among the columns, this asks for examples of every set of keys that the records have."""


class Numbering(Struct, frozen=True):
    """Where some lines are."""

    places: NDArray[np.int64]
    """Each line's number, and above its bits the position of its piece in a batch."""
    follows: Flags
    continuing: Flags | None = None
    of_whole_files: bool = False


class Rows(Struct, frozen=True):
    frame: pl.DataFrame
    oddities: Oddities


def rows_of(
    layout: Layout, columns: Collection[str], numbering: Numbering, lines: pl.Series
) -> Rows:
    spans = spans_of(links_of(layout, lines, numbering.follows, numbering.continuing))
    records = spans.to_parse(layout, lines)
    names = [name for name in columns if name not in ("text", KEY, NEW_KEYS)]
    names += ["message"] if KEY in columns else []
    frame = parse(layout, records, list(dict.fromkeys([*names, WELL_FORMED])))
    if layout.syntax == "table":
        # A line from inside a cell may have delimiters, but they part no cells.
        is_row = pl.lit(pl.Series(spans.links.begins[spans.firsts]))
        cells = pl.when(is_row).then(pl.exclude("message", WELL_FORMED))
        message = pl.when(is_row).then(pl.col("^message$")).otherwise(pl.lit(records))
        frame = frame.with_columns(cells, message)
    found = oddities_in(layout, numbering, spans, frame, lines.gather, records.gather)
    if NEW_KEYS in columns:
        found += oddities.with_each_set_of_keys(layout, records)
    if "message" in frame and any(layer.is_structured for layer in layout.layers()):
        found += oddities.without_message(records.filter(frame["message"].str.starts_with("{")))
    if KEY in columns:
        frame = frame.with_columns(templates.mask(frame["message"]).alias(KEY))
    if "text" in columns:
        frame = frame.with_columns(text=records if layout.spans_lines else spans.texts(lines))
    kept = [name for name in columns if name != NEW_KEYS]
    return Rows(placed(numbering, spans).hstack(frame.select(kept).get_columns()), found)


def placed(numbering: Numbering, spans: Spans) -> pl.DataFrame:
    """The `PLACING` columns of the records."""
    places = numbering.places
    if len(spans.firsts) == len(places):
        firsts = lasts = places
    else:
        firsts, lasts = places[spans.firsts], places[spans.lasts]
    pieces = firsts >> LINE_BITS
    above = pieces << LINE_BITS
    line = end_line = firsts - above
    if lasts is not firsts:
        end_line = lasts - above
        # A record that goes on in the next rotation ends, as far as lines go, with its own file.
        for row in np.flatnonzero(end_line >> LINE_BITS):
            end_line[row] = (
                places[np.searchsorted(places, above[row] + 2**LINE_BITS) - 1] - above[row]
            )
    return pl.DataFrame({"_piece": pieces.astype(np.int32), "line": line, "end_line": end_line})


def oddities_in(
    layout: Layout,
    numbering: Numbering,
    spans: Spans,
    frame: pl.DataFrame,
    lines_at: Callable[[Positions], pl.Series],
    records_at: Callable[[Positions], pl.Series],
    unsure: Positions | None = None,
) -> Oddities:
    """`unsure` may narrow down the lines that could be the header of another format."""
    links = spans.links
    is_unparsed = np.zeros(len(frame), np.bool_)
    if WELL_FORMED in frame:
        is_unparsed |= ~frame[WELL_FORMED].to_numpy()
    # In a view, a line with no header may just have been picked from a stack trace.
    has_header = links.begins[spans.firsts]
    is_unparsed[~has_header] = numbering.of_whole_files
    later = np.flatnonzero(~links.begins) if unsure is None else unsure[~links.begins[unsure]]
    later = later[links.kept[later] & ~np.isin(later, spans.firsts[~has_header])]
    hidden = oddities.hidden_headers(layout, later, lines_at)
    unparsed = np.sort(np.concatenate([spans.firsts[is_unparsed], hidden]))
    first = int(numbering.places[unparsed[0]]) if len(unparsed) else None
    found = Oddities(len(unparsed), first, has_interrupted=spans.has_interrupted)
    if len(few := oddities.spread(hidden)):
        # Each with the header above it, by which its time is judged.
        above = spans.firsts[np.searchsorted(spans.firsts, few, side="right") - 1]
        headers, each = np.unique(above, return_inverse=True)
        own = lines_at(few)
        found += oddities.examples(
            lines_at(headers).gather(each) + "\n" + own, oddities.kinds_of(own)
        )
    return found + oddities.lacking(layout, frame, records_at)
