"""What only a pass over a whole file shows. Few formats need one, and it comes before any query.

A view can then be read as its lines would be in the whole log, with no need of the other lines.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from itertools import accumulate, chain
from typing import TypeVar

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.cache import code_digest, digest
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.locations import series_of
from ipyrlm.sources.logs.formats import cells, tabular
from ipyrlm.sources.logs.formats.detection import detect
from ipyrlm.sources.logs.formats.layout import Layout, TimeFormat
from ipyrlm.sources.logs.formats.line_parser import format_of, parse
from ipyrlm.sources.logs.formats.spans import has_cells_to_find
from ipyrlm.sources.logs.io import sampling
from ipyrlm.sources.logs.io.blocks import Block
from ipyrlm.sources.logs.io.edges import next_cut
from ipyrlm.sources.logs.io.families import records_by_file
from ipyrlm.sources.logs.io.file import SMALL_BYTES, LogFile, Reading
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.settling import settle

T = TypeVar("T")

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


def survey(files: Sequence[LogFile], readings: Mapping[LogFile, Reading]) -> dict[LogFile, Reading]:
    telling = {file: _telling_dates(file, readings[file].layout) for file in files}
    if any(telling.values()):
        readings = settle(files, telling).readings
    surveyed = {
        file: _with_columns(file, _with_whole_leftover(file, readings[file])) for file in files
    }
    # Newest first: a file must end before its next rotation begins.
    begins: dict[str, tuple[date, int]] = {}
    for file in reversed(files):
        surveyed[file] = _with_days(file, surveyed[file], begins)
    return surveyed


def _remembered(file: LogFile, about: object, kind: type[T], find: Callable[[], T]) -> T:
    if file.origin.size <= SMALL_BYTES:
        return find()
    name = f"survey-{digest(code_digest(), file.encoding, kind, msgspec.json.encode(about))}"
    if entry := file.cache.find(name):
        return msgspec.json.decode(entry.read_bytes(), type=kind)
    found = find()
    with suppress(SourceError):
        file.cache.entry(name, lambda draft: draft.write_bytes(msgspec.json.encode(found)))
    return found


def _times_in(layout: Layout, block: Block) -> pl.DataFrame:
    lines = block.frame()
    lines = lines.filter(pl.Series(format_of(layout, lines["text"]) >= 0))
    return lines.hstack(parse(layout, lines["text"], ["time"]))


def _telling_dates(file: LogFile, layout: Layout) -> list[str]:
    """If the order of day and month is a guess, the lines that could prove it right or wrong."""
    if not any(form.order_is_guessed for form in layout.all_time_formats()):
        return []
    ends = sampling.opening_lines(file), sampling.closing_lines(file)
    days = records_by_file(layout, {file: [*ends[0], *ends[1]]}, ["time"])["time"].dt.date()
    if ends[1] and days.n_unique() == 1 and not days.has_nulls():
        return []

    def in_block(block: Block) -> list[str]:
        lines, time = _times_in(layout, block), pl.col("time")
        invalid, late = lines.filter(time.is_null()), lines.filter(time.dt.day() > 12)
        return [*invalid["text"].gather_every(len(invalid) // 5 + 1), *late["text"].head(1)]

    def find() -> list[str]:
        return list(chain.from_iterable(Part(file).scan("Checking the dates of", in_block)))[:500]

    return _remembered(file, layout, list[str], find)


def _with_whole_leftover(file: LogFile, reading: Reading) -> Reading:
    """What goes with an earlier rotation must not end inside a record of another stream."""
    if not (reading.leftover and reading.layout.stream):
        return reading
    return replace(reading, leftover=next_cut(Part(file), reading, reading.leftover + 1) - 1)


def _with_columns(file: LogFile, reading: Reading) -> Reading:
    """With where a table's cells span lines, or where a W3C log names new columns."""
    layout = reading.layout
    if layout.name == "w3c":
        later = _remembered(file, reading, list[tuple[int, Layout]], lambda: _w3c(file, reading))
        return replace(reading, later_layouts=tuple(later))
    if not has_cells_to_find(layout):
        return reading

    def find() -> bytes:
        rows = Part(file, file.lines.within(reading.first_record, file.lines.stop))
        lines = chain.from_iterable(rows.scan("Finding the rows of", Block.lines))
        inside = LineSet(cells.inside_cells(lines, layout.delimiter, len(layout.heading)))
        return inside.shift(reading.first_record).serialize() if inside else b""

    return replace(reading, continuing=_remembered(file, reading, bytes, find))


def _w3c(file: LogFile, reading: Reading) -> list[tuple[int, Layout]]:
    """A server writes its directives again whenever it starts, and the fields may differ."""
    has_dates = all(form.has_date for form in reading.layout.time_formats)
    directive = tabular.W3C_FIELDS + ("" if has_dates else "|^#Date:")
    found = Part(file).scan(
        "Reading", lambda block: block.where(block.series().str.contains(directive))
    )
    later: list[tuple[int, Layout]] = []
    in_force: dict[str, str] = {}
    known = {} if not has_dates else {reading.layout.heading: reading.layout}
    for number in LineSet.join(found):
        text, *below = (
            line.text for line in Part(file, file.lines.within(number, number + 200)).read()
        )
        in_force[text[:5].lower()] = text
        rows = [*in_force.values(), *below]
        if "#fiel" in in_force:
            names = tuple(in_force["#fiel"].split()[1:])
            layout = known.get(names) or detect(rows, replace(reading.hints, format=None))
            known |= {names: layout} if has_dates and layout.time_formats else {}
            if layout != (later[-1][1] if later else reading.layout):
                later.append((number, layout))
    return later


def _with_days(file: LogFile, reading: Reading, begins: dict[str, tuple[date, int]]) -> Reading:
    """For times with no date, a layout for each day. `begins` has when each series next begins."""
    layout = reading.layout
    undated = [form.calendar for form in layout.all_time_formats() if not form.has_date]
    if not undated or not undated[0]:
        return reading
    clock = _remembered(file, layout, _Clock, lambda: _clock(file, layout))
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
    for frame in Part(file).scan("Following the clock of", partial(_times_in, undated)):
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
