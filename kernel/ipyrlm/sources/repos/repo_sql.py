"""SQL over files, symbols and lines, making only the tables that a query reads."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.database import Database, connect
from ipyrlm.sources.repos.repo_card import TABLES
from ipyrlm.sources.repos.results import PLACE, Rows
from ipyrlm.sources.repos.syntax.names import SYMBOLS

_COLUMNS = {
    "files": {
        "file": pl.String,
        "language": pl.String,
        "lines": pl.Int64,
        "bytes": pl.Int64,
        "skipped": pl.String,
    },
    "symbols": SYMBOLS,
    "lines": PLACE | {"text": pl.String},
}


def run(query: str, tables: Mapping[str, Callable[[], pl.DataFrame]]) -> pl.DataFrame:
    with connect() as database:
        for name in _needed(database, query):
            database.register(name, tables[name]())
        return Rows(database.ask(query, "files"))


def _needed(database: Database, query: str) -> list[str]:
    """Tried against empty tables, because a mistake should not cost a parse of every file."""
    needed = [name for name in ("files", "symbols") if name in str(query).lower()]
    for name in ("files", "symbols"):
        database.register(name, pl.DataFrame(schema=_COLUMNS[name]))
    # `lines` is a column too, so only a failure without that table shows that it is read.
    with suppress(SourceError):
        database.check(query, "files")
        return needed
    database.register("lines", pl.DataFrame(schema=_COLUMNS["lines"]))
    database.define("log", "FROM lines")
    try:
        database.check(query, "files")
    except SourceError as error:
        cause = str(error).partition("\nThe table is")[0]
        raise SourceError(f"{cause}\nThe tables are {TABLES}.") from None
    return [*needed, "lines"]
