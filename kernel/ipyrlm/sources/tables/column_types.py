"""A column of text gets a type only if every value in it has that type, and can be read one way.

DuckDB's own guess is not used: it reads 0x1F as 31, rounds long numbers, and picks an order for the
day and the month. Whatever is in doubt stays text, exactly as it was written.
A placeholder such as N/A has no say in the type, and is null in a column that gets one.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from msgspec import Struct

from ipyrlm.core.text import one_line
from ipyrlm.sources.database import Database, literal, quoted
from ipyrlm.sources.spellings import COMMA, INTEGER, PLACEHOLDER, POINT, THOUSANDS
from ipyrlm.sources.words import parts

_FIRST_ROWS = 1_000


class Spelling(NamedTuple):
    """One way to write the values of a type."""

    type: str
    pattern: str
    value: str = "{}"
    """SQL from the text to something that can be cast to the type."""
    rival: str = ""
    """Another spelling, which reads some of the same texts as other values."""

    def read(self, column: str) -> str:
        return f"TRY_CAST({self.value.format(f'trim({column})')} AS {self.type})"

    def fits(self, column: str) -> str:
        matches = f"regexp_full_match(trim({column}), {literal(self.pattern)})"
        return f"if({matches}, {self.read(column)} IS NOT NULL, false)"


def _dates(kind: str, pattern: str, times: Sequence[str]) -> dict[str, Spelling]:
    def in_order(order: str, rival: str) -> Spelling:
        formats = [f"{order}/%Y{time}" for time in times]
        value = f"try_strptime(regexp_replace({{}}, '[-.]', '/', 'g'), {formats})"
        return Spelling(kind, r"\d\d?[-./]\d\d?[-./]\d{4}" + pattern, value, f"{kind} {rival}")

    return {
        f"{kind} day first": in_order("%d/%m", "month first"),
        f"{kind} month first": in_order("%m/%d", "day first"),
    }


_WITH_UNIT = "with a unit"
_ISO_DATE = r"\d{4}[-/]\d\d[-/]\d\d"
_ISO_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_SPELLINGS = {
    "integer": Spelling("BIGINT", INTEGER),
    "point": Spelling("DOUBLE", POINT),
    "thousands": Spelling("DOUBLE", THOUSANDS, "replace({}, ',', '')", "comma"),
    "comma": Spelling("DOUBLE", COMMA, "replace(replace({}, '.', ''), ',', '.')", "thousands"),
    "boolean": Spelling("BOOLEAN", "(?i)true|false"),
    "date": Spelling("DATE", _ISO_DATE),
    "time": Spelling("TIMESTAMP", f"{_ISO_DATE}({_ISO_TIME})?"),
    "zoned": Spelling("TIMESTAMPTZ", rf"{_ISO_DATE}{_ISO_TIME}(Z| UTC|[-+]\d\d(:?\d\d)?)"),
    **_dates("DATE", "", [""]),
    **_dates(
        "TIMESTAMP",
        r"( \d\d?:\d\d(:\d\d)?( [AP]M)?)?",
        ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"],
    ),
    "month by name": Spelling(
        "DATE",
        r"(\d\d?[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?,?)[- ]\d{4}",
        "try_strptime(regexp_replace({}, ',? |-', ' ', 'g'), "
        "['%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y'])",
    ),
    # Only so that the card can warn of it: a number would lose the unit.
    _WITH_UNIT: Spelling("VARCHAR", r"[-+(]?(\p{Sc} ?-?\d[\d,. ]*|\d[\d,. ]*\p{Zs}?[%\p{Sc}])\)?"),
}
"""The first that fits a whole column is taken."""


class Profile(Struct, frozen=True):
    """How one file writes a column that has some values."""

    example: str | None
    """None if it has only placeholders, which fit every spelling."""
    misfits: dict[str, str | None]
    """For each spelling that most of its values have: a value that does not have it."""
    placeholders: dict[str, int] = {}
    """How many times it has each."""

    def as_strings(self) -> "Profile":
        """JSON's strings may be times, which it has no other way to write, but nothing else."""
        if self.example is None:
            return self
        times = {
            name: misfit
            for name, misfit in self.misfits.items()
            if _SPELLINGS[name].type.startswith(("DATE", "TIME"))
        }
        return Profile(self.example, times, self.placeholders)


def profile(database: Database, table: str, columns: Sequence[str]) -> dict[str, Profile]:
    """The profile of each of these columns of text that has any values."""
    if not columns:
        return {}
    every = list(range(len(columns)))
    numbered = ", ".join(f'{quoted(name)} AS "{n}"' for n, name in enumerate(columns))
    rows = f"SELECT {numbered} FROM {table}"
    found = _survey(database, f"{rows} LIMIT {_FIRST_ROWS}", dict.fromkeys(_SPELLINGS, every))
    if database.fetch(f"SELECT count(*) FROM {table}").item() > _FIRST_ROWS:
        # The first rows only rule spellings out, which spares trying each on the whole file.
        likely = {
            name: [n for n in every if n not in found or name in found[n].misfits]
            for name in _SPELLINGS
        }
        found = _survey(database, rows, likely)
    return {columns[position]: each for position, each in found.items()}


def _survey(database: Database, rows: str, tried: Mapping[str, list[int]]) -> dict[int, Profile]:
    """`tried` gives the positions of the columns in which each spelling is looked for."""
    fits = ", ".join(
        f"""if(position IN {tried[name]}::INTEGER[] AND NOT missing, {spelling.fits("cell")}, NULL)
            AS {quoted(name)}"""
        for name, spelling in _SPELLINGS.items()
    )
    misfits = ", ".join(
        f"avg({fit}::INTEGER) >= 0.5, left(min(cell) FILTER (NOT {fit}), 80)"
        for fit in map(quoted, _SPELLINGS)
    )
    found = database.fetch(
        f"""WITH cells AS (
                SELECT name::INTEGER AS position, cell, {_is_placeholder("cell")} AS missing
                FROM ({rows}) UNPIVOT (cell FOR name IN (COLUMNS(*)))
                WHERE regexp_matches(cell, '[^ ]')
            )
            SELECT position, left(min(cell) FILTER (NOT missing), 80),
                to_json(histogram(trim(cell)) FILTER (missing))::VARCHAR, {misfits}
            FROM (SELECT *, {fits} FROM cells) GROUP BY position"""
    )
    return {
        position: Profile(
            example,
            dict.fromkeys(_SPELLINGS)
            if example is None
            else dict(compress(zip(_SPELLINGS, rest[1::2], strict=True), rest[::2])),
            json.loads(placeholders or "{}"),
        )
        for position, example, placeholders, *rest in found.iter_rows()
    }


def _is_placeholder(cell: str) -> str:
    return f"regexp_full_match({cell}, {literal(f' *{PLACEHOLDER} *')})"


def choose(column: str, profiles: Sequence[Profile]) -> tuple[str | None, str | None]:
    """The spelling that the column has in all of its files, and a note if it nearly has one."""
    profiles = [each for each in profiles if each.example is not None]
    shared = [name for name in _SPELLINGS if all(name in each.misfits for each in profiles)]
    misfits = {
        name: next(filter(None, (p.misfits[name] for p in profiles)), None) for name in shared
    }
    fitting = [name for name in shared if misfits[name] is None and name != _WITH_UNIT]
    if not profiles or not shared:
        return None, None
    stays = f"The column {one_line(column, 60)!r} is text, since"
    if shared[0] == _WITH_UNIT:
        return (
            None,
            f"{stays} its numbers have a unit, such as $ or %. Remove that to compare them.",
        )
    if not fitting:
        nearest = "point" if "point" in shared else shared[0]
        kind = _SPELLINGS[nearest].type
        return (
            None,
            f"{stays} a {kind} would lose {misfits[nearest]!r}. TRY_CAST makes that null.",
        )
    if _SPELLINGS[fitting[0]].rival in fitting:
        how = "replace()" if _SPELLINGS[fitting[0]].type == "DOUBLE" else "strptime()"
        example = profiles[0].example
        return None, f"{stays} values such as {example!r} can be read two ways. Convert with {how}."
    if fitting[0] == "point" and _names_a_version(column):
        return None, f"{stays} the version 3.10 is not 3.1."
    if fitting[0] == "point" and "comma" in fitting:
        return "point", f"In {one_line(column, 60)!r}, a point marks decimals, not thousands."
    return fitting[0], None


def _names_a_version(column: str) -> bool:
    """By its last word, so `appVersion` does, and `conversion` and `release_fee` do not."""
    return any(word.lower() in ("version", "release") for word in parts(column)[-1:])


def placeholders_in(profiles: Sequence[Profile]) -> str | None:
    """Such as "3 ('N/A', '-')": how many a column has in all of its files, and the commonest."""
    counts = sum((Counter(each.placeholders) for each in profiles), Counter[str]())
    shown = [repr(text) for text, _ in counts.most_common(3)] + ["…"] * (len(counts) > 3)
    return f"{counts.total():,} ({', '.join(shown)})" if counts else None


def nulled_note(nulled: Mapping[str, str]) -> str:
    """One sentence, from what `placeholders_in` gave for each of some columns."""
    columns = "; ".join(f"{one_line(name, 60)!r} has {found}" for name, found in nulled.items())
    return f"The table's placeholders are read as null: {columns}."


def typed(column: str, spelling: str | None, *, has_placeholders: bool) -> str:
    """SQL for the values of a column that `choose` gave this spelling."""
    if spelling is None:
        return column
    value = _SPELLINGS[spelling].read(column)
    # A cast would keep NaN and infinity, and one of those spoils every sum.
    return f"if({_is_placeholder(column)}, NULL, {value})" if has_placeholders else value
