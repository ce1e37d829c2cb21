"""`values`."""

import polars as pl

from ipyrlm.sources.records import Records


def values(view: Records, description: str, column: str | None) -> pl.DataFrame:
    raise NotImplementedError
