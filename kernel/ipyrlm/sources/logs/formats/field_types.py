"""A field is read as text, and gets its type once all of its values have been counted."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import polars as pl
from msgspec import Struct

from ipyrlm.core.text import counted, one_line
from ipyrlm.sources import spellings
from ipyrlm.sources.logs.formats.layout import UNKNOWN, Layout

TOLERATED = 0.01
"""The share of other values up to which a field that began as numbers stays numbers."""

_EMPTY = "empty"
_SPACES = " \xa0\u202f\u2019"  # The last is the Swiss apostrophe.


class _Spelling(NamedTuple):
    type: str
    pattern: str
    replacements: tuple[tuple[str, str], ...] = ()


_SPELLINGS = {
    "integer": _Spelling("BIGINT", spellings.INTEGER),
    "point": _Spelling("DOUBLE", spellings.POINT),
    "float": _Spelling("DOUBLE", r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"),
    "thousands": _Spelling("DOUBLE", spellings.THOUSANDS, ((",", ""),)),
    "comma": _Spelling("DOUBLE", spellings.COMMA, ((".", ""), (",", "."))),
    "spaces": _Spelling(
        "DOUBLE",
        f"-?(?:0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}(?:[{_SPACES}][0-9]{{3}}){{1,4}})(?:[.,][0-9]+)?",
        (*((space, "") for space in _SPACES), (",", ".")),
    ),
    "boolean": _Spelling("BOOLEAN", "(?i:true|false)"),
}
"""Of those that fit the most values, the first is taken."""


class Tally(Struct, frozen=True):
    """How a field's values are written. Tallies of parts of a log add up."""

    values: int = 0
    """How many there are, less the placeholders such as N/A."""
    fits: dict[str, int] = {}
    """How many have each spelling, and how many are placeholders."""
    delimiter: str = ""
    decimal_comma: bool = False
    """These are of their table, if they are in one."""
    examples: dict[str, str] = {}
    """For each spelling a value that lacks it, and a placeholder."""

    def __add__(self, other: "Tally") -> "Tally":
        fits = Counter(self.fits) + Counter(other.fits)
        return Tally(
            self.values + other.values,
            dict(fits),
            self.delimiter or other.delimiter,
            self.decimal_comma or other.decimal_comma,
            other.examples | self.examples,
        )


class FieldType(NamedTuple):
    type: str
    spelling: str | None = None
    has_misfits: bool = False
    note: str = ""
    """What a user of the column should know: that values became null, or why it is text."""
    holds_numbers: bool = False
    """Whether it is text only because its numbers were written as strings."""

    def sql(self, column: str) -> str:
        if self.spelling is None:
            return f"{column}::{self.type}"
        spelling, value = _SPELLINGS[self.spelling], column
        for old, new in spelling.replacements:
            value = f"replace({value}, '{old}', '{new}')"
        if self.has_misfits:
            value = f"if(regexp_full_match({column}, '{spelling.pattern}'), {value}, NULL)"
        return f"TRY_CAST({value} AS {self.type})"


def tally(texts: pl.Series, table: Layout | None = None) -> Tally:
    """Only in a `table` may a number have commas or spaces in it."""
    texts = texts.filter(texts != "")
    whole = _matches(texts, spellings.INTEGER) & (texts.str.len_bytes() < 16)
    plain, rest = int(whole.sum()), texts.filter(~whole)
    is_empty = _matches(rest, spellings.PLACEHOLDER)
    empty, rest = rest.filter(is_empty), rest.filter(~is_empty)
    fits, examples = {_EMPTY: len(empty)}, {_EMPTY: empty.first(), "boolean": texts.first()}
    for name, spelling in _SPELLINGS.items():
        fit = _matches(rest, spelling.pattern)
        if spelling.replacements and table is None:
            fit &= False
        elif name in ("comma", "spaces"):
            fit &= _may_be_grouped(rest, table)
        elif name == "integer":
            fit &= rest.cast(pl.Int64, strict=False).is_not_null()
        fits[name] = int(fit.sum()) + plain * (name != "boolean")
        examples[name] = rest.filter(~fit).first() or examples.get(name)
    shown = {name: one_line(str(text), 40) for name, text in examples.items() if text}
    table = table or Layout("")
    return Tally(plain + len(rest), fits, table.delimiter, table.decimal_comma, shown)


def suggested(texts: pl.Series, table: Layout | None = None) -> str:
    """The type for a sample of a field's values."""
    found = tally(texts, table)
    # Nineteen digits mark an identifier.
    if texts.str.contains("^[0-9]{19}").any():
        return "VARCHAR"
    return settled("", [], found).type if found.values else UNKNOWN


def settled(name: str, suggestions: Collection[str], found: Tally) -> FieldType:
    """The type of the field `name`, from what samples suggested and a tally of all its values."""
    suggestions = {*suggestions} - {UNKNOWN}
    if not found.values:
        spelt = [each for each in _SPELLINGS if _SPELLINGS[each].type == widest(suggestions)]
        return _typed(name, spelt[0], found) if spelt else FieldType("VARCHAR")
    is_double = "DOUBLE" in suggestions
    allowed = [each for each in _SPELLINGS if each != ("integer" if is_double else "float")]
    best = max(allowed, key=lambda each: found.fits.get(each, 0))
    fitting = found.fits.get(best, 0)
    others = found.values - fitting
    tolerated = TOLERATED if suggestions and "VARCHAR" not in suggestions else 0
    if others > tolerated * found.values:
        if others > fitting:
            return FieldType("VARCHAR")
        why = f"of {counted(others, 'value')} such as {found.examples[best]!r}"
        return FieldType("VARCHAR", note=f"{name} is text because {why}. TRY_CAST converts it.")
    if suggestions == {"VARCHAR"}:
        return FieldType("VARCHAR", holds_numbers=best != "boolean")
    return _typed(name, best, found)


def fields_of(layouts: Iterable[Layout], *, unlisted: bool = False) -> dict[str, str]:
    """Names that differ only in case are one column, as in SQL."""
    names: dict[str, str] = {}
    kinds: dict[str, list[str]] = {}
    for layout in {id(layout): layout for layout in layouts}.values():
        for name, kind in layout.columns(unlisted=unlisted).items():
            kinds.setdefault(names.setdefault(name.lower(), name), []).append(kind)
    return {name: widest(own) for name, own in kinds.items()}


def widest(types: Iterable[str]) -> str:
    known = {*types} - {UNKNOWN}
    if known == {"BIGINT", "DOUBLE"}:
        return "DOUBLE"
    return known.pop() if len(known) == 1 else "VARCHAR"


def _typed(name: str, spelling: str, found: Tally) -> FieldType:
    notes, fitting = [], found.fits.get(spelling, 0)
    has_marks, in_doubt = fitting > found.fits.get("integer", 0), False
    if spelling in ("point", "thousands") and found.fits.get("comma") == fitting:
        # Each value can be read two ways, as 1,234 can. In most logs 1.234 is in no doubt.
        in_doubt = spelling == "thousands" or found.decimal_comma or found.delimiter == ";"
        if found.decimal_comma or (spelling, found.delimiter) == ("thousands", ";"):
            spelling = "comma"
    # Where commas also part the cells, "1,2" may be a list.
    if has_marks and (in_doubt or (spelling, found.delimiter) == ("comma", ",")):
        mark, example = "comma" if spelling == "comma" else "point", found.examples["integer"]
        notes.append(f"In {name}, such as {example!r}, a {mark} is taken to mark decimals.")
    if has_marks and spelling == "spaces":
        notes.append(
            f"In {name}, such as {found.examples['integer']!r}, spaces part the thousands."
        )
    empty = found.fits.get(_EMPTY, 0)
    if misfits := found.values - fitting + empty:
        example = found.examples[_EMPTY if misfits == empty else spelling]
        what = "neither true nor false" if spelling == "boolean" else "not a number"
        notes.append(
            f"{name} is null for {counted(misfits, 'value')} such as {example!r}, which is {what}."
        )
    return FieldType(_SPELLINGS[spelling].type, spelling, bool(misfits), " ".join(notes))


def _may_be_grouped(texts: pl.Series, table: Layout | None) -> pl.Series:
    """Points and spaces also group the digits of addresses and telephone numbers."""
    if table is not None and (table.decimal_comma or table.delimiter == ";"):
        return ~texts.str.contains(r"^[0-9]+(?:\.[0-9]+){3}$")
    return ~texts.str.contains(r"\..*\.|^[0-9 ]+$")


def _matches(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.str.contains(f"^(?:{pattern})$")
