"""A repository's files, symbols and lines as the tables of a query."""

from collections.abc import Callable, Mapping

import polars as pl

from ipyrlm.sources import parameters, querying
from ipyrlm.sources.repos.printed_results import Rows
from ipyrlm.sources.repos.syntax.names import SYMBOLS
from ipyrlm.sources.sql_table import BuiltTable

_COLUMNS = {
    "files": {
        "file": "VARCHAR",
        "language": "VARCHAR",
        "lines": "BIGINT",
        "bytes": "BIGINT",
        "skipped": "VARCHAR",
    },
    "symbols": {
        name: "BIGINT" if kind == pl.Int64 else "VARCHAR" for name, kind in SYMBOLS.items()
    },
    "lines": querying.LINES,
}


def run(
    builders: Mapping[str, Callable[[], pl.DataFrame]],
    query: str,
    params: parameters.Params,
    others: Mapping[str, object],
) -> pl.DataFrame:
    own = {name: BuiltTable(columns, builders[name]) for name, columns in _COLUMNS.items()}
    tables = dict(querying.with_others(own, others))
    if "log" in str(query).lower():  # So that a query written for a log's view works.
        tables.setdefault("log", own["lines"])
    result, _ = querying.run(tables, query, parameters.values_of(params))
    return Rows(result)
