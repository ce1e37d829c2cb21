"""CSV and TSV. DuckDB is told the layout, since its own guess may skip rows or join columns."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import duckdb

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.database import Database, file_literal, literal, quoted

MAX_ROW_BYTES = 16 * 2**20
_DELIMITERS = ",\t;|"
_HEAD_CHARS = 2**20
_HEAD_ROWS = 100


def convert(database: Database, name: str, plain: Path, target: Path) -> list[str]:
    """Write the cells as columns of text, and return notes on what was left out."""
    with plain.open(encoding="utf-8", newline="\n") as file:
        head = file.read(_HEAD_CHARS)
    heads = {delimiter: _first_rows(head, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(heads, key=lambda delimiter: _likelihood(heads[delimiter]))
    if not (rows := heads[delimiter]):
        raise SourceError(f"{name} has no row that names its columns.")
    titles = _titles(rows)
    header_line, header = rows[titles]
    names = [cell.strip() or f"column{index}" for index, cell in enumerate(header)]
    cells = {f"c{index}": "VARCHAR" for index in range(len(names))}
    own = ", ".join(f"{cell} AS {quoted(name)}" for cell, name in zip(cells, names, strict=True))
    # Many programs that write tabs quote nothing, so that a cell may start with a quotation mark.
    for quote in ['"', ""] if delimiter == "\t" else ['"']:
        with suppress(duckdb.InvalidInputException):
            database.define(
                "_cells",
                f"""FROM read_csv({file_literal(plain)}, auto_detect = false, columns = {cells},
                    header = true, skip = {header_line - 1}, delim = {literal(delimiter)},
                    quote = '{quote}', escape = '{quote}', compression = 'none',
                    max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES})""",
            )
            blank = f"trim(concat({', '.join(cells)})) = ''"
            database.write(f"FROM (SELECT {own} FROM (FROM _cells WHERE NOT {blank}))", target)
            break
    else:
        raise SourceError(_what_is_wrong(name, plain, delimiter, header_line, len(names)))
    notes = (
        [f"Left out: {counted(header_line - 1, 'line')} above the header of {name}."]
        if titles
        else []
    )
    if blanks := database.fetch(f"SELECT count(*) FROM _cells WHERE {blank}").item():
        notes.append(f"Left out, and not numbered: {counted(blanks, 'empty row')} of {name}.")
    return notes


Head = list[tuple[int, list[str]]]
"""The first rows that are not blank, each with the line on which it starts."""


def _first_rows(head: str, delimiter: str) -> Head:
    rows: Head = []
    with suppress(csv.Error):  # A cell that is too long for Python's reader ends the sample.
        rows.extend(islice(_numbered(io.StringIO(head), delimiter, strict=False), _HEAD_ROWS))
    return rows


def _numbered(text: Iterator[str], delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(text, delimiter=delimiter, strict=strict), 1
    for cells in reader:
        if "".join(cells).strip():
            yield line, cells
        line = reader.line_num + 1


def _usual_width(rows: Head) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return Counter(len(cells) for _, cells in rows).most_common(1)[0]


def _titles(rows: Head) -> int:
    """How many rows above the header have only a first cell, as a report's title does."""
    if _usual_width(rows)[0] < 3:
        return 0
    return next((n for n, (_, cells) in enumerate(rows) if "".join(cells[1:]).strip()), 0)


def _likelihood(rows: Head) -> tuple[int, int]:
    """The right delimiter splits the header, and splits most rows into as many cells."""
    width = len(rows[_titles(rows)][1]) if rows else 0
    return (sum(len(cells) == width for _, cells in rows), width) if width > 1 else (0, 0)


def _what_is_wrong(name: str, plain: Path, delimiter: str, header_line: int, width: int) -> str:
    """DuckDB's own message counts neither rows nor lines, if a cell spans several lines."""
    row, line = 0, header_line
    with plain.open(encoding="utf-8", newline="\n") as file, suppress(csv.Error):
        rows = (each for each in _numbered(file, delimiter, strict=True) if each[0] > header_line)
        for row, (line, cells) in enumerate(rows, 1):
            if len(cells) < width or any(cells[width:]):
                return (
                    f"Row {row:,} of {name}, on line {line:,}, has {counted(len(cells), 'cell')}, "
                    f"and the header has {width:,}: {one_line(delimiter.join(cells), 100)!r}. "
                    f"Mend that row. A cell that holds {delimiter!r} needs quotation marks."
                )
    return (
        f"Cannot read row {row + 1:,} of {name}, after line {line:,}. Look for a quotation mark "
        f"that is not closed or not doubled, or a row of over {MAX_ROW_BYTES >> 20} MiB."
    )
