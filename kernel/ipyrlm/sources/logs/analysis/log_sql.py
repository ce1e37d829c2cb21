"""SQL over a log's records, parsing only the columns that a query uses."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import duckdb
import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources import gaps
from ipyrlm.sources.cache import code_digest, digest
from ipyrlm.sources.database import MEMORY_LIMIT, Database, literal, quoted
from ipyrlm.sources.log_schema import COLUMNS, KEY, OTHER
from ipyrlm.sources.logs.analysis import log_gaps
from ipyrlm.sources.logs.analysis.columns import StoredRows
from ipyrlm.sources.logs.analysis.template_counts import PLACE
from ipyrlm.sources.logs.io.batches import batches_of, cache_of
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.records import Records
from ipyrlm.sources.selecting import columns_used

MAX_CACHED_BYTES = 2**20
MAX_SORTED_RECORDS = 100_000


def run(log: Records, parts: Sequence[Part], query: str) -> pl.DataFrame:
    """Small results are cached, so that a notebook run again gets its rows in the same order."""
    files = [part.file for part in parts]
    for file in files:
        file.verify()
    # The rows of a view with no lines still have the columns of their file.
    identities = [batch.identity for batch in batches_of(parts)] or [files[0].origin.revision]
    cache = cache_of(files)
    names = [file.name for file in files]
    name = f"result-{digest(query, names, identities, files[0].options, code_digest())}"
    if entry := cache.find(name):
        data = entry.read_bytes()
        result, noted = pl.read_parquet(data), json.loads(pl.read_parquet_metadata(data)["gaps"])
    else:
        with gaps.collected() as noted:
            result, is_repeatable = _computed(log, query)
        if is_repeatable and result.estimated_size() <= MAX_CACHED_BYTES:
            with suppress(SourceError, pl.exceptions.PolarsError):
                cache.entry(
                    name, partial(result.write_parquet, metadata={"gaps": json.dumps(noted)})
                )
    gaps.note(*noted)
    if pl.Datetime("us") in result.dtypes:
        gaps.note(*log_gaps.between_logs(files[0], files[0].surveyed.hints.tz))
    return result


def _computed(log: Records, query: str) -> tuple[pl.DataFrame, bool]:
    used, usage = columns_used(log, query)
    # Even count(*) needs a table with some column.
    with log._records(used or ["line"]) as database:
        database.define("log", "SELECT * EXCLUDE (_place, _last) FROM _records")
        result = database.ask(query, "log")
    # With `*`, a missing time or level is there to be seen.
    named = [name for name in used if name not in COLUMNS or name in usage.named]
    log._note_gaps(named, query)
    return result, usage.repeatable


@contextmanager
def records(
    parts: Sequence[Part], columns: Collection[str], templates: Callable[[], pl.DataFrame]
) -> Iterator[Database]:
    """A database whose view `_records` has these columns, `_place` and `_last`.

    `templates` gives the template of each key, and is called only if that column is wanted.
    """
    by_key = templates() if "template" in columns else None
    rows = StoredRows(parts, columns if by_key is None else [*columns, KEY])
    gaps.note(*log_gaps.in_lines(rows))
    with rows.opened(MEMORY_LIMIT) as database:
        selected = {name: f"_rows.{quoted(name)}" for name in columns}
        selected |= {"_place": PLACE, "_last": "end_line"}
        source = "_rows"
        if by_key is not None:
            database.register("_templates", by_key.rename({"hash": "_hash"}))
            selected["template"] = f"coalesce(_templates.template::VARCHAR, {literal(OTHER)})"
            source += f" LEFT JOIN _templates ON hash({KEY}) = _hash"
            # The join mixes the files' rows, which matters most where they are few enough to read.
            is_few = sum(entry.contents.records for entry in rows.entries) <= MAX_SORTED_RECORDS
            source += " ORDER BY _place" if is_few else ""
        listed = ", ".join(f"{value} AS {quoted(name)}" for name, value in selected.items())
        database.define("_records", f"SELECT {listed} FROM {source}")
        try:
            yield database
        except duckdb.ConversionException as error:
            # A query may fail on just the values that a column of numbers could not hold.
            if notes := [kind.note for kind in rows.types.values() if kind.has_misfits]:
                cause = one_line(str(error).partition("\n")[0], 300)
                raise SourceError(
                    f"{cause}\n{' '.join(notes)} Look for such values in text."
                ) from None
            raise
