"""The rows of a pandas or Polars frame, as it was when it was opened."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from typing import Any

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter
from ipyrlm.sources.cache import digest
from ipyrlm.sources.database import Database, connect
from ipyrlm.sources.tables import pandas_frames
from ipyrlm.sources.tables.rows import Rows, aliases


class FrameRows(Rows):
    def __init__(self, frame: Any) -> None:
        self.library = "polars" if isinstance(frame, pl.DataFrame) else "pandas"
        # Later changes to the frame must not move a view's rows. Only pandas 2 needs a real copy.
        self.frame = frame.clone() if self.library == "polars" else pandas_frames.snapshot(frame)
        self.title = f"{self.library} DataFrame"
        self.counts = [len(frame)]

    @property
    def names(self) -> Sequence[str]:
        """Named by its content, so that a filtered frame's rows are never taken for its own."""
        return [f"frame-{self.revision[:8]}"]

    @cached_property
    def columns(self) -> Mapping[str, str]:
        if not len(self.frame.columns) or not len(self._readable.columns):
            return {}
        with connect() as database:
            database.register("_frame", self._readable)
            return database.columns("FROM _frame")

    @cached_property
    def revision(self) -> str:
        if not self.columns:
            return digest()
        with self.open(self.held) as database:
            row = f"hash(_position, {aliases(len(self.columns))})"
            total = database.fetch(f"SELECT sum(hash({row}))::VARCHAR FROM _chosen").item()
        return digest(list(self.columns), total)

    @cached_property
    def _readable(self) -> Any:
        if self.library == "pandas":
            return pandas_frames.flat(self.frame)
        # DuckDB can read neither Python objects nor a column that has no type.
        return self.frame.drop(pl.selectors.object()).cast({pl.Null: pl.String})

    @contextmanager
    def _scan(self, span: range, reporter: Reporter | None, utc: bool) -> Iterator[Database]:
        if not self.columns:
            raise SourceError("This DataFrame has no columns, so there is nothing to read.")
        names = [f"c{index}" for index in range(len(self.columns))]
        if self.library == "pandas":
            part = self._readable.iloc[span.start : span.stop].set_axis(names, axis="columns")
            # DuckDB fails on some mixes of objects that a column of text may have in a part of it.
            texts = compress(names, (kind == "VARCHAR" for kind in self.columns.values()))
            part = pandas_frames.with_text(part, texts).assign(_position=span)
        else:
            part = self._readable[span.start : span.stop]
            part = part.rename(dict(zip(part.columns, names, strict=True)))
            part = part.with_columns(_position=pl.int_range(span.start, span.stop))
        with connect(reporter=reporter, utc=utc) as database:
            database.register("_frame", part)
            # The type of a column of Python objects is inferred, and may differ in a part of it.
            found = database.columns("FROM _frame")
            own = ", ".join(
                name if found[name] == kind else f"{name}::{kind} AS {name}"
                for name, kind in zip(names, self.columns.values(), strict=True)
            )
            database.define(
                "_scan", f"SELECT _position, _position + 1 AS _place, {own} FROM _frame"
            )
            yield database
