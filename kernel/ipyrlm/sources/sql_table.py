"""A source as a user's SQL sees it: one table, which is built only as far as a query needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager

import polars as pl

from ipyrlm.sources.database import Database, connect, quoted
from ipyrlm.sources.records import Records


class SqlTable(ABC):
    has_local_times = False
    """Whether its column `time` is in the zone of its database, and so can be moved to another."""

    @abstractmethod
    def columns(self) -> Mapping[str, str]:
        """The name and DuckDB type of each column that is known without reading everything."""

    def columns_for(self, names: Collection[str] | None) -> Mapping[str, str]:
        """`columns`, and any of these names that it has besides. None is all that `*` gives."""
        return self.columns()

    @abstractmethod
    def opened(self, columns: Sequence[str]) -> AbstractContextManager[Database]:
        """A database whose view `_table` has at least these columns."""

    def in_order(self, columns: Collection[str]) -> "SqlTable":
        """The table, at whatever cost it takes for these columns to come in the view's order."""
        return self

    def note_gaps(self, columns: Collection[str], named: Collection[str], query: str) -> None:
        """Pass to `gaps.note` what a result may lack. `named` is what the query spells out."""
        return


class RecordsTable(SqlTable):
    def __init__(self, view: Records, order_by: Sequence[str] = ()) -> None:
        self._view = view
        self.order_by = order_by

    def columns(self) -> Mapping[str, str]:
        return self._view._columns()

    def columns_for(self, names: Collection[str] | None) -> Mapping[str, str]:
        return self._view._columns_for(names)

    @contextmanager
    def opened(self, columns: Sequence[str]) -> Iterator[Database]:
        columns = columns or ["line"]  # Even count(*) needs a table with some column.
        listed = ", ".join(map(quoted, columns))
        order = f"ORDER BY {', '.join(self.order_by)}" if self.order_by else ""
        keys = [key for key in self.order_by if key not in (*columns, "_place")]
        with self._view._records([*columns, *keys]) as database:
            database.define("_table", f"SELECT {listed} FROM _records {order}")
            yield database


class BuiltTable(SqlTable):
    """A frame that is built only if a query reads it. `build` is told which columns that needs."""

    def __init__(
        self, columns: Mapping[str, str], build: Callable[[Sequence[str]], pl.DataFrame]
    ) -> None:
        self._columns = columns
        self._build = build

    def columns(self) -> Mapping[str, str]:
        return self._columns

    @contextmanager
    def opened(self, columns: Sequence[str]) -> Iterator[Database]:
        with connect() as database:
            database.register("_table", self._build(columns))
            yield database
