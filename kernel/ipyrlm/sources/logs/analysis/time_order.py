"""The order of a log's lines by time. DuckDB sorts them, on disk if need be."""

from collections.abc import Iterator, Sequence

import polars as pl

from ipyrlm.sources import gaps
from ipyrlm.sources.line_order import BATCH, LineOrder, Places, numbers_of
from ipyrlm.sources.logs.analysis.columns import StoredRows
from ipyrlm.sources.logs.analysis.log_gaps import in_columns
from ipyrlm.sources.logs.analysis.template_counts import PLACE
from ipyrlm.sources.logs.analysis.time_filter import time_span
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.io.batches import leftovers_of
from ipyrlm.sources.logs.io.edges import flags_of, record_starts
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.records import LINE_BITS

SORT_MEMORY = 250
"""In megabytes."""

# A line with no time of its own goes with its record or, at the top of a file, with that file's
# first. `_anchor` is the line itself, unless other lines come between it and its record's header.
_IN_ORDER = f"""
    WITH _timed AS (SELECT _part, {PLACE} AS _start, time FROM _rows WHERE time IS NOT NULL),
    _firsts AS (SELECT _part, arg_min(time, _start) AS first FROM _timed GROUP BY _part)
    SELECT _place FROM _lines
    ASOF LEFT JOIN _timed ON _anchor >= _start
    LEFT JOIN _firsts ON _firsts._part = _anchor >> {LINE_BITS}
    ORDER BY if(_timed._part = _firsts._part, time, first), _anchor, _place"""


def time_order(parts: Sequence[Part], widened: Sequence[Part]) -> LineOrder:
    """`widened` are the same parts with whole records, whose headers have the times."""
    rows = StoredRows(widened, ())
    with rows.opened(SORT_MEMORY) as database:
        time_span(database, "_rows")  # Raises if there are no times.
        gaps.note(*in_columns(rows, ["time"]))
        database.keep("_lines", "SELECT 0::BIGINT AS _place, 0::BIGINT AS _anchor WHERE false")
        # The lines of many small files go in together, since each insert has a cost.
        lines = pl.DataFrame(schema={"_place": pl.Int64, "_anchor": pl.Int64})
        for places, anchors in _anchored(parts, rows):
            lines = lines.vstack(pl.DataFrame({"_place": places, "_anchor": anchors}))
            if len(lines) >= BATCH:
                database.append("_lines", lines)
                lines = lines.clear()
        database.append("_lines", lines)
        batches = (batch.to_series().to_numpy() for batch in database.batches(_IN_ORDER))
        return LineOrder([part.file.name for part in parts], batches)


def _anchored(parts: Sequence[Part], rows: StoredRows) -> Iterator[tuple[Places, Places]]:
    interleaved = {
        piece.position: entry.contents.layout
        for entry in rows.entries
        if entry.contents.has_interrupted
        for piece in entry.batch.pieces
    }
    rotated_from = {piece.position: earlier for earlier, piece in leftovers_of(rows.parts).items()}
    for position, part in enumerate(parts):
        above = position << LINE_BITS
        for numbers, starts in _starts(part, rows.parts[position], interleaved.get(position)):
            anchors = starts + above
            if (earlier := rotated_from.get(position)) is not None:
                last = (earlier << LINE_BITS) + rows.parts[earlier].lines.stop - 1
                anchors[numbers <= part.file.surveyed.overhang] = last
            yield numbers + above, anchors


def _starts(part: Part, widened: Part, layout: Layout | None) -> Iterator[tuple[Places, Places]]:
    """The lines' numbers, each with that of its anchor. Only interleaved streams need reading."""
    lines = part.lines
    if layout is None:
        for start in range(0, len(lines), BATCH):
            numbers = numbers_of(lines.slice(start, start + BATCH))
            yield numbers, numbers
        return
    for numbers, starts in record_starts(widened, layout):
        is_own = flags_of(lines, numbers)
        yield numbers[is_own], starts[is_own]
