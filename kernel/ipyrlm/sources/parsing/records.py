"""Applying a layout to lines."""

from collections.abc import Collection

import polars as pl

from ipyrlm.sources.parsing.layout import Layout


def record_starts(layout: Layout, lines: pl.Series) -> pl.Series:
    return lines.str.contains(layout.pattern or r"\S")


def parse(layout: Layout, lines: pl.Series, columns: Collection[str]) -> pl.DataFrame:
    pattern = layout.pattern or "(?P<time>x){0}(?P<level>x){0}(?P<component>x){0}(?P<message>.*)"
    found = lines.str.extract_groups(pattern).struct.unnest() if layout.pattern else None
    if found is None:
        nothing = pl.lit(None, pl.String)
        found = lines.to_frame("message").with_columns(
            time=nothing, level=nothing, component=nothing
        )
    return found.with_columns(
        pl.col("time").str.replace("T", " ").str.to_datetime("%F %T", time_unit="us", strict=False),
        pl.col("message").fill_null(lines),
    ).select(list(columns))
