"""Grouping messages by the statement that wrote them.

`mask` runs on every message, so it does only what is cheap and certain: it hides numbers. `cluster`
runs once, on the distinct results, and decides which of their other words are variables too.
"""

import numpy as np
import polars as pl

from ipyrlm.sources.logs.formats import clustering

MAX_CHARS = 500
"""Only this much of a message decides its template."""

VARIABLE = "<*>"
_FREE_TEXT = 100  # Distinct keys in one template.
_CACHED_BYTES = 1 << 16  # Passes over so few bytes stay in the processor's cache.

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
    """The first line of each message, with its digits zeroed."""
    joined = zero_digits(messages.str.join("\n").cast(pl.Binary).item() + b"\n")
    zeroed = pl.Series([joined[:-1].decode()]).str.split("\n").explode()
    if len(zeroed) > len(messages):
        return _zeroed(messages.str.replace(r"(?s)\n.*", ""))
    return zeroed


def zero_digits(lines: bytes | memoryview) -> bytearray:
    """Lines that end in a newline, with 0 for every digit but a lone one after a letter."""
    zeroed = bytearray(lines)
    text = np.frombuffer(zeroed, np.uint8)
    if text[0] in b"123456789":
        text[0] = ord("0")
    for start in range(0, len(text), _CACHED_BYTES):
        part = text[start : start + _CACHED_BYTES + 2]
        values = part - np.uint8(ord("0"))
        digits = values < 10
        lone = (part[:-2] >= ord("A")) > digits[2:]
        part[1:-1] -= values[1:-1] * (digits[1:-1] > lone).view(np.uint8)
    return zeroed


def cluster(keys: pl.Series, counts: pl.Series) -> pl.Series:
    """The template of each distinct masked message. Their order makes no difference.

    Nor do their `counts`: a rare variant of a statement belongs with the common one.
    """
    frame = pl.DataFrame({"key": keys.cast(pl.String).fill_null("").str.head(2 * MAX_CHARS)})
    frame = frame.with_columns(outline=clustering.outlines(frame["key"]))
    outlines = frame["outline"].unique().sort()
    groups = pl.DataFrame({"outline": outlines, "group": clustering.groups(outlines)})
    frame = frame.join(groups, on="outline", maintain_order="left")
    tidy = pl.col("key").str.replace_all(r"\s\s+|\t", " ").str.strip_chars()
    members = frame.group_by("group").agg(tidy, pl.col("outline").unique())
    written = [
        _common(keys) or _common(outlines) or ""
        for keys, outlines in zip(members["key"], members["outline"], strict=True)
    ]
    templates = frame["group"].replace_strict(members["group"], written, return_dtype=pl.String)
    return templates.alias(keys.name).set(keys.is_null(), None)


def free_text(keys: pl.Series, templates: pl.Series) -> dict[str, str]:
    """For each template of very many keys, a pattern for all that differ where those do."""
    frame = pl.DataFrame({"key": keys, "template": templates})
    groups = frame.group_by("template").agg(pl.col("key").last(), pl.len())
    wide = groups.filter(pl.col("len") >= _FREE_TEXT).sort("len", "template", descending=True)
    patterns = {}
    for template, key, _ in wide.iter_rows():
        shared, own = clustering.WORD.split(template), clustering.WORD.split(key)
        if shared[::2] == own[::2]:
            pairs = zip(shared, own, strict=True)
            words = (pl.escape_regex(a) if a == b else clustering.WORD.pattern for a, b in pairs)
            patterns[template] = f"^{''.join(words)}$"
    return patterns


def _common(texts: pl.Series) -> str | None:
    """The texts with `<*>` for each word in which they differ, if they differ in words only."""
    if len(texts) == 1:
        return str(texts[0])
    shared: list[str] = []
    while len(texts):
        for text in texts.gather_every(len(texts) // 20 + 1):
            parts = clustering.WORD.split(text)
            if shared and parts[::2] != shared[::2]:
                return None
            shared = [
                a if a == b else VARIABLE for a, b in zip(parts, shared or parts, strict=True)
            ]
        if len(texts) < 20:
            break
        # Only the texts that this template does not yet cover can change it.
        words = (clustering.WORD.pattern if p == VARIABLE else pl.escape_regex(p) for p in shared)
        texts = texts.filter(~texts.str.contains(f"^{''.join(words)}$"))
    return "".join(shared)
