"""Round lengths of time for the bars of a timeline."""

import re
from datetime import timedelta

from ipyrlm.core.errors import SourceError

BARS = 60

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_ROUND = "1s 2s 5s 10s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 1w"


def parse_interval(text: str) -> timedelta:
    units = r"s|sec|second|m|min|minute|h|hr|hour|d|day|w|week"
    match = re.fullmatch(rf"([1-9]\d{{0,5}})? ?(?!ms)({units})s?", str(text).strip())
    if not match:
        raise SourceError(
            f"every={text!r} is not an interval. Try '30s', '5m', '1h', '1d' or '1w'."
        )
    return timedelta(seconds=int(match[1] or 1) * _SECONDS[match[2][0]])


def interval_for(span: timedelta, bars: int = BARS) -> timedelta:
    """The shortest round interval that covers `span` in this many bars."""
    steps = (step for step in map(parse_interval, _ROUND.split()) if span <= step * bars)
    return next(steps, timedelta(weeks=span // timedelta(weeks=bars) + 1))


def written(step: timedelta) -> str:
    """The reverse of `parse_interval`."""
    seconds = int(step.total_seconds())
    unit = next(unit for unit in reversed(_SECONDS) if seconds % _SECONDS[unit] == 0)
    return f"{seconds // _SECONDS[unit]}{unit}"
