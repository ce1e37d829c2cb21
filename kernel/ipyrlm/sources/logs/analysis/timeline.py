"""A log's records, counted by interval of time and by the values of a column."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import gaps
from ipyrlm.sources.database import Database, literal, quoted
from ipyrlm.sources.log_schema import COLUMNS
from ipyrlm.sources.logs.analysis.intervals import interval_for, parse_interval
from ipyrlm.sources.logs.analysis.time_filter import time_span
from ipyrlm.sources.records import Records, apart_from, located
from ipyrlm.sources.time_chart import OTHERS, TimeChart, drawers

MAX_BARS = 2000
MAX_VALUES = 200


def timeline(log: Records, title: str, every: str | None, by: str, draw: bool) -> pl.DataFrame:
    column = log._column_named("level" if by is None else by)
    with log._records(sorted({"time", column})) as database:
        step = _step(every, time_span(database, "_records"))
        value, is_folded = _folded(database, column)
        counts = database.fetch(
            f"""SELECT time_bucket(INTERVAL {int(step.total_seconds())} SECONDS, time) AS time,
                {value} AS _value, count(*) AS count, min(_place) AS _place
                FROM _records WHERE time IS NOT NULL GROUP BY ALL ORDER BY ALL"""
        )
    log._note_gaps(["time"] if column in COLUMNS else ["time", column])
    if draw and len(counts):
        _draw(TimeChart.of(column, step, counts.drop("_place").iter_rows()), log, title)
    counts = located(counts, log._files())
    if column == "file" and not is_folded:  # The first record of a row is in that row's file.
        return counts.select("time", "file", "count", "line")
    return counts.rename({"_value": apart_from(counts.columns, [column])[column]})


def sparklines(
    logs: Sequence[Records], templates: Sequence[str], bars: int
) -> dict[str, list[list[int]]]:
    """For each template and each log, its records in equal parts of the logs' span of time."""
    ends = []
    for log in logs:
        with log._records(["time"]) as database:
            span = database.fetch("SELECT epoch_us(min(time)), epoch_us(max(time)) FROM _records")
        ends += [end for end in span.row(0) if end is not None]
    if len(set(ends)) < 2:
        return {}
    bar = f"(epoch_us(time) - ({min(ends)}))::HUGEINT * {bars} // {max(ends) - min(ends) + 1}"
    counts = {template: [[0] * bars for _ in logs] for template in templates}
    for number, log in enumerate(logs):
        with log._records(["time", "template"]) as database:
            database.register("_wanted", pl.DataFrame({"template": templates}))
            found = database.fetch(
                f"""SELECT template, {bar} AS bar, count(*) FROM _records
                    WHERE time IS NOT NULL AND template IN (FROM _wanted) GROUP BY ALL"""
            )
        for template, at, count in found.iter_rows():
            counts[template][number][at] = count
    return counts


def _step(every: str | None, span: tuple[datetime, datetime] | None) -> timedelta:
    first, last = span or (datetime.min, datetime.min)
    step = interval_for(last - first) if every is None else parse_interval(every)
    if (last - first) / step > MAX_BARS:
        raise SourceError(
            f"every={every!r} would make over {MAX_BARS:,} bars from {first} to {last}. "
            "Choose a longer interval, or narrow the log with between()."
        )
    return step


def _folded(database: Database, column: str) -> tuple[str, bool]:
    """SQL for the column, with its rarest values as one if it has too many; and whether it has."""
    name = quoted(column)
    if column == "level":  # It never has, and counting would double the time.
        return name, False
    database.keep(
        "_commonest",
        f"""SELECT {name} AS value FROM _records WHERE time IS NOT NULL AND {name} IS NOT NULL
            GROUP BY ALL ORDER BY count(*) DESC, value LIMIT {MAX_VALUES + 1}""",
    )
    if database.fetch("SELECT count(*) FROM _commonest").item() <= MAX_VALUES:
        return name, False
    gaps.note(f"{column} has over {MAX_VALUES} values. The rarest are counted as {OTHERS!r}.")
    is_kept = f"{name} IS NULL OR {name} IN (FROM _commonest WHERE rowid < {MAX_VALUES})"
    return f"CASE WHEN {is_kept} THEN {name}::VARCHAR ELSE {literal(OTHERS)} END", True


def _draw(chart: TimeChart, log: Records, title: str) -> None:
    if not any(drawer(chart, log) for drawer in drawers):
        from ipyrlm.sources.logs.analysis.timeline_plot import plot

        plot(chart, title)
