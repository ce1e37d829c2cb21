"""How one log is written: what `detect` found, as plain data that can be sent as JSON.

A child reads a layout as it starts, so this module must not import Polars.
"""

from collections.abc import Iterable
from typing import Literal

import msgspec

STANDARD = ("time", "level", "component", "message")
RESERVED = frozenset({"file", "line", "end_line", "template", "text", *STANDARD})
MAX_FIELDS = 100

Syntax = Literal["header", "pattern", "json", "logfmt", "table"]


class TimeFormat(msgspec.Struct, frozen=True):
    """How to turn the text of a timestamp into a time."""

    pattern: str
    """A regular expression whose groups are named after strftime's letters, or `epoch`."""
    zone: str | None = None
    """The zone into which times that carry an offset are converted."""
    year: int = 1970
    pivot: tuple[int, int] = (1, 1)
    """A month and a day. Dates with no year fall in the twelve months from that day of `year`."""


class Layout(msgspec.Struct, frozen=True):
    name: str
    fields: dict[str, str] = {}
    """The extra columns, and their DuckDB types."""
    assumptions: tuple[str, ...] = ()
    zone: str | None = None
    """An IANA name or an offset such as +02:00; None when neither the log nor the user says."""

    syntax: Syntax = "header"
    keys: dict[str, tuple[str, ...]] = {}
    """Where to find each column (by group, JSON path, key or position). The first match wins."""
    start: str = r"\S"
    """Matches the lines that begin a record."""
    pieces: tuple[str, ...] = ()
    """The header's regular expression, in pieces. Reading a column needs no piece after its own."""
    two_lines: bool = False
    """Whether the header runs on into a record's second line, which is then parsed with it."""
    delimiter: str = ""
    heading: str | None = None
    """The line that names a table's columns."""
    time_format: TimeFormat | None = None
    levels: dict[str, str] = {}
    """This log's own spellings of levels, beyond the usual ones."""
    payload: "Layout | None" = None
    """The layout of the message, when that is a log line in its own right."""

    # The rest serve only to read times and levels faster.
    time_at: int | None = None
    """The position of the timestamp, when it is the same in every line."""
    level_at: int = 0
    level_windows: dict[str, str] = {}
    """The level of a line that has this text at `level_at`. The texts are all of one width."""
    usual_level: tuple[str, str] | None = None
    """A pattern that only lines of the commonest level match, and that level."""


def field_names(wanted: Iterable[str]) -> list[str]:
    """Column names that need no quotes in SQL and differ, even ignoring case, from all others."""
    taken = set(RESERVED)
    names = []
    for text in wanted:
        base = "".join(c if c.isalnum() else "_" for c in text).strip("_") or "field"
        base = f"field_{base}" if base[0].isdigit() else base
        name, copy = base, 1
        while name.lower() in taken:
            copy += 1
            name = f"{base}_{copy}"
        taken.add(name.lower())
        names.append(name)
    return names
