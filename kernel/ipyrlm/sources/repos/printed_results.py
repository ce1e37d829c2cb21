"""Results that are ordinary Polars frames, lists and strings, but print their paths whole."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any

import polars as pl

from ipyrlm.core.text import clip, counted

SHOWN = 20

TIME = pl.Datetime("ms", "UTC")
PLACE = {"file": pl.String, "line": pl.Int64}
SPAN = PLACE | {"end_line": pl.Int64}
"""The columns that make a row citable, which most results start with."""


class Rows(pl.DataFrame):
    """A frame that prints long values. Polars would cut a path or signature at 30 characters."""

    def __str__(self) -> str:
        with _uncut():
            return super().__str__()

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        with _uncut():
            return super()._repr_html_(_from_series=_from_series)


def _keeping_class(name: str) -> Callable[..., pl.DataFrame]:
    @wraps(narrow := getattr(pl.DataFrame, name))
    def method(self: Rows, *arguments: Any, **options: Any) -> pl.DataFrame:
        return type(self)(narrow(self, *arguments, **options))

    return method


# Users call these just before printing, and Polars would return a plain frame from them.
for _name in ("filter", "select", "sort", "unique", "drop", "drop_nulls", "with_columns", "join"):
    setattr(Rows, _name, _keeping_class(_name))


class Changes(Rows):
    """The rows of a diff. They print as a patch, which would be unreadable in a table's cell."""

    def __str__(self) -> str:
        if self.is_empty() or not {"file", "line", "change", "patch"} <= set(self.columns):
            return super().__str__()
        shown = []
        for row in self.head(SHOWN).rows(named=True):
            place = f"{row['file']}:{row['line']}" if row["line"] else row["file"]
            shown.append(f"{place} ({row['change']})\n{clip(row['patch'] or '', 1500)}")
        files = counted(self["file"].n_unique(), "file")
        return listed(f"{counted(len(self), 'change')} in {files}", shown, len(self))

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


class Paths(list[str]):
    """A list that prints its first paths, one to a line."""

    def __repr__(self) -> str:
        return listed(counted(len(self), "file"), self[: 2 * SHOWN], len(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


class Unquoted(str):
    """Text that a notebook shows without quotes and escapes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def rows(data: Iterable[Sequence[object]], columns: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(list(data), dict(columns), orient="row")


def listed(heading: str, shown: Sequence[str], total: int) -> str:
    """A heading, the items that are shown, and how many of the `total` are not."""
    lines = [heading, *shown]
    if total > len(shown):
        lines.append(f"… and {total - len(shown):,} more: narrow this, or slice it")
    return "\n".join(lines)


def _uncut() -> pl.Config:
    return pl.Config(
        fmt_str_lengths=250,
        tbl_rows=SHOWN,
        tbl_cols=20,
        tbl_width_chars=-1,
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
    )
