"""`extract`."""

import re

import polars as pl

from ipyrlm.sources.records import Records


def extract(view: Records, pattern: str | re.Pattern[str], column: str | None) -> pl.DataFrame:
    raise NotImplementedError
