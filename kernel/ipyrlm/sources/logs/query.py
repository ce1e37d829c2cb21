"""SQL over a log's records, parsing only the columns that a query uses."""

import re
from collections.abc import Callable, Collection, Sequence

import polars as pl

from ipyrlm.sources.database import MEMORY_LIMIT, connect, empty_table, literal, quoted
from ipyrlm.sources.logs.columns import rows, schema
from ipyrlm.sources.logs.grouping import OTHER
from ipyrlm.sources.logs.parts import Part
from ipyrlm.sources.logs.records import KEY


def run(parts: Sequence[Part], query: str, templates: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """`templates` gives the template of each key, and is called only if the query needs that."""
    columns = schema(parts)
    # Against an empty table first: a mistake should not cost a scan.
    with connect() as trial:
        trial.define("log", empty_table(columns))
        trial.check(query, "log")
        everything = trial.selects_everything(query)
    used = [name for name in columns if everything or _names(query, name)] or ["line"]
    return _ask(parts, query, used, templates() if "template" in used else None)


def _names(query: str, column: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(column)}(?!\w)", query, re.IGNORECASE) is not None


def _ask(
    parts: Sequence[Part], query: str, columns: Collection[str], templates: pl.DataFrame | None
) -> pl.DataFrame:
    with rows(parts, [*columns, *([] if templates is None else [KEY])], MEMORY_LIMIT) as database:
        selected = {name: f"_rows.{quoted(name)}" for name in columns}
        source = "_rows"
        if templates is not None:
            database.register("_templates", templates)
            selected["template"] = f"coalesce(_templates.template::VARCHAR, {literal(OTHER)})"
            source += f" LEFT JOIN _templates ON hash({KEY}) = _templates.hash"
        listed = ", ".join(f"{value} AS {quoted(name)}" for name, value in selected.items())
        database.define("log", f"SELECT {listed} FROM {source}")
        return database.ask(query, "log")
