"""Settling from samples what no file should guess alone: the order of dates, the zone, the year."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import partial

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.sources.locations import series_of
from ipyrlm.sources.logs.formats.calendars import LEAP_YEAR, in_a_year, on_one_day
from ipyrlm.sources.logs.formats.dating import with_times
from ipyrlm.sources.logs.formats.layout import Calendar, Layout, TimeFormat
from ipyrlm.sources.logs.formats.line_parser import format_of
from ipyrlm.sources.logs.io.families import Family, Lines, families_of, modified, records_by_file
from ipyrlm.sources.logs.io.file import LogFile, Reading
from ipyrlm.sources.logs.io.file_tops import with_tops
from ipyrlm.sources.logs.io.sampling import FURTHER_BYTES, RUN_BYTES, closing_lines

ARCHIVE = timedelta(days=300)
"""Files last written so far apart may span over a year, so each has its own."""

_ANY_YEAR = Calendar(date(LEAP_YEAR, 1, 1), date.max)


class Settled(Struct, frozen=True):
    readings: dict[LogFile, Reading]
    first_times: dict[LogFile, datetime]


def settle(files: Sequence[LogFile], further: Lines) -> Settled:
    """`further` has lines that a survey found to tell more than the samples do."""
    openings: dict[LogFile, list[str]] = {}
    families = families_of(files, openings)
    seen = {
        file: _with_ends(family, file, openings[file]) + further.get(file, [])
        for family in families
        for file in family.files
    }
    if len(files) > 1 or further:
        families = [_timed(family, seen) for family in families]
    families = [_dated_from_within(family, seen) for family in families]
    families = _in_one_zone(_in_one_date_order(families, seen), seen)
    calendars = _calendars(files, families, seen) if len(files) > 1 else {}

    settled = Settled({}, {})
    for family in families:
        by_calendar = defaultdict(list)
        for file in family.files:
            by_calendar[calendars.get(file)].append(file)
        for calendar, alike in by_calendar.items():
            layout = family.layout.retimed(partial(_placed, calendar))
            tops = {
                file: _top(layout, file) if file in family.samples else openings[file]
                for file in alike
            }
            settled.readings.update(with_tops(Reading(layout, family.hints), tops))
            if len(files) > 1:
                settled.first_times.update(_first_times(layout, tops))
    return settled


def _top(layout: Layout, file: LogFile) -> list[str]:
    """A file's first lines, as far as its first record if that is not very far."""
    for size in (RUN_BYTES, FURTHER_BYTES):
        lines, _, whole = file.first_lines(size)
        if whole or (format_of(layout, pl.Series(lines, dtype=pl.String)) >= 0).any():
            break
    return lines


def _with_ends(family: Family, file: LogFile, opening: list[str]) -> list[str]:
    """The lines that are read of a file. Its last matter only if dates leave something open."""
    if file in family.samples:
        return family.samples[file]
    forms = family.layout.all_time_formats()
    is_open = any(form.calendar or form.order_is_guessed for form in forms)
    return opening + closing_lines(file) if is_open else opening


def _timed(family: Family, seen: Lines, **hints: object) -> Family:
    """With its times judged anew, by all of its files."""
    family = replace(family, hints=replace(family.hints, **hints))
    share = max(20_000 // len(family.samples), 1)
    pooled = [line for file in family.files for line in _ends(seen[file], share)]
    untimed = family.layout.retimed(lambda _: None)
    return replace(
        family, layout=with_times(untimed, pl.Series(pooled, dtype=pl.String), family.hints)
    )


def _ends(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else lines[: most // 2] + lines[-most // 2 :]


def _dated_from_within(family: Family, seen: Lines) -> Family:
    """A stream with whole dates tells another's year or day better than the file's age does."""
    if len({form.calendar is None for form in family.layout.all_time_formats()}) < 2:
        return family
    dated = family.layout.retimed(lambda form: None if form.calendar else form)
    times = _times(dated, {file: seen[file] for file in family.files})
    return _timed(family, seen, modified=max(map(max, times.values()))) if times else family


def _in_one_date_order(families: list[Family], seen: Lines) -> list[Family]:
    forms = [form for family in families for form in family.layout.all_time_formats()]
    shown = {form.dayfirst for form in forms if not form.order_is_guessed} - {None}
    if len(shown) != 1:
        return families
    return [
        _timed(family, seen, dayfirst=True in shown)
        if any(form.order_is_guessed for form in family.layout.all_time_formats())
        else family
        for family in families
    ]


def _in_one_zone(families: list[Family], seen: Lines) -> list[Family]:
    """That of the first times that have one."""
    zone = next(filter(None, (family.layout.zone for family in families)), None)
    return [
        _timed(family, seen, tz=zone)
        if any(form.zone != zone for form in family.layout.all_time_formats())
        else replace(family, hints=replace(family.hints, tz=zone))
        for family in families
    ]


def _placed(calendar: Calendar | None, form: TimeFormat) -> TimeFormat:
    return replace(form, calendar=calendar) if calendar and form.calendar else form


def _calendars(
    files: Sequence[LogFile], families: Sequence[Family], seen: Lines
) -> dict[LogFile, Calendar]:
    """For each file whose times have no year or no date."""
    calendars: dict[LogFile, Calendar] = {}
    days: dict[LogFile, list[date]] = {}
    written_by = date.min
    for family in families:
        forms = [form for form in family.layout.all_time_formats() if form.calendar]
        if not forms or not forms[0].calendar:
            continue
        if not forms[0].has_date:
            # The headings of a W3C log have the dates, which the survey reads.
            is_bare = family.layout.name != "w3c" and forms == family.layout.all_time_formats()
            undated = family.files if is_bare else []
            calendars |= {file: on_one_day(_last_written(file)) for file in undated}
            continue
        written_by = max(written_by, forms[0].calendar.written_by)
        layout = family.layout.retimed(partial(_placed, _ANY_YEAR))
        for file, times in _times(layout, {file: seen[file] for file in family.files}).items():
            days[file] = list(dict.fromkeys(time.date().replace(year=LEAP_YEAR) for time in times))
            days[file].append(times[-1].date().replace(year=LEAP_YEAR))
    days = {file: days[file] for file in files if file in days}
    return calendars | (_years(days, written_by) if days else {})


def _years(days: Mapping[LogFile, list[date]], written_by: date) -> dict[LogFile, Calendar]:
    year, written = next(iter(days)).options.year, list(map(_last_written, days))
    if max(written) - min(written) > ARCHIVE:
        own = {file: in_a_year(days[file], None, _last_written(file)) for file in days}
        if year is None:
            return own
        years = {file: _year_of(days[file][0], own[file]) for file in days}
        shift = year - min(years.values())
        return {file: in_a_year(days[file], years[file] + shift, written_by) for file in days}

    def reach(start: date, file: LogFile) -> int:
        """The days from `start` to the end of the file."""
        return (days[file][0] - start).days % 366 + (days[file][-1] - days[file][0]).days % 366

    # The log begins with the oldest rotation of some file: that which makes it shortest.
    oldest = {series_of(file.name): days[file][0] for file in reversed(list(days))}
    spans = {(own[0], own[-1]): file for file, own in days.items()}.values()
    start = min(sorted(set(oldest.values())), key=lambda day: max(reach(day, f) for f in spans))
    last = max(spans, key=partial(reach, start))
    every = [start, *{day for own in days.values() for day in own}, days[last][-1]]
    return dict.fromkeys(days, in_a_year(every, year, written_by))


def _year_of(day: date, calendar: Calendar) -> int:
    first = calendar.first_day
    return first.year + ((day.month, day.day) < (first.month, first.day))


def _last_written(file: LogFile) -> date:
    return (modified(file) or datetime.now()).date()


def _first_times(layout: Layout, openings: Lines) -> dict[LogFile, datetime]:
    times = _times(layout, {file: lines[:200] for file, lines in openings.items()})
    if all(form.has_date for form in layout.all_time_formats()):
        return {file: own[0] for file, own in times.items()}
    # With no dates, the names of one day's files tell their order better than their clocks do.
    return {file: datetime.combine(own[0], datetime.min.time()) for file, own in times.items()}


def _times(layout: Layout, lines: Lines) -> dict[LogFile, list[datetime]]:
    """For each file that has any: the first time of each day, and the last of all."""
    records, files = records_by_file(layout, lines, ["time"]).drop_nulls(), list(lines)
    is_first = pl.struct("_file", pl.col("time").dt.date()).is_first_distinct()
    kept = records.filter(is_first | pl.col("_file").is_last_distinct())
    times = defaultdict(list)
    for position, time in kept.select("_file", "time").iter_rows():
        times[files[position]].append(time)
    return dict(times)
