"""DuckDB with limits on memory and results, no network, and no files but those it is given."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, Silent, progress
from ipyrlm.core.text import one_line
from ipyrlm.sources import instants, parameters
from ipyrlm.sources.cache import spill_folder
from ipyrlm.sources.parameters import Values
from ipyrlm.sources.query_usage import QueryUsage, usage_of

MEMORY_LIMIT = 1000
"""In megabytes."""
MAX_RESULT_ROWS = 2_000_000
MAX_RESULT_BYTES = 256 * 2**20
BATCH_ROWS = 250_000
MAX_THREADS = 4
THREAD_MEGABYTES = 60
PARQUET = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 16384"
"""Small groups, because a whole one is unpacked to read any of its rows."""

_NO_EXTENSIONS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_FIXED_WIDTH = re.compile(r"BOOLEAN|U?\w*INT(EGER)?|FLOAT|DOUBLE|DATE|TIME[\w ]*|DECIMAL\([\d,]*\)")


def quoted(name: str) -> str:
    """A name as a SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    """A value as a SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def is_fixed_width(kind: str) -> bool:
    """Whether a type is a number, a time or a truth value."""
    return bool(_FIXED_WIDTH.fullmatch(kind))


def file_literal(path: Path) -> str:
    """A path as the argument of one of DuckDB's readers."""
    return literal(_glob_escaped(path))


def parquet_scan(paths: Sequence[Path]) -> str:
    files = ", ".join(map(file_literal, paths))
    return f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"


def _glob_escaped(path: Path) -> str:
    """DuckDB takes every path for a glob, so its special characters need escaping."""
    return re.sub(r"[*?[]", r"[\g<0>]", str(path))


class _Stream:
    """Hides that this is a Polars frame, which DuckDB would read through pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


class Database:
    """One connection, made by `connect`. A user's or a model's SQL goes only through `ask`."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, reporter: Reporter, files: Sequence[Path]
    ) -> None:
        self._connection = connection
        self.reporter = reporter
        self.files = files
        self.zone: str | None = None
        self._file_bytes = sum(path.stat().st_size for path in files)
        """Progress is shown in these."""
        self._views: dict[str, str] = {}
        self._frames: dict[str, Any] = {}

    def set_zone(self, zone: str) -> None:
        """Take every TIMESTAMP to be in this zone, an IANA name or an offset such as +05:30."""
        self.zone = f"GMT{zone}" if zone[0] in "+-" else zone
        self._connection.execute(f"SET TimeZone = {literal(self.zone)}")

    def with_instants(self, query: str, *tables: str, values: Values | None = None) -> str:
        """A query that has passed `check`, with its times that have an offset put in our zone."""
        values = values or {}
        texts = {name: literal(value) for name, value in values.items() if isinstance(value, str)}
        if self.zone is None or not any(map(instants.WITH_OFFSET.search, [query, *texts.values()])):
            return query
        kinds = {name: self._value("typeof(?)", values[name]) for name in values.keys() - texts}
        nulls = {name: f"coalesce(NULL::{kind})" for name, kind in kinds.items()}
        tree = self._value("json_serialize_sql(?)", query)
        rewriter = instants.Rewriter(query, tree, texts | nulls)
        # A plan that reads files cannot be written out.
        with connect() as trial:
            for table in tables:
                trial.define(table, empty_table(self.columns(f"FROM {quoted(table)}")))
            plan = trial._value("json_serialize_plan(?, optimize := false)", rewriter.to_plan)
        return rewriter.keeping_offsets(plan)

    def define(self, name: str, query: str) -> None:
        """Create a view."""
        self._connection.execute(f"CREATE OR REPLACE VIEW {quoted(name)} AS {query}")
        self._views[name] = query

    def define_from(self, other: "Database", name: str, query: str) -> None:
        """Create a view from a query on another database's views and frames. No rows are copied.

        This one must have been given the other's files.
        """
        steps = {}
        for own, frame in other._frames.items():
            self.register(unique := f"_{len(self._frames)}{own}", frame)
            steps[own] = f"FROM {unique}"
        steps |= other._views
        listed = (f"{quoted(own)} AS NOT MATERIALIZED ({step})" for own, step in steps.items())
        self.define(name, f"WITH {', '.join(listed)} {query}")

    def register(self, name: str, frame: Any) -> None:
        """Make a Polars or pandas frame readable as a table."""
        self._connection.register(
            name, _Stream(frame) if isinstance(frame, pl.DataFrame) else frame
        )
        self._frames[name] = frame

    def columns(self, query: str) -> dict[str, str]:
        """The name and type of each column of a query, which is not run."""
        relation = self._connection.sql(query)
        return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def keep(self, name: str, query: str, values: Values | None = None) -> None:
        """Run a query, and keep its result as a table."""
        execute = partial(self._connection.execute, parameters=values or None)
        self._interruptibly(execute, f"CREATE OR REPLACE TABLE {name} AS {query}")

    def append(self, name: str, frame: pl.DataFrame) -> None:
        """Add rows to a table that was kept."""
        self.register("_appended", frame)
        self._interruptibly(self._connection.execute, f"INSERT INTO {name} FROM _appended")

    def write(self, query: str, path: Path, options: str = PARQUET) -> None:
        """Stream a query's rows, in order, to a file that was given to `connect`."""
        copy = f"COPY ({query}) TO {literal(path)} ({options}, USE_TMP_FILE false)"
        self._interruptibly(self._connection.execute, copy)

    def drop(self, name: str) -> None:
        self._connection.execute(f"DROP TABLE {name}")

    def fetch(self, query: str) -> pl.DataFrame:
        """The result of a query of our own, whose size the caller has bounded."""
        # Into a table first: that step, unlike an export, can be interrupted.
        self.keep("_result", query)
        return self._export()

    def batches(self, query: str, values: Values | None = None) -> Iterator[pl.DataFrame]:
        """The result of a query that may be too large to hold, in order and in pieces."""
        self.keep("_batched", query, values)
        [(rows,)] = self._connection.execute("SELECT count(*) FROM _batched").fetchall()
        for start in range(0, rows, BATCH_ROWS):
            stop = start + BATCH_ROWS
            yield self.fetch(f"FROM _batched WHERE rowid >= {start} AND rowid < {stop}")

    def check(self, query: str, *tables: str, values: Values | None = None) -> None:
        """Raise unless a user's query only reads, and names things that exist.

        `tables` are those that an error message recommends.
        """
        self.check_syntax(query, *tables, values=values)
        with self._with_advice(tables):
            self._connection.sql(query, params=values or None)

    def check_syntax(self, query: str, *tables: str, values: Values | None = None) -> None:
        """Raise unless a user's query is one SELECT, with a value for each parameter."""
        if not isinstance(query, str):
            raise SourceError(f"sql takes a string, such as 'SELECT count(*) FROM {tables[0]}'.")
        with self._with_advice(tables):
            statements = self._connection.extract_statements(query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise SourceError(
                f"sql runs one SELECT at a time, such as: SELECT count(*) FROM {tables[0]}. "
                "To pivot, call pivot() on the result."
            )
        parameters.check(statements[0].named_parameters, values or {})

    def usage(self, query: str, tables: Collection[str]) -> QueryUsage:
        """What a query that has passed `check_syntax` uses of these tables."""
        return usage_of(self._value("json_serialize_sql(?)", query), tables)

    def ask(self, query: str, *tables: str, values: Values | None = None) -> pl.DataFrame:
        """The result of a user's query, refused if it is too large to hold."""
        self.check(query, *tables, values=values)
        with self._with_advice(tables):
            query = self.with_instants(query, *tables, values=values)
            limited = self._connection.sql(query, params=values or None).limit(MAX_RESULT_ROWS + 1)
            self._interruptibly(limited.to_table, "_result")
            widths = [_bytes_in(name, kind) for name, kind in self.columns("FROM _result").items()]
            measure = f"SELECT count(*), coalesce(sum({' + '.join(widths)}), 0) FROM _result"
            [(rows, size)] = self._connection.execute(measure).fetchall()
            if rows > MAX_RESULT_ROWS or size > MAX_RESULT_BYTES:
                raise SourceError(
                    f"The result is too large to hold (over {MAX_RESULT_ROWS:,} rows or "
                    f"{MAX_RESULT_BYTES >> 20} MiB). Aggregate with GROUP BY, filter with WHERE, "
                    "select fewer columns or add LIMIT."
                )
            return self._export()

    def _value(self, expression: str, argument: object) -> str:
        [(value,)] = self._connection.execute(f"SELECT {expression}", [argument]).fetchall()
        return str(value)

    def _interruptibly(self, run: Callable[[str], object], argument: str) -> None:
        """Run on another thread, because DuckDB does not always notice a signal on its own."""
        with (
            ThreadPoolExecutor(1) as pool,
            progress(self.reporter, "Querying", self._file_bytes) as advance,
        ):
            work = pool.submit(run, argument)
            try:
                while not wait([work], 0.1).done:
                    percent = min(max(self._connection.query_progress(), 0), 99)
                    advance(int(self._file_bytes * percent / 100))
            finally:
                while not work.done():
                    self._connection.interrupt()
                    wait([work], 0.1)
            work.result()

    def _export(self) -> pl.DataFrame:
        kinds = self.columns("FROM _result")
        # Polars cannot import these types as they are.
        casts = {"INTERVAL": "epoch_us({})", "BIGNUM": "{}::VARCHAR", "UUID": "{}::VARCHAR"}
        selected = ", ".join(
            f"{casts.get(kind, '{}').format(quoted(name))} AS {quoted(name)}"
            for name, kind in kinds.items()
        )
        with self._in_the_machines_zone():
            frame = pl.DataFrame(self._connection.sql(f"SELECT {selected} FROM _result"))
        for name, kind in kinds.items():
            if kind == "INTERVAL":
                frame = frame.with_columns(frame[name].cast(pl.Duration("us")))
            elif kind == "HUGEINT":  # A sum of integers should not come back as a decimal.
                narrow = frame[name].cast(pl.Int64, strict=False)
                if narrow.null_count() == frame[name].null_count():
                    frame = frame.with_columns(narrow)
        return frame

    @contextmanager
    def _in_the_machines_zone(self) -> Iterator[None]:
        """Instants from any two sources then have one type, and so can be joined."""
        if self.zone:
            self._connection.execute("RESET TimeZone")
        yield
        if self.zone:
            self.set_zone(self.zone)

    @contextmanager
    def _with_advice(self, tables: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except duckdb.PermissionException:
            raise SourceError(
                f"SQL cannot touch files or the network. Query the table {' or '.join(tables)}."
            ) from None
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            subject = "The table is" if len(tables) == 1 else "The tables are"
            listed = ", ".join(map(self._described, tables))
            raise SourceError(f"{_cause(error)}\n{subject} {listed}.") from None

    def _described(self, table: str) -> str:
        columns = self.columns(f"FROM {quoted(table)}")
        names = (name if name.isidentifier() else quoted(name) for name in columns)
        return f"{table}({one_line(', '.join(names), 1500)})"


def _bytes_in(column: str, kind: str) -> str:
    """SQL for about how many bytes one value of a column takes in a frame."""
    if is_fixed_width(kind):
        return "8"
    return f"16 + coalesce(strlen({quoted(column)}::VARCHAR), 0)"


def _cause(error: Exception) -> str:
    """DuckDB's message, without its copy of the query and its guesses."""
    text = re.split(r"\n+LINE \d+:|\nCandidate bindings", str(error))[0]
    return one_line(text, 500)


@contextmanager
def connect(
    files: Sequence[Path] = (),
    memory: int = MEMORY_LIMIT,
    reporter: Reporter | None = None,
    *,
    utc: bool = False,
    threads: int | None = None,
) -> Iterator[Database]:
    """A new database that can read only `files`. Its errors are raised as `SourceError`.

    With `utc`, times are written in that zone, and not in the machine's.
    """
    # Each thread needs buffers of its own, which a tighter limit has no room for.
    threads = threads or min(pl.thread_pool_size(), MAX_THREADS, memory // THREAD_MEGABYTES)
    with spill_folder() as spill:
        settings: dict[str, Any] = {
            "memory_limit": f"{memory}MB",
            "threads": threads,
            "temp_directory": str(spill),
            **_NO_EXTENSIONS,
        }
        allowed = {literal(name) for path in files for name in (path, _glob_escaped(path))}
        with duckdb.connect(config=settings) as connection:
            if utc:
                connection.execute("SET TimeZone = 'UTC'")
            connection.execute(
                f"SET allowed_paths = [{', '.join(allowed)}]; SET enable_external_access = false;"
                "SET enable_external_file_cache = false; SET python_enable_replacements = false;"
                "SET enable_progress_bar = true; SET enable_progress_bar_print = false;"
                "SET allowed_configs = ['TimeZone']; SET lock_configuration = true"
            )
            try:
                yield Database(connection, reporter or Silent(), files)
            except duckdb.OutOfMemoryException:
                raise SourceError(
                    f"The query needs more than its {memory:,} MB of memory. Filter first, or use "
                    "approx_count_distinct and approx_quantile in place of exact aggregates."
                ) from None
            except duckdb.Error as error:
                raise SourceError(_cause(error)) from None
            except RuntimeError as error:
                # This is how DuckDB passes on an interrupt.
                if "interrupted" in str(error):
                    raise KeyboardInterrupt from None
                raise


def computed(query: str, frame: pl.DataFrame) -> pl.DataFrame:
    """The result of a brief query of our own on the table `frame`, with no new connection."""
    try:
        with _shared_connection().cursor() as cursor:
            cursor.register("frame", _Stream(frame))
            return pl.DataFrame(cursor.sql(query))
    except Exception as error:
        if "interrupt" in str(error).lower():
            raise KeyboardInterrupt from None
        raise


@cache
def _shared_connection() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "enable_external_access": False, **_NO_EXTENSIONS})


def empty_table(columns: Mapping[str, str]) -> str:
    """A query with these names and types, and no rows."""
    nulls = ", ".join(f"NULL::{kind} AS {quoted(name)}" for name, kind in columns.items())
    return f"SELECT {nulls} WHERE false"
