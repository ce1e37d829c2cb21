"""A batch's parsed columns, stored as Parquet in the cache the first time that a query needs them.

The scan has the last word on the layout. If it meets lines that a fuller layout would explain, such
as a second format or a key that the sample lacked, it starts again with that.
"""

from collections.abc import Collection, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.progress import progress
from ipyrlm.sources.cache import digest
from ipyrlm.sources.log_schema import COLUMNS, KEY
from ipyrlm.sources.logs.formats.dating import with_times
from ipyrlm.sources.logs.formats.detection import extended
from ipyrlm.sources.logs.formats.field_types import Tally, tally
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.io.batches import Batch, Load
from ipyrlm.sources.logs.io.fast_rows import load_rows
from ipyrlm.sources.logs.io.oddities import MAX_EXAMPLES, Oddities
from ipyrlm.sources.logs.io.parts import mapped
from ipyrlm.sources.logs.io.rows import ALWAYS, NEW_KEYS, PLACING, Numbering, Rows, rows_of

FILE_BYTES = 16 * 2**20
MAX_SCANS = 3
ON_DEMAND = ("component", "message", "text", KEY)
"""The columns that every log has, but that are stored only once a query uses them."""
FIELD = "field:"
"""Begins the stored name of a field, so that a key such as file_index is not taken for DuckDB's."""

_CONTENTS = "contents.json"


class Contents(Struct):
    columns: list[str]
    layout: Layout
    records: int = 0
    missing: dict[str, int] = {}
    """How many records have no time, and how many no level."""
    unparsed: int = 0
    first_unparsed: int | None = None
    has_interrupted: bool = False
    cut_by_holes: int = 0
    tallies: dict[str, Tally] = {}


class Stored(Struct, frozen=True):
    batch: Batch
    paths: list[Path]
    contents: Contents


def stored(batch: Batch, wanted: Collection[str], layout: Layout | None = None) -> Stored:
    """With at least the wanted columns, whose names are in lower case.

    `layout` may be one that extends the batch's own.
    """
    layout = layout or batch.layout
    known = {*ON_DEMAND, NEW_KEYS, *map(str.lower, layout.columns(unlisted=True))}
    columns = sorted(ALWAYS | (known & {*wanted}))
    prefix = f"rows-{digest(batch.identity, msgspec.json.encode(layout))}-"
    cache = batch.cache
    ample = (each for each in cache.entries(prefix) if {*columns} <= {*_contents_of(each).columns})
    entry = next(ample, None)
    entry = entry or cache.entry(prefix + digest(columns), partial(_write, batch, layout, columns))
    return Stored(batch, sorted(entry.glob("*.parquet")), _contents_of(entry))


def _contents_of(entry: Path) -> Contents:
    return msgspec.json.decode((entry / _CONTENTS).read_bytes(), type=Contents)


def _write(batch: Batch, layout: Layout, columns: list[str], folder: Path) -> None:
    folder.mkdir()
    for scan in range(1, MAX_SCANS + 1):
        contents, found = _scan(batch, layout, columns, folder)
        if not found.examples or scan == MAX_SCANS:
            break
        lines = found.lines()
        fuller = with_times(
            extended(layout, lines, batch.hints, exhaustive=True), lines, batch.hints
        )
        if fuller == layout or _parsed(fuller, columns, lines).equals(
            _parsed(layout, columns, lines)
        ):
            contents.layout = fuller if NEW_KEYS in columns else layout
            break
        layout = fuller
        for path in list(folder.iterdir()):
            path.unlink()
    if NEW_KEYS in columns and len(found.examples) >= MAX_EXAMPLES:
        contents.layout = replace(contents.layout, may_lack_keys=True)
    (folder / _CONTENTS).write_bytes(msgspec.json.encode(contents))


def _parsed(layout: Layout, columns: list[str], lines: pl.Series) -> pl.DataFrame:
    numbers = np.arange(len(lines))
    frame = rows_of(layout, columns, Numbering(numbers, numbers > 0), lines).frame
    return frame.with_columns(pl.selectors.enum().cast(pl.String))


def _scan(
    batch: Batch, layout: Layout, columns: list[str], folder: Path
) -> tuple[Contents, Oddities]:
    contents, found = Contents(columns, layout, missing=dict.fromkeys(ALWAYS, 0)), Oddities()
    frames: list[pl.DataFrame] = []
    size = 0.0
    for rows, tallies in _results(batch, layout, columns):
        frame, found = rows.frame, found + rows.oddities
        contents.records += len(frame)
        for name in ALWAYS:
            contents.missing[name] += frame[name].null_count()
        for name, counted in tallies.items():
            contents.tallies[name] = contents.tallies.get(name, Tally()) + counted
        frames.append(frame.select(*PLACING, *sorted(frame.drop(PLACING).columns)))
        size += frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())
        if size >= FILE_BYTES:
            _write_file(frames, folder)
            frames, size = [], 0
    if frames:
        _write_file(frames, folder)
    contents.unparsed, contents.first_unparsed = found.unparsed, found.first_unparsed
    contents.has_interrupted = found.has_interrupted
    whole = {piece.part.file for piece in batch.pieces if piece.part.chosen is None}
    contents.cut_by_holes = sum(file.index.cut_by_holes for file in whole)
    return contents, found


def _results(
    batch: Batch, layout: Layout, columns: list[str]
) -> Iterator[tuple[Rows, dict[str, Tally]]]:
    parts = [piece.part for piece in batch.pieces]
    files = [piece.part.file for piece in batch.pieces if not piece.is_leftover]
    name = files[0].name if len(files) == 1 else f"{len(files):,} files"
    total = files[0].index.offsets[-1] if len(files) == 1 else len(parts)
    work = partial(_rows_and_tallies, layout, columns)
    with progress(files[0].reporter, f"Reading {name}", total) as advance:
        for load, result in mapped(parts[0].client, work, batch.loads(layout)):
            last = load.stretches[-1]
            advance(last.block.pages[-1].offset if len(files) == 1 else last.piece)
            yield result
    for part in parts:
        part.file.verify()


def _rows_and_tallies(
    layout: Layout, columns: list[str], load: Load
) -> tuple[Rows, dict[str, Tally]]:
    rows = load_rows(layout, columns, load)
    fields = [name for name in columns if name not in (*COLUMNS, KEY, NEW_KEYS)]
    tallies = {name: tally(rows.frame[name], layout if layout.heading else None) for name in fields}
    return Rows(rows.frame.rename({name: FIELD + name for name in fields}), rows.oddities), tallies


def _write_file(frames: list[pl.DataFrame], folder: Path) -> None:
    if KEY in frames[0]:
        kinds = [frame[KEY].dtype for frame in frames]
        listed = [kind.categories for kind in kinds if isinstance(kind, pl.Enum)]
        shared = pl.Enum(pl.concat(listed).unique()) if len(listed) == len(kinds) else pl.String()
        frames = [frame.cast({KEY: shared}) for frame in frames]
    if (frame := pl.concat(frames)).is_empty():
        return
    name = f"{len(list(folder.iterdir())):06}"
    if KEY in frame:
        _save(_counts_by_key(frame), folder / f"{name}.counts")
    # 32-bit numbers are written three times as fast.
    if frame.select(pl.max("end_line")).item() < 2**31:
        frame = frame.cast({"line": pl.Int32, "end_line": pl.Int32})
    _save(frame, folder / f"{name}.parquet")


def _counts_by_key(frame: pl.DataFrame) -> pl.DataFrame:
    """All that templates need of these rows."""
    time = pl.col("time")
    return frame.group_by("_piece", KEY, "level").agg(
        pl.first("line"), count=pl.len(), first_seen=time.min(), last_seen=time.max()
    )


def _save(frame: pl.DataFrame, path: Path) -> None:
    # Through memory, so that a full disk is an OSError that says so.
    data = BytesIO()
    frame.write_parquet(data, compression="lz4", statistics=True)
    path.write_bytes(data.getbuffer())
