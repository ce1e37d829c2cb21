"""`write`: a view's records as a file, which appears whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb

from ipyrlm import sandbox
from ipyrlm.core.errors import SourceError
from ipyrlm.core.folders import expanded, scratch_folder
from ipyrlm.sources.database import (
    MEMORY_LIMIT,
    PARQUET,
    Database,
    connect,
    is_fixed_width,
    literal,
    quoted,
)
from ipyrlm.sources.origin import is_url
from ipyrlm.sources.querying import planned
from ipyrlm.sources.sql_table import SqlTable

MEMORY = 200
"""In megabytes. A sort that needs more goes to disk. Only very long records need a higher limit."""

_FORMATS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "json",
    ".ndjson": "json",
}
# A spreadsheet takes these for the start of a formula. A lone dash or a negative number is safe.
_FORMULA = r"^[\t\r]|^\s*[-+=@]"
_HARMLESS = r"-(\d+(\.\d+)?)?"


def write(
    name: str, table: SqlTable, sources: Iterable[str], path: object, columns: Sequence[str] | None
) -> Path:
    """`name` is the table's in SQL. `sources` are the paths that it is read from."""
    asked = _checked(path)
    target = Path(os.path.realpath(asked))
    selected = _selected(columns)
    try:
        _refuse_to_replace(target, sources)
        plan = planned({name: table}, f"SELECT {selected} FROM {name}", {})
        used = plan.used(name)
        with _draft_of(target) as draft, table.in_order(used).opened(used) as source:
            copy = partial(_copy, source, selected, draft, asked.suffix.lower())
            try:
                copy(MEMORY)
            except SourceError as error:
                if not isinstance(error.__context__, duckdb.OutOfMemoryException):
                    raise
                copy(MEMORY_LIMIT)
    except OSError as error:
        # A model is not shown the scratch folder's path, which would differ in a replay.
        scratch = f"{scratch_folder()}, which is tempfile.gettempdir()"
        allowed = scratch_folder() and (sandbox.output_folder() or scratch)
        advice = f" Write in {allowed}." if allowed and isinstance(error, PermissionError) else ""
        raise SourceError(f"Cannot write {asked}: {error.strerror or error}.{advice}") from None
    table.note_gaps(used, plan.usage.named, "")
    return asked


def _copy(source: Database, selected: str, path: Path, suffix: str, memory: int) -> None:
    # To keep the order, further threads would hold their rows until the first had written its own.
    with connect([*source.files, path], memory, source.reporter, threads=1) as database:
        if source.zone:
            database.set_zone(source.zone)
        database.define_from(source, "_chosen", f"SELECT {selected} FROM _table")
        query, options = _copying(database.columns("FROM _chosen"), suffix)
        database.write(query, path, options)


def _checked(path: object) -> Path:
    if not isinstance(path, str | Path) or is_url(str(path)) or "\0" in str(path):
        raise SourceError("write takes the path of a file on this machine, such as 'errors.csv'.")
    if Path(path).suffix.lower() not in _FORMATS:
        raise SourceError(f"The name of the file must end in one of {', '.join(_FORMATS)}.")
    return expanded(path)


def _selected(columns: Sequence[str] | None) -> str:
    if columns is None:
        return "*"
    if not isinstance(columns, list | tuple) or not columns:
        raise SourceError("columns is a list of names, such as ['time', 'message'].")
    return ", ".join(quoted(str(column)) for column in columns)


def _refuse_to_replace(target: Path, sources: Iterable[str]) -> None:
    if not target.exists():
        return
    if not target.is_file():
        raise SourceError(f"{target} is not a regular file. Choose another name.")
    if not os.access(target, os.W_OK):  # A rename would replace it all the same.
        raise SourceError(f"{target} is read-only. Choose another name.")
    for source in sources:
        with suppress(OSError):  # A URL, or a file in a bundle.
            if target.samefile(source):
                raise SourceError(f"{target} is one of this source's files. Choose another name.")


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """A file that takes the target's place if all goes well. It is hidden, so no glob opens it."""
    draft = target.with_name(f".ipyrlm-{os.urandom(8).hex()}")
    # The records may be private, so replacing a file must not let more people read it.
    draft.touch(target.stat().st_mode & 0o777 | 0o600 if target.exists() else 0o666, exist_ok=False)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(OSError):  # There may be no target, and a confined process may not do this.
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copying(kinds: Mapping[str, str], suffix: str) -> tuple[str, str]:
    """The query and the options for COPY."""
    if _FORMATS[suffix] == "parquet":
        return "FROM _chosen", PARQUET
    if _FORMATS[suffix] == "json":
        cells = (
            f"{_in_json(quoted(name), kind)} AS {quoted(name)}" for name, kind in kinds.items()
        )
        return f"SELECT {', '.join(cells)} FROM _chosen", "FORMAT json"
    headings = {name: quoted(f"'{name}" if _is_formula(name) else name) for name in kinds}
    cells = (f"{_in_csv(quoted(name), kind)} AS {headings[name]}" for name, kind in kinds.items())
    delimiter = "\t" if suffix == ".tsv" else ","
    options = f"FORMAT csv, HEADER true, DELIMITER {literal(delimiter)}"
    # Some spreadsheets also split at semicolons, so that an unquoted `a;=b` would hold a formula.
    if texts := [headings[n] for n, kind in kinds.items() if ";" in n or not is_fixed_width(kind)]:
        options += f", FORCE_QUOTE ({', '.join(texts)})"
    return f"SELECT {', '.join(cells)} FROM _chosen", options


def _in_json(column: str, kind: str) -> str:
    """JSON has no NaN and no infinity."""
    return f"if(isfinite({column}), {column}, NULL)" if kind in ("FLOAT", "DOUBLE") else column


def _in_csv(column: str, kind: str) -> str:
    if is_fixed_width(kind):
        return column
    text = f"{column}::VARCHAR"
    is_formula = (
        f"regexp_matches({text}, '{_FORMULA}') AND NOT regexp_full_match({text}, '{_HARMLESS}')"
    )
    return f"if({is_formula}, '''' || {text}, {text})"


def _is_formula(text: str) -> bool:
    return bool(re.match(_FORMULA, text) and not re.fullmatch(_HARMLESS, text))
