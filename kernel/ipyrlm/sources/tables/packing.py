"""Handing rows to a child: a frame as a frame, a small view as a copy, all else as its files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter
from ipyrlm.core.source import Parcel
from ipyrlm.sources.database import Database, connect
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.tables import pandas_frames
from ipyrlm.sources.tables.file_rows import FileRows, Layout
from ipyrlm.sources.tables.frame_rows import FrameRows
from ipyrlm.sources.tables.rows import Rows

MAX_COPY_BYTES = 32 * 2**20


class Excerpt(msgspec.Struct, frozen=True):
    """What a copy of some rows needs to know about the whole table."""

    title: str
    names: list[str]
    counts: list[int]
    columns: dict[str, str]
    text_column: str | None
    notes: list[str]
    nulled: dict[str, str]
    revision: str


class CopiedRows(Rows):
    """A child's copy of some rows, in which they keep their numbers and their lines of text."""

    def __init__(self, excerpt: Excerpt, path: Path) -> None:
        self._excerpt = excerpt
        self._copy = pl.read_parquet(path, glob=False).cast({pl.Null: pl.String})
        self.title, self.counts, self.notes = excerpt.title, excerpt.counts, excerpt.notes
        self.held = LineSet(self._copy["_position"].to_list())
        self.text_column, self.nulled = excerpt.text_column, excerpt.nulled

    @property
    def names(self) -> Sequence[str]:
        return self._excerpt.names

    @property
    def columns(self) -> Mapping[str, str]:
        return self._excerpt.columns

    @property
    def revision(self) -> str:
        return self._excerpt.revision

    @contextmanager
    def _scan(self, span: range, reporter: Reporter | None, utc: bool) -> Iterator[Database]:
        with connect(reporter=reporter, utc=utc) as database:
            database.register("_scan", self._copy)
            yield database

    def _json(self) -> str:
        return "text"


def pack(rows: Rows, chosen: LineSet | None, folder: Path) -> Parcel:
    positions, path = rows.held if chosen is None else chosen, folder / "table.parquet"
    lines = {name: own.serialize() for name, own in rows.by_file(positions)}
    spec: dict[str, Any] = {"revision": rows.revision, "lines": lines, "whole": chosen is None}
    paths: Sequence[Path] = [path]
    if isinstance(rows, FrameRows) and chosen is None:
        spec |= _write_frame(rows, path)
    elif isinstance(rows, FileRows) and (
        chosen is None or len(chosen) * rows.row_bytes > MAX_COPY_BYTES
    ):
        spec |= {"as": "files", "layout": rows.layout}
        paths = rows.paths()
    else:
        spec |= {"as": "copy", "excerpt": _write_excerpt(rows, positions, path)}
    return Parcel("table", msgspec.json.decode(msgspec.json.encode(spec)), tuple(map(str, paths)))


def unpack_frame(parcel: Parcel) -> object:
    frame = pl.read_parquet(parcel.paths[0], glob=False)
    return frame if parcel.spec["as"] == "polars" else pandas_frames.rebuilt(frame, parcel.spec)


def unpack_rows(parcel: Parcel, reporter: Reporter) -> tuple[Rows, LineSet | None]:
    spec, paths = parcel.spec, list(map(Path, parcel.paths))
    if spec["as"] == "copy":
        copy = CopiedRows(msgspec.convert(spec["excerpt"], Excerpt), paths[0])
        return copy, copy.held
    rows = FileRows(msgspec.convert(spec["layout"], Layout), reporter, paths)
    return rows, None if spec["whole"] else rows.positions_of(lines_in(parcel))


def lines_in(parcel: Parcel) -> dict[str, LineSet]:
    """The harness calls this, and trusts no parcel."""
    try:
        lines = msgspec.convert(parcel.spec.get("lines"), dict[str, bytes])
        return {name: LineSet.from_bytes(own) for name, own in lines.items()}
    except ValueError as error:
        raise SourceError(f"That is not a packed table: {error}") from None


def _write_frame(rows: FrameRows, path: Path) -> dict[str, Any]:
    if rows.library == "pandas":
        rows.fetch(rows.held).write_parquet(path)
        return {"as": "pandas", **pandas_frames.shape_of(rows.frame)}
    if pl.Object in rows.frame.dtypes:
        raise SourceError("A column of Python objects cannot go to a child. Drop it first.")
    rows.frame.write_parquet(path)
    return {"as": "polars"}


def _write_excerpt(rows: Rows, positions: LineSet, path: Path) -> Excerpt:
    own = rows.fetch(positions)
    own.columns = [f"c{index}" for index in range(own.width)]
    rows.lines(positions).hstack(own).write_parquet(path)
    return Excerpt(
        rows.title,
        list(rows.names),
        list(rows.counts),
        dict(rows.columns),
        rows.text_column,
        list(rows.notes),
        dict(rows.nulled),
        rows.revision,
    )
