"""Records as rows of a SQL table: all that `where`, `extract` and the verbs about meaning need.

A record is an entry of a log, a row of a table or a line of code. Its *place* is one number that
sorts: the position of its file among `_files()`, and below that its first line.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple, Self

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Services, Source
from ipyrlm.core.text import one_line
from ipyrlm.sources.lineset import LineSet

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.database import Database

LINE_BITS = 40
"""How many of a place's bits hold the line."""


class Texts(NamedTuple):
    """What a model is shown of each record, as SQL over `columns`."""

    columns: tuple[str, ...]
    text: str
    kind: str
    """Records of one kind are so alike that the model is asked about only the first."""
    caveat: str = ""
    """A sentence, if that holds only roughly."""
    family: str = "NULL"
    """A coarser kind, for when the limits do not allow asking about each."""


class Records(Source):
    _table = "lines"
    """What a user's SQL calls the records."""
    _has_templates = False
    """Whether the column `template` groups the records by the statement that wrote them."""
    _is_code = False
    """Whether the records are lines of code, which make sense only beside their neighbours."""
    _services: Services

    @abstractmethod
    def _files(self) -> Sequence[str]:
        """The files' names, in order."""

    @abstractmethod
    def _columns(self) -> Mapping[str, str]:
        """The name and DuckDB type of each column that a user may name."""

    @abstractmethod
    def _records(self, columns: Collection[str]) -> AbstractContextManager["Database"]:
        """A database whose view `_records` has these columns, `_place` and the `_last` line."""

    @abstractmethod
    def _keeping(self, lines: Mapping[str, LineSet]) -> Self:
        """A view of those of its own lines that have these numbers, by file."""

    def _columns_for(self, names: Collection[str] | None) -> Mapping[str, str]:
        """`_columns`, and any of these names that only reading everything finds. None is all."""
        return self._columns()

    def _source_paths(self) -> Iterable[str]:
        """The files of the source that was opened, of which this may be a view."""
        return anchor.places if (anchor := self._file_anchor_()) else ()

    def _note_gaps(self, columns: Collection[str], query: str = "") -> None:
        """Pass to `gaps.note` what a result from these columns may lack."""
        return

    def _in_file_order(self) -> Self:
        """The same lines, without any order that `by_time` gave them."""
        return self

    def _in_own_order(self, rows: "pl.DataFrame") -> "pl.DataFrame":
        """Rows for some of its records, from the order of their files into that of the view."""
        return rows

    def _text_column(self) -> str:
        """The column that the verbs read if the user names none."""
        return "text"

    def _result_columns(self) -> Sequence[str]:
        """The columns that follow `file` and `line` in a frame with a row for each record."""
        return ("text",)

    def _texts(self, column: str | None, *, exact: bool = False) -> Texts:
        """With `exact`, records are of one kind only if their texts are equal."""
        from ipyrlm.sources.database import quoted

        name = self._column_named(column)
        text = f"{quoted(name)}::VARCHAR"
        return Texts((name,), text, f"hash({text})")

    def _column_named(self, name: str | None) -> str:
        """The column that the user means. As in SQL, case does not matter."""
        if name is None:
            return self._text_column()
        for column in self._columns_for([str(name)]):
            if column.lower() == str(name).lower():
                return column
        names = one_line(", ".join(self._columns()), 1_000)
        raise SourceError(f"There is no column {name!r}. The columns are {names}.")

    def _column_to_search(self, name: str | None) -> str:
        """With none named, a pattern sees all of a log's record, and not only its message."""
        return "text" if name is None and self._has_templates else self._column_named(name)

    def _as_text(self, column: str) -> str:
        """SQL for a column's text, as a person would write it."""
        from ipyrlm.sources.database import quoted

        return quoted(column) + (
            "" if self._columns_for([column])[column] == "VARCHAR" else "::VARCHAR"
        )


def located(frame: "pl.DataFrame", files: Sequence[str]) -> "pl.DataFrame":
    """The frame with `file` and `line` where it had `_place`."""
    import polars as pl

    at, place = frame.get_column_index("_place"), frame["_place"]
    file = pl.Series("file", files, pl.String).gather(place // 2**LINE_BITS)
    line = (place % 2**LINE_BITS).alias("line")
    return frame.drop("_place").insert_column(at, line).insert_column(at, file)


def apart_from(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """A name in a result for each of the user's columns: one that we use too gains `_1`."""
    names = {}
    for name in theirs:
        new = name
        while new in ours or (new != name and new in theirs):
            new += "_1"
        names[name] = new
    return names
