"""SQL over a repository's files, symbols and lines, building only the tables that it reads."""

from collections.abc import Callable, Mapping

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.database import connect
from ipyrlm.sources.repos.printed_results import PLACE, Rows
from ipyrlm.sources.repos.repo_card import TABLES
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


def run(query: str, builders: Mapping[str, Callable[[], pl.DataFrame]]) -> pl.DataFrame:
    with connect() as database:
        # Checked against empty tables first, so that a mistake does not cost a parse of every file.
        for name, columns in _COLUMNS.items():
            database.register(name, pl.DataFrame(schema=columns))
        database.define("log", "FROM lines")  # So that a query written for a log's view works.
        try:
            database.check(query, "files")
        except SourceError as error:
            cause = str(error).partition("\nThe table is")[0]
            raise SourceError(f"{cause}\nThe tables are {TABLES}.") from None
        usage = database.usage(query, [*_COLUMNS, "log"])
        for name, build in builders.items():
            if usage.uses_table(name) or (name == "lines" and usage.uses_table("log")):
                database.register(name, build())
        return Rows(database.ask(query, "files"))
