"""Applying a layout to lines. No line's result depends on any other line."""

from collections.abc import Collection

import polars as pl

from ipyrlm.sources.decoding import TERMINAL_ESCAPES
from ipyrlm.sources.logs.formats import fields, levels, time_parser
from ipyrlm.sources.logs.formats.layout import STANDARD, Layout
from ipyrlm.sources.logs.formats.regexes import for_polars

CONTAINERS = ("docker", "cri")
TYPES = {"BIGINT": pl.Int64, "DOUBLE": pl.Float64}


def record_starts(layout: Layout, lines: pl.Series) -> pl.Series:
    """True where a line begins a record."""
    start = layout.start if layout.syntax == "pattern" else for_polars(layout.start)
    starts = lines.str.contains(start)
    if layout.heading is not None:
        starts &= lines != layout.heading
    if layout.payload and layout.name in CONTAINERS:
        # A container runtime gives every line a header, even the lines of a stack trace.
        inner = texts_of(layout, lines, "message")
        unwrapped = inner.is_null() | (inner == lines)
        starts &= unwrapped | record_starts(layout.payload, inner)
    return starts.fill_null(False)


def banner_lines(layout: Layout, head: pl.Series) -> int:
    """How many lines at the top of a file come before its first record."""
    starts = record_starts(layout, head)
    if layout.syntax == "json":
        starts &= head.str.contains(r"^\s*\{")
    if layout.heading is not None:
        below = (head == layout.heading).cum_max()
        starts &= below | (not below.any())
    return starts.arg_max() or 0


def parse(layout: Layout, lines: pl.Series, columns: Collection[str]) -> pl.DataFrame:
    """One row for each line, with the wanted columns only."""
    wanted = [name for name in columns if name in STANDARD or name in layout.fields]
    from_payload = {}
    if payload := layout.payload:
        names = [n for n in wanted if n == "message" or (n != "time" and _has_column(payload, n))]
        if names:
            inner = _column(layout, lines, "message")
            from_payload = parse(payload, inner, names).to_dict()
    frame = {}
    for name in wanted:
        own = name in layout.keys and name != "message"
        if name not in from_payload:
            frame[name] = _column(layout, lines, name)
        elif own and name in STANDARD:
            frame[name] = _column(layout, lines, name).fill_null(from_payload[name])
        else:
            frame[name] = _column(layout, lines, name) if own else from_payload[name]
    return pl.DataFrame(frame) if frame else pl.DataFrame(height=len(lines))


def _has_column(layout: Layout, name: str) -> bool:
    return name in layout.keys or (layout.payload is not None and _has_column(layout.payload, name))


def _column(layout: Layout, lines: pl.Series, name: str) -> pl.Series:
    if name == "time":
        return _time(layout, lines)
    if name == "level":
        return _level(layout, lines)
    texts = texts_of(layout, lines, name)
    if name == "message":
        return texts.fill_null(lines)
    return typed(texts, layout.fields.get(name, "VARCHAR"))


def texts_of(layout: Layout, lines: pl.Series, name: str) -> pl.Series:
    """A column's text in each line, before it is given a type."""
    found = [fields.read(layout, lines, key) for key in layout.keys.get(name, ())]
    if not found:
        return pl.Series(dtype=pl.String).extend_constant(None, len(lines))
    texts = found[0]
    for other in found[1:]:
        texts = texts.fill_null(other)
    if name == "message":
        # JSON writes the escape character as \u001b, which cleaning the line did not remove.
        escaped = layout.syntax == "json"
        return (
            texts.str.replace_all(TERMINAL_ESCAPES, "").str.strip_chars_end("\r\n")
            if escaped
            else texts
        )
    if name != "level" and layout.syntax in ("header", "table"):
        return texts.set(texts.is_in(["", "-"]), None)
    return texts


def _time(layout: Layout, lines: pl.Series) -> pl.Series:
    if layout.time_format is None:
        return pl.Series(dtype=pl.Datetime("us")).extend_constant(None, len(lines))
    if layout.time_at is None:
        return time_parser.read(layout.time_format, texts_of(layout, lines, "time"))
    return time_parser.read(
        layout.time_format, lines.str.slice(layout.time_at) if layout.time_at else lines
    )


def _level(layout: Layout, lines: pl.Series) -> pl.Series:
    if layout.level_windows:
        width = len(next(iter(layout.level_windows)))
        found = levels.look_up(lines.str.slice(layout.level_at, width), layout.level_windows)
    elif layout.usual_level:
        pattern, level = layout.usual_level
        usual = lines.str.contains(for_polars(pattern)).cast(pl.UInt32)
        found = pl.Series([None, level]).gather(usual)
    else:
        return levels.read(texts_of(layout, lines, "level"), layout.levels)
    if found.has_nulls():
        missed = found.is_null()
        words = texts_of(layout, lines.filter(missed), "level")
        found = found.scatter(missed.arg_true(), levels.read(words, layout.levels))
    return found


def typed(texts: pl.Series, kind: str) -> pl.Series:
    """Texts as a DuckDB type, with null for those that are not of it."""
    if kind == "BOOLEAN":
        return texts.replace_strict({"true": True, "false": False}, default=None)
    return texts.cast(TYPES[kind], strict=False) if kind in TYPES else texts
