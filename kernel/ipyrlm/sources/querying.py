"""`sql`: one query over the tables of any sources and frames, reading only what it uses."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import NamedTuple

import duckdb
import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import READING_ONLY, Source
from ipyrlm.sources import as_source, gaps
from ipyrlm.sources.database import MAX_RESULT_ROWS, Database, connect, empty_table, literal
from ipyrlm.sources.parameters import Values
from ipyrlm.sources.query_usage import QueryUsage
from ipyrlm.sources.sql_table import BuiltTable, SqlTable

Tables = Mapping[str, SqlTable]
"""By the name that a query gives each. The first is that of the source that was asked."""

LINES = {"file": "VARCHAR", "line": "BIGINT", "text": "VARCHAR"}


class Plan(NamedTuple):
    """What a query that has been found sound needs of each table."""

    columns: dict[str, Mapping[str, str]]
    usage: QueryUsage

    def used(self, table: str) -> list[str]:
        return list(filter(self.usage.of(table).uses_column, self.columns[table]))


def with_others(own: Tables, others: Mapping[str, object]) -> Tables:
    """A source's own tables, and one for each keyword of `sql`."""
    tables = dict(own)
    for name, value in others.items():
        if not name.isidentifier() or name.startswith("_") or name.lower() in tables:
            raise SourceError(
                f"{name!r} cannot name another table here. Choose another keyword, as in "
                "sql(query, other=…)."
            )
        tables[name.lower()] = _table_of(name, value)
    return tables


def run(tables: Tables, query: str, values: Values) -> tuple[pl.DataFrame, QueryUsage]:
    plan = planned(tables, query, values)
    read = {name: table for name, table in tables.items() if plan.usage.uses_table(name)}
    with ExitStack() as stack:
        opened = {}
        for name, table in read.items():
            with _notes_about(name, tables):
                opened[name] = stack.enter_context(table.opened(plan.used(name)))
        database = stack.enter_context(_together(opened, read))
        for name in tables.keys() - read.keys():
            database.define(name, empty_table(plan.columns[name]))
        result = database.ask(query, *tables, values=values)
    for name, table in read.items():
        with _notes_about(name, tables):
            table.note_gaps(plan.used(name), plan.usage.named, with_times(query, values))
    timed = [name for name in read if read[name].has_local_times and "time" in plan.used(name)]
    gaps.note(*_unknown_zones({name: opened[name].zone for name in timed}))
    return result, plan.usage


def planned(tables: Tables, query: str, values: Values) -> Plan:
    """Raises for a faulty query. It is tried on empty tables, so that a mistake costs no scan."""
    with connect() as trial:

        def define(columns: Mapping[str, Mapping[str, str]]) -> None:
            for name in tables:
                trial.define(name, empty_table(columns[name]))

        columns = {name: table.columns() for name, table in tables.items()}
        define(columns)
        trial.check_syntax(query, *tables, values=values)
        usage = trial.usage(query, tables)
        # It may name a column that a sample lacked, or count on the column's true type. A table's
        # `file` and `line` come last, since they would make those of a log ambiguous.
        places = {name for name in ("file", "line") if name in query.lower()}
        further = [usage.named - places, usage.named | places]
        while True:
            try:
                trial.check(query, *tables, values=values)
                break
            except SourceError as error:
                if not further or not isinstance(error.__context__, duckdb.BinderException):
                    raise
            names = further.pop(0)
            for name in filter(usage.uses_table, tables):
                every = tables[name].columns_for(None) if usage.of(name).columns is None else {}
                columns[name] = {**every, **tables[name].columns_for(names)}
            define(columns)
    for name, table in tables.items():
        if usage.of(name).columns is None and len(further) == 2:
            columns[name] = table.columns_for(None)
    return Plan(columns, usage)


def with_times(query: str, values: Values) -> str:
    """The query and its parameters as one text, in which to look for times with an offset."""
    times = (value for value in values.values() if isinstance(value, str | datetime))
    return " ".join([query, *map(literal, times)])


@contextmanager
def _together(opened: Mapping[str, Database], tables: Tables) -> Iterator[Database]:
    """A database with each one's `_table` under its name, and all times in the first one's zone."""
    if len(opened) == 1:
        [(name, database)] = opened.items()
        database.define(name, "FROM _table")
        yield database
        return
    files = [file for own in opened.values() for file in own.files]
    with connect(files, reporter=next((own.reporter for own in opened.values()), None)) as database:
        if zone := next((own.zone for own in opened.values() if own.zone), None):
            database.set_zone(zone)
        for name, own in opened.items():
            query = "FROM _table"
            is_elsewhere = tables[name].has_local_times and own.zone not in (None, zone)
            if is_elsewhere and "time" in own.columns(query):
                moved = f"timezone({literal(zone)}, timezone({literal(own.zone)}, time))"
                query = f"SELECT * REPLACE ({moved} AS time) {query}"
            database.define_from(own, name, query)
        yield database


@contextmanager
def _notes_about(name: str, tables: Tables) -> Iterator[None]:
    """Among several tables, a note says which one it is about."""
    with gaps.collected() as noted:
        yield
    gaps.note(*(f"In {name}: {note}" if len(tables) > 1 else note for note in noted))


def _unknown_zones(zones: Mapping[str, str | None]) -> Sequence[str]:
    known = next((name for name, zone in zones.items() if zone), None)
    return [
        f"{name} does not say which zone its times are in, so they were taken to be in that of "
        f"{known}. If they are not, open it with tz=."
        for name, zone in zones.items()
        if known and not zone
    ]


def _table_of(name: str, value: object) -> SqlTable:
    source = None if type(value) is str else as_source(value, READING_ONLY)
    if source is None:
        raise SourceError(
            f"{name}= takes a source, a view or a DataFrame, and not this {type(value).__name__}. "
            f"To pass a value, write ${name} in the query, with params={{{name!r}: …}}."
        )
    if hasattr(source, "_sql_table"):
        table: SqlTable = source._sql_table()
        return table
    return BuiltTable(LINES, lambda _: _lines_of(name, source))


def _lines_of(name: str, source: Source) -> pl.DataFrame:
    """Of a text, or of a plug-in's source."""
    if len(lines := source._page_(0, MAX_RESULT_ROWS + 1)) > MAX_RESULT_ROWS:
        raise SourceError(f"{name} has over {MAX_RESULT_ROWS:,} lines, too many for a table.")
    rows = [(line.file, line.number, line.text) for line in lines]
    return pl.DataFrame(
        rows, {"file": pl.String, "line": pl.Int64, "text": pl.String}, orient="row"
    )
