"""The table that users and models hold: a view of lines, each of which is a row."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Anchor, Card, Parcel, Services
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources import querying, wording
from ipyrlm.sources.database import Database, connect, quoted
from ipyrlm.sources.gaps import telling_gaps
from ipyrlm.sources.line_order import LineOrder
from ipyrlm.sources.line_view import Grep, LineView, Phrases, Runs
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.parameters import Params, values_of
from ipyrlm.sources.patterns import regex_of
from ipyrlm.sources.provenance import traced
from ipyrlm.sources.records import LINE_BITS, apart_from, located
from ipyrlm.sources.sorted_view import SortedView
from ipyrlm.sources.tables import card, packing, snapshots
from ipyrlm.sources.tables.frame_rows import FrameRows
from ipyrlm.sources.tables.rows import Rows
from ipyrlm.sources.tables.table_sql import RowsTable

MAX_HELD_BYTES = 256 * 2**20
SHOWN_ROWS = 20
_BATCH_BYTES = 8 * 2**20
_VERBS_OWN = ("_place", "_last", "_whole", "_text", "_kind", "_label", "_by", "_count", "_group")
"""Columns that the verbs add to the records. A table's own go by another name there."""


class Table(LineView):
    """The rows of Parquet, CSV, TSV or JSON files, or of a DataFrame. `rlm_open` returns one.

    A view of a table is a `Table` too, so calls chain: `table.where("plan = 'pro'").sample(50)`.
    Where a method speaks of lines or records, it means the table's rows. They are numbered from 1
    in each file, and the header is not counted.
    """

    _table = "data"
    _unit = "row"
    _phrases = Phrases(
        subject="This table",
        bad_index=(
            "A table is indexed by the positions of its rows, as in table[0] or table[10:20]. "
            "For a column, use frame() or sql('SELECT … FROM data')."
        ),
        lines_missing="{file} does not have all these rows.",
    )

    def __init__(self, rows: Rows, services: Services, chosen: LineSet | None = None) -> None:
        self._rows = rows
        self._services = services
        self._chosen = chosen
        self._title = rows.title
        self._is_view_ = chosen is not None

    @traced
    @telling_gaps
    def sql(self, query: str, params: Params = None, **others: Any) -> pl.DataFrame:
        """Run one DuckDB SELECT over these rows, and return a Polars frame.

        The table is called `data`, and has your own columns. To make rows that can be cited, also
        select `file` and `line`. That works unless your data has a column of either name. A query
        cannot touch other files or the network.

        `params`, and the keywords that add tables to join, are as in a log's `sql`.
        """
        tables = querying.with_others({"data": self._sql_table()}, others)
        result, _ = querying.run(tables, query, values_of(params))
        return result

    def head(self, n: int = 10) -> pl.DataFrame:  # type: ignore[override]
        """The first `n` rows, as a Polars frame. For a view of them, use `table[:n]`."""
        return self.sql(f"FROM data LIMIT {int(n)}")

    def frame(self) -> pl.DataFrame:
        """The rows as a Polars frame of `file`, `line` and the table's own columns.

        If the table has its own `file` or `line`, that becomes `file_1` or `line_1`.
        """
        self._must_fit("frame()")
        with self._rows.open(self._held, self._services.reporter) as database:
            rows = database.fetch(f"SELECT _place, {self._rows.own(self._safe)} FROM _chosen")
        names = apart_from(["file", "line"], self._rows.columns).values()
        own = rows.drop("_place").rename(dict(zip(rows.columns[1:], names, strict=True)))
        return self._in_own_order(located(rows.select("_place"), self._files()).hstack(own))

    def by_time(self, column: str | None = None) -> "Table":
        """A view of the rows, sorted by `column`.

        The default is the first column that holds times or dates. Rows with no time come last.
        Views of the result keep its order.
        """
        return SortedTable.of(self, column)

    @telling_gaps
    def where(self, condition: str, params: Params = None) -> "Table":
        """A view of the rows that meet a SQL condition, such as `"plan = 'pro'"`."""
        renamed = [
            f"{quoted(new)} AS {quoted(old)}" for old, new in self._safe.items() if new != old
        ]
        if renamed and isinstance(condition, str):
            condition = f"(SELECT {condition}\n FROM (SELECT {', '.join(renamed)}))"
        view = super().where(condition, params)
        if self._rows.nulled:
            with connect() as database:
                named = database.usage(f"SELECT 1 FROM data WHERE ({condition}\n)", ["data"]).named
            self._sql_table().note_gaps((), named, condition)
        return view

    def __repr__(self) -> str:
        if self._chosen is None:
            return self._card.describe()
        shown, several = self._page_(0, SHOWN_ROWS), len(self._rows.counts) > 1
        lines = [f"{counted(len(self), 'row')} of {self._title}"]
        for line in shown:
            where = f"{line.file}:{line.number}" if several else line.number
            lines.append(f"{where}: {wording.shortened(line.text, 300)}")
        if rest := len(self) - len(shown):
            lines.append(f"… and {rest:,} more: slice this view, or take its frame()")
        return "\n".join(lines)

    def _card_(self) -> Card:
        return self._card

    def _text_(self, max_chars: int) -> str:
        advice = f"Narrow it with where(), cut it with chunks({max_chars}), or use sub_RLM."
        lines = (line.removesuffix("\n") for line in self._csv())
        return wording.joined_within(chain(lines, [""]), max_chars, "This table", advice)

    def _pack_(self, folder: Path) -> Parcel:
        return packing.pack(self._rows, self._chosen, folder)

    def _sorted_as(self, column: str) -> "Table":
        """For a child: in the order that `by_time` gave the view that was packed."""
        return self.by_time(column)

    def _anchor_(self) -> Anchor | None:
        rows = self._rows
        return snapshots.anchor(rows) if isinstance(rows, FrameRows) else rows.anchor()

    def _file_anchor_(self) -> Anchor | None:
        return self._rows.anchor()

    def _has_own_(self, column: str) -> bool:
        return column in self._rows.columns

    @cached_property
    def _card(self) -> Card:
        return card.describe(self._rows, self._held)

    @property
    def _held(self) -> LineSet:
        return self._rows.held if self._chosen is None else self._chosen

    def _view(self, positions: LineSet) -> "Table":
        return Table(self._rows, self._services, positions)

    def _batches(self) -> Iterator[LineSet]:
        size = int(_BATCH_BYTES / (self._rows.row_bytes + 16 * len(self._rows.columns) + 1)) + 1
        return (self._held.slice(start, start + size) for start in range(0, len(self), size))

    def _own_frames(self) -> Iterator[pl.DataFrame]:
        return map(self._rows.fetch, self._batches())

    def _csv(self) -> Iterator[str]:
        """The header, and then each row."""
        rows = (row for frame in self._own_frames() for row in frame.iter_rows())
        return card.as_csv(chain([list(self._rows.columns)], rows))

    # What `LineView` asks of a store.

    def __len__(self) -> int:
        """The number of rows."""
        return len(self._held)

    def __iter__(self) -> Iterator[str]:
        """Each row, as one line of JSON."""
        return (text for batch in self._batches() for text in self._rows.lines(batch)["text"])

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        for file, lines in self._rows.by_file(self._held):
            yield from ((file, run.start, run.stop - 1) for run in lines.runs())

    def _frames(self) -> Iterator[pl.DataFrame]:
        for batch in self._batches():
            yield located(self._rows.lines(batch).drop("_position"), self._files())

    def _files(self) -> Sequence[str]:
        return self._rows.names

    def _files_with_lines(self) -> Sequence[str]:
        return [file for file, _ in self._rows.by_file(self._held)]

    def _slice(self, start: int, stop: int) -> "Table":
        return self._view(self._held.slice(start, stop))

    def _take(self, positions: Sequence[int]) -> "Table":
        return self._view(self._held.take(positions))

    def _within(self, runs: Runs) -> "Table":
        end = self._rows.starts[-1] + 1
        return self._keeping(
            {
                file: LineSet.join(LineSet.span(min(a, end), min(b + 1, end)) for a, b in own)
                for file, own in runs.items()
            }
        )

    def _grep(self, grep: Grep) -> "Table":
        matches = pl.col("text").str.contains(
            regex_of(grep.pattern, grep.ignore_case, grep.literal)
        )
        chosen = ~matches if grep.invert else matches
        found = (self._rows.lines(batch).filter(chosen) for batch in self._batches())
        view = self._view(LineSet.join(LineSet(rows["_position"].to_list()) for rows in found))
        if not grep.around:
            return view
        reach, lines = min(grep.around, self._held.stop), self._rows.by_file(view._held)
        return self._keeping({file: own.widened(reach) for file, own in lines})

    def _chunks(self, max_chars: int) -> Iterator["Table"]:
        lengths = map(len, self._csv())
        header, starts, room = next(lengths), [], 0
        for position, length in enumerate(lengths):
            if length > room:
                starts.append(position)
                room = max_chars - header
            room -= length
        return (self._slice(start, stop) for start, stop in pairwise([*starts, len(self)]))

    def _must_fit(self, holder: str) -> None:
        if (size := len(self) * self._rows.row_bytes) > MAX_HELD_BYTES:
            raise SourceError(
                f"These rows come to about {wording.size(size)}, too much for {holder}. Narrow "
                "them with where(), or aggregate with sql()."
            )

    # What the verbs ask of it.

    def _sql_table(self) -> RowsTable:
        return RowsTable(self._rows, self._held, self._services.reporter)

    def _columns(self) -> Mapping[str, str]:
        own = {self._safe[name]: kind for name, kind in self._rows.columns.items()}
        return {**self._rows.whereabouts, **own}

    @contextmanager
    def _records(self, columns: Collection[str]) -> Iterator[Database]:
        every = self._rows.own(self._safe)
        if self._rows.whereabouts.keys() & set(columns):
            every = self._rows.located(every)
        named = "".join(f", {quoted(name)}" for name in columns)
        with self._rows.open(self._held, self._services.reporter) as database:
            database.define(
                "_records",
                f"""SELECT _place, _place % {2**LINE_BITS} AS _last {named}
                    FROM (SELECT _place, {every} FROM _chosen)""",
            )
            yield database

    def _keeping(self, lines: Mapping[str, LineSet]) -> "Table":
        return self._view(self._held & self._rows.positions_of(lines))

    def _text_column(self) -> str:
        if self._rows.text_column is None:
            raise SourceError("This table has no column of text. Name the one to read, as column=.")
        return self._safe[self._rows.text_column]

    def _result_columns(self) -> Sequence[str]:
        return list(self._safe.values())

    def _column_named(self, name: str | None) -> str:
        return super()._column_named(name and self._safe.get(name, name))

    @cached_property
    def _safe(self) -> dict[str, str]:
        """What each of the table's own columns is called among the records."""
        clashing = [name for name in self._rows.columns if name.lower() in _VERBS_OWN]
        return apart_from(clashing, self._rows.columns)


class SortedTable(SortedView, Table):
    """What `by_time` returns."""

    _plain: Table

    def __init__(self, plain: Table, order: LineOrder, column: str) -> None:
        super().__init__(plain._rows, plain._services, plain._held)
        self._plain, self._wider, self._column = plain, order, column

    @staticmethod
    def of(table: Table, column: str | None) -> "SortedTable":
        rows, column = table._rows, _time_column(table._rows, column)
        with rows.open(table._held, table._services.reporter) as database:
            batches = database.batches(f"SELECT _place FROM _chosen {rows.order_by(column)}")
            order = LineOrder(rows.names, (batch.to_series().to_numpy() for batch in batches))
        return SortedTable(table._in_file_order(), order, column)

    def _pack_(self, folder: Path) -> Parcel:
        parcel = super()._pack_(folder)
        return Parcel(parcel.kind, parcel.spec | {"by_time": self._column}, parcel.paths)

    def _view(self, positions: LineSet) -> Table:
        return self._with(self._plain._view(positions), vars(self).get("_order", self._wider))

    def _own_frames(self) -> Iterator[pl.DataFrame]:
        return self._in_batches(lambda plain: pl.concat(plain._own_frames()))

    def _sql_table(self) -> RowsTable:
        return RowsTable(self._rows, self._held, self._services.reporter, self._column)

    # What `SortedView` asks of a store.

    def _with(self, plain: Table, order: LineOrder) -> "SortedTable":
        return SortedTable(plain, order, self._column)

    def _line_sets(self) -> Mapping[str, LineSet]:
        return dict(self._rows.by_file(self._held))

    def _plain_of(self, lines: Mapping[str, LineSet]) -> Table:
        return self._plain._keeping(lines)

    def _line_bytes(self) -> float:
        return self._rows.row_bytes + 16 * len(self._rows.columns)


def _time_column(rows: Rows, wanted: str | None) -> str:
    for name, kind in rows.columns.items():
        is_time = kind == "DATE" or (kind.startswith("TIMESTAMP") and not kind.endswith("]"))
        if is_time if wanted is None else name.lower() == str(wanted).lower():
            return name
    cause = "This table has no column of times" if wanted is None else f"There is no {wanted!r}"
    raise SourceError(f"{cause}. Pass by_time one of {one_line(', '.join(rows.columns), 1_000)}.")
