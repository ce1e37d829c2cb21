"""Grouping messages by the statement that wrote them.

`mask` runs on every message, so it does only what is cheap and certain: it hides numbers. `cluster`
runs once, on the distinct results, and decides which of their other words are variables too.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ipyrlm.sources.parsing import grouping

MAX_KEYS = 200_000
MAX_CHARS = 500
"""Only this much of a message decides its template."""

VARIABLE = "<*>"

_JOINED = r"[0-9A-Za-z_]"
# A word with a digit in it, with the sign before it and the dots, colons and dashes within it.
# A name with one digit (ssh2, eth0, log4j) is left for `cluster` to judge.
_NUMBERED = (
    rf"(?:(?-u:\B)[-+])?(?-u:\b)(?:{_JOINED}+-)*"
    rf"(?:[0-9]|{_JOINED}*(?:_-?[0-9]|[0-9][A-Za-z]?[0-9])){_JOINED}*"
    rf"(?:[-.:/+]+{_JOINED}*[0-9]{_JOINED}*|-{_JOINED}+)*"
)


def mask(messages: pl.Series) -> pl.Series:
    """Each message with `<*>` for its numbers and identifiers."""
    if messages.is_empty():
        return messages.cast(pl.String)
    # With their digits zeroed most messages are repeats, and the pattern sees each only once.
    zeroed = _zeroed(messages.fill_null("").str.head(MAX_CHARS))
    distinct = zeroed.unique()
    places = zeroed.cast(pl.Enum(distinct)).to_physical()
    keys = distinct.str.replace_all(_NUMBERED, VARIABLE).gather(places).alias(messages.name)
    return keys.set(messages.is_null(), None) if messages.has_nulls() else keys


def _zeroed(messages: pl.Series) -> pl.Series:
    """The first line of each message, with 0 for every digit but a lone one after a letter."""
    text = np.frombuffer(b"\n%b\n" % messages.str.join("\n").cast(pl.Binary).item(), np.uint8)
    values = text - np.uint8(ord("0"))
    digits = values < 10
    kept = (text[:-2] >= ord("A")) > digits[2:]
    digits[1:-1] &= ~kept
    values *= digits
    zeroed = pl.Series([(text - values)[1:-1].tobytes()]).cast(pl.String).str.split("\n").explode()
    if len(zeroed) > len(messages):
        return _zeroed(messages.str.replace(r"(?s)\n.*", ""))
    return zeroed


def cluster(keys: pl.Series, counts: pl.Series) -> pl.Series:
    """The template of each distinct masked message. Their order makes no difference."""
    frame = pl.DataFrame({"key": keys.cast(pl.String).fill_null("")})
    frame = frame.with_columns(outline=grouping.outlines(frame["key"]))
    outlines = frame["outline"].unique().sort()
    groups = pl.DataFrame({"outline": outlines, "group": grouping.groups(outlines)})
    frame = frame.join(groups, on="outline", maintain_order="left")
    members = frame.group_by("group").agg("key", pl.col("outline").unique())
    written = [
        _common(keys) or _common(outlines) or "" for _, keys, outlines in members.iter_rows()
    ]
    templates = frame["group"].replace_strict(members["group"], written, return_dtype=pl.String)
    return templates.alias(keys.name).set(keys.is_null(), None)


def _common(texts: Iterable[str]) -> str | None:
    """The texts with `<*>` for each word in which they differ, if they differ in words only."""
    shared: list[str] = []
    for text in texts:
        parts = grouping.WORD.split(" ".join(text.split()))
        if shared and parts[::2] != shared[::2]:
            return None
        shared = [a if a == b else VARIABLE for a, b in zip(parts, shared or parts, strict=True)]
    return "".join(shared)
