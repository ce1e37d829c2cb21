"""SQL over a log's records, parsing only the columns that a query uses."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import duckdb
import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources import gaps, querying
from ipyrlm.sources.cache import code_digest, digest
from ipyrlm.sources.database import MEMORY_LIMIT, Database, literal, quoted
from ipyrlm.sources.log_schema import COLUMNS, KEY, OTHER
from ipyrlm.sources.logs.analysis import log_gaps
from ipyrlm.sources.logs.analysis.columns import StoredRows
from ipyrlm.sources.logs.analysis.template_counts import PLACE
from ipyrlm.sources.logs.io.batches import batches_of, cache_of
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.parameters import Params, values_of
from ipyrlm.sources.query_usage import QueryUsage
from ipyrlm.sources.sorted_view import SortedView
from ipyrlm.sources.sql_table import RecordsTable

MAX_CACHED_BYTES = 2**20
MAX_SORTED_RECORDS = 100_000


class LogTable(RecordsTable):
    has_local_times = True

    def in_order(self, columns: Collection[str]) -> "LogTable":
        is_mixed = "template" in columns and not self.order_by
        return LogTable(self._view, order_by=["_place"]) if is_mixed else self

    def note_gaps(self, columns: Collection[str], named: Collection[str], query: str) -> None:
        # With `*`, a missing time or level is there to be seen.
        told = [name for name in columns if name not in COLUMNS or name in named]
        self._view._note_gaps(told, query)


class SortedLogTable(LogTable):
    def __init__(self, view: SortedView) -> None:
        super().__init__(view, order_by=("time", "_place"))
        self._sorted = view

    @contextmanager
    def opened(self, columns: Sequence[str]) -> Iterator[Database]:
        with super().opened(columns) as database:
            # Only the view's order can place a line with no time. A long one is too much to hold.
            if len(self._sorted) <= MAX_SORTED_RECORDS:
                database.register("_order", self._sorted._order.ranks(self._sorted._files()))
                listed = ", ".join(map(quoted, database.columns("FROM _table")))
                ranked = "_records LEFT JOIN _order USING (_place) ORDER BY _rank"
                database.define("_table", f"SELECT {listed} FROM {ranked}")
            yield database


def run(
    table: LogTable, parts: Sequence[Part], query: str, params: Params, others: Mapping[str, object]
) -> pl.DataFrame:
    tables, values = querying.with_others({"log": table}, others), values_of(params)
    compute = partial(querying.run, tables, query, values)
    # Nothing cheap shows that a frame is as it was, so a join is never taken from the cache.
    result = compute()[0] if others else _cached(parts, (query, values, table.order_by), compute)
    if pl.Datetime("us") in result.dtypes and not others:
        gaps.note(*log_gaps.between_logs(parts[0].file, parts[0].file.surveyed.hints.tz))
    return result


def _cached(
    parts: Sequence[Part], key: object, compute: Callable[[], tuple[pl.DataFrame, QueryUsage]]
) -> pl.DataFrame:
    """Small results are cached, so that a notebook run again gets its rows in the same order."""
    files = [part.file for part in parts]
    for file in files:
        file.verify()
    # The rows of a view with no lines still have the columns of their file.
    identities = [batch.identity for batch in batches_of(parts)] or [files[0].origin.revision]
    cache = cache_of(files)
    names = [file.name for file in files]
    name = f"result-{digest(key, names, identities, files[0].options, code_digest())}"
    if entry := cache.find(name):
        data = entry.read_bytes()
        result, noted = pl.read_parquet(data), json.loads(pl.read_parquet_metadata(data)["gaps"])
    else:
        with gaps.collected() as noted:
            result, usage = compute()
        if usage.repeatable and result.estimated_size() <= MAX_CACHED_BYTES:
            with suppress(SourceError, pl.exceptions.PolarsError):
                cache.entry(
                    name, partial(result.write_parquet, metadata={"gaps": json.dumps(noted)})
                )
    gaps.note(*noted)
    return result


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
        except (duckdb.ConversionException, SourceError) as error:
            # A query may fail on just the values that a column of numbers could not hold. That of
            # a join has been reworded by the database that it ran in.
            failed = error.__context__ if isinstance(error, SourceError) else error
            notes = [kind.note for kind in rows.types.values() if kind.has_misfits]
            if notes and isinstance(failed, duckdb.ConversionException):
                cause = one_line(str(failed).partition("\n")[0], 300)
                raise SourceError(
                    f"{cause}\n{' '.join(notes)} Look for such values in text."
                ) from None
            raise
