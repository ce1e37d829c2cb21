"""SQL over a log's records, parsing only the columns that a query uses."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.cache import digest, discard, used
from ipyrlm.sources.database import MEMORY_LIMIT, Database, connect, empty_table, literal, quoted
from ipyrlm.sources.log_schema import KEY, OTHER
from ipyrlm.sources.logs.analysis.columns import identity, rows, schema
from ipyrlm.sources.logs.analysis.template_counts import PLACE
from ipyrlm.sources.logs.io.parts import Part

MAX_CACHED_BYTES = 2**20


def run(parts: Sequence[Part], query: str, templates: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """`templates` gives the template of each key, and is called only if the query needs that.

    Small results are cached, so that a notebook that is run again gets its rows in the same order.
    """
    for part in parts:
        part.file.origin.verify(part.file.name)
    cache = parts[0].file.cache
    name = f"result-{digest(query, *((part.file.name, identity(part)) for part in parts))}"
    for entry in cache.find(name):
        with suppress(OSError, pl.exceptions.PolarsError):
            return pl.read_parquet(used(entry).read_bytes())
        discard(entry)

    columns = schema(parts)
    # Checked against an empty table first, so that a mistake does not cost a scan.
    with connect() as trial:
        trial.define("log", empty_table(columns))
        trial.check(query, "log")
        usage = trial.usage(query, ["log"])
    # Even count(*) needs a table with some column.
    needed = list(filter(usage.uses_column, columns)) or ["line"]
    with records(parts, needed, templates) as database:
        database.define("log", "SELECT * EXCLUDE (_place, _last) FROM _records")
        result = database.ask(query, "log")

    if usage.repeatable and result.estimated_size() <= MAX_CACHED_BYTES:
        with suppress(SourceError, pl.exceptions.PolarsError):
            cache.entry(name, result.write_parquet)
    return result


@contextmanager
def records(
    parts: Sequence[Part], columns: Collection[str], templates: Callable[[], pl.DataFrame]
) -> Iterator[Database]:
    """A database whose view `_records` has these columns, `_place` and `_last`."""
    by_key = templates() if "template" in columns else None
    with rows(parts, columns if by_key is None else [*columns, KEY], MEMORY_LIMIT) as database:
        selected = {name: f"_rows.{quoted(name)}" for name in columns}
        selected |= {"_place": PLACE, "_last": "end_line"}
        source = "_rows"
        if by_key is not None:
            database.register("_templates", by_key)
            selected["template"] = f"coalesce(_templates.template::VARCHAR, {literal(OTHER)})"
            source += f" LEFT JOIN _templates ON hash({KEY}) = _templates.hash"
        listed = ", ".join(f"{value} AS {quoted(name)}" for name, value in selected.items())
        database.define("_records", f"SELECT {listed} FROM {source}")
        yield database
