"""Choosing a layout from a sample."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import polars as pl
from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.formats import (
    fields,
    header,
    known,
    levels,
    options,
    structured,
    time_detection,
)
from ipyrlm.sources.logs.formats.layout import STANDARD, Layout
from ipyrlm.sources.logs.formats.line_parser import (
    CONTAINERS,
    parse,
    record_starts,
    texts_of,
    typed,
)
from ipyrlm.sources.logs.formats.regexes import capturing, for_python, groups

_PLAIN = Layout("plain text")
_LINES = 300  # Enough to judge a header by; dates and levels are judged on the whole sample.
_HEADER_CHARS = 400
_JSON_CHARS = 1_000_000
_VALUES = 15_000  # Of all fields together, to judge their types by.
_LINE_CHARS = 20_000
_LEVEL_GROUP = re.compile(r"\(\?P<level>[^()]*\)")


def detect(
    sample: Sequence[str],
    *,
    format: str | None = None,
    tz: str | None = None,
    year: int | None = None,
    modified: datetime | None = None,
) -> Layout:
    """How a log is written, judging by its first lines and then by runs of later ones."""
    tz = options.zone(tz)
    options.check_year(year)
    lines = [line[:_LINE_CHARS] for line in sample if line.strip()]
    few = _thinned(lines)
    layout = _recognise(few) if format is None else _from_format_option(format, few)
    if layout.syntax == "json":
        # Look at more lines, so that rare keys become columns too.
        layout = structured.json_lines(lines[:: sum(map(len, lines)) // _JSON_CHARS + 1]) or layout
    series = pl.Series(lines, dtype=pl.String)
    layout = _with_time_format(_completed(layout, series), series, tz, year, modified)
    return replace(layout, assumptions=layout.assumptions + _json_warnings(layout, series))


def _thinned(lines: list[str]) -> list[str]:
    """The first lines and a spread of the rest, without indented ones, which have no header."""
    unindented = [line for line in lines if not line.startswith(("\t", "  "))]
    lines = unindented if len(unindented) > len(lines) / 200 else lines
    return lines[:25] + lines[25 :: len(lines) // _LINES + 1]


def _recognise(lines: list[str]) -> Layout:
    if not lines:
        return _PLAIN
    finders = (structured.json_lines, _well_known, structured.table, structured.logfmt, _inferred)
    return next((layout for find in finders if (layout := find(lines))), _PLAIN)


def _well_known(lines: Sequence[str], name: str | None = None) -> Layout | None:
    heads = [line[:_HEADER_CHARS] for line in lines]

    def matches(layout: Layout) -> int:
        return sum(map(bool, map(for_python(layout.pieces[0]).match, heads)))

    best = max((f for f in known.FORMATS if name in (None, f.name)), key=matches)
    if matches(best) >= len(lines) * (0.5 if name is None else 0) and matches(best):
        return best
    # Stack traces may outnumber the records, but then the other lines share no header.
    if matches(best) <= len(lines) / 20:
        return None
    rival = header.infer([head for head in heads if not for_python(best.pieces[0]).match(head)])
    return best if not rival or (best.two_lines and "<time>" not in rival.pieces[0]) else None


def _inferred(lines: Sequence[str]) -> Layout | None:
    return header.infer([line[:_HEADER_CHARS] for line in lines])


def _from_format_option(format: str, lines: list[str]) -> Layout:
    finders: dict[str, Callable[[list[str]], Layout | None]] = {
        layout.name: lambda lines: _well_known(lines, name) for layout in known.FORMATS
    }
    finders |= {
        "syslog": lambda lines: _well_known(lines, "syslog") or _inferred(lines),
        "log4j": _inferred,
        "python": lambda lines: _well_known(lines, "python") or _inferred(lines),
        "json": lambda lines: structured.json_lines([x for x in lines if x.endswith("}")]),
        "docker": structured.json_lines,
        "logfmt": structured.logfmt,
        "csv": lambda lines: (
            structured.table(lines, ",;") or structured.table(lines, ",;", trusted=True)
        ),
        "tsv": lambda lines: structured.table(lines, "\t", trusted=True),
        "w3c": lambda lines: structured.table(lines, ""),
        "plain": lambda lines: _PLAIN,
    }
    name = options.format_name(format, finders)
    layout = (finders[name](lines) if lines else _PLAIN) if name else options.own_pattern(format)
    if layout and (name or not lines or record_starts(layout, pl.Series(lines)).any()):
        return layout
    raise SourceError(
        f"format={format!r} fits none of the log's first lines, such as {lines[0][:200]!r}. "
        "Correct it, or leave it out to have the format detected."
    )


def _completed(layout: Layout, lines: pl.Series, nested: bool = False) -> Layout:
    """The layout with what the sample's records say about its fields, levels and payload."""
    if layout.pieces:
        keys = {group: (group,) for group in groups("".join(layout.pieces))}
        layout = replace(layout, keys=keys, start="^" + capturing(layout.pieces[0]))
    records = lines.filter(record_starts(layout, lines))
    many = records.gather_every(len(records) * len(layout.keys) // _VALUES + 1)
    fields = {name: _field_type(layout, many, name) for name in layout.keys if name not in STANDARD}
    layout = replace(layout, fields={name: kind for name, kind in fields.items() if kind})
    if layout.syntax == "header" and "level" in layout.keys:
        layout = _with_fast_levels(layout, records.str.head(_HEADER_CHARS))
    if layout.syntax == "pattern" and "level" in layout.keys:
        layout = replace(layout, levels=levels.scale("", texts_of(layout, records, "level")))
    if "message" in layout.keys and not (layout.syntax == "pattern" or nested or layout.two_lines):
        few = records.gather_every(len(records) // _LINES + 1)
        layout = _with_payload(layout, records if layout.name in CONTAINERS else few)
    return layout


def _with_fast_levels(layout: Layout, records: pl.Series) -> Layout:
    """The layout with a cheaper way to read most lines' level, if the sample shows one.

    Capturing a group costs several times as much as a slice or a test for a match. The other lines
    are still read by capturing.
    """
    last = next(index for index, piece in enumerate(layout.pieces) if "<level>" in piece)
    pieces = layout.pieces[: last + 1]
    pattern = for_python("".join(pieces))
    lines = records.gather_every(len(records) // 1000 + 1)
    found = [match for line in lines if (match := pattern.match(line)) and match["level"]]
    if not found or layout.levels:
        return layout
    at, windows = _level_windows(found, len(lines))
    if windows:
        return replace(layout, level_at=at, level_windows=windows)
    return replace(layout, usual_level=_usual_level(pieces, found))


def _level_windows(found: list[re.Match[str]], lines: int) -> tuple[int, dict[str, str]]:
    """If the level is mostly at one position: where, and each level with the text around it."""
    start, _ = Counter(match.start("level") for match in found).most_common(1)[0]
    found = [match for match in found if abs(match.start("level") - start) <= 1]
    at = max(start - 1, 0)
    width = start - at + min(len(match["level"]) for match in found) + 1
    meanings = defaultdict(set)
    for match in found:
        meanings[match.string[at : at + width]].add(levels.NAMES.get(match["level"].lower()))
    windows = {
        text: level
        for text, (level, *others) in meanings.items()
        if level and not others and len(text) == width
    }
    # Levels missing from the sample are taken to be written like the others of their length.
    for text, level in list(windows.items()):
        if level in text:
            alike = (other for other in set(levels.NAMES.values()) if len(other) == len(level))
            windows |= {text.replace(level, other): other for other in sorted(alike)}
    # A one-letter level could match by chance, so its position must be the same in every line.
    steady = len(found) >= lines * (0.95 if width > 4 else 1)
    return at, windows if steady and len(windows) < 50 else {}


def _usual_level(pieces: tuple[str, ...], found: list[re.Match[str]]) -> tuple[str, str] | None:
    """A pattern for the whole headers that have the commonest level, and that level."""
    word, _ = Counter(match["level"] for match in found).most_common(1)[0]
    whole = "".join(piece[:-1] if piece.endswith(")?") else piece for piece in pieces)
    pattern, placed = _LEVEL_GROUP.subn(word, whole)
    level = levels.NAMES.get(word.lower())
    # After a gap of any length, the word could be found in the message.
    return ("^" + capturing(pattern), level) if level and placed and ".*?" not in whole else None


def _field_type(layout: Layout, records: pl.Series, name: str) -> str | None:
    """A field's type, or None for an optional part of a header that this log does not use."""
    if layout.syntax == "json":
        return layout.fields[name]
    values = texts_of(layout, records, name).drop_nulls()
    values = values.filter(values != "")
    if values.is_empty():
        return None if layout.syntax == "header" else "VARCHAR"
    # Leading zeros and twenty digits mark identifiers, which a number would damage.
    if values.str.contains(r"^(?:0[0-9]|\+|[0-9]{19}|(?i:nan|inf))|[0-9][eE][0-9]").any():
        return "VARCHAR"
    kinds = ("BIGINT", "DOUBLE", "BOOLEAN")
    return next((kind for kind in kinds if not typed(values, kind).has_nulls()), "VARCHAR")


def _with_payload(layout: Layout, records: pl.Series) -> Layout:
    """The layout with that of its messages, if they are log lines themselves."""
    messages = texts_of(layout, records, "message").drop_nulls()
    lines = _thinned([message for message in messages if message.strip()])
    if layout.name in CONTAINERS:
        inner: Layout | None = _recognise(lines)
    else:
        inner = structured.json_lines(lines) or structured.logfmt(lines)
    if inner is None or inner is _PLAIN:
        return layout
    inner = _completed(inner, messages, nested=True)
    taken = {name.lower() for name in layout.keys}
    fields = {name: kind for name, kind in inner.fields.items() if name.lower() not in taken}
    return replace(layout, payload=inner, fields=layout.fields | fields)


def _with_time_format(
    layout: Layout, lines: pl.Series, tz: str | None, year: int | None, modified: datetime | None
) -> Layout:
    records = lines.filter(record_starts(layout, lines))
    records = pl.concat([records.gather_every(len(records) // 1000 + 1), records.tail(1)])
    texts = texts_of(layout, records, "time").drop_nulls().str.head(80).to_list()
    time_format, notes = time_detection.detect_time_format(
        texts, tz, year, _last_unix_time(layout, records) or modified
    )
    if texts and not time_format:
        notes.append(f"Times such as {texts[0]!r} are in no known form, so time is null.")
    zone = time_format.zone if time_format else tz
    return replace(
        layout, time_format=time_format, zone=zone, assumptions=(*layout.assumptions, *notes)
    )


def _last_unix_time(layout: Layout, records: pl.Series) -> datetime | None:
    """When the last record was written, if a field of the header holds Unix time."""
    if layout.syntax != "header":
        return None
    numbers = [name for name, kind in layout.fields.items() if kind == "BIGINT"]
    for column in parse(layout, records, numbers):
        seconds = column.drop_nulls()
        if len(seconds) and seconds.is_between(9e8, 2e9).all():
            return datetime.fromtimestamp(seconds[-1], UTC)
    return None


def _json_warnings(layout: Layout, lines: pl.Series) -> tuple[str, ...]:
    if layout.syntax != "json":
        document = len(lines) > 1 and lines[0].strip() in ("[", "{", "[{")
        advice = "This is indented JSON, not JSON Lines. For columns, rewrite it with jq -c '.[]'."
        return (advice,) if document else ()
    others = len(lines) - int(fields.read(layout, lines, "$").str.starts_with("{").sum())
    outcome = "below the first record, each is a record with its text as the message"
    return (
        (f"{others:,} of {len(lines):,} sampled lines are not JSON objects: {outcome}.",)
        if others
        else ()
    )
