"""Between pandas and Polars, without pyarrow, and without losing an index or a dtype."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import polars as pl


def _has_own_index(frame: Any) -> bool:
    """Whether a pandas frame's index is anything but the default 0, 1, 2…"""
    import pandas as pd  # type: ignore[import-untyped]

    return frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame)))


def snapshot(frame: Any) -> Any:
    import pandas as pd

    copies_on_write = int(pd.__version__.partition(".")[0]) >= 3
    return frame.copy(deep=not copies_on_write)


def flat(frame: Any) -> Any:
    """A pandas frame that SQL can read: its own index becomes columns, and names become text."""
    if _has_own_index(frame):
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    for position, dtype in enumerate(frame.dtypes):
        if str(dtype).startswith(("period", "interval", "complex")):
            frame.isetitem(position, frame.iloc[:, position].astype(str))
    return frame


def with_text(frame: Any, columns: Iterable[str]) -> Any:
    """The frame with every value of these columns as a string, if it is not null."""
    from pandas.api.types import infer_dtype  # type: ignore[import-untyped]

    mixed = (n for n in columns if frame[n].dtype == object and infer_dtype(frame[n]) != "string")
    return frame.assign(**{name: frame[name].map(str, na_action="ignore") for name in mixed})


def shape_of(frame: Any) -> dict[str, Any]:
    """What is lost when a pandas frame is written as Parquet: its index, names and dtypes."""

    def plain(name: object) -> object:
        return name if isinstance(name, str | int | None) else str(name)

    def described(dtype: Any) -> object:
        if str(dtype) == "category" and dtype.categories.inferred_type in ("string", "integer"):
            return {"categories": dtype.categories.tolist(), "ordered": dtype.ordered}
        return str(dtype)

    return {
        "index": [plain(name) for name in frame.index.names] if _has_own_index(frame) else [],
        "columns": [plain(name) for name in frame.columns],
        "dtypes": [described(dtype) for dtype in flat(frame).dtypes],
    }


def rebuilt(frame: pl.DataFrame, shape: dict[str, Any]) -> object:
    """Rebuild a pandas frame from `shape_of`. Polars' own `to_pandas` needs pyarrow."""
    import pandas as pd

    columns = []
    for column, dtype in zip(frame, shape["dtypes"], strict=True):
        if column.dtype.is_numeric() and not column.has_nulls():
            values = pd.Series(column.to_numpy())
        else:  # numpy would turn integers with nulls into floats.
            values = pd.Series(column.to_list(), dtype=object)
        with suppress(TypeError, ValueError):
            values = values.astype(
                dtype if isinstance(dtype, str) else pd.CategoricalDtype(**dtype)
            )
        columns.append(values)
    result = pd.concat(columns, axis="columns", ignore_index=True)
    if levels := shape["index"]:
        result = result.set_index(list(range(len(levels)))).rename_axis(levels)
    return result.set_axis(shape["columns"], axis="columns")
