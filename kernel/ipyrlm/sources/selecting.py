"""`where`: from a SQL condition to a view, in flat memory however many records meet it."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, TypeVar

import duckdb
import numpy as np
import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources import gaps
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.parameters import Params, values_of
from ipyrlm.sources.querying import planned, with_times
from ipyrlm.sources.records import LINE_BITS, Records
from ipyrlm.sources.sql_table import RecordsTable

View = TypeVar("View", bound=Records)


def where(view: View, condition: str, params: Params = None) -> View:
    table, values = view._table, values_of(params)
    if not _is_one_expression(condition):
        raise SourceError(
            f"where takes one SQL condition, such as \"level = 'ERROR'\", not {condition!r}."
        )
    # The line break ends any comment in the condition.
    source = f"FROM {table} WHERE ({condition}\n)"
    used = planned({table: RecordsTable(view)}, f"SELECT 1 {source}", values).used(table)
    with view._records(used) as database:
        database.define(table, "FROM _records")
        database.check(query := f"SELECT _place, _last {source}", table, values=values)
        query = database.with_instants(query, table, values=values)
        found = view._keeping(_lines_of(view, database.batches(query, values)))
    view._note_gaps(used, with_times(condition, values))
    return found


def view_of(view: View, records: Iterable[pl.DataFrame]) -> View:
    """A view of the records in these frames of `_place` and `_last`.

    Its lines are in the order of their places. It may have fewer files, and so other places.
    """
    return view._in_file_order()._keeping(_lines_of(view, records))


def _lines_of(view: Records, records: Iterable[pl.DataFrame]) -> dict[str, LineSet]:
    files = view._files()
    lines: defaultdict[str, LineSet] = defaultdict(LineSet)
    for frame in records:
        for (index,), own in frame.group_by(pl.col("_place") // 2**LINE_BITS):
            spans = pl.int_ranges(pl.col("_place") % 2**LINE_BITS, pl.col("_last") + 1)
            numbers = own.select(spans.explode()).to_series().to_numpy().astype(np.uint64)
            lines[files[index]] |= LineSet(array("Q", numbers.tobytes()))
    return dict(lines)


def view_of_rows(view: View, rows: Any) -> View:
    """A view of the lines at a frame's `file` and `line`, each with any record that it starts."""
    files = view._files()
    numbers = {file: number << LINE_BITS for number, file in enumerate(files)}
    file = pl.col("file").replace_strict(numbers, default=None, return_dtype=pl.Int64)
    wanted = places_in(rows, files[0] if len(files) == 1 and not view._has_own_("line") else None)
    _tell_if_elsewhere(wanted["file"], files)
    wanted = wanted.filter(pl.col("line").is_between(1, 2**LINE_BITS, "left"))
    wanted = wanted.select(_place=file + pl.col("line"), _last="line").drop_nulls()
    with view._records([]) as database:
        database.register("_wanted", wanted)
        chosen = "SELECT _place, _last FROM _records WHERE _place IN (SELECT _place FROM _wanted)"
        return view._keeping(_lines_of(view, chain([wanted], database.batches(chosen))))


@gaps.telling_gaps
def _tell_if_elsewhere(named: pl.Series, files: Sequence[str]) -> None:
    """Opened with other neighbours, the same file has another name, such as web1/app.log."""
    if len(named) and not named.is_in(files).any():
        gaps.note(
            f"No row names a file of this view. They have names such as {named[0]!r}, and it has "
            f"{one_line(', '.join(map(repr, files[:5])), 300)}."
        )


def places_in(rows: Any, only_file: str | None = None) -> pl.DataFrame:
    """The `file`, `line` and any `end_line` of a Polars or pandas frame, where a row has them."""
    kinds = {"file": pl.String, "line": pl.Int64, "end_line": pl.Int64}
    names = [name for name in kinds if name in rows.columns]
    if "line" not in names or not ("file" in names or only_file):
        raise SourceError("To find their lines, rows need the columns `file` and `line`.")
    if not isinstance(rows, pl.DataFrame):
        own = {name: rows[name].to_numpy(object, na_value=None).tolist() for name in names}
        rows = pl.DataFrame(own, strict=False)
    places: pl.DataFrame = rows.select(
        pl.col(name).cast(kinds[name], strict=False) for name in names
    )
    if places["line"].null_count() > rows["line"].null_count():
        raise SourceError("The column `line` must hold the numbers of lines.")
    if "file" not in names:
        places = places.with_columns(file=pl.lit(only_file))
    return places.drop_nulls(["file", "line"])


def _is_one_expression(condition: object) -> bool:
    try:
        return isinstance(condition, str) and duckdb.SQLExpression(condition) is not None
    except duckdb.Error:
        return False
