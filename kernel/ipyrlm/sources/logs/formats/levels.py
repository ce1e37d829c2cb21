"""The many spellings of six levels."""

from collections.abc import Mapping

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

# Numeric levels: each logging system has a scale of its own.
_SEVERITIES = ("FATAL", "FATAL", "FATAL", "ERROR", "WARN", "INFO", "INFO", "DEBUG")
SYSLOG = {str(number): level for number, level in enumerate(_SEVERITIES)}
PRIORITY = {str(number): _SEVERITIES[number % 8] for number in range(192)}
PINO = {str(10 * rank): level for rank, level in enumerate(_SPELLINGS, 1)}
PYTHON = {str(10 * rank): level for rank, level in enumerate(_SPELLINGS)}
MONOLOG = {"100": "DEBUG", "200": "INFO", "250": "INFO", "300": "WARN", "400": "ERROR"}
MONOLOG |= dict.fromkeys(("500", "550", "600"), "FATAL")
OPENTELEMETRY = {str(number + 1): list(_SPELLINGS)[number // 4] for number in range(24)}


def scale(key: str, values: pl.Series) -> dict[str, str]:
    """The meaning of numeric levels, judged by the key's name and the numbers in use."""
    numbers = values.cast(pl.Int64, strict=False).drop_nulls().to_list()
    if not numbers:
        return {}
    if "levelno" in key.lower():
        return PYTHON
    if "severitynumber" in key.lower().replace("_", ""):
        return OPENTELEMETRY
    if max(numbers) < 10:
        return SYSLOG
    return PINO if max(numbers) < 100 else MONOLOG


def named(word: str) -> str | None:
    # Go's slog writes the levels in between as ERROR+2.
    return NAMES.get(word.partition("+")[0].strip().lower())


def read(words: pl.Series, own_spellings: Mapping[str, str]) -> pl.Series:
    """The standard level for each word, or null."""
    distinct = words.drop_nulls().unique()
    meanings = {word: own_spellings.get(word) or named(word) for word in distinct}
    return look_up(words, {word: level for word, level in meanings.items() if level})


def look_up(texts: pl.Series, table: Mapping[str, str]) -> pl.Series:
    # Several times faster than replace_strict.
    codes = texts.cast(pl.Enum(list(table)), strict=False).to_physical()
    return pl.Series(list(table.values()), dtype=pl.String).gather(codes)
