"""The units that may follow a number in a text, and how those of one kind convert."""

import re
from collections.abc import Collection

_SECOND = 10**9
# Each unit's spellings, and its size in the smallest of its kind.
_TIME = {
    "ns nanoseconds": 1,
    "us µs μs usec microseconds": 10**3,
    "ms msec msecs millis millisecond milliseconds": 10**6,
    "s sec secs second seconds": _SECOND,
    "min mins minute minutes": 60 * _SECOND,
    "h hr hrs hour hours": 3_600 * _SECOND,
    "day days": 86_400 * _SECOND,
}
_SIZE = {
    "B byte bytes": 1,
    "kB KB": 10**3,
    "MB": 10**6,
    "GB": 10**9,
    "TB": 10**12,
    "KiB": 2**10,
    "MiB": 2**20,
    "GiB": 2**30,
    "TiB": 2**40,
}
_KINDS = [{u: size for us, size in kind.items() for u in us.split()} for kind in (_TIME, _SIZE)]
_UNCONVERTED = "% m d k K M G kb Kb mb Mb gb Gb km cm mm kg mg g USD EUR GBP JPY CHF € £"

TIME_UNIT = "|".join(sorted(_KINDS[0], key=len, reverse=True))
SPELT_UNIT = "|".join(sorted((u for k in _KINDS for u in k if u[1:] and u != "us"), key=len)[::-1])
"""Those that convert, and that a sentence could not mean otherwise."""
UNIT = "|".join(sorted([*_KINDS[0], *_KINDS[1], *_UNCONVERTED.split()], key=len, reverse=True))

_BEFORE = re.compile(rf"""(?:([$€£¥])|(?:[_(]({UNIT})\)?|[a-z](Ms|Secs?|Seconds))["=: ]+)$""")


def factors(units: Collection[str]) -> dict[str, float] | None:
    """What turns each into the smallest of them, if they are of one kind."""
    for sizes in _KINDS:
        if all(unit in sizes for unit in units):
            return {unit: sizes[unit] / min(sizes[u] for u in units) for unit in sorted(units)}
    return None


def quantity_in(unit: str | None) -> str | None:
    """What a unit measures."""
    kinds = zip(("duration", "size"), _KINDS, strict=True)
    return next((quantity for quantity, sizes in kinds if unit in sizes), None)


def unit_of_column(name: str) -> str | None:
    """As in `latency_ms` or "Size (MB)"."""
    found = re.search(rf"[_ (]({UNIT})\)?$", name)
    return found[1] if found else None


def unit_at_the_end(text: str) -> str | None:
    """The unit of a number that would come next, as after `latency_ms=` or `$`."""
    found = _BEFORE.search(text[-40:])
    return found and found[found.lastindex or 0].lower()
