"""The values that a card lists beside a column's name."""

import polars as pl

from ipyrlm.sources import wording


def common(values: pl.Series, most: int = 5) -> tuple[str, ...]:
    """A column's most frequent values, or none if over half of its values are distinct."""
    if values.dtype.is_nested() or values.dtype.is_float() or values.dtype.is_temporal():
        return ()
    if values.dtype == pl.Binary:
        return ()
    present = values.drop_nulls().cast(pl.String).alias("value")
    counts = present.value_counts().sort("count", "value", descending=[True, False])
    if len(counts) > max(len(present) // 2, 1):
        return ()
    return tuple(wording.shortened(value, 80) for value in counts["value"].head(most))
