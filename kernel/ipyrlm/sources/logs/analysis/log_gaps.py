"""The sentences that say what a result from a log's rows may lack."""

import re
from collections.abc import Collection, Iterator
from datetime import date
from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

import polars as pl

from ipyrlm.core.text import counted
from ipyrlm.sources import instants
from ipyrlm.sources.logs.analysis.columns import StoredRows
from ipyrlm.sources.logs.formats.calendars import NO_DATE
from ipyrlm.sources.logs.formats.time_detection import AMBIGUOUS_ORDER
from ipyrlm.sources.logs.io.file import LogFile
from ipyrlm.sources.records import LINE_BITS

_zones_given_out: WeakKeyDictionary[LogFile, str] = WeakKeyDictionary()


def in_lines(rows: StoredRows) -> Iterator[str]:
    """The lines that could not be parsed, and those that are in no row."""
    if unparsed := sum(entry.contents.unparsed for entry in rows.entries):
        entry = next(entry for entry in rows.entries if entry.contents.unparsed)
        piece, line = divmod(entry.contents.first_unparsed or 0, 2**LINE_BITS)
        name = entry.batch.pieces[piece].part.file.name
        yield (
            f"{counted(unparsed, 'line')} could not be parsed, such as line {line} of {name}. "
            "Their columns may be empty, but text has all that they hold."
        )
    if cut := sum(entry.contents.cut_by_holes for entry in rows.entries):
        yield (
            f"NUL bytes, as a crash leaves them, cut {counted(cut, 'line')} short. The record "
            "after each is part of that line, and has no row of its own."
        )
    pieces = [piece for entry in rows.entries for piece in entry.batch.pieces]
    carried = {piece.position for piece in pieces if piece.is_leftover}
    with_banners = [
        part.file
        for position, part in enumerate(rows.parts)
        if part.file.surveyed.banner and part.chosen is None and position not in carried
    ]
    if with_banners:
        lines = counted(sum(file.surveyed.banner for file in with_banners), "line")
        where = with_banners[0].name if len(with_banners) == 1 else f"{len(with_banners):,} files"
        yield f"The table leaves out {lines} above the first record of {where}."


def in_columns(rows: StoredRows, columns: Collection[str]) -> Iterator[str]:
    """The values that these columns lack, and the doubts about those that they have."""
    layouts = [entry.contents.layout for entry in rows.entries]
    records = sum(entry.contents.records for entry in rows.entries)
    if "level" in columns:
        doubts = [layer.level_doubt for layout in layouts for layer in layout.layers()]
        yield from dict.fromkeys(filter(None, doubts))
    if "time" in columns:
        notes = [note for layout in layouts for note in layout.notes()]
        for opening in (AMBIGUOUS_ORDER, NO_DATE):
            yield next((note for note in reversed(notes) if opening in note), "")
        yield from _in_repeated_hours(rows)
    for name in ("time", "level"):
        if name in columns and (missing := sum(e.contents.missing[name] for e in rows.entries)):
            share = f"{missing:,} of {records:,} records" if missing < records else "any record"
            yield f"No {name} was found in {share}."
    yield from (kind.note for kind in rows.types.values())
    if any(layout.may_lack_keys for layout in layouts):
        yield "The records have too many sets of keys to look at all, so a rare key may be missed."
    tables = [entry for entry in rows.entries if entry.contents.layout.heading]
    untimed = sum(entry.contents.missing["time"] for entry in tables)
    has_numbers = any(kind.spelling for kind in rows.types.values())
    if has_numbers and 0 < untimed <= min(len(rows.parts), records - 1):
        yield f"No time was found in {counted(untimed, 'row')}. Leave out any row of totals."


def _in_repeated_hours(rows: StoredRows) -> Iterator[str]:
    paths = tuple(path for entry in rows.entries for path in entry.paths)
    if not (paths and rows.zone and rows.zone != "UTC" and rows.zone[0] not in "+-"):
        return
    if day := _day_of_repeated_hour(paths, rows.zone):
        yield (
            f"The clocks of {rows.zone} went back on {day}. Records of the "
            "repeated hour share their times, so they sort, join and count as one hour. If the "
            "log's times have offsets, open it with tz='UTC'."
        )


@lru_cache(maxsize=32)
def _day_of_repeated_hour(paths: tuple[Path, ...], zone: str) -> date | None:
    """Every query asks. A path has a digest of its rows, so the answer cannot go stale."""
    times = pl.concat(pl.scan_parquet(path, glob=False).select("time") for path in paths)
    halves = times.select(pl.col("time").dt.truncate("30m")).unique().collect(engine="streaming")
    early, late = (
        halves["time"].dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        for which in ("earliest", "latest")
    )
    return min(halves["time"].filter(early != late).dt.date(), default=None)


def in_comparisons(rows: StoredRows, query: str) -> Iterator[str]:
    """What a query compares in a way that its writer may not expect."""
    for name in (name for name, kind in rows.types.items() if kind.holds_numbers):
        column = rf'"?\b{re.escape(name)}\b"?(?!::)'
        if re.search(rf"(?i)(?:(?:max|min)\(|order by )\s*{column}|{column}\s*(?:>|<[^>])", query):
            yield f"{name} is text, in which '9' comes after '10'. For numbers, use {name}::DOUBLE."
    if rows.zone is None and (
        instants.WITH_OFFSET.search(query) or re.search("(?i)timestamptz", query)
    ):
        yield (
            "The log does not say which zone its times are in, so comparing them with an instant "
            "may be hours off. Open it with tz=."
        )


def between_logs(file: LogFile, zone: str | None) -> Iterator[str]:
    """For a result with times in it: once, if another open log gave its times in another zone."""
    if zone and file not in _zones_given_out:
        other = next((each for each, own in _zones_given_out.items() if own != zone), None)
        if other is not None:
            yield (
                f"These times are in {zone}, and those of {other.name} in "
                f"{_zones_given_out[other]}. To compare the two, select time::TIMESTAMPTZ in each, "
                "or join them in one query, as in sql(query, other=log2)."
            )
        _zones_given_out[file] = zone
