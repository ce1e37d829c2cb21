"""The card of a table or of a view of one, and the CSV that a model is shown of its rows."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ipyrlm.core.source import Card, Column
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources import wording
from ipyrlm.sources.common_values import common
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.tables import snapshots
from ipyrlm.sources.tables.column_types import nulled_note
from ipyrlm.sources.tables.file_rows import FileRows
from ipyrlm.sources.tables.frame_rows import FrameRows
from ipyrlm.sources.tables.rows import SAMPLE_ROWS, Rows

_MOST_NULLED = 42


def describe(rows: Rows, positions: LineSet) -> Card:
    if not rows.columns:
        return Card(kind="table", title=rows.title, size_bytes=0, facts={"size": "no columns"})
    count, is_whole = len(positions), len(positions) == rows.starts[-1]
    sample = rows.sample if is_whole else rows.fetch(positions.slice(0, SAMPLE_ROWS))
    size = int(sample.estimated_size() * count / max(len(sample), 1))
    if is_whole and isinstance(rows, FileRows):
        size = sum(file.origin.size for file in rows.layout.files)
    facts = {"size": f"{counted(count, 'row')}, {counted(len(rows.columns), 'column')}"}
    if len(rows.counts) > 1:
        facts["files"] = f"{len(rows.counts):,}: {', '.join(rows.names[:20])}"
    if rows.text_column is not None:
        facts["text column"] = rows.text_column
    facts["lines"] = "rows, from 1; a header is not counted"
    notes = [*_nulled_notes(rows.nulled), *rows.notes]
    if isinstance(rows, FrameRows) and not snapshots.fits(rows):
        notes.append("This frame is too large to be cited. Its Parquet file could be.")
    shown = as_csv([sample.columns, *sample.head(4).iter_rows()])
    return Card(
        kind="table",
        title=rows.title if is_whole else f"part of {rows.title}",
        size_bytes=size,
        facts=facts,
        columns=tuple(
            Column(name, "VARCHAR" if kind.startswith("ENUM") else kind, common(values))
            for (name, kind), values in zip(rows.columns.items(), sample, strict=True)
        ),
        preview=tuple(wording.shortened(line.removesuffix("\n")) for line in shown),
        assumptions=tuple(notes),
        sampled=count > SAMPLE_ROWS,
        head=tuple(
            tuple("" if cell is None else one_line(str(cell), 40) for cell in row[:20])
            for row in sample.head(5).iter_rows()
        ),
    )


def _nulled_notes(nulled: Mapping[str, str]) -> Iterator[str]:
    """A few columns to a note, since a card cuts a long one."""
    columns = list(nulled.items())
    for start in range(0, min(len(columns), _MOST_NULLED), 3):
        yield nulled_note(dict(columns[start : start + 3]))
    if (rest := len(columns) - _MOST_NULLED) > 0:
        yield f"Placeholders are null in {counted(rest, 'more column')}. A query says how many."


def as_csv(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Each row as CSV, with its newline."""
    return map(csv.writer(_Echo(), lineterminator="\n").writerow, rows)


class _Echo:
    """A file that gives back what is written to it, which `writerow` then returns."""

    def write(self, text: str) -> str:
        return text
