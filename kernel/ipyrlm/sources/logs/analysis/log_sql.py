"""SQL over a log's records, parsing only the columns that a query uses."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.cache import digest, discard, used
from ipyrlm.sources.database import MEMORY_LIMIT, connect, empty_table, literal, quoted
from ipyrlm.sources.logs.analysis.columns import identity, rows, schema
from ipyrlm.sources.logs.analysis.template_counts import OTHER
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.rows import KEY

MAX_KEPT_BYTES = 2**20

_VOLATILE = re.compile(
    r"random|uuid|sample|now|today|current_|local|transaction_|\bag[eo]\s*\(", re.I
)


def run(parts: Sequence[Part], query: str, templates: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """`templates` gives the template of each key, and is called only if the query needs that."""
    if not isinstance(query, str) or _VOLATILE.search(query):
        return _compute(parts, query, templates)
    # Small results are kept: a notebook that is run again gets the same rows in the same order.
    for part in parts:
        part.file.origin.verify(part.file.name)
    cache = parts[0].file.cache
    name = f"result-{digest(query, *((part.file.name, identity(part)) for part in parts))}"
    for entry in cache.find(name):
        with suppress(OSError, pl.exceptions.PolarsError):
            return pl.read_parquet(used(entry).read_bytes())
        discard(entry)
    result = _compute(parts, query, templates)
    if result.estimated_size() <= MAX_KEPT_BYTES:
        with suppress(SourceError, pl.exceptions.PolarsError):
            cache.entry(name, result.write_parquet)
    return result


def _compute(
    parts: Sequence[Part], query: str, templates: Callable[[], pl.DataFrame]
) -> pl.DataFrame:
    columns = schema(parts)
    # Against an empty table first: a mistake should not cost a scan.
    with connect() as trial:
        trial.define("log", empty_table(columns))
        trial.check(query, "log")
        everything = trial.selects_everything(query)
    needed = [name for name in columns if everything or _names(query, name)] or ["line"]
    return _ask(parts, query, needed, templates() if "template" in needed else None)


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
