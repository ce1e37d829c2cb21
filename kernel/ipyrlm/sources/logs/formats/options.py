"""Checking what the user says about a log: its format, time zone, year and order of dates."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from zoneinfo import available_timezones

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.formats.layout import STANDARD, Layout, field_names

_ALIASES = {
    "jsonl": "json", "ndjson": "json", "journald": "json", "pino": "json", "ecs": "json",
    "combined": "access", "clf": "access", "klog": "glog", "kubernetes": "cri", "iis": "w3c",
    "docker-compose": "compose",
    "logback": "log4j", "text": "plain", "plain-text": "plain", "timestamped-text": "log4j",
}  # fmt: skip
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?")
_EXAMPLE = r"r'^(?P<time>\S+ \S+) (?P<level>\w+) (?P<message>.*)'"


def zone(tz: object) -> str | None:
    """An IANA name or an offset such as +02:00."""
    if tz is None:
        return None
    name = str(tz).strip()
    if name.upper() in ("UTC", "Z"):
        return "UTC"
    if offset := _OFFSET.fullmatch(name):
        return f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    try:
        if name[:1].isalpha():
            pl.Series([0], dtype=pl.Datetime("us", "UTC")).dt.convert_time_zone(name)
            return name
    except pl.exceptions.PolarsError:
        pass
    close = get_close_matches(name.title(), sorted(available_timezones()), 1, 0.5)
    raise SourceError(
        f"tz={tz!r} is not a time zone. Pass a name such as "
        f"{close[0] if close else 'Europe/Paris'!r}, or an offset such as '+02:00'."
    )


def check_year(year: object) -> None:
    if year is not None and not (isinstance(year, int) and 1900 <= year <= 2900):
        raise SourceError(
            f"year={year!r} is not a year. Pass that of the log's first record, such as year=2024."
        )


def check_dayfirst(dayfirst: object) -> None:
    if dayfirst is not None and not isinstance(dayfirst, bool):
        raise SourceError(
            f"dayfirst={dayfirst!r} is neither True (03/04 is 3 April) nor False (it is 4 March)."
        )


def format_name(format: object, names: Collection[str]) -> str | None:
    """Which of `names` the user means, or None if `format` is a regular expression."""
    if isinstance(format, str):
        if re.search(r"\(\?P?<\w", format):
            return None
        name = re.sub("[ _]", "-", format.lower())
        if _ALIASES.get(name, name) in names:
            return _ALIASES.get(name, name)
    raise SourceError(
        f"format={format!r} is neither a known format ({', '.join(sorted(names))}) nor the text "
        f"of a regular expression with named groups, such as {_EXAMPLE}."
    )


def own_pattern(pattern: str) -> Layout:
    """The layout for a `format=` that is a regular expression with named groups."""
    try:
        named = pl.Series([""]).str.extract_groups(pattern).struct.fields
    except pl.exceptions.PolarsError as error:
        cause = re.search(r"error: (?!regex)(.+)", str(error))
        raise SourceError(
            f"format={pattern!r} is not a regular expression that can be used: "
            f"{cause[1] if cause else error}. Write it without look-around and backreferences, "
            f"as in {_EXAMPLE}."
        ) from None
    extra = [name for name in named if name not in STANDARD and not name.isdigit()]
    keys: dict[str, tuple[str, ...]] = {name: (name,) for name in named if name in STANDARD}
    keys |= {field: (name,) for field, name in zip(field_names(extra), extra, strict=True)}
    return Layout("own pattern", syntax="pattern", start=pattern, keys=keys)
