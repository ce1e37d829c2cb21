"""Splitting a table's rows into cells: by Polars' CSV reader, or Python's for a row that is odd."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from ipyrlm.sources.logs.formats.layout import Layout

MAX_ROW_LINES = 100_000
"""A quotation mark that is still open after so many lines was never meant to open a cell."""

csv.field_size_limit(max(csv.field_size_limit(), 64 * 2**20))


def read(
    layout: Layout, rows: pl.Series, positions: Sequence[str]
) -> tuple[list[pl.Series], pl.Series]:
    """The cells at these positions, and which rows have as many cells as the heading."""
    delimiter, width = layout.delimiter, len(layout.heading)
    cell = rf'(?:"(?:[^"]|"")*"|[^"{delimiter}\r\n]*)'
    is_regular = rows.str.contains(f"^{cell}(?:[{delimiter}]{cell}){{{width - 1}}}$")
    if delimiter == " ":
        is_regular &= ~rows.str.contains("^ |  | $")
    names = list(map(str, range(width)))
    text = pl.concat([pl.Series([delimiter.join(names)]), rows.filter(is_regular)]).str.join("\n")
    frame = pl.read_csv(
        text.cast(pl.Binary).item(),
        separator=delimiter,
        infer_schema=False,
        columns=list(positions or names[:1]),
    )
    is_whole = is_regular.clone()
    if not is_regular.all():
        odd = [_cells_of_odd_row(layout, row) for row in rows.filter(~is_regular)]
        is_whole.scatter((~is_regular).arg_true(), [len(cells) == width for cells in odd])
        padded = [[*cells, *[""] * width] for cells in odd]
        more = {name: [cells[int(name)] for cells in padded] for name in frame.columns}
        order = pl.concat([is_regular.arg_true(), (~is_regular).arg_true()]).arg_sort()
        frame = pl.concat([frame, pl.DataFrame(more, frame.schema)])[order]
    return [frame[name].str.strip_chars(" \xa0") for name in positions], is_whole


def split(row: str, delimiter: str, width: int | None = None) -> list[str]:
    """The cells of the row that this text begins with, which should be `width` in number."""
    lines = [f"{line}\n" for line in row.replace("\r", " ").split("\n")]
    try:
        cells = next(_reader(lines, delimiter), [])
        # Databases often write a quotation mark in a cell as \" in place of "".
        if (
            width
            and '\\"' in row
            and len(escaped := next(_reader(lines, delimiter, escapechar="\\")))
            == width
            != len(cells)
        ):
            return escaped
    except csv.Error:
        return []
    return cells


def inside_cells(lines: Iterable[str], delimiter: str, width: int) -> Iterator[int]:
    """The positions of the lines that begin within a quoted cell."""
    source, position = iter(lines), 0
    unread: deque[str] = deque()

    def next_line() -> str | None:
        return unread.popleft() if unread else next(source, None)

    def following(taken: list[str]) -> Iterator[str]:
        while (line := next_line()) is not None:
            taken.append(line)
            yield f"{line}\n"

    while (first := next_line()) is not None:
        position += 1
        if first.count('"') % 2 == 0:
            continue
        unread.appendleft(first)
        taken: list[str] = []
        try:
            cells = next(_reader(islice(following(taken), MAX_ROW_LINES), delimiter, strict=True))
        except csv.Error:
            cells = []
        # Many programs that write tabs quote nothing, and two stray marks would join their rows.
        all_rows = delimiter == "\t" and all(line.count("\t") == width - 1 for line in taken)
        if len(cells) < width or any(cells[width:]) or all_rows:
            unread.extendleft(reversed(taken[1:]))
        else:
            yield from range(position, position + len(taken) - 1)
            position += len(taken) - 1


def _reader(lines: Iterable[str], delimiter: str, **dialect: Any) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def _cells_of_odd_row(layout: Layout, row: str) -> list[str]:
    delimiter, width = layout.delimiter, len(layout.heading)
    cells, unquoted = (
        split(row, delimiter, width),
        row.partition("\n")[0].split(delimiter, width - 1),
    )
    if len(cells) >= width and not any(cells[width:]):
        return cells[:width]
    # A message in the last column is often written as it is, with any delimiters in it.
    if len(cells) > width and layout.keys.get("message") == (str(width - 1),):
        return unquoted if '"' not in "".join(unquoted[:-1]) else cells
    return unquoted if delimiter == "\t" and row.count("\t") == width - 1 else cells
