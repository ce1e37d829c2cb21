"""Giving each layer of a layout the formats of its timestamps."""

from datetime import UTC, datetime

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import time_detection
from ipyrlm.sources.logs.formats.layer_lines import lines_by_format, messages_by_payload
from ipyrlm.sources.logs.formats.layout import Hints, Layout, chained
from ipyrlm.sources.logs.formats.line_parser import first_lines, texts_of
from ipyrlm.sources.logs.formats.spans import records_in


def with_times(layout: Layout, lines: pl.Series, hints: Hints) -> Layout:
    """The layout with a time format for each form of timestamp in these lines that has none."""
    formats = []
    for each, own in lines_by_format(layout, lines):
        each = _with_own_times(replace(each, other=None), own, hints)
        if not each.time_formats:
            inner = zip(each.payloads, messages_by_payload(each, own), strict=True)
            each = replace(each, payloads=tuple(with_times(*pair, hints) for pair in inner))
        formats.append(each)
    return chained(formats)


def _with_own_times(layout: Layout, lines: pl.Series, hints: Hints) -> Layout:
    if "time" not in layout.keys:
        return layout
    records = first_lines(records_in(replace(layout, payloads=()), lines), layout.header_lines)
    records = pl.concat([records.gather_every(len(records) // 1000 + 1), records.tail(1)])
    texts = texts_of(layout, records, ["time"])["time"].drop_nulls().str.head(80).to_list()
    modified = _own_date(layout, lines, records) or hints.modified
    if layout.name == "mysql-slow":
        hints = replace(hints, tz=hints.tz or _servers_offset(layout, records))
    forms = time_detection.time_formats(
        layout.time_formats, texts, replace(hints, modified=modified)
    )
    notes = [note for note in layout.assumptions if not note.startswith("Times such as")]
    if texts and not forms:
        notes.append(f"Times such as {texts[0]!r} are in no known form, so time is null.")
    return replace(layout, time_formats=forms, assumptions=tuple(notes))


def _servers_offset(layout: Layout, records: pl.Series) -> str | None:
    """Older servers give a query local time only if its second is new, but Unix time always."""
    texts = texts_of(
        replace(layout, keys=layout.keys | {"time": ("time",)}), records, ["time", "timestamp"]
    )
    local = texts["time"].str.replace(" +", " ").str.to_datetime("%y%m%d %H:%M:%S", strict=False)
    seconds = (local.dt.epoch("s") - texts["timestamp"].cast(pl.Float64)).drop_nulls()
    if seconds.is_empty() or abs(quarters := round(seconds[0] / 900)) > 56:
        return None
    if not quarters:
        return "UTC"
    return f"{'-' if quarters < 0 else '+'}{abs(quarters) // 4:02}:{abs(quarters) % 4 * 15:02}"


def _own_date(layout: Layout, lines: pl.Series, records: pl.Series) -> datetime | None:
    """When the log was written, if a W3C directive or a field in Unix time says so."""
    if layout.name == "w3c":
        written = lines.head(20).str.extract(r"^#Date: *([^ ]+)").drop_nulls()
        dates = (written.str.to_datetime(form, strict=False) for form in ("%F", "%d-%b-%Y"))
        return next((day for own in dates for day in own.drop_nulls()), None)
    numbers = [name for name, kind in layout.fields.items() if kind == "BIGINT" and layout.pieces]
    for name, texts in texts_of(layout, records, numbers).items():
        seconds = texts.cast(pl.Int64, strict=False).drop_nulls()
        if name in numbers and len(seconds) and seconds.is_between(9e8, 2e9).all():
            return datetime.fromtimestamp(seconds[-1], UTC)
    return None
