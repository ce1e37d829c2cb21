"""A table's rows under their own columns, as a query sees them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter
from ipyrlm.sources import gaps
from ipyrlm.sources.database import Database
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.sql_table import SqlTable
from ipyrlm.sources.tables.column_types import nulled_note
from ipyrlm.sources.tables.rows import Rows


class RowsTable(SqlTable):
    """It gains `file` and `line` only for a query that needs them."""

    def __init__(
        self, rows: Rows, positions: LineSet, reporter: Reporter, sorted_by: str | None = None
    ) -> None:
        self._order = "" if sorted_by is None else rows.order_by(sorted_by)
        self._rows, self._positions, self._reporter = rows, positions, reporter

    def columns(self) -> Mapping[str, str]:
        if not self._rows.columns:
            raise SourceError("This DataFrame has no columns, so there is nothing to read.")
        return self._rows.columns

    def columns_for(self, names: Collection[str] | None) -> Mapping[str, str]:
        ours = self._rows.whereabouts
        return {**ours, **self.columns()} if ours.keys() & set(names or ()) else self.columns()

    @contextmanager
    def opened(self, columns: Sequence[str]) -> Iterator[Database]:
        rows = self._rows
        selected = rows.located(rows.own()) if rows.whereabouts.keys() & columns else rows.own()
        with rows.open(self._positions, self._reporter) as database:
            database.define("_table", f"SELECT {selected} FROM _chosen {self._order}")
            yield database

    def note_gaps(self, columns: Collection[str], named: Collection[str], query: str) -> None:
        """A count or a mean leaves nulls out, so whoever asks for one must know of them."""
        if used := {name: n for name, n in self._rows.nulled.items() if name.lower() in named}:
            gaps.note(nulled_note(used))
