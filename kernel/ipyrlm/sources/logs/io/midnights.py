"""Following times that have no date from one day into the next."""

from datetime import date, timedelta
from functools import partial
from itertools import accumulate

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.sources.locations import series_of
from ipyrlm.sources.logs.formats.layout import Layout, TimeFormat
from ipyrlm.sources.logs.io.file import LogFile, Reading
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.passes import remembered, times_in

_HOUR = 3600
# A clock that goes back by less was set back, or the lines of two threads changed places.
_PAST_MIDNIGHT = -2 * _HOUR
_STRAGGLER = 24 * _HOUR - 600
_MAX_JUMPS = 1000
_DIRECTIVE_LINES = 2


class _Clock(Struct, frozen=True):
    """The course of a file's times of day, in seconds."""

    first: int
    last: int
    days: list[tuple[int, int]]
    """Each line at which the day changes, and how many days have passed by then."""


def with_days(file: LogFile, reading: Reading, begins: dict[str, tuple[date, int]]) -> Reading:
    """For times with no date, a layout for each day. `begins` has when each series next begins."""
    layout = reading.layout
    undated = [form.calendar for form in layout.all_time_formats() if not form.has_date]
    if not undated or not undated[0]:
        return reading
    clock = remembered(file, layout, _Clock, lambda: _clock(file, layout))
    if layout.name == "w3c":
        return _past_directives(reading, clock)
    last_day, series = undated[0].first_day, series_of(file.name)
    if series in begins:
        next_day, next_time = begins[series]
        last_day = min(last_day, next_day - timedelta(next_time - clock.last < _PAST_MIDNIGHT))
    first_day = last_day - timedelta(clock.days[-1][1] if clock.days else 0)
    begins[series] = first_day, clock.first

    def on(days: int) -> Layout:
        return layout.retimed(partial(_on_day, first_day + timedelta(days)))

    return replace(reading, layout=on(0), later_layouts=tuple((n, on(d)) for n, d in clock.days))


def _past_directives(reading: Reading, clock: _Clock) -> Reading:
    """A W3C directive gives the day on which the rows below it begin."""
    sections = dict([(0, reading.layout), *reading.later_layouts])
    directives, passed = list(sections), 0
    for line, days in clock.days:
        start = max(start for start in sections if start < line)
        calendar = (
            sections[start].time_formats[0].calendar if sections[start].time_formats else None
        )
        # The first row below a directive is on that directive's day, whatever its clock does.
        if calendar and not (start and start in directives and line - start <= _DIRECTIVE_LINES):
            sections[line] = sections[start].retimed(
                partial(_on_day, calendar.first_day + timedelta(days - passed))
            )
        passed = days
    return replace(reading, later_layouts=tuple(sorted(sections.items())[1:]))


def _on_day(day: date, form: TimeFormat) -> TimeFormat:
    if form.has_date or not form.calendar:
        return form
    return replace(form, calendar=replace(form.calendar, first_day=day))


def _clock(file: LogFile, layout: Layout) -> _Clock:
    undated = layout.retimed(lambda form: None if form.has_date else form)
    jumps: list[tuple[int, int]] = []
    first, last, records = 0, 0, 0
    for frame in Part(file).scan("Following the clock of", partial(times_in, undated)):
        timed = frame.drop_nulls("time")
        if len(seconds := timed["time"].dt.epoch("s").to_numpy() % (24 * _HOUR)):
            first, last = (first, last) if records else (int(seconds[0]),) * 2
            steps = np.diff(seconds, prepend=last)
            far = np.flatnonzero(np.abs(steps) > -_PAST_MIDNIGHT)[: _MAX_JUMPS - len(jumps)]
            jumps += zip(timed["line"].gather(far), steps[far].tolist(), strict=True)
            last, records = int(seconds[-1]), records + len(seconds)
    turns = [(line, (step < _PAST_MIDNIGHT) - (step > _STRAGGLER)) for line, step in jumps]
    # So many cannot be days. Two clocks in different zones write here by turns.
    if len(jumps) == _MAX_JUMPS or sum(turn for _, turn in turns) > max(records // 5, 3):
        return _Clock(first, last, [])
    lines, passed = [line for line, turn in turns if turn], accumulate(t for _, t in turns if t)
    return _Clock(first, last, list(zip(lines, passed, strict=True)))
