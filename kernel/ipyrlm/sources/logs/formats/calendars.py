"""Placing times that have no year, or no date, on the calendar."""

from calendar import isleap
from collections.abc import Sequence
from datetime import date, timedelta

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.formats.layout import Calendar

LEAP_YEAR = 2000
"""The year in which days are given whose real year is not known yet."""

NO_DATE = "Times have no date"

_LEAP_DAY = date(LEAP_YEAR, 2, 29)


def on_one_day(day: date) -> Calendar:
    note = f"{NO_DATE}: they are placed by when the log was written, on {day}."
    return Calendar(day, day, (note,))


def in_a_year(days: Sequence[date], year: int | None, written_by: date) -> Calendar:
    """The twelve months that hold these days, of which the first falls in `year` if it is given."""
    # Start a little before the first record, to leave room for times out of order.
    ahead = {(day - days[0]).days % 366 for day in days}
    slack = min(7, (366 - (days[-1] - days[0]).days % 366) // 2)
    pivot = days[0] - timedelta(slack)
    last = days[0] + timedelta(max(gap for gap in ahead if gap < 366 - slack))

    def years_on(day: date) -> int:
        """1 if the day falls in the second calendar year of the twelve months, otherwise 0."""
        return int((day.month, day.day) < (pivot.month, pivot.day))

    notes = []
    if year is None:
        limit = written_by + timedelta(1)  # The log's zone may be ahead of ours.
        base = limit.year - years_on(last) - ((last.month, last.day) > (limit.month, limit.day))
        while _LEAP_DAY in days and not isleap(base + years_on(_LEAP_DAY)):
            base -= 1
        notes.append(
            f"Dates have no year: the log is taken to begin in {base + years_on(days[0])}, the "
            f"latest year that fits a file written by {written_by}. Pass year= to change that."
        )
    else:
        base = year - years_on(days[0])
        if _LEAP_DAY in days and not isleap(base + years_on(_LEAP_DAY)):
            raise SourceError(
                f"The log has a 29 February, which year={year} makes impossible. "
                "Pass the year of its first record, or leave year out."
            )
    if years_on(last) > years_on(days[0]):
        notes.append(f"The log runs past December: dates from January on are in {base + 1}.")
    day = 28 if pivot == _LEAP_DAY and not isleap(base) else pivot.day
    return Calendar(date(base, pivot.month, day), written_by, tuple(notes))
