"""Parsed columns, stored as Parquet in the cache the first time that a query needs them."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path

import msgspec
import polars as pl

from ipyrlm.sources.cache import digest, discard, used
from ipyrlm.sources.database import Database, connect, literal, parquet_scan
from ipyrlm.sources.log_schema import COLUMNS, KEY
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.records import records
from ipyrlm.sources.logs.io.rows import ALWAYS, rows_of

FILE_BYTES = 24 * 2**20
OWN_MEMORY = 120
"""The memory limit, in MB, for our own queries. All of them can spill to disk."""

_WIDENED = "line::BIGINT AS line, end_line::BIGINT AS end_line"


def schema(parts: Sequence[Part]) -> dict[str, str]:
    """The columns of the table `log`, with their types."""
    columns = dict(COLUMNS)
    spellings: dict[str, str] = {}
    for part in parts:
        for field, kind in part.file.reading.layout.fields.items():
            name = spellings.setdefault(field.lower(), field)
            columns[name] = kind if columns.get(name, kind) == kind else "VARCHAR"
    return columns


def identity(part: Part) -> str:
    """A digest of everything that decides a part's rows."""
    file, chosen = part.file, part.chosen
    lines = () if chosen is None else (chosen.fingerprint,)
    reading = msgspec.json.encode(file.reading)
    return digest(_code_digest(), file.origin.revision, file.encoding, reading, *lines)


def stored(part: Part, wanted: Collection[str]) -> list[Path]:
    """Parquet files that hold a part's records in order, with at least the wanted columns."""
    file = part.file
    file.origin.verify(file.name)
    known = {*COLUMNS, KEY, *file.reading.layout.fields} - {"file", "template"}
    lowered = {name.lower() for name in wanted}
    columns = sorted(ALWAYS | {name for name in known if name.lower() in lowered})
    prefix = f"rows-{identity(part)}-"
    for entry in file.cache.find(prefix):
        if (held := _columns_in(entry)) is None:
            discard(entry)
        elif set(columns) <= set(held):
            return sorted(used(entry).glob("*.parquet"))
    entry = file.cache.entry(prefix + digest(columns), lambda draft: _write(part, columns, draft))
    return sorted(entry.glob("*.parquet"))


@contextmanager
def rows(
    parts: Sequence[Part], wanted: Collection[str], memory: int = OWN_MEMORY
) -> Iterator[Database]:
    """A database whose view `_rows` has these records, each with its `file` and `_part`."""
    files = [(index, path) for index, part in enumerate(parts) for path in stored(part, wanted)]
    paths = [path for _, path in files]
    index, name = "0", literal(parts[0].file.name)
    if len(parts) > 1:
        index = f"{[index for index, _ in files]}[file_index::INTEGER + 1]"
        name = f"[{', '.join(literal(part.file.name) for part in parts)}][_part + 1]"
    with connect(paths, memory, parts[0].file.reporter) as database:
        selected = f"{index}::BIGINT AS _part, {name} AS file, * REPLACE ({_WIDENED})"
        database.define("_rows", f"SELECT {selected} FROM {parquet_scan(paths)}")
        yield database


@cache
def _code_digest() -> str:
    """A digest of the code that makes columns and results, so no upgrade reads a stale one."""
    sources = Path(__file__).parents[2]
    code = sorted([*sources.glob("*.py"), *sources.glob("logs/**/*.py")])
    return digest(*(path.read_bytes() for path in code))


def _write(part: Part, columns: list[str], folder: Path) -> None:
    folder.mkdir()
    for number, frame in enumerate(_batches(part, columns)):
        # Through memory, so that a full disk is an OSError that says so.
        data = BytesIO()
        # 32-bit numbers are written three times as fast.
        if frame.is_empty() or frame["end_line"][-1] < 2**31:
            frame = frame.cast({"line": pl.Int32, "end_line": pl.Int32})
        frame.write_parquet(data, compression="lz4", statistics=True)
        (folder / f"{number:06}.parquet").write_bytes(data.getbuffer())
    (folder / "contents.json").write_text(json.dumps({"columns": columns, "sizes": _sizes(folder)}))


def _sizes(entry: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in entry.glob("*.parquet")}


def _columns_in(entry: Path) -> list[str] | None:
    """None if a file is missing or truncated, as after a power failure: counts would be wrong."""
    try:
        contents = json.loads((entry / "contents.json").read_bytes())
        return list(contents["columns"]) if contents["sizes"] == _sizes(entry) else None
    except (OSError, ValueError):
        return None


def _batches(part: Part, columns: list[str]) -> Iterator[pl.DataFrame]:
    """At least one frame, so that even a part with no records has its columns."""
    frames: list[pl.DataFrame] = []
    size, empty = 0.0, True
    for frame in records(part, columns):
        frames.append(frame)
        size += frame.estimated_size() + 16 * frame.height * frame.width
        if size >= FILE_BYTES:
            yield pl.concat(frames)
            frames, size, empty = [], 0, False
    if frames:
        yield pl.concat(frames)
    elif empty:
        yield rows_of(part.file.reading, columns, pl.Series([1]), pl.Series([""])).frame.clear()
