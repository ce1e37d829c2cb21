"""Grouping messages by the statement that wrote them."""

import polars as pl

MAX_KEYS = 100_000


def mask(messages: pl.Series) -> pl.Series:
    return messages.str.replace_all(r"\S*\d\S*", "<*>")


def cluster(keys: pl.Series, counts: pl.Series) -> pl.Series:
    return keys
