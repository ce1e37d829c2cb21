"""Detecting the format of timestamps, and what they omit: the zone, the year, the date order."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime
from itertools import pairwise

from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.formats.calendars import LEAP_YEAR, in_a_year, on_one_day
from ipyrlm.sources.logs.formats.layout import Hints, TimeFormat
from ipyrlm.sources.logs.formats.time_parser import NAMED_OFFSETS
from ipyrlm.sources.logs.formats.time_patterns import OF_VALUES, match, month_of, narrowed

_PARTS = {"y": "year", "m": "month", "d": "day"}
_MAX_FORMS = 3
AMBIGUOUS_ORDER = "The order of day and month is ambiguous"


def time_formats(
    known: Sequence[TimeFormat], texts: Sequence[str], hints: Hints
) -> tuple[TimeFormat, ...]:
    """The known formats, and one for each further form that these texts begin with."""
    found = list(known)
    while len(found) < _MAX_FORMS:
        texts = [text for text in texts if not any(match(form.pattern, text) for form in found)]
        zone = next((form.zone for form in found if form.zone), hints.tz)
        dayfirst = (
            next((form.dayfirst for form in found), None)
            if hints.dayfirst is None
            else hints.dayfirst
        )
        try:
            form = _time_format(texts, replace(hints, tz=zone, dayfirst=dayfirst))
        except SourceError:
            if not found:
                raise
            break  # A few odd dates do not stop a log from opening.
        # Among times with dates, one that seems to have none is a date in some unknown form.
        if form is None or (found and not form.has_date):
            break
        found.append(form)
    return tuple(found)


def _time_format(texts: Sequence[str], hints: Hints) -> TimeFormat | None:
    """`texts` are in the order of the log."""
    few = texts[:: len(texts) // 40 + 1]
    pattern = max(OF_VALUES, key=lambda pattern: sum(1 for text in few if match(pattern, text)))
    timestamps = [timestamp for text in texts if (timestamp := match(pattern, text))]
    if not timestamps:
        return None
    form = TimeFormat(pattern)
    if "<n1>" in pattern:
        form = _with_date_order(pattern, timestamps, hints.dayfirst)
        timestamps = [timestamp for text in texts if (timestamp := match(form.pattern, text))]
    pattern, notes = narrowed(form.pattern, timestamps), list(form.notes)
    zone = _choose_zone(timestamps, hints.tz, notes)
    form = replace(form, pattern=pattern, zone=zone, notes=tuple(notes))
    if any(f"<{group}>" in pattern for group in ("Y", "y", "epoch")):
        return form
    written_by = (hints.modified or datetime.now()).date()
    if "<d>" not in pattern:
        return replace(form, calendar=on_one_day(written_by))
    days = [_date(LEAP_YEAR, month_of(stamp), int(stamp["d"])) for stamp in timestamps]
    if not any(days):
        return None
    return replace(form, calendar=in_a_year(list(filter(None, days)), hints.year, written_by))


def _with_date_order(
    pattern: str, timestamps: list[re.Match[str]], dayfirst: bool | None
) -> TimeFormat:
    """Name the date's parts. Of the orders that give valid dates, take the one that jumps least."""
    slots = [slot for slot in ("n1", "n2", "n3") if f"<{slot}>" in pattern]
    first = timestamps[0]
    orders = ["ymd", "mdy", "dmy"] if "n3" in slots else ["md", "dm"]
    if first.string[first.end("n1")] == "." and ("n3" in slots or "<Y>" in pattern):
        orders.reverse()
    written = list(dict.fromkeys(timestamp.group(*slots) for timestamp in timestamps))
    readings = {}
    for order in orders:
        parts = [dict(zip(order, map(int, numbers), strict=True)) for numbers in written]
        dates = (_date(LEAP_YEAR + part.get("y", 0), part["m"], part["d"]) for part in parts)
        readings[order] = list(filter(None, dates))
    most = max(map(len, readings.values()))
    possible = [order for order in orders if len(readings[order]) == most]
    if dayfirst is not None:
        # A year comes first only if the order asked for is impossible.
        asked = [order for order in possible if order[0] == "md"[dayfirst]]
        possible = asked or [order for order in possible if order[0] == "y"]
    if not possible:
        latest = max(written, key=lambda numbers: int(numbers[bool(dayfirst)]))
        raise SourceError(
            f"dayfirst={dayfirst} makes dates such as {'/'.join(latest)} impossible. Leave it out."
        )

    def days_jumped(order: str) -> int:
        steps = [(later - earlier).days for earlier, later in pairwise(readings[order])]
        return sum(abs(step) if "y" in order else min(step % 366, -step % 366) for step in steps)

    order, notes = min(possible, key=days_jumped), []
    # 02-03 is an ISO date that lacks its year, as Android writes it.
    is_usual = order == "md" and "<Y>" not in pattern and first.string[first.end("n1")] == "-"
    if not is_usual and any(readings[other] != readings[order] for other in possible):
        example = first.string[first.start("n1") : first.end(slots[-1])]
        meaning = ", ".join(_PARTS[part] for part in order)
        notes.append(
            f"{AMBIGUOUS_ORDER}: {example} is read as {meaning}. Pass dayfirst= to settle that."
        )
    for slot, part in zip(slots, order, strict=True):
        pattern = pattern.replace(f"<{slot}>", f"<{part}>")
    return TimeFormat(
        pattern,
        dayfirst=None if order[0] == "y" else order[0] == "d",
        order_is_guessed=len(possible) > 1,
        notes=tuple(notes),
    )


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


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None
