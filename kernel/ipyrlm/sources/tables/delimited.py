"""CSV and TSV. DuckDB is told the layout, since its own guess may skip rows or join columns."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import duckdb

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.database import Database, file_literal, literal, quoted

MAX_ROW_BYTES = 16 * 2**20
_DELIMITERS = ",\t;|"
_HEAD_CHARS = 2**20
_HEAD_ROWS = 100
_TOTAL = r"(?i) *(grand )?(totals?|sum):? *"
_QUOTED = """quote = '"', escape = '"' """
_QUOTING_ADVICE = (
    "Look for a quotation mark that is not closed or not doubled, or a row of over "
    f"{MAX_ROW_BYTES >> 20} MiB."
)


class _Row(NamedTuple):
    line: int
    """The one on which it starts."""
    above: int
    """How many rows come before it, with the blank ones."""
    cells: list[str]


class _Layout(NamedTuple):
    delimiter: str
    header: _Row
    names: list[str]
    has_title: bool
    is_spaced: bool
    """Whether a space follows each delimiter."""


def convert(database: Database, name: str, plain: Path, target: Path) -> list[str]:
    """Write the cells as columns of text, and return notes on what was assumed."""
    layout = _layout_of(name, plain)
    cells = {f"c{index}": "VARCHAR" for index in range(len(layout.names))}
    own = ", ".join(
        f"{'ltrim' if layout.is_spaced else ''}({cell}) AS {quoted(column)}"
        for cell, column in zip(cells, layout.names, strict=True)
    )
    blank = f"regexp_full_match(concat({', '.join(cells)}), '\\s*')"
    reader = f"""read_csv({file_literal(plain)}, auto_detect = false, columns = {cells},
        header = true, skip = {layout.header.above}, delim = {literal(layout.delimiter)},
        compression = 'none', max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES}"""

    def write(options: str) -> bool:
        with suppress(duckdb.InvalidInputException):
            database.define("_cells", f"FROM {reader}, {options})")
            database.write(f"FROM (SELECT {own} FROM (FROM _cells WHERE NOT {blank}))", target)
            return True
        return False

    is_read = write(_QUOTED)
    # Many programs that write tabs quote nothing, so that a cell may start with a quotation mark.
    if layout.delimiter == "\t" and (not is_read or _may_join_rows(database, cells)):
        is_read = write("quote = ''") or write(_QUOTED)
    if not is_read:
        _refuse_a_bad_row(name, plain, layout)
        # DuckDB takes a line of spaces for a row that is too short.
        if not write(f"{_QUOTED}, null_padding = true, parallel = false"):
            raise SourceError(f"Cannot read {name}. {_QUOTING_ADVICE}")
    notes = []
    if layout.has_title:
        above = counted(layout.header.line - 1, "line")
        notes.append(f"Left out: {above} above the header of {name}.")
    if any(column.isdecimal() for column in layout.names):
        notes.append(f"The first row of {name} has numbers, but was taken for its header.")
    # In one query, since each reads the whole file again.
    is_total = f"regexp_full_match(c0, {literal(_TOTAL)})"
    blanks, totals, total = database.fetch(
        f"""SELECT count(*) FILTER ({blank}) AS blanks, count(*) FILTER ({is_total}) AS totals,
            min(c0) FILTER ({is_total}) FROM _cells"""
    ).row(0)
    if blanks:
        notes.append(f"Left out, and not numbered: {counted(blanks, 'empty row')} of {name}.")
    if totals == 1:  # Several are more likely values of the column.
        notes.append(
            f"A row of {name} begins {total!r}. It counts as data, so leave it out of any sum."
        )
    return notes


def _may_join_rows(database: Database, cells: Iterable[str]) -> bool:
    """Whether a quoted cell holds both a tab and a line break."""
    both = " OR ".join(f"(contains({c}, chr(9)) AND contains({c}, chr(10)))" for c in cells)
    return not database.fetch(f"SELECT 1 FROM _cells WHERE {both} LIMIT 1").is_empty()


def _layout_of(name: str, plain: Path) -> _Layout:
    with plain.open(encoding="utf-8", newline="\n") as file:
        head = file.read(_HEAD_CHARS)
    heads = {
        delimiter: list(islice(_rows(io.StringIO(head), delimiter, strict=False), _HEAD_ROWS))
        for delimiter in _DELIMITERS
    }
    delimiter = max(heads, key=lambda delimiter: _likelihood(heads[delimiter]))
    if not (rows := _without_title(heads[delimiter])):
        raise SourceError(f"{name} has no row that names its columns.")
    header, heading = rows[0], head.split("\n")[rows[0].line - 1]
    # Some programs end every row with a delimiter.
    width = max(n for row in rows for n, cell in enumerate(row.cells, 1) if cell.strip())
    return _Layout(
        delimiter,
        header,
        names=[cell.strip() or f"column{n}" for n, cell in enumerate(header.cells[:width])],
        has_title=header != heads[delimiter][0],
        is_spaced=0 < heading.count(f"{delimiter} ") == heading.count(delimiter),
    )


def _rows(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[_Row]:
    """Those that are not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    for above, cells in enumerate(reader):
        if "".join(cells).strip():
            yield _Row(line, above, cells)
        line = reader.line_num + 1


def _without_title(rows: list[_Row]) -> list[_Row]:
    """A title has only a first cell. Among fewer than three columns, so may a row of data."""
    if rows and rows[0].cells[0].startswith("sep="):  # Excel's hint.
        rows = rows[1:]
    if not rows or mode(len(row.cells) for row in rows) < 3:
        return rows
    return rows[next((n for n, row in enumerate(rows) if "".join(row.cells[1:]).strip()), 0) :]


def _likelihood(rows: list[_Row]) -> tuple[int, int]:
    """The right delimiter splits the header, and splits most rows into as many cells."""
    widths = [len(row.cells) for row in _without_title(rows)]
    return (widths.count(widths[0]), widths[0]) if widths and widths[0] > 1 else (0, 0)


def _refuse_a_bad_row(name: str, plain: Path, layout: _Layout) -> None:
    """DuckDB's own message counts neither rows nor lines, if a cell spans several lines."""
    number, line, width, delimiter = 0, layout.header.line, len(layout.names), layout.delimiter
    title = f" If line {layout.header.line} is a title, delete it."
    with plain.open(encoding="utf-8", newline="\n") as file:
        rows = (row for row in _rows(file, delimiter, strict=True) if row.line > layout.header.line)
        try:
            for number, (line, _, cells) in enumerate(rows, 1):
                if len(cells) < width or any(cells[width:]):
                    size, text = counted(len(cells), "cell"), one_line(delimiter.join(cells), 100)
                    raise SourceError(
                        f"Row {number:,} of {name}, on line {line:,}, has {size}, and the header "
                        f"has {width:,}: {text!r}. A cell that holds {delimiter!r} must be quoted."
                        + (title if number == 1 else "")
                    )
        except csv.Error:
            raise SourceError(
                f"Cannot read row {number + 1:,} of {name}, after line {line:,}. {_QUOTING_ADVICE}"
            ) from None
