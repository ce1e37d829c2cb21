"""Building a layout from a sample, and extending it with lines that the sample lacked."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice

import numpy as np
import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import (
    field_types,
    levels,
    recognition,
    shortcuts,
    structured,
    time_detection,
    wrappers,
)
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.layout import STANDARD, UNKNOWN, Hints, Layout
from ipyrlm.sources.logs.formats.line_parser import (
    first_lines,
    format_of,
    parse,
    payload_positions,
    starts,
    texts_of,
    unwrapped,
)
from ipyrlm.sources.logs.formats.recognition import HEADER_CHARS, PLAIN, thinned
from ipyrlm.sources.logs.formats.regexes import HEADER_LIKE, capturing, groups
from ipyrlm.sources.logs.formats.spans import records_in

MAX_FORMATS = 4
MAX_PAYLOADS = 24
MAX_PROGRAMS = 60

_JSON_CHARS = 300_000
_VALUES = 15_000  # Of all fields together, to judge their types by.
# Each line of such a stream is a record, unless it is indented. A few may begin with a level.
_PLAIN_STREAM = Layout(
    "plain text",
    start=r"^\S",
    keys={"level": ("level",)},
    pieces=(r"(?:\[?(?P<level>DEBUG|INFO|WARNING|WARN|ERROR|FATAL|CRITICAL)\b)?",),
)


def detect(sample: Sequence[str], hints: Hints) -> Layout:
    """How a file is written, judging by its first lines and then by runs of later ones."""
    lines = pl.Series(sample, dtype=pl.String)
    layout = _completed(recognition.recognise(sample, hints), lines)
    return with_times(extended(layout, lines, hints), lines, hints)


def extended(layout: Layout, lines: pl.Series, hints: Hints, *, exhaustive: bool = False) -> Layout:
    """The layout with the keys, the streams and the other formats that these lines add to it.

    Unless it is `exhaustive`, only some of many records are looked at for keys.
    """
    if hints.format is None and layout.syntax != "table" and layout != PLAIN and not layout.skip:
        layout = _with_other_formats(layout, lines)
    chain = None
    for each, own in reversed(_lines_by_format(layout, lines)):
        each = replace(each, other=None)
        if each.syntax in ("json", "logfmt"):
            records = records_in(replace(each, payloads=()), own)
            step = 1 if exhaustive else int(records.str.len_bytes().sum()) // _JSON_CHARS + 1
            each = structured.with_keys(each, records.gather_every(step).to_list())
        chain = replace(_with_payloads(each, own, hints, exhaustive), other=chain)
    return chain or layout


def with_times(layout: Layout, lines: pl.Series, hints: Hints) -> Layout:
    """The layout with a time format for each form of timestamp in these lines that has none."""
    chain = None
    for each, own in reversed(_lines_by_format(layout, lines)):
        each = _with_own_times(replace(each, other=None), own, hints)
        if not each.time_formats:
            inner = zip(each.payloads, _messages_by_payload(each, own), strict=True)
            each = replace(each, payloads=tuple(with_times(*pair, hints) for pair in inner))
        chain = replace(each, other=chain)
    return chain or layout


def _lines_by_format(layout: Layout, lines: pl.Series) -> list[tuple[Layout, pl.Series]]:
    """Each alternative, with the lines that it starts and those that continue them."""
    if layout.other is None:
        return [(layout, lines)]
    formats = format_of(layout, lines)
    formats = formats[np.maximum.accumulate(np.arange(len(lines)) * (formats >= 0))]
    return [(each, lines.filter(formats == n)) for n, each in enumerate(layout.alternatives())]


def _completed(layout: Layout, lines: pl.Series) -> Layout:
    """A header or a pattern, with what the sample's records say about its fields and levels."""
    if layout.syntax not in ("header", "pattern") or layout == PLAIN:
        return layout
    if layout.pieces:
        keys: dict[str, tuple[str, ...]] = {
            group: (group,) for group in groups("".join(layout.pieces))
        }
        layout = replace(layout, keys=keys | layout.keys, start="^" + capturing(layout.pieces[0]))
        layout = _with_message_below(layout, lines)
    records = first_lines(records_in(layout, lines), layout.header_lines)
    names = [name for name in layout.keys if name not in STANDARD]
    texts = texts_of(layout, records.gather_every(len(records) * len(names) // _VALUES + 1), names)
    fields = {name: field_types.suggested(texts[name]) for name in names}
    # An optional part of a header that this log does not use.
    unused = [name for name in names if layout.pieces and not texts[name].count()]
    layout = replace(layout, fields=fields, unlisted=tuple(unused))
    if layout.pieces:
        layout = shortcuts.with_time_mark(layout, records.str.head(HEADER_CHARS))
    if "level" not in layout.keys:
        return layout
    if layout.pieces:
        return shortcuts.for_levels(layout, records.str.head(HEADER_CHARS))
    words = texts_of(layout, records, ["level"])["level"].drop_nulls()
    if not (numbers := [word for word in words if word.isdecimal()]):
        return layout
    if scale := levels.scale(numbers):
        return replace(layout, levels=scale)
    keys, fields = layout.keys | {"level_2": ("level",)}, fields | {"level_2": UNKNOWN}
    return replace(layout, keys=keys, fields=fields, level_doubt=levels.doubt("level_2", numbers))


def _with_message_below(layout: Layout, lines: pl.Series) -> Layout:
    """If a header is alone on its line, as in Oracle's alert log, the message is the next."""
    if layout.header_lines != 1 or layout.wraps or layout.pieces[-1] != REST:
        return layout
    head = lines.head(300)
    is_header = starts(layout, head)
    messages = texts_of(layout, head.filter(is_header), ["message"])["message"]
    if is_header.sum() > len(head) / 2 or (messages == "").sum() < 0.9 * max(len(messages), 1):
        return layout
    return replace(layout, header_lines=2, pieces=(*layout.pieces[:-1], r"\n? *", REST))


def _with_other_formats(layout: Layout, lines: pl.Series) -> Layout:
    """With a format for the lines that seem to begin records, but start none of its formats."""
    formats = layout.alternatives()
    rest = lines.filter(format_of(layout, lines) < 0)
    rest = rest.filter(rest.str.contains(HEADER_LIKE))
    for _ in range(MAX_FORMATS - len(formats)):
        if not len(rest) or (found := _second_format(rest)) is None:
            break
        formats += [] if _is_quoted(found, layout, lines) else [found]
        rest = rest.filter(~starts(found, rest))
    chain = None
    for each in reversed(formats):
        chain = replace(each, other=chain)
    return chain or layout


def _is_quoted(second: Layout, first: Layout, lines: pl.Series) -> bool:
    """Lines that are days older than the record above them are part of that record."""
    both = with_times(replace(first, other=second, payloads=()), lines, Hints())
    if any(form.calendar for form in both.all_time_formats()):
        return False
    formats, times = format_of(both, lines), parse(both, lines, ["time"])["time"]
    above = times.set(pl.Series(formats != 0), None).fill_null(strategy="forward")
    ages = (above - times).filter(formats == 1).drop_nulls()
    return len(ages) > 0 and bool((ages > timedelta(days=1)).all())


def _second_format(lines: pl.Series) -> Layout | None:
    """It must show more than a first format does, since a message may quote times or JSON."""
    few = thinned(lines.to_list())
    for keyed in (structured.JSON_LINES, structured.LOGFMT):
        own = lines.filter(starts(keyed, lines)).head(300).to_list()
        found = structured.with_keys(keyed, own)
        if len({"time", "level", "message"} & found.keys.keys()) >= 2 and "level" in found.keys:
            return found
    layout = recognition.well_known(few)
    if layout is None:
        layout = recognition.inferred(few)
        if layout is None or not (layout.name == "syslog" or "<level>" in "".join(layout.pieces)):
            return None
    layout = _completed(layout, lines)
    return layout if starts(layout, lines).any() else None


def _with_payloads(layout: Layout, lines: pl.Series, hints: Hints, exhaustive: bool) -> Layout:
    """The layout with the formats of its messages, if they are log lines themselves."""
    is_simple = layout.syntax == "pattern" or (layout.pieces and layout.header_lines != 1)
    if "message" not in layout.keys or is_simple:
        return layout
    if layout.wraps or layout.name == "syslog":
        layout = _with_streams(layout, lines)
    if not layout.payloads:
        records = records_in(layout, lines)
        few = records.gather_every(len(records) // 300 + 1)
        messages = texts_of(layout, few, ["message"])["message"].drop_nulls()
        inner = _payload_in(layout, messages)
        layout = replace(layout, payloads=(inner,), payload_of={"": 0}) if inner else layout
    # Only what a collector wraps may be in several formats.
    inner_hints = replace(hints, format=None if layout.wraps else "")
    pairs = zip(layout.payloads, _messages_by_payload(layout, lines), strict=True)
    payloads = (extended(*pair, inner_hints, exhaustive=exhaustive) for pair in pairs)
    return replace(layout, payloads=tuple(payloads))


def _payload_in(layout: Layout, messages: pl.Series) -> Layout | None:
    few = thinned(messages.to_list())
    inner = structured.json_lines(few) or structured.logfmt(few)
    # CloudWatch keeps a program's whole line as the message.
    if inner is None and "ingestionTime" in layout.fields:
        inner = _completed(recognition.of_a_program(few), messages)
    return None if inner == PLAIN else inner


def _with_streams(layout: Layout, lines: pl.Series) -> Layout:
    """With a payload for each stream that has none yet, or only a plain one."""
    streamed = layout if layout.wraps else replace(layout, stream=("component",))
    messages, streams = _messages(streamed, lines)
    payloads, payload_of = list(layout.payloads), dict(layout.payload_of)
    programs = defaultdict(list)
    for stream in streams.value_counts(sort=False).sort("count", streams.name, descending=True)[
        :, 0
    ]:
        if stream not in payload_of or payloads[payload_of[stream]] == _PLAIN_STREAM:
            programs[wrappers.program_of(layout, stream)].append(stream)
    # The rest are read as the busiest is, until a scan shows them to differ.
    for names in islice(programs.values(), MAX_PROGRAMS):
        own = messages.filter(streams.is_in(names))
        choose = _wrapped_payload if layout.wraps else _payload_of_syslog
        if (payload := choose(own, payloads)) is not None:
            payloads += [] if payload in payloads else [payload]
            payload_of |= dict.fromkeys(names, payloads.index(payload))
    # Any stream not seen yet is likeliest to be like the busiest, or under syslog to be JSON.
    usual = (n for n, payload in enumerate(payloads) if layout.wraps or payload.syntax == "json")
    if (position := next(usual, None)) is not None:
        payload_of.setdefault("", position)
    if not payloads:
        return layout
    return replace(streamed, payloads=tuple(payloads), payload_of=payload_of)


def _wrapped_payload(messages: pl.Series, known: Sequence[Layout]) -> Layout:
    few = thinned(messages.to_list())
    if len(few) < 10 or len(known) >= MAX_PAYLOADS:
        # A few lines show less of a format than another stream in the same one does.
        for payload in known:
            if payload != _PLAIN_STREAM and _reads(payload, pl.Series(few, dtype=pl.String)):
                return payload
    found = recognition.of_a_program(few) if len(known) < MAX_PAYLOADS else PLAIN
    if found.is_keyed:
        return structured.with_keys(found, few)
    return _PLAIN_STREAM if found == PLAIN else _completed(found, messages)


def _reads(layout: Layout, lines: pl.Series) -> bool:
    """Whether some of the lines start this format, and it finds a level in each that does."""
    headers = lines.filter(starts(layout, lines))
    return len(headers) > 0 and not parse(layout, headers, ["level"])["level"].has_nulls()


def _payload_of_syslog(messages: pl.Series, known: Sequence[Layout]) -> Layout | None:
    """Only for a program whose messages plainly have a header, or keys, of their own."""
    if len(known) >= MAX_PAYLOADS or not messages.str.contains(rf"^\{{|^\w+=|{HEADER_LIKE}").any():
        return None
    few = thinned(messages.to_list())
    if keyed := structured.json_lines(few) or structured.logfmt(few):
        return structured.with_keys(replace(keyed, loose=True), few)
    if messages.str.contains(HEADER_LIKE).sum() < len(few) / 4:
        return None
    found = _second_format(messages.filter(messages.str.contains(HEADER_LIKE)))
    return found if found and "level" in found.keys else None


def _messages_by_payload(layout: Layout, lines: pl.Series) -> list[pl.Series]:
    if not layout.payloads:
        return []
    messages, streams = _messages(layout, lines)
    positions = payload_positions(layout, streams)
    return [messages.filter(positions == position) for position in range(len(layout.payloads))]


def _messages(layout: Layout, lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The messages, with the pieces of each joined, and their streams, one after another."""
    lines = lines.filter(starts(layout, lines)) if layout.has_streams else records_in(layout, lines)
    messages, streams = unwrapped(layout, lines)
    is_cut = lines.str.contains(layout.unfinished) if layout.unfinished else False
    frame = pl.DataFrame({"text": messages, "stream": streams}).with_columns(is_cut=is_cut)
    frame = frame.sort("stream", maintain_order=True)
    if frame["is_cut"].any():
        whole = (~pl.col("is_cut")).shift(fill_value=True).cum_sum()
        pieces = frame.group_by("stream", whole, maintain_order=True).agg("text")
        frame = pieces.with_columns(pl.col("text").list.join(""))
    return frame["text"], frame["stream"]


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
