"""A timeline in a notebook. Dragging across its bars writes the `between` call for them."""

import ast
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from math import ceil, log10
from typing import Any

from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Source
from ipyrlm.core.text import counted, one_line, printable
from ipyrlm.jupyter.render.bar_pictures import stacked_bars
from ipyrlm.jupyter.render.bundles import render
from ipyrlm.jupyter.widgets.live import LiveView
from ipyrlm.jupyter.widgets.pager import title_of
from ipyrlm.sources.logs.analysis.intervals import interval_for, written
from ipyrlm.sources.time_chart import Series, TimeChart

_HEIGHT = 160
_MOST_TICKS = 8
_A_MONDAY = datetime(2000, 1, 3)


class Timeline(LiveView):
    sheet = "timeline"

    def __init__(
        self, chart: TimeChart, log: Any, cell: str, named: Callable[[], Mapping[str, Source]]
    ) -> None:
        """`cell` is the code that drew it, and `named` gives the notebook's sources."""
        super().__init__()
        self._chart, self._log, self._cell, self._named = chart, log, cell, named
        self._bars = range(len(chart.totals))
        self._hidden: set[int] = set()
        self._chosen = range(0)
        self._call = ""
        self.keep_alive()

    def text(self) -> str:
        chart = self._chart
        return (
            f"{title_of(self._log)}: {counted(sum(chart.totals), 'record')} from {chart.start} to "
            f"{chart.edge(len(self._bars))}, by {chart.by}"
        )

    def html(self, *, live: bool) -> str:
        chart, hidden = self._chart, self._hidden if live else set()
        shown = [series for number, series in enumerate(chart.series) if number not in hidden]
        totals = [sum(series.counts[bar] for series in shown) for bar in self._bars]
        top = _round_above(max(totals))
        return render(
            "timeline",
            live=live,
            title=title_of(self._log),
            chart=chart,
            step=written(chart.step),
            picture=stacked_bars([(each.colour, each.counts) for each in shown], top, _HEIGHT),
            height=_HEIGHT,
            top=top,
            ticks=list(_ticks(chart.start, chart.edge(len(totals)), chart.step)),
            hidden=hidden,
            labels=[self._label(bar, shown) for bar in self._bars] if live else (),
            chosen=self._chosen,
            chosen_records=sum(chart.totals[self._chosen.start : self._chosen.stop]),
            call=self._call,
        )

    def act(self, action: str, value: str) -> None:
        if action == "toggle":
            self._hidden ^= {int(value)}
        elif action == "choose":
            first, last = map(int, value.split())
            chosen = self._bars[first : last + 1]
            start, end = self._chart.edge(chosen.start), self._chart.edge(chosen.stop)
            self._call = f'{self._code_for_log()}.between("{start}", "{end}")'
            self._chosen = chosen
            self.send(code=self._call)

    def _label(self, bar: int, shown: list[Series]) -> str:
        counts = (
            f"{series.counts[bar]:,} {one_line(printable(series.name), 60)}"
            for series in reversed(shown)
            if series.counts[bar]
        )
        return "\n".join([str(self._chart.edge(bar)), *counts])

    def _code_for_log(self) -> str:
        """Its name, or what the cell called it, or else the name of the log that it is part of."""
        named = self._named().items()
        own = (name for name, source in named if source is self._log)
        whole = (
            name
            for name, source in named
            if not source._is_view_ and getattr(source, "_whole", None) is self._log._whole
        )
        if code := next(own, "") or _timed_in(self._cell) or next(whole, ""):
            return code
        raise UsageError("No variable holds this log. Assign it to one, and drag again.")


def _timed_in(cell: str) -> str:
    """The `x` of a cell that ends in its only `x.timeline()`, or nothing."""
    try:
        last = ast.parse(cell).body[-1]
    except (SyntaxError, IndexError):  # It has a magic.
        return ""
    match last:
        case ast.Expr(value=call) | ast.Assign(value=call) if cell.count("timeline") == 1:
            match call:
                case ast.Call(func=ast.Attribute(attr="timeline", value=log)):
                    # A bare name was not found among the variables, so it has been rebound.
                    return ast.unparse(log) if isinstance(log, ast.Call | ast.Subscript) else ""
    return ""


def _round_above(count: int) -> int:
    """The top of the axis: a round number, of which a half is whole."""
    unit = 10 ** int(log10(max(count, 1)))
    step = 2 if unit == 1 else unit // 5 if count < 2 * unit else unit
    return int(max(ceil(count / step), 1) * step)


def _ticks(start: datetime, end: datetime, least: timedelta) -> Iterator[tuple[str, float]]:
    """Round times, each with the percentage of the axis from it to the next."""
    step = max(interval_for(end - start, _MOST_TICKS), least)
    time, day = start + (_A_MONDAY - start) % step, None
    if time > start:
        yield "", 100 * (min(time, end) - start) / (end - start)
    while time < end:
        clock = f"{time:%H:%M:%S}" if step < timedelta(minutes=1) else f"{time:%H:%M}"
        lines = [clock] if step < timedelta(days=1) else []
        lines += [str(time.date())] if time.date() != day else []
        yield "\n".join(lines), 100 * min(step, end - time) / (end - start)
        time, day = time + step, time.date()
