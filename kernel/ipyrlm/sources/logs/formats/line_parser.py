"""Applying a layout to records. No record's result depends on any other."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from ipyrlm.sources.decoding import TERMINAL_ESCAPES
from ipyrlm.sources.logs.formats import fields, json_values, levels, routes, time_parser
from ipyrlm.sources.logs.formats.layout import STANDARD, WHOLE_RECORD, Layout
from ipyrlm.sources.logs.formats.regexes import capturing, for_polars, for_python
from ipyrlm.sources.logs.formats.routes import ROUTE

WELL_FORMED = "_well_formed"
"""A column that is false for a record that has its format's start, but not the rest."""

Positions = NDArray[np.intp]


def starts(layout: Layout, lines: pl.Series) -> pl.Series:
    """True where a line has the start of this one format."""
    if layout.start == json_values.OPENING and (opened := lines.str.starts_with("{")).all():
        return opened.fill_null(False)
    start = layout.start if layout.syntax == "pattern" else for_polars(layout.start)
    return lines.str.contains(start).fill_null(False)


def format_of(layout: Layout, lines: pl.Series) -> Positions:
    """For each line, the position among the alternatives of the first that it starts, or -1."""
    found = starts(layout, lines).to_numpy().astype(np.intp) - 1
    for position, other in enumerate(layout.alternatives()[1:], 1):
        rest = np.flatnonzero(found < 0)
        found[rest[starts(other, lines.gather(rest)).to_numpy()]] = position
    return found


def parse(layout: Layout, records: pl.Series, columns: Collection[str]) -> pl.DataFrame:
    """One row for each record, with the wanted columns only. A field is given as text.

    Unless the layout `spans_lines`, a record is given by its first line alone.
    """
    if layout.other is None:
        return _in_one_format(layout, columns, layout.spans_lines, records)
    formats = layout.alternatives()
    # A line in no format at all is for the one that takes any line.
    fallback = next((position for position, each in enumerate(formats) if each.loose), 0)
    chosen = format_of(layout, records)
    parsers = [partial(_in_one_format, each, columns, layout.spans_lines) for each in formats]
    return _by_group(parsers, np.where(chosen < 0, fallback, chosen), records)


def texts_of(layout: Layout, records: pl.Series, names: Collection[str]) -> dict[str, pl.Series]:
    """The text that this one format has for each column, and which records are well formed."""
    own = {name.lower(): keys for name, keys in layout.keys.items()}
    keys = [key for name in names for key in own.get(name.lower(), ())]
    keys += [layout.clock] if layout.clock and "time" in names else []
    keys += [layout.path_key] if layout.path_key and ROUTE in names else []
    keys = list(dict.fromkeys(keys))
    values, well_formed = fields.read(layout, records, keys)
    by_key = dict(zip(keys, values, strict=True))
    texts = {} if well_formed is None else {WELL_FORMED: well_formed}
    for name in names:
        found = [_tidied(layout, name, by_key[key]) for key in own.get(name.lower(), ())]
        texts[name] = found[0] if found else _nulls(pl.String(), len(records))
        for other in found[1:]:
            texts[name] = texts[name].fill_null(other)
    if layout.clock and "time" in names:
        texts["time"] = texts["time"] + " " + by_key[layout.clock]
    if layout.path_key and ROUTE in names:
        paths = _tidied(layout, ROUTE, by_key[layout.path_key])
        texts[ROUTE] = texts[ROUTE].fill_null(routes.of(paths))
    return texts


def unwrapped(layout: Layout, lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The message of each line, and the name of its stream."""
    texts = texts_of(layout, lines, ["message", *layout.stream])
    return texts["message"].fill_null(lines), _streams(layout, texts, len(lines))


def payload_positions(layout: Layout, streams: pl.Series) -> Positions:
    """The position of each stream's payload, or -1 if it has none."""
    usual = layout.payload_of.get("", -1)
    positions = streams.replace_strict(layout.payload_of, default=usual, return_dtype=pl.Int64)
    return positions.to_numpy().astype(np.intp)


def first_lines(records: pl.Series, count: int = 1) -> pl.Series:
    if count == WHOLE_RECORD or not records.str.contains("\n", literal=True).any():
        return records
    return records.str.extract(rf"^[^\n]*(?:\n[^\n]*){{0,{count - 1}}}", 0)


def _in_one_format(
    layout: Layout, columns: Collection[str], are_whole: bool, records: pl.Series
) -> pl.DataFrame:
    heads = first_lines(records, layout.header_lines) if are_whole else records
    wanted = [name for name in columns if name != WELL_FORMED]
    by_shortcut = {
        "time": layout.time_at is not None or bool(layout.time_mark) or not layout.time_formats,
        "level": bool(layout.level_windows or layout.usual_level),
    }
    inner = _from_payloads(layout, columns)
    needed = [name for name in wanted if not by_shortcut.get(name)]
    texts = texts_of(layout, heads, {*needed, *(("message", *layout.stream) if inner else ())})
    if "message" in texts:
        texts["message"] = texts["message"].fill_null(heads)
    frame = {name: texts.get(name) for name in columns}
    if "time" in columns:
        frame["time"] = _time(layout, heads, texts.get("time"))
    if "level" in columns:
        frame["level"] = _level(layout, heads, texts)
    if WELL_FORMED in columns and WELL_FORMED not in texts:
        frame[WELL_FORMED] = _is_well_formed(layout, heads, {*wanted} <= {*STANDARD})
    own = pl.DataFrame(frame) if frame else pl.DataFrame(height=len(records))
    return _with_payloads(layout, own, inner, records, texts) if inner else own


def _from_payloads(layout: Layout, columns: Collection[str]) -> list[str]:
    """The columns in which a payload has a say."""
    if not layout.payloads:
        return []
    own = {name.lower() for name in layout.fields}
    inner = [name for name in columns if name.lower() not in own]
    return [name for name in inner if name != "time" or not layout.time_formats]


def _with_payloads(
    layout: Layout,
    own: pl.DataFrame,
    columns: list[str],
    records: pl.Series,
    texts: dict[str, pl.Series],
) -> pl.DataFrame:
    messages = texts["message"]
    if layout.has_streams:
        messages = _whole_messages(layout, records, messages)
    chosen = payload_positions(layout, _streams(layout, texts, len(records)))
    parsers = [partial(_in_payload, layout, each, columns) for each in layout.payloads]
    inner = _by_group([*parsers, partial(parse, Layout(""), columns=columns)], chosen, messages)
    merged = {}
    for name in columns:
        first, second = inner[name], own[name]
        # What a program says of its own level counts for more than how it was collected.
        if name in STANDARD[1:3] and not (layout.wraps or (layout.stream and name == "level")):
            first, second = second, first
        merged[name] = first & second if name == WELL_FORMED else first.fill_null(second)
    return own.with_columns(**merged)


def _in_payload(
    layout: Layout, payload: Layout, columns: Collection[str], messages: pl.Series
) -> pl.DataFrame:
    has_later_lines = layout.has_streams and not payload.spans_lines
    frame = parse(payload, first_lines(messages) if has_later_lines else messages, columns)
    if WELL_FORMED in columns and not layout.wraps:
        # Under a header of its own, a message in plain words is as good as any.
        plain = pl.Series(format_of(payload, messages) < 0)
        return frame.with_columns(frame[WELL_FORMED] | plain)
    return frame


def _whole_messages(layout: Layout, records: pl.Series, firsts: pl.Series) -> pl.Series:
    """`firsts`, with the messages of the later lines of each record that has any."""
    rows = records.str.contains("\n", literal=True).arg_true()
    if not len(rows):
        return firsts
    lines = pl.DataFrame({"row": rows, "line": records.gather(rows).str.split("\n")}).explode(
        "line"
    )
    is_cut = pl.col("line").str.contains(layout.unfinished) if layout.unfinished else pl.lit(False)
    ending = pl.when(is_cut).then(pl.lit("")).otherwise(pl.lit("\n"))
    pieces = lines.with_columns(piece=unwrapped(layout, lines["line"])[0] + ending)
    joined = pieces.group_by("row", maintain_order=True).agg("piece")["piece"].list.join("")
    return firsts.clone().scatter(rows, joined.str.strip_suffix("\n"))


def _by_group(
    parsers: Sequence[Callable[[pl.Series], pl.DataFrame]], chosen: Positions, records: pl.Series
) -> pl.DataFrame:
    """Each record by the parser at its position in `chosen`."""
    groups: list[int] = np.unique(chosen).tolist() or [0]
    if len(groups) == 1:
        return parsers[groups[0]](records)
    rows = [np.flatnonzero(chosen == group) for group in groups]
    frames = [parsers[g](records.gather(own)) for g, own in zip(groups, rows, strict=True)]
    return pl.concat(frames).select(pl.all().gather(np.concatenate(rows).argsort()))


def _streams(layout: Layout, texts: dict[str, pl.Series], count: int) -> pl.Series:
    names = pl.repeat("", count, eager=True)
    for position, column in enumerate(layout.stream):
        names = names + ("/" if position else "") + texts[column].fill_null("")
    return names


def _tidied(layout: Layout, name: str, texts: pl.Series) -> pl.Series:
    if name == "message" and layout.syntax == "json":
        # JSON writes the escape character as \u001b, which cleaning the line did not remove.
        if texts.str.contains("\x1b", literal=True).any():
            texts = texts.str.replace_all(TERMINAL_ESCAPES, "")
        return texts.str.strip_chars_end("\r\n")
    if name == "message" and layout.syntax == "table":
        texts = texts.str.strip_chars()
    if layout.syntax == "table" or (layout.syntax == "header" and name not in ("level", "message")):
        return texts.set(texts.is_in([""] if name == "message" else ["", "-"]), None)
    return texts


def _is_well_formed(layout: Layout, heads: pl.Series, start_is_enough: bool) -> pl.Series:
    """Whether each has the parts of the header that are not optional."""
    whole = "".join(piece for piece in layout.pieces if piece != fields.REST)
    if layout.loose and layout.keys:
        return starts(layout, heads)
    if start_is_enough or for_python("".join(layout.pieces[1:])).fullmatch(""):
        return pl.repeat(True, len(heads), eager=True)
    return starts(replace(layout, start=f"^{capturing(whole)}"), heads) | ~starts(layout, heads)


def _time(layout: Layout, heads: pl.Series, texts: pl.Series | None) -> pl.Series:
    if not layout.time_formats:
        return _nulls(pl.Datetime("us"), len(heads))
    if layout.time_mark:
        marked = heads.str.slice(heads.str.find(layout.time_mark, literal=True) + 1)
        times = time_parser.read(layout.time_formats[0], marked)
        if not len(rows := times.is_null().arg_true()):
            return times
        missed = heads.gather(rows)
        texts = texts_of(layout, missed, ["time"])["time"]
        return times.scatter(rows, _time(replace(layout, time_mark=""), missed, texts))
    if texts is None:
        texts = heads.str.slice(layout.time_at) if layout.time_at else heads
    times = time_parser.read(layout.time_formats[0], texts)
    for form in layout.time_formats[1:]:
        if len(rows := times.is_null().arg_true()):
            times = times.scatter(rows, time_parser.read(form, texts.gather(rows)))
    return times


def _level(layout: Layout, heads: pl.Series, texts: dict[str, pl.Series]) -> pl.Series:
    if layout.level_windows:
        width = len(next(iter(layout.level_windows)))
        found = levels.look_up(heads.str.slice(layout.level_at, width), layout.level_windows)
    elif layout.usual_level:
        pattern, level = layout.usual_level
        usual = heads.str.contains(for_polars(pattern)).cast(pl.UInt32)
        found = pl.Series([None, level], dtype=levels.TYPE).gather(usual)
    else:
        found = levels.read(texts["level"], layout.levels)
        if layout.default_level:
            return found.set(texts["level"].is_null() & texts[WELL_FORMED], layout.default_level)
        return found
    if found.has_nulls():
        missed = found.is_null()
        words = texts_of(layout, heads.filter(missed), ["level"])["level"]
        found = found.scatter(missed.arg_true(), levels.read(words, layout.levels))
    return found


def _nulls(kind: pl.DataType, count: int) -> pl.Series:
    return pl.Series(dtype=kind).extend_constant(None, count)
