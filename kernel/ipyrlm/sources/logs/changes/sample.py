"""The records in which changes are sought: all of a small log, and a sample of a large one.

Only frequent templates are thinned, so a rare message is never lost to chance.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources import gaps
from ipyrlm.sources.database import quoted
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.locations import series_of
from ipyrlm.sources.log_schema import COLUMNS, KEY, KEY_CHARS, OTHER
from ipyrlm.sources.logs.analysis.columns import StoredRows, schema_for
from ipyrlm.sources.logs.analysis.completing import completed
from ipyrlm.sources.logs.analysis.template_counts import PLACE, Grouping
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.records import LINE_BITS

MAX_RECORDS = 120_000
MAX_FIELDS = 64
_FIELDS_AT_ONCE = 8
_CERTAIN = 2**20
"""A chance of one, as a whole number that a hash can be compared with."""


class Sample:
    def __init__(self, parts: Sequence[Part], grouping: Grouping) -> None:
        self.parts = parts
        self._total = int(grouping.summary["count"].sum())
        self.records = _chosen(parts, grouping, self._total)
        """In the log's order: `_place`, `end_line`, `time`, `level`, `template` and `weight`."""

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """How many of the log's records each stands for."""
        return self.records["weight"].to_numpy()

    @cached_property
    def part_numbers(self) -> NDArray[np.int64]:
        return np.asarray(self.records["_place"] // 2**LINE_BITS, np.int64)

    def note_if_thinned(self, figures: str) -> None:
        if len(self.records) < self._total:
            gaps.note(
                f"{figures} are estimates, from a sample of {len(self.records):,} of "
                f"{self._total:,} records that has all those of rare templates. One that rests on "
                "100 sampled records is good to about 20%. sql() counts exactly."
            )

    def columns(self) -> Iterator[pl.Series]:
        """The level, the file, the component and each field, and last the message."""
        yield self.records["level"]
        # A rotation is no change.
        series = pl.Series("file", [series_of(part.file.name) for part in self.parts])
        yield series.gather(self.part_numbers)
        parts = self.parts if len(self.records) == self._total else self._only_sampled()
        fields = [name for name in schema_for(parts, None) if name not in COLUMNS]
        if len(fields) > MAX_FIELDS:
            gaps.note(f"Only the first {MAX_FIELDS} of {len(fields):,} fields were looked at.")
        names = ["component", *fields[:MAX_FIELDS], "message"]
        rows = StoredRows(parts, names)
        numbers = {name for name, kind in rows.types.items() if kind.type in ("BIGINT", "DOUBLE")}
        selected = [
            name if own in numbers else f"left({name}::VARCHAR, {KEY_CHARS}) AS {name}"
            for own, name in zip(names, map(quoted, names), strict=True)
        ]
        places = self.records.select("_place")
        with rows.opened() as database:
            for first in range(0, len(selected), _FIELDS_AT_ONCE):
                some = ", ".join(selected[first : first + _FIELDS_AT_ONCE])
                found = database.fetch(f"SELECT {PLACE} AS _place, {some} FROM _rows")
                yield from places.join(found, "_place", "left", maintain_order="left")[:, 1:]

    def _only_sampled(self) -> list[Part]:
        lines = [LineSet()] * len(self.parts)
        spans = pl.int_ranges(pl.col("_place") % 2**LINE_BITS, pl.col("end_line") + 1)
        for (number,), own in self.records.group_by(pl.col("_place") // 2**LINE_BITS):
            lines[number] = LineSet(own.select(spans.explode()).to_series().to_list())
        return completed(self.parts, lines)


def _chosen(parts: Sequence[Part], grouping: Grouping, total: int) -> pl.DataFrame:
    """Half of the sample is spread evenly over the records, and half over the templates."""
    by_key = grouping.by_key
    counts = grouping.summary.group_by("template").agg(pl.col("count").sum())
    least = 1.0 if total <= MAX_RECORDS else MAX_RECORDS / 2 / total
    chance = (MAX_RECORDS / 2 / max(len(counts), 1) / pl.col("count")).clip(least, 1)
    chances = counts.filter(pl.col("template") != OTHER).select(
        pl.col("template").cast(by_key["template"].dtype), chance=(chance * _CERTAIN).ceil()
    )
    keys = by_key.join(chances, "template").select(
        "hash", pl.col("chance").cast(pl.Int32), number=pl.col("template").to_physical()
    )
    with StoredRows(parts, [KEY]).opened() as database:
        database.register("_given", keys)
        database.keep("_keys", "FROM _given")
        own_chance = f"coalesce(chance, {int(least * _CERTAIN) or 1})"
        records = database.fetch(
            f"""SELECT {PLACE} AS _place, end_line, time, level::VARCHAR AS level, number,
                {_CERTAIN} / {own_chance} AS weight
                FROM _rows LEFT JOIN _keys ON hash({KEY}) = hash
                WHERE hash({PLACE}) % {_CERTAIN} < {own_chance} ORDER BY _place"""
        )
    template = records["number"].cat.to(by_key["template"].dtype).cast(pl.String)
    return records.drop("number").with_columns(template=template.fill_null(OTHER))
