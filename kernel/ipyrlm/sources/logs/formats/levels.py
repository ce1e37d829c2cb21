"""The many spellings of six levels."""

import re
from collections.abc import Collection, Mapping, Sequence
from statistics import mode

import polars as pl

_SPELLINGS = {
    "TRACE": "trace trc trce verbose vrb finer finest silly t v",
    "DEBUG": "debug dbg dbug debu fine debug1 debug2 debug3 debug4 debug5 d",
    "INFO": "info inf information informational notice note log config success system i",
    "WARN": "warn warning wrn w",
    "ERROR": "error err erro eror severe fail failure e",
    "FATAL": "fatal ftl fata critical crit crt alert emerg emergency panic dpanic f a c",
}
NAMES = {word: level for level, words in _SPELLINGS.items() for word in words.split()}
_LEVELS = tuple(_SPELLINGS)
TYPE = pl.Enum(_LEVELS)
"""Of a column of levels. It is stored several times as fast as text."""

# Numeric levels: each logging system has a scale of its own.
_SEVERITIES = ("FATAL", "FATAL", "FATAL", "ERROR", "WARN", "INFO", "INFO", "DEBUG")
SYSLOG = {str(number): level for number, level in enumerate(_SEVERITIES)}
PRIORITY = {str(number): _SEVERITIES[number % 8] for number in range(192)}
_PINO = {str(number): _LEVELS[number // 10 - 1] for number in range(10, 70)}
_PYTHON = {str(number): _LEVELS[number // 10] for number in range(1, 60)}
_MONOLOG = {"100": "DEBUG", "200": "INFO", "250": "INFO", "300": "WARN", "400": "ERROR"}
_MONOLOG |= dict.fromkeys(("500", "550", "600"), "FATAL")
_OPENTELEMETRY = {str(number + 1): _LEVELS[number // 4] for number in range(24)}
_WINDOWS = dict(zip("012345", ("INFO", "FATAL", "ERROR", "WARN", "INFO", "TRACE"), strict=True))
_FROM_TRACE = dict(zip("012345", _LEVELS, strict=True))
_FROM_DEBUG = dict(zip("01234", _LEVELS[1:], strict=True))
_ANDROID = dict(zip("234567", _LEVELS, strict=True))
_APP_INSIGHTS = dict(zip("01234", ("TRACE", *_LEVELS[2:]), strict=True))
_EVENT_LOG = {"0": "INFO", "1": "ERROR", "2": "WARN", "4": "INFO", "8": "INFO", "16": "WARN"}
_GOOGLE = {"100": "DEBUG", "200": "INFO", "300": "INFO", "400": "WARN", "500": "ERROR"}
_GOOGLE |= dict.fromkeys(("600", "700", "800"), "FATAL")

# Each scale, with the keys that show which system wrote a record: all those of any one set.
_SIGNS = (
    (_PYTHON, ("levelno", "lineno", "funcname", "asctime", "pathname", "levelname")),
    (_OPENTELEMETRY, ("severitynumber",)),
    (SYSLOG, ("realtimetimestamp", "syslogidentifier", "syslogseverity", "facility")),
    (SYSLOG, ("shortmessage",)),
    (_ANDROID, ("priority tag",)),
    (_APP_INSIGHTS, ("severitylevel",)),
    (_EVENT_LOG, ("entrytype",)),
    (_GOOGLE, ("logname severity", "insertid")),
    (_WINDOWS, ("providername", "leveldisplayname", "timecreated", "logname", "eventid channel")),
    (_FROM_TRACE, ("loglevel category",)),  # .NET
    (_FROM_DEBUG, ("reqid app",)),  # Nextcloud
    (_PINO, ("msg time", "pid hostname")),
    (_MONOLOG, ("channel", "levelname")),
)


def scale(numbers: Sequence[str], keys: Collection[str] = ()) -> dict[str, str] | None:
    """The meaning of numeric levels, or None if it cannot be told.

    `keys` are those of the records, in lower case and without punctuation.
    """
    used, usual = set(numbers), mode(numbers)
    for meanings, signs in _SIGNS:
        if usual in meanings and any({*sign.split()} <= {*keys} for sign in signs):
            return meanings
    # With no such sign, only numbers that one scale alone has, or has for its usual level, tell.
    if used <= SYSLOG.keys() and 4 * (numbers.count("6") + numbers.count("7")) >= len(numbers):
        return SYSLOG
    if used <= _PINO.keys() and ("60" in used or (usual == "30" and "20" not in used)):
        return _PINO
    is_monolog = used <= _MONOLOG.keys() and usual in ("100", "200") and "severity" not in keys
    return _MONOLOG if is_monolog else None


def doubt(name: str, numbers: Sequence[str]) -> str:
    listed = ", ".join(sorted(set(numbers), key=int)[:8])
    return (
        f"The levels are numbers ({listed}) on a scale that the log does not show, so level is "
        f"null. The column {name} has them."
    )


def named(word: str) -> str | None:
    # Go's slog writes the levels in between as ERROR+2, and OTLP as SEVERITY_NUMBER_ERROR2.
    return NAMES.get(
        re.sub(r"^severity_number_|[+-]\d+$|(?<=[a-z]{4})[2-4]$", "", word.strip().lower())
    )


def read(words: pl.Series, own_spellings: Mapping[str, str]) -> pl.Series:
    """The standard level for each word, or null."""
    distinct = words.drop_nulls().unique()
    meanings = {word: own_spellings.get(word) or named(word) for word in distinct}
    return look_up(words, {word: level for word, level in meanings.items() if level})


def look_up(texts: pl.Series, table: Mapping[str, str]) -> pl.Series:
    # Several times faster than replace_strict.
    codes = texts.cast(pl.Enum(list(table)), strict=False).to_physical()
    return pl.Series(list(table.values()), dtype=TYPE).gather(codes)
