"""Detecting the format of timestamps, and what they omit: the zone, the year, the date order."""

import re
from calendar import isleap
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.formats.layout import TimeFormat
from ipyrlm.sources.logs.formats.time_parser import NAMED_OFFSETS
from ipyrlm.sources.logs.formats.time_patterns import PATTERNS, match, month_of, narrowed

_PARTS = {"y": "year", "m": "month", "d": "day"}
_LEAP_YEAR = 2000


def detect_time_format(
    texts: Sequence[str], tz: str | None, year: int | None, modified: datetime | None
) -> tuple[TimeFormat | None, list[str]]:
    """The format of texts that begin with a timestamp, in file order, and what it assumes."""
    few = texts[:: len(texts) // 40 + 1]
    pattern = max(PATTERNS, key=lambda pattern: sum(1 for text in few if match(pattern, text)))
    timestamps = [timestamp for text in texts if (timestamp := match(pattern, text))]
    if not timestamps:
        return None, []
    notes: list[str] = []
    if "<n1>" in pattern:
        pattern = _choose_date_order(pattern, timestamps, notes)
        timestamps = [timestamp for text in texts if (timestamp := match(pattern, text))]
    pattern = narrowed(pattern, timestamps)
    zone = _choose_zone(timestamps, tz, notes)
    if any(f"<{group}>" in pattern for group in ("Y", "y", "epoch")):
        return TimeFormat(pattern, zone), notes
    latest = (modified or datetime.now()).date()
    first = _choose_year(timestamps, year, latest, notes) if "<d>" in pattern else None
    if first is None:
        first = latest
        notes.append(f"Times have no date: all are placed on {first}, the file's last day.")
    return TimeFormat(pattern, zone, first.year, (first.month, first.day)), notes


def _choose_date_order(pattern: str, timestamps: list[re.Match[str]], notes: list[str]) -> str:
    """Name the date's parts. Of the orders that give valid dates, take the one that jumps least."""
    slots = [slot for slot in ("n1", "n2", "n3") if f"<{slot}>" in pattern]
    dotted = timestamps[0].string[timestamps[0].end("n1")] == "."
    orders = ["ymd", "mdy", "dmy"] if "n3" in slots else ["md", "dm"]
    if dotted and ("n3" in slots or "<Y>" in pattern):
        orders.reverse()
    written = list(dict.fromkeys(timestamp.group(*slots) for timestamp in timestamps))
    readings = {}
    for order in orders:
        parts = [dict(zip(order, map(int, numbers), strict=True)) for numbers in written]
        readings[order] = [
            d for p in parts if (d := _date(_LEAP_YEAR + p.get("y", 0), p["m"], p["d"]))
        ]
    most = max(map(len, readings.values()))
    possible = [order for order in orders if len(readings[order]) == most]

    def days_jumped(order: str) -> int:
        steps = [(later - earlier).days for earlier, later in pairwise(readings[order])]
        return sum(abs(step) if "y" in order else min(step % 366, -step % 366) for step in steps)

    order = min(possible, key=days_jumped)
    if len(possible) > 1:
        example = timestamps[0].string[timestamps[0].start("n1") : timestamps[0].end(slots[-1])]
        meaning = ", ".join(_PARTS[part] for part in order)
        notes.append(f"The order of day and month is ambiguous: {example} is read as {meaning}.")
    for slot, part in zip(slots, order, strict=True):
        pattern = pattern.replace(f"<{slot}>", f"<{part}>")
    return pattern


def _choose_zone(timestamps: list[re.Match[str]], tz: str | None, notes: list[str]) -> str | None:
    named = timestamps[0].re.groupindex
    if "epoch" in named:
        notes.append(f"Times are counted from the Unix epoch, and shown in {tz or 'UTC'}.")
        return tz or "UTC"
    written = Counter(timestamp["z"] for timestamp in timestamps if "z" in named and timestamp["z"])
    zones = list(dict.fromkeys(map(_zone_name, written)))
    if not zones:
        outcome = f"they are taken to be in {tz}" if tz else "they are shown as written"
        notes.append(f"Times have no time zone: {outcome}.")
        return tz
    zone = tz or zones[0]
    if zones != [zone]:
        kinds = "Times have mixed offsets" if len(zones) > 1 else "Times have offset"
        notes.append(f"{kinds} ({', '.join(zones[:4])}): all are converted to {zone}.")
    return zone


def _zone_name(written: str) -> str:
    offset = NAMED_OFFSETS.get(written.strip(), written.strip()).replace(":", "").ljust(5, "0")
    return "UTC" if offset[1:] == "0000" else f"{offset[:3]}:{offset[3:]}"


def _choose_year(
    timestamps: list[re.Match[str]], year: int | None, latest: date, notes: list[str]
) -> date | None:
    """The first day of the twelve months that hold the log."""
    days = [
        day
        for timestamp in timestamps
        if (day := _date(_LEAP_YEAR, month_of(timestamp), int(timestamp["d"])))
    ]
    if not days:
        return None
    # Start a little before the first record, to leave room for times out of order.
    ahead = {(day - days[0]).days % 366 for day in days}
    slack = min(7, (366 - (days[-1] - days[0]).days % 366) // 2)
    pivot = days[0] - timedelta(slack)
    last = days[0] + timedelta(max(gap for gap in ahead if gap < 366 - slack))

    def years_on(day: date) -> int:
        """1 if the day falls in the second calendar year of the twelve months, otherwise 0."""
        return int((day.month, day.day) < (pivot.month, pivot.day))

    leap_day = date(_LEAP_YEAR, 2, 29)
    if year is None:
        limit = latest + timedelta(1)  # The log's zone may be ahead of ours.
        base = limit.year - years_on(last) - ((last.month, last.day) > (limit.month, limit.day))
        while leap_day in days and not isleap(base + years_on(leap_day)):
            base -= 1
        notes.append(
            f"Dates have no year: the log is taken to begin in {base + years_on(days[0])}, the "
            f"latest year that fits a file written by {latest}. Pass year= to change that."
        )
    else:
        base = year - years_on(days[0])
        if leap_day in days and not isleap(base + years_on(leap_day)):
            raise SourceError(
                f"The log has a 29 February, which year={year} makes impossible. "
                "Pass the year of its first record, or leave year out."
            )
    if years_on(last) > years_on(days[0]):
        notes.append(f"The log runs past December: dates from January on are in {base + 1}.")
    return _date(base, pivot.month, pivot.day) or date(base, 2, 28)


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None
