"""Recognising tables: CSV and TSV by their heading, and W3C logs by their #Fields line."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice, product

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import cells, roles
from ipyrlm.sources.logs.formats.layout import WHOLE_RECORD, Layout
from ipyrlm.sources.logs.formats.regexes import HEADER_LIKE
from ipyrlm.sources.logs.formats.spans import records_in
from ipyrlm.sources.logs.formats.structured import text_type

W3C_FIELDS = r"^#[Ff]ields:?[ \t]"

_HEADING = re.compile(r"[^\W\d].{0,60}|[@_#].{0,60}|")
_COMMA_TIME = re.compile(r'[^"]*:\d\d,\d{3}[] :]')
_DECIMALS = "(?:[0-9]{1,2}|[0-9]{4,})$"  # Three digits may be thousands.
_TOTALS = '"?(?i:(?:grand )?totals?|sum|summe|gesamt):?"?'
_CELLS = 60_000  # Of all columns together, to judge them by.


def w3c(lines: Sequence[str]) -> Layout | None:
    at = next((n for n, line in enumerate(lines[:20]) if re.match(W3C_FIELDS, line)), None)
    if at is None or len(names := lines[at].split()[1:]) < 2:
        return None
    rows = lines[at + 1 :]
    rows = rows[: next((n for n, row in enumerate(rows) if re.match(W3C_FIELDS, row)), None)]
    # CloudFront parts the names with spaces, and the cells with tabs.
    delimiter = "\t" if any("\t" in line for line in (lines[at], *rows[:20])) else " "
    layout = Layout(
        "w3c", syntax="table", delimiter=delimiter, heading=tuple(names), start=r"\S", skip="^#"
    )
    return _with_columns(layout, rows)


def delimited(
    lines: Sequence[str], delimiters: str = ",\t;|", *, likely: bool = False, certain: bool = False
) -> Layout | None:
    """A table with a heading in its first lines. It is `certain` if the user says so."""
    candidates = ((n, line) for n, line in enumerate(lines) if line.strip())
    for (at, line), delimiter in product(islice(candidates, 20), delimiters):
        names = [name.strip() for name in cells.split(line, delimiter)]
        given = names[: max((n for n, name in enumerate(names, 1) if name), default=0)]
        if len(given) < 2 or not all(map(_HEADING.fullmatch, given)):
            continue
        # Below records with times, a table is one that a message quotes.
        if (
            not (likely or certain)
            and pl.Series(lines[:at], dtype=pl.String).str.contains(HEADER_LIKE).any()
        ):
            return None
        layout = Layout(
            "tsv" if delimiter == "\t" else "csv",
            syntax="table",
            delimiter=delimiter,
            heading=tuple(names),
            header_lines=WHOLE_RECORD,
            # A spreadsheet writes an empty row as its delimiters alone.
            skip=rf'^(?:{pl.escape_regex(line)}|[{delimiter} "]*)$',
        )
        below = lines[at + 1 :]
        layout = _with_unnamed_messages(layout, below) or layout
        texts, rows = _first_rows(layout, below)
        # A spreadsheet may have a row of merged cells above the names.
        if "" in names[1:] and rows and all(n and _HEADING.fullmatch(n) for n in rows[0]):
            continue
        if certain or (2 * len(rows) >= len(texts) and _names_columns(given, texts, rows, likely)):
            return _with_start(_with_columns(_without_totals(layout, lines), below))
    return None


def is_heading(layout: Layout, line: str) -> bool:
    names = tuple(map(str.strip, cells.split(line, layout.delimiter)))
    return layout.heading in (names, (*names, "message"))


def _first_rows(layout: Layout, lines: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """The texts of some rows, and the cells of those that have as many as the heading."""
    texts = records_in(layout, pl.Series(lines[:2000], dtype=pl.String))[:50].to_list()
    rows = (cells.split(text, layout.delimiter, len(layout.heading)) for text in texts)
    return texts, [row for row in rows if len(row) == len(layout.heading)]


def _with_unnamed_messages(layout: Layout, lines: Sequence[str]) -> Layout | None:
    """Windows' Event Viewer gives its last column, that of the messages, no name."""
    names = list(layout.heading)
    filled = roles.roles_among(names)
    if filled < 2 or roles.roles_among([*names, "message"]) == filled:
        return None
    wider = replace(layout, heading=(*names, "message"))
    texts, rows = _first_rows(wider, lines)
    return wider if 2 * sum(" " in row[-1] for row in rows) > len(texts) else None


def _names_columns(names: list[str], texts: list[str], rows: list[list[str]], likely: bool) -> bool:
    """Whether a row of words is a heading, and not merely the first record or prose."""
    if any(re.search(r"\d\d:\d\d", name) for name in names):
        return False
    if len(set(names)) == len(names) and roles.roles_among(names) >= (1 if likely else 2):
        return True
    # A banner with a comma in it, above times such as 12:00:00,123, only looks like a table.
    if any(map(_COMMA_TIME.match, texts[:20])):
        return False
    if likely:
        return True
    if len(set(names)) < len(names) or any(name.count(" ") > 2 for name in names):
        return False
    columns = zip(*rows[:20], strict=True)
    return any(all(cell[:1].isdigit() for cell in column) for column in columns)


def _without_totals(layout: Layout, lines: Sequence[str]) -> Layout:
    """A last row that sums up the others would double every sum."""
    totals = f"^[{layout.delimiter}]*{_TOTALS}[{layout.delimiter}]"
    found = [number for number, line in enumerate(lines) if re.match(totals, line)]
    if len(found) != 1 or found[0] < len(lines) - 4:
        return layout
    skip = f"{layout.skip}|{totals}"
    return replace(layout, skip=skip, assumptions=("The row of totals at the end is left out.",))


def _with_columns(layout: Layout, lines: Sequence[str]) -> Layout:
    rows = records_in(layout, pl.Series(lines, dtype=pl.String))
    rows = rows.gather_every(len(rows) * len(layout.heading) // _CELLS + 1)
    names = {str(position): name for position, name in enumerate(layout.heading)}
    columns, is_whole = cells.read(layout, rows, list(names))
    values = {
        key: {row: cell for row, cell in enumerate(column.filter(is_whole)) if cell and cell != "-"}
        for key, column in zip(names, columns, strict=True)
    }
    layout = replace(layout, decimal_comma=_has_decimal_comma(layout.delimiter, pl.concat(columns)))
    type_of = partial(text_type, table=layout)
    return roles.with_keys(layout, names, values, int(is_whole.sum()), type_of)


def _has_decimal_comma(delimiter: str, cells: pl.Series) -> bool:
    """Semicolons and dates with dots go with it, unless some number shows otherwise."""
    if cells.str.contains(rf"^-?[0-9][0-9.]*,{_DECIMALS}").any():
        return True
    has_dotted_dates = cells.str.contains(r"^[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{2,4}(?: |$)").any()
    return (
        delimiter == ";"
        and has_dotted_dates
        and not cells.str.contains(rf"^-?[0-9]+\.{_DECIMALS}").any()
    )


def _with_start(layout: Layout) -> Layout:
    """A line starts a row if it has enough cells, or a time in the time's column.

    Any other is the rest of the row above, such as a stack trace that was not quoted.
    """
    delimiter, last = layout.delimiter, len(layout.heading) - 1
    cell = rf'(?:"(?:[^"]|"")*")?[^{delimiter}]*[{delimiter}]'
    if "time" not in layout.keys:
        return replace(layout, start=f"^(?:{cell}){{{(last + 1) // 2}}}")
    position = int(layout.keys["time"][0])
    timed = rf'^(?:{cell}){{{position}}} *"?(?:[A-Z][a-z]+[ ,]+){{0,2}}\d'
    timed += f".*[{delimiter}]" if position < last else ""
    return replace(layout, start=f"{timed}|^(?:{cell}){{{last}}}")


def has_same_columns(layout: Layout, opening: Sequence[str], begins_with_a_time: bool) -> bool:
    """Whether a file that opens so has this table's heading, or a row and no heading."""
    if layout.syntax != "table":
        return True
    if layout.name == "w3c":
        headings = [line.split()[1:] for line in opening if re.match(W3C_FIELDS, line)]
        return not headings or tuple(headings[0]) == layout.heading
    return begins_with_a_time or any(is_heading(layout, line) for line in opening)
