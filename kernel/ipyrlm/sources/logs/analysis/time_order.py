"""The order of a log's lines by time. DuckDB sorts them, on disk if need be."""

from collections.abc import Iterator, Sequence

import polars as pl

from ipyrlm.sources import gaps
from ipyrlm.sources.line_order import BATCH, LineOrder, numbers_of
from ipyrlm.sources.logs.analysis.columns import StoredRows
from ipyrlm.sources.logs.analysis.log_gaps import in_columns
from ipyrlm.sources.logs.analysis.template_counts import PLACE
from ipyrlm.sources.logs.analysis.time_filter import time_span
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.records import LINE_BITS

SORT_MEMORY = 250
"""In megabytes."""

# A line with no time of its own goes with the record above it or, at the top of a file, with that
# file's first. So a stack trace stays under its header.
_IN_ORDER = f"""
    WITH _timed AS (SELECT _part, {PLACE} AS _start, time FROM _rows WHERE time IS NOT NULL),
    _firsts AS (SELECT _part, arg_min(time, _start) AS first FROM _timed GROUP BY _part)
    SELECT _place FROM _lines
    ASOF LEFT JOIN _timed ON _place >= _start
    LEFT JOIN _firsts ON _firsts._part = _place >> {LINE_BITS}
    ORDER BY if(_timed._part = _firsts._part, time, first), _place"""


def time_order(parts: Sequence[Part], widened: Sequence[Part]) -> LineOrder:
    """`widened` are the same parts with whole records, whose headers have the times."""
    rows = StoredRows(widened, ())
    with rows.opened(SORT_MEMORY) as database:
        time_span(database, "_rows")  # Raises if there are no times.
        gaps.note(*in_columns(rows, ["time"]))
        database.keep("_lines", "SELECT 0::BIGINT AS _place WHERE false")
        for places in _places(parts):
            database.append("_lines", places.to_frame())
        batches = (batch.to_series().to_numpy() for batch in database.batches(_IN_ORDER))
        return LineOrder([part.file.name for part in parts], batches)


def _places(parts: Sequence[Part]) -> Iterator[pl.Series]:
    """Of every line. Those of many small files come together, since each insert has a cost."""
    places = pl.Series(dtype=pl.Int64)
    for position, part in enumerate(parts):
        for start in range(0, len(lines := part.lines), BATCH):
            numbers = numbers_of(lines.slice(start, start + BATCH))
            if len(places.append(pl.Series(numbers + (position << LINE_BITS)))) >= BATCH:
                yield places
                places = pl.Series(dtype=pl.Int64)
    yield places
