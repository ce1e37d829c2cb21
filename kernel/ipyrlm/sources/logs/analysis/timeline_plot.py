"""Drawing a timeline with matplotlib."""

from datetime import timedelta
from typing import Any

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np

from ipyrlm.core.text import one_line, printable
from ipyrlm.sources.logs.analysis.intervals import written
from ipyrlm.sources.time_chart import TimeChart

_GREY, _DARKER_GREY = "#808080", "#7f7f7f"
_INKS = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
_ANY_THEME: dict[Any, str] = {**dict.fromkeys(_INKS, _GREY), "axes.facecolor": "none"}


def plot(chart: TimeChart, title: str, *, in_any_theme: bool = False) -> None:
    """`in_any_theme` leaves out the background, and writes in a grey that suits light and dark."""
    # The first figure sets up the notebook's backend, which leaving `rc_context` would undo.
    figure = plt.figure(figsize=(9, 3), layout="constrained")
    if in_any_theme:
        figure.set_facecolor("none")
    with plt.rc_context({"text.parse_math": False, **(_ANY_THEME if in_any_theme else {})}):
        axes = figure.add_subplot()
        stacked = np.zeros(len(chart.totals))
        times = np.array([chart.edge(bar) for bar in range(len(stacked))], "datetime64[us]")
        width = chart.step / timedelta(days=1) * 0.9
        for series in chart.series:
            at = np.flatnonzero(heights := np.array(series.counts))
            axes.bar(times[at], heights[at], width, stacked[at], align="edge", color=series.colour)
            stacked += heights
        locator = matplotlib.dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.set_title(title, loc="left")
        axes.set_ylabel(f"records per {written(chart.step)}")
        axes.spines[["top", "right"]].set_visible(False)
        if in_any_theme:  # Most ticks are made later, outside this context.
            axes.tick_params(colors=_GREY)
            # Jupyter paints a background behind a figure whose ticks are all light, or all dark.
            axes.tick_params("y", colors=_DARKER_GREY)
        names = [one_line(printable(series.name), 40) for series in chart.series]
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        axes.legend(axes.containers, names, frameon=False, reverse=True, **place)
