"""The values of a frame as the text of a table's cells."""

from typing import Any

import polars as pl

_ITEMS_OF_A_LIST = 1_000


def as_text(column: pl.Series) -> pl.Series:
    """Polars writes dates and times, some of which Python cannot hold."""
    kind = column.dtype
    if isinstance(kind, pl.Datetime):
        return column.dt.to_string("%F %T%.f" + ("%:z" if kind.time_zone else ""))
    if kind.is_temporal():
        return column.dt.to_string("polars" if kind == pl.Duration else "iso")
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        cut = column.list.head(_ITEMS_OF_A_LIST) if kind == pl.List else column
        texts = [None if value is None else _written(value) for value in cut.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String)


def rounded(number: str) -> str:
    """A float's text to six decimals, or to six figures if it is small."""
    value = float(number)
    return repr(float(f"{value:.6g}") if abs(value) < 1 else round(value, 6))


def is_flat(kind: pl.DataType) -> bool:
    """Whether a whole column of this type is quick to sort and to search."""
    return not kind.is_nested() and kind not in (pl.Object, pl.Binary, pl.Null)


def as_polars(frame: Any) -> pl.DataFrame:
    """A pandas frame is copied by column, since Polars would need pyarrow, and one type in each."""
    if isinstance(frame, pl.DataFrame):
        return frame
    if type(frame.index).__name__ != "RangeIndex":
        frame = frame.reset_index(allow_duplicates=True)
    columns: dict[str, pl.Series] = {}
    for label, column in frame.items():
        name = str(label)
        while name in columns:
            name += "_1"
        values = column.astype(object).where(column.notna(), None).tolist()
        try:
            columns[name] = pl.Series(values)
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            columns[name] = pl.Series([None if v is None else _written(v) for v in values])
    return pl.DataFrame(columns)


def _written(value: object) -> str:
    return str(_plain(value)).encode(errors="replace").decode()


def _plain(value: object) -> object:
    """Inside a list or a struct, a time is written as text, and not as the call that makes it."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value if value is None or isinstance(value, int | float | bytes) else str(value)
