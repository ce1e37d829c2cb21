"""How one log is written: what `detect` found, as plain data that can be sent as JSON.

A child reads a layout as it starts, so this module must not import Polars.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

STANDARD = ("time", "level", "component", "message")
RESERVED = frozenset({"file", "line", "end_line", "template", "text", *STANDARD})
WHOLE_RECORD = 0
"""As `header_lines`: all of a record's lines are parsed."""
UNKNOWN = ""
"""The type of a field of which no value has been seen."""

Syntax = Literal["header", "pattern", "json", "logfmt", "table"]


class Hints(msgspec.Struct, frozen=True):
    """What is known of a log apart from its lines: from the user, or from its other files."""

    format: str | None = None
    tz: str | None = None
    year: int | None = None
    dayfirst: bool | None = None
    modified: datetime | None = None
    named_as_table: bool = False


class Calendar(msgspec.Struct, frozen=True):
    """The days on which times fall that have no year, or no date at all."""

    first_day: date
    """A date with no year falls in the twelve months from this day, and a bare time on it."""
    written_by: date
    notes: tuple[str, ...] = ()


class TimeFormat(msgspec.Struct, frozen=True):
    """How to turn the text of a timestamp into a time."""

    pattern: str
    """A regular expression whose groups are named after strftime's letters, or `epoch`."""
    zone: str | None = None
    """The zone into which times that carry an offset are converted."""
    calendar: Calendar | None = None
    dayfirst: bool | None = None
    """For a date in numbers, whether the day is read before the month."""
    order_is_guessed: bool = False
    notes: tuple[str, ...] = ()

    @property
    def has_date(self) -> bool:
        return self.calendar is None or "<d>" in self.pattern


class Layout(msgspec.Struct, frozen=True):
    """One format. A log's layout is a tree of them: see `layers`."""

    name: str
    fields: dict[str, str] = {}
    """The further columns, and the DuckDB types that the lines seen so far suggest."""
    unlisted: tuple[str, ...] = ()
    """The fields that a query may name, but that the card and `SELECT *` leave out."""
    assumptions: tuple[str, ...] = ()
    may_lack_keys: bool = False
    """Whether the records had too many sets of keys for all to be looked at."""
    level_doubt: str = ""
    """A sentence on why the log's levels are not read."""

    syntax: Syntax = "header"
    keys: dict[str, tuple[str, ...]] = {}
    """Where to find each column (by group, JSON pointer, key or position). The first match wins."""
    clock: str | None = None
    """The key of the time of day, if that of `time` has only the date."""
    path_key: str | None = None
    """The key of the request's path, from which `route` is made for a record that has none."""
    trailer: str | None = None
    """The header's group that may hold `key=value` pairs. The key of such a pair ends in `=`."""
    pieces: tuple[str, ...] = ()
    """The header's regular expression, in pieces. Reading a column needs no piece after its own."""
    delimiter: str = ""
    heading: tuple[str, ...] = ()
    """The names of a table's columns."""
    decimal_comma: bool = False
    time_formats: tuple[TimeFormat, ...] = ()
    """The first that reads a timestamp wins."""
    levels: dict[str, str] = {}
    """This log's own spellings of levels, beyond the usual ones."""
    default_level: str | None = None

    start: str = r"\S"
    """Matches the lines that begin a record."""
    loose: bool = False
    """Whether any other line is a record too, and not the rest of the one above."""
    unfinished: str | None = None
    """Matches the lines that the next line continues, whatever that looks like."""
    skip: str | None = None
    """Matches the lines that are in no record, such as a table's heading."""
    header_lines: int = 1
    """How many of a record's lines are parsed."""

    other: "Layout | None" = None
    """The format of the lines that are not in this one."""
    payloads: "tuple[Layout, ...]" = ()
    """The formats of the messages that are log lines in their own right."""
    stream: tuple[str, ...] = ()
    """The columns that tell which program wrote a line."""
    payload_of: dict[str, int] = {}
    """For each stream, the position of its payload. The empty name stands for any other stream."""
    wraps: bool = False
    """Whether this is only what a collector put before each line, as in a container's log."""

    # The rest serve only to read times and levels faster.
    time_at: int | None = None
    """The position of the timestamp, when it is the same in every line."""
    time_mark: str = ""
    """Otherwise a character that is first found just before the timestamp, if there is one."""
    level_at: int = 0
    level_windows: dict[str, str] = {}
    """The level of a line that has this text at `level_at`. The texts are all of one width."""
    usual_level: tuple[str, str] | None = None
    """A pattern that only lines of the commonest level match, and that level."""

    @property
    def is_structured(self) -> bool:
        """Whether each line names all of its own fields, the standard ones too."""
        return self.syntax in ("json", "logfmt") and not self.wraps

    @property
    def is_keyed(self) -> bool:
        """Whether lines have been seen to name fields, so that any line may bring a new one."""
        pairs = (name for name, keys in self.keys.items() if keys[0].endswith("="))
        return self.is_structured or bool(self.trailer and {*pairs} - {"route"})

    @property
    def has_streams(self) -> bool:
        """Whether every line has this header, even one that continues a payload's record."""
        return self.wraps or bool(self.stream)

    @property
    def zone(self) -> str | None:
        """An IANA name or an offset such as +02:00; None when neither the log nor the user says."""
        return next((form.zone for form in self.all_time_formats() if form.zone), None)

    @property
    def spans_lines(self) -> bool:
        """Whether parsing a record may need more than its first line."""
        return any(layer.header_lines != 1 or layer.unfinished for layer in self.layers())

    def alternatives(self) -> "list[Layout]":
        return [self, *(self.other.alternatives() if self.other else ())]

    def layers(self) -> "Iterator[Layout]":
        """This format, those inside it, and those of the log's other lines."""
        for layout in self.alternatives():
            yield layout
            for payload in layout.payloads:
                yield from payload.layers()

    def all_keys(self) -> set[str]:
        return {key for keys in self.keys.values() for key in keys}

    def all_time_formats(self) -> list[TimeFormat]:
        return [form for layer in self.layers() for form in layer.time_formats]

    def columns(self, *, unlisted: bool = False) -> dict[str, str]:
        """The fields of all the layers. Of two whose names are alike, the first is meant."""
        found: dict[str, tuple[str, str]] = {}
        for layer in self.layers():
            for name, kind in layer.fields.items():
                if unlisted or name not in layer.unlisted:
                    found.setdefault(name.lower(), (name, kind))
        return dict(found.values())

    def notes(self) -> list[str]:
        """All that was assumed."""
        notes: list[str] = []
        is_mixed = len({layer.name for layer in self.layers() if layer.time_formats}) > 1
        for layer in self.layers():
            notes += [*layer.assumptions, layer.level_doubt]
            for form in layer.time_formats:
                about_times = [*form.notes, *(form.calendar.notes if form.calendar else ())]
                notes += [f"({layer.name}) {note}" if is_mixed else note for note in about_times]
        return list(dict.fromkeys(filter(None, notes)))

    def retimed(self, change: Callable[[TimeFormat], TimeFormat | None]) -> "Layout":
        """With each time format of each layer changed, or dropped if `change` gives None."""
        return replace(
            self,
            time_formats=tuple(filter(None, map(change, self.time_formats))),
            payloads=tuple(payload.retimed(change) for payload in self.payloads),
            other=self.other and self.other.retimed(change),
        )


def chained(formats: Sequence[Layout]) -> Layout:
    """The layout whose `alternatives` are these."""
    first, *others = formats
    return replace(first, other=chained(others) if others else None)


def field_names(wanted: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Column names that need no quotes in SQL and differ, even ignoring case, from all others."""
    used = {*RESERVED, *map(str.lower, taken)}
    names = []
    for text in wanted:
        base = "".join(c if c.isalnum() else "_" for c in text).strip("_") or "field"
        base = f"field_{base}" if base[0].isdigit() else base
        name, copy = base, 1
        while name.lower() in used:
            copy += 1
            name = f"{base}_{copy}"
        used.add(name.lower())
        names.append(name)
    return names
