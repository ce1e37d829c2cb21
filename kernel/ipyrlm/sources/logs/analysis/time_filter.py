"""Choosing a log's records by time."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from itertools import starmap
from zoneinfo import ZoneInfo

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import gaps
from ipyrlm.sources.database import Database
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.analysis.columns import StoredRows
from ipyrlm.sources.logs.analysis.completing import completed
from ipyrlm.sources.logs.analysis.log_gaps import in_columns, in_lines
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.rows import PLACING

Moment = str | date | time | None


def between(parts: Sequence[Part], start: Moment, end: Moment) -> list[Part]:
    """The lines of the records from `start` up to `end`. Times need not be in order."""
    given = _moment(start), _moment(end)
    rows = StoredRows(parts, ())
    with rows.opened() as database:
        span = time_span(database, "_rows")
    gaps.note(*in_lines(rows), *in_columns(rows, ["time"]))
    first, last = (_in_log_time(moment, rows.zone, span) for moment in given)
    if first and last and first > last:
        raise SourceError(f"The start, {first}, is after the end, {last}. Swap them.")
    inside = pl.col("time").is_between(first or datetime.min, last or datetime.max, "left")
    windows = [LineSet()] * len(parts)
    for entry in rows.entries:
        for path in entry.paths:
            found = pl.scan_parquet(path, glob=False).filter(inside).select(PLACING).collect()
            for (piece,), own in found.group_by("_piece"):
                windows[entry.batch.pieces[piece].position] |= _lines_of(own)
    return completed(parts, windows)


def time_span(database: Database, table: str) -> tuple[datetime, datetime] | None:
    """The first and last times; None if there are no records."""
    summary = database.fetch(f"SELECT min(time), max(time), count(*) FROM {table}")
    first, last, count = summary.row(0)
    if count and first is None:
        raise SourceError(
            "No time was found in these lines. If they lie inside records, as a stack trace does, "
            "call records() first. If the format was not recognised, open the log with format=, a "
            "regular expression with a group (?P<time>...)."
        )
    return (first, last) if count else None


def _moment(value: Moment) -> datetime | time | None:
    if value is None or isinstance(value, datetime | time):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    try:
        text = str(value).strip()
        if re.match(r"\d\d?:", text):
            return time.fromisoformat(text if text[2] == ":" else f"0{text}")
        return datetime.fromisoformat(text)
    except ValueError:
        raise SourceError(
            f"{value!r} is not a time. Write it as '2024-03-01 14:30:00', or pass a datetime."
        ) from None


def _in_log_time(
    moment: datetime | time | None, zone: str | None, span: tuple[datetime, datetime] | None
) -> datetime | None:
    """The moment in the log's own zone. A time of day gets the log's date."""
    if isinstance(moment, time):
        first, last = span or (datetime.now(), datetime.now())
        if first.date() != last.date():
            raise SourceError(
                f"This log runs from {first} to {last}, so {moment} needs a date, "
                f"as in '{first.date()} {moment}'."
            )
        moment = datetime.combine(first.date(), moment)
    if moment is None or moment.tzinfo is None:
        return moment
    if zone is None:
        raise SourceError(
            f"{moment} has a time zone, and the log does not say what its own is. "
            "Leave the zone out, or open the log with tz=."
        )
    return moment.astimezone(_zone(zone)).replace(tzinfo=None)


def _zone(name: str) -> tzinfo:
    if offset := re.search(r"([+-])(\d\d):?(\d\d)$", name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(ahead if offset[1] == "+" else -ahead)
    return ZoneInfo(name)


def _lines_of(records: pl.DataFrame) -> LineSet:
    """All the lines from each record's `line` to its `end_line`."""
    first, stop = pl.col("line"), pl.col("end_line") + 1
    # Records that follow one another are merged here, where it is fast, into one span.
    spans = records.select(
        first.filter(first.ne_missing(stop.shift(1))), stop.filter(stop.ne_missing(first.shift(-1)))
    )
    return LineSet.join(starmap(LineSet.span, spans.iter_rows()))
