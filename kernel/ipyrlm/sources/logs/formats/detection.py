"""Building a layout from a sample, and extending it with lines that the sample lacked."""

from collections.abc import Sequence

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import recognition, routes, structured
from ipyrlm.sources.logs.formats.completion import completed
from ipyrlm.sources.logs.formats.dating import with_times
from ipyrlm.sources.logs.formats.layer_lines import lines_by_format, messages_by_payload
from ipyrlm.sources.logs.formats.layout import Hints, Layout, chained
from ipyrlm.sources.logs.formats.line_parser import texts_of
from ipyrlm.sources.logs.formats.other_formats import with_other_formats
from ipyrlm.sources.logs.formats.payloads import payload_in, with_streams
from ipyrlm.sources.logs.formats.recognition import PLAIN
from ipyrlm.sources.logs.formats.routes import ROUTE
from ipyrlm.sources.logs.formats.spans import records_in

_JSON_CHARS = 300_000


def detect(sample: Sequence[str], hints: Hints) -> Layout:
    """How a file is written, judging by its first lines and then by runs of later ones."""
    lines = pl.Series(sample, dtype=pl.String)
    layout = completed(recognition.recognise(sample, hints), lines)
    return with_times(extended(layout, lines, hints), lines, hints)


def extended(layout: Layout, lines: pl.Series, hints: Hints, *, exhaustive: bool = False) -> Layout:
    """The layout with the keys, the streams and the other formats that these lines add to it.

    Unless it is `exhaustive`, only some of many records are looked at for keys.
    """
    if hints.format is None and layout.syntax != "table" and layout != PLAIN and not layout.skip:
        layout = with_other_formats(layout, lines)
    formats = []
    for each, own in lines_by_format(layout, lines):
        each = _with_route(_with_keys(replace(each, other=None), own, exhaustive), own)
        formats.append(_with_payloads(each, own, hints, exhaustive))
    return chained(formats)


def _with_keys(layout: Layout, lines: pl.Series, exhaustive: bool) -> Layout:
    if layout.trailer:
        texts = texts_of(layout, lines, [layout.trailer])[layout.trailer].drop_nulls()
    elif layout.syntax in ("json", "logfmt"):
        texts = records_in(replace(layout, payloads=()), lines)
    else:
        return layout
    step = 1 if exhaustive else int(texts.str.len_bytes().sum()) // _JSON_CHARS + 1
    with_keys = structured.with_trailing_keys if layout.trailer else structured.with_keys
    return with_keys(layout, texts.gather_every(step).to_list())


def _with_route(layout: Layout, lines: pl.Series) -> Layout:
    """With the column `route`, if the records have a request's path and no route of their own."""
    names = routes.names_of_paths(list(layout.fields))
    if not names or ROUTE in map(str.lower, layout.fields):
        return layout
    records = records_in(replace(layout, payloads=()), lines)
    texts = texts_of(layout, records.gather_every(len(records) // 1000 + 1), names)
    # A well-known header's `path` is a request's, whatever was requested.
    beside = list(layout.fields)
    name = next((n for n in names if layout.pieces or routes.are_paths(texts[n], beside)), None)
    if name is None:
        return layout
    # A later record may yet have a route of its own.
    own = "route=" if layout.trailer else {"json": "/route", "logfmt": "route"}.get(layout.syntax)
    return replace(
        layout,
        path_key=layout.keys[name][0],
        keys=layout.keys | ({ROUTE: (own,)} if own else {}),
        fields=layout.fields | {ROUTE: "VARCHAR"},
    )


def _with_payloads(layout: Layout, lines: pl.Series, hints: Hints, exhaustive: bool) -> Layout:
    """The layout with the formats of its messages, if they are log lines themselves."""
    is_simple = layout.syntax == "pattern" or (layout.pieces and layout.header_lines != 1)
    if "message" not in layout.keys or is_simple:
        return layout
    if layout.wraps or layout.name == "syslog":
        layout = with_streams(layout, lines)
    if not layout.payloads:
        records = records_in(layout, lines)
        few = records.gather_every(len(records) // 300 + 1)
        messages = texts_of(layout, few, ["message"])["message"].drop_nulls()
        inner = payload_in(layout, messages)
        layout = replace(layout, payloads=(inner,), payload_of={"": 0}) if inner else layout
    # Only what a collector wraps may be in several formats.
    inner_hints = replace(hints, format=None if layout.wraps else "")
    pairs = zip(layout.payloads, messages_by_payload(layout, lines), strict=True)
    payloads = (extended(*pair, inner_hints, exhaustive=exhaustive) for pair in pairs)
    return replace(layout, payloads=tuple(payloads))
