"""A column of text gets a type only if every value in it has that type, and can be read one way.

DuckDB's own guess is not used: it reads 0x1F as 31, rounds long numbers, and picks an order for the
day and the month. Whatever is in doubt stays text, exactly as it was written.
"""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from msgspec import Struct

from ipyrlm.core.text import one_line
from ipyrlm.sources.database import Database, literal, quoted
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


# A leading zero marks a code, such as a zip code. A double holds 15 digits exactly.
_WHOLE = r"(0|[1-9]\d{0,14})"
_ISO_DATE = r"\d{4}[-/]\d\d[-/]\d\d"
_ISO_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_SPELLINGS = {
    "integer": Spelling("BIGINT", r"-?(0|[1-9]\d*)"),
    "point": Spelling("DOUBLE", rf"-?({_WHOLE}(\.\d+)?|\.\d+|\d(\.\d+)?[eE][-+]?\d\d?)"),
    "thousands": Spelling(
        "DOUBLE",
        rf"-?({_WHOLE}|[1-9]\d{{0,2}}(,\d{{3}}){{1,4}})(\.\d+)?",
        "replace({}, ',', '')",
        "comma",
    ),
    "comma": Spelling(
        "DOUBLE",
        rf"-?({_WHOLE}|[1-9]\d{{0,2}}(\.\d{{3}}){{1,4}})(,\d+)?",
        "replace(replace({}, '.', ''), ',', '.')",
        "thousands",
    ),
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
}
"""The first that fits a whole column is taken."""


class Profile(Struct, frozen=True):
    """How one file writes a column that has some values."""

    example: str
    misfits: dict[str, str | None]
    """For each spelling that most of its values have: a value that does not have it."""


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
        f"if(position IN {tried[name]}::INTEGER[], {spelling.fits('cell')}, NULL) AS {quoted(name)}"
        for name, spelling in _SPELLINGS.items()
    )
    misfits = ", ".join(
        f"avg({fit}::INTEGER) >= 0.5, left(min(cell) FILTER (NOT {fit}), 80)"
        for fit in map(quoted, _SPELLINGS)
    )
    found = database.fetch(
        f"""WITH cells AS (
                SELECT name::INTEGER AS position, cell
                FROM ({rows}) UNPIVOT (cell FOR name IN (COLUMNS(*)))
                WHERE regexp_matches(cell, '[^ ]')
            )
            SELECT position, left(min(cell), 80), {misfits}
            FROM (SELECT *, {fits} FROM cells) GROUP BY position"""
    )
    return {
        position: Profile(
            example, dict(compress(zip(_SPELLINGS, rest[1::2], strict=True), rest[::2]))
        )
        for position, example, *rest in found.iter_rows()
    }


def choose(column: str, profiles: Sequence[Profile]) -> tuple[str | None, str | None]:
    """The spelling that the column has in all of its files, and a note if it nearly has one."""
    shared = [name for name in _SPELLINGS if all(name in each.misfits for each in profiles)]
    misfits = {
        name: next(filter(None, (p.misfits[name] for p in profiles)), None) for name in shared
    }
    fitting = [name for name in shared if misfits[name] is None]
    if not profiles or not shared:
        return None, None
    stays = f"The column {one_line(column, 60)!r} is text, since"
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


def typed(column: str, spelling: str | None) -> str:
    """SQL for the values of a column that `choose` gave this spelling."""
    return column if spelling is None else _SPELLINGS[spelling].read(column)
