"""A log's records, counted by interval of time."""

from collections.abc import Sequence

import polars as pl

from ipyrlm.sources.logs.analysis.time_filter import counts_by_interval
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.records import Records


def timeline(
    log: Records, parts: Sequence[Part], title: str, every: str | None, by: str, draw: bool
) -> pl.DataFrame:
    counts, step = counts_by_interval(parts, every)
    if draw and len(counts):
        from ipyrlm.sources.logs.analysis import timeline_plot

        timeline_plot.draw(counts, step, title)
    return counts
