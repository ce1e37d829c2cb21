"""Drawing a timeline as stacked bars, one colour for each level."""

from datetime import timedelta

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import polars as pl

from ipyrlm.sources.logs.analysis.intervals import written

# The worst come first, on the axis, where a few of them are easiest to see.
COLOURS = {
    "FATAL": "#6a1b4d",
    "ERROR": "#d55e00",
    "WARN": "#e6b800",
    "INFO": "#56a0d3",
    "DEBUG": "#9aa5b1",
    "TRACE": "#cbd2d9",
    None: "#7b8794",
}


def draw(counts: pl.DataFrame, step: timedelta, title: str) -> None:
    _, axes = plt.subplots(figsize=(9, 3), layout="constrained")
    times = counts["time"].unique().sort().to_numpy()
    stacked = np.zeros(len(times))
    for level, colour in COLOURS.items():
        rows = counts.filter(pl.col("level").eq_missing(level))
        if len(rows):
            at, heights = np.searchsorted(times, rows["time"].to_numpy()), rows["count"].to_numpy()
            width, label = step / timedelta(days=1) * 0.9, level or "no level"
            axes.bar(
                times[at], heights, width, stacked[at], align="edge", color=colour, label=label
            )
            stacked[at] += heights
    locator = matplotlib.dates.AutoDateLocator()  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.set_title(title, loc="left", parse_math=False)
    axes.set_ylabel(f"records per {written(step)}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, reverse=True)
