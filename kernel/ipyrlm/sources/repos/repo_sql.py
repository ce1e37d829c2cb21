"""A repository's frames as the tables of a query."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from ipyrlm.sources import parameters, querying
from ipyrlm.sources.repos.printed_results import TIME, Rows
from ipyrlm.sources.sql_table import BuiltTable, SqlTable

FILES = {
    "file": pl.String,
    "language": pl.String,
    "lines": pl.Int64,
    "bytes": pl.Int64,
    "skipped": pl.String,
}
_SQL_TYPES: dict[object, str] = {
    pl.String: "VARCHAR",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    TIME: "TIMESTAMPTZ",
}


def table(
    schema: Mapping[str, object], build: Callable[[Sequence[str]], pl.DataFrame]
) -> BuiltTable:
    """The table of a frame whose columns are text, whole numbers, truth values and times."""
    return BuiltTable({name: _SQL_TYPES[kind] for name, kind in schema.items()}, build)


def run(
    own: Mapping[str, SqlTable],
    query: str,
    params: parameters.Params,
    others: Mapping[str, object],
) -> pl.DataFrame:
    # A keyword such as `changes` was the user's to choose before we had a table of that name.
    taken = {name.lower() for name in others} - {"files", "symbols", "lines"}
    tables = dict(querying.with_others({n: own[n] for n in own if n not in taken}, others))
    if "log" in str(query).lower():  # So that a query written for a log's view works.
        tables.setdefault("log", own["lines"])
    result, _ = querying.run(tables, query, parameters.values_of(params))
    return Rows(result)
