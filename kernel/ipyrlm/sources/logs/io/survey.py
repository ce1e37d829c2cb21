"""What only a pass over a whole file shows. Few formats need one, and it comes before any query.

A view can then be read as its lines would be in the whole log, with no need of the other lines.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import chain

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.formats import cells, tabular
from ipyrlm.sources.logs.formats.detection import detect
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.spans import has_cells_to_find
from ipyrlm.sources.logs.io import sampling
from ipyrlm.sources.logs.io.blocks import Block
from ipyrlm.sources.logs.io.edges import next_cut
from ipyrlm.sources.logs.io.families import records_by_file
from ipyrlm.sources.logs.io.file import LogFile, Reading
from ipyrlm.sources.logs.io.midnights import with_days
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.passes import remembered, times_in
from ipyrlm.sources.logs.io.settling import settle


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
        surveyed[file] = with_days(file, surveyed[file], begins)
    return surveyed


def _telling_dates(file: LogFile, layout: Layout) -> list[str]:
    """If the order of day and month is a guess, the lines that could prove it right or wrong."""
    if not any(form.order_is_guessed for form in layout.all_time_formats()):
        return []
    ends = sampling.opening_lines(file), sampling.closing_lines(file)
    days = records_by_file(layout, {file: [*ends[0], *ends[1]]}, ["time"])["time"].dt.date()
    if ends[1] and days.n_unique() == 1 and not days.has_nulls():
        return []

    def in_block(block: Block) -> list[str]:
        lines, time = times_in(layout, block), pl.col("time")
        invalid, late = lines.filter(time.is_null()), lines.filter(time.dt.day() > 12)
        return [*invalid["text"].gather_every(len(invalid) // 5 + 1), *late["text"].head(1)]

    def find() -> list[str]:
        return list(chain.from_iterable(Part(file).scan("Checking the dates of", in_block)))[:500]

    return remembered(file, layout, list[str], find)


def _with_whole_leftover(file: LogFile, reading: Reading) -> Reading:
    """What goes with an earlier rotation must not end inside a record of another stream."""
    if not (reading.leftover and reading.layout.stream):
        return reading
    return replace(reading, leftover=next_cut(Part(file), reading, reading.leftover + 1) - 1)


def _with_columns(file: LogFile, reading: Reading) -> Reading:
    """With where a table's cells span lines, or where a W3C log names new columns."""
    layout = reading.layout
    if layout.name == "w3c":
        later = remembered(file, reading, list[tuple[int, Layout]], lambda: _w3c(file, reading))
        return replace(reading, later_layouts=tuple(later))
    if not has_cells_to_find(layout):
        return reading

    def find() -> bytes:
        rows = Part(file, file.lines.within(reading.first_record, file.lines.stop))
        lines = chain.from_iterable(rows.scan("Finding the rows of", Block.lines))
        inside = LineSet(cells.inside_cells(lines, layout.delimiter, len(layout.heading)))
        return inside.shift(reading.first_record).serialize() if inside else b""

    return replace(reading, continuing=remembered(file, reading, bytes, find))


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
