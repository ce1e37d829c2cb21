"""A frame as a table that pages, sorts and searches, and opens the lines behind a row."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

from ipyrlm.core.errors import RlmError
from ipyrlm.jupyter.render.bar_pictures import stacked_bars
from ipyrlm.jupyter.render.bundles import render
from ipyrlm.jupyter.render.frame_cells import as_text, is_flat, rounded
from ipyrlm.jupyter.widgets.live import LiveView
from ipyrlm.jupyter.widgets.pager import PAGE_LINES, Pages, marked, turned
from ipyrlm.sources import gaps
from ipyrlm.sources.log_schema import LEVELS
from ipyrlm.sources.row_lines import RowLines
from ipyrlm.sources.time_chart import COLOUR_OF_NONE, COLOURS, LEVEL_COLOURS

MOST_COLUMNS = 100
_CELL_CHARS = 400
_OPEN_CELL_CHARS = 20_000
_SAVED_ROWS, _SAVED_CHARS = 200, 60_000
_STEP_ROWS, _STEP_CHARS = 8, 5_000
_LONG_TEXT = 24
"""A column with longer texts wraps."""
_SPARKLINE_BARS, _SPARKLINE_HEIGHT = 30, 20
_SPARKLINES_AT_ONCE = 1_000
_SAVED_SPARKLINE_BYTES = 50 * 2**20
"""A larger log's are drawn only once the table is on a page, so that its cell does not wait."""


class _Column(NamedTuple):
    name: str
    type: str
    style: str
    is_sortable: bool


class _Row(NamedTuple):
    number: int
    cells: Sequence[list[str] | None]
    """Each is plain text and matches of the search, alternately."""
    colour: str
    sparkline: str
    opens: bool


class FrameTable(LiveView):
    sheet = "pager table"

    def __init__(self, frame: pl.DataFrame, lines: RowLines, *, brief: bool = False) -> None:
        """A `brief` table is shorter, so that it does not push a model's next step out of view."""
        super().__init__()
        self._whole = pl.DataFrame(frame.get_columns())  # The user may change theirs in place.
        self._frame = self._whole[:, :MOST_COLUMNS]
        self._lines, self._is_brief = lines, brief
        self._page = _STEP_ROWS if brief else PAGE_LINES
        self._columns = [_described(column) for column in self._frame.head(_SAVED_ROWS)]
        # An example beside its template would squeeze both, so it goes below.
        if self._frame.columns[-1] == "example" and "template" in self._frame.columns:
            self._columns[-1] = self._columns[-1]._replace(style="below")
        self._order: pl.Series | None = None
        """The numbers of the rows that the search found, as they are sorted. None is all."""
        self._sorted_by: tuple[int, bool] | None = None
        self._query = ""
        self._start = 0
        self._open_row: int | None = None
        self._open_lines: Pages | None = None
        self._problem = ""
        self.keep_alive()

    def text(self) -> str:
        with pl.Config(tbl_rows=PAGE_LINES, fmt_str_lengths=_CELL_CHARS):
            return str(self._whole)

    def html(self, *, live: bool) -> str:
        rows = self._rows(self._numbers(self._page), live=True) if live else self._saved_rows()
        return render(
            "table",
            live=live,
            columns=self._columns,
            shape=self._whole.shape,
            has_sparklines=any(row.sparkline for row in rows),
            rows=rows[:PAGE_LINES],
            further_rows=rows[PAGE_LINES:],
            sorted_by=self._sorted_by if live else None,
            query=self._query if live else "",
            start=self._start if live else 0,
            count=self._count if live else len(self._frame),
            open_row=self._open_row if live else None,
            open_lines=self._open_lines.html(live=True) if live and self._open_lines else "",
            problem=self._problem,
        )

    def act(self, action: str, value: str) -> None:
        with gaps.collected():  # They were told with the result.
            if action.startswith("lines ") and self._open_lines:
                self._open_lines.act(action.removeprefix("lines "), value)
            elif action == "open":
                self._open(int(value))
            elif action == "turn":
                self._start = turned(self._start, value, self._count, self._page)
            elif action == "sort":
                self._arrange(self._query, self._next_sorting(int(value)))
            elif action == "search":
                self._arrange(value, self._sorted_by)
        if self._lines.are_templates:
            if action == "show":
                self.redraw()  # The sparklines may take a scan.
            self._count_over_time(self._numbers(self._page))

    @property
    def _count(self) -> int:
        return len(self._frame if self._order is None else self._order)

    def _numbers(self, most: int) -> Sequence[int]:
        """Those of the rows from the top of the page on."""
        if self._order is None:
            return range(len(self._frame))[self._start : self._start + most]
        return self._order.slice(self._start, most).to_list()

    def _saved_rows(self) -> list[_Row]:
        most, room = (_STEP_ROWS, _STEP_CHARS) if self._is_brief else (_SAVED_ROWS, _SAVED_CHARS)
        numbers, kept = range(len(self._frame))[:most], []
        may_wait = not self._is_brief and self._lines.size <= _SAVED_SPARKLINE_BYTES
        if self._lines.are_templates and may_wait:
            self._count_over_time(numbers)
        for row in self._rows(numbers, live=False):
            kept.append(row)
            room -= sum(len(cell[0]) + 10 for cell in row.cells if cell)
            if room < 0:
                break
        return kept

    def _rows(self, numbers: Sequence[int], *, live: bool) -> list[_Row]:
        page, rows = self._frame[list(numbers)] if numbers else self._frame.clear(), []
        floats = [kind.is_float() for kind in page.dtypes]
        for number, *texts in zip(numbers, *map(as_text, page), strict=True):
            is_open = live and number == self._open_row
            query, limit = self._query if live else "", _OPEN_CELL_CHARS if is_open else _CELL_CHARS
            cells = [
                None
                if text is None
                else marked(rounded(text) if is_float and not is_open else text, query, limit)
                for text, is_float in zip(texts, floats, strict=True)
            ]
            row = self._located(number)
            colour = LEVEL_COLOURS.get(row.get("level", ""), "")
            is_cut = any(len(text or "") > _CELL_CHARS for text in texts)
            opens = live and (is_cut or self._lines.has_lines(row))
            rows.append(_Row(number, cells, colour, self._sparkline(row, colour), opens))
        return rows

    def _located(self, number: int) -> dict[str, Any]:
        """The row's values that may say which lines it stands for."""
        names = ("file", "line", "template", "example", "text", "level")
        columns = (self._whole.get_column(name, default=None) for name in names)
        usable = (c for c in columns if c is not None and is_flat(c.dtype))
        return {c.name: c[number] for c in usable if not c.dtype.is_temporal()}

    def _sparkline(self, row: dict[str, Any], colour: str) -> str:
        """The log's records in the colour of their level, and a baseline's in grey."""
        counts = self._lines.sparkline(row) if self._lines.are_templates else ()
        if not (top := max(map(sum, zip(*counts, strict=True)), default=0)):
            return ""
        series = zip((colour or COLOURS[0], COLOUR_OF_NONE), counts, strict=False)
        return stacked_bars(series, top, _SPARKLINE_HEIGHT)

    def _count_over_time(self, numbers: Sequence[int]) -> None:
        templates = self._whole["template"]
        shown = templates.gather(list(numbers))
        next_wanted = templates.gather(list(self._numbers(_SPARKLINES_AT_ONCE)))
        # The rows are worth showing even if their log has since been deleted.
        with gaps.collected(), suppress(RlmError):
            self._lines.count_over_time(shown, next_wanted, _SPARKLINE_BARS)

    def _open(self, number: int) -> None:
        self._open_row = None if number == self._open_row else number
        self._open_lines, self._problem = None, ""
        if self._open_row is None or not self._lines.has_lines(row := self._located(number)):
            return
        try:
            if (records := self._lines.of_template(row)) is not None:
                self._open_lines = Pages("The records of this template", records)
            else:
                file = self._lines.file_of(row)
                self._open_lines = Pages(row["file"], file)
                self._open_lines.point_at(row["file"], row["line"])
        except RlmError as error:
            self._problem = str(error)

    def _next_sorting(self, column: int) -> tuple[int, bool] | None:
        """Numbers and levels start with the highest. A third click restores the frame's order."""
        is_descending = self._columns[column].style in ("number", "level")
        turns = [(column, is_descending), (column, not is_descending), None]
        return turns[turns.index(self._sorted_by) + 1 if self._sorted_by in turns[:2] else 0]

    def _arrange(self, query: str, sorted_by: tuple[int, bool] | None) -> None:
        order = pl.int_range(len(self._frame), eager=True)
        if query:
            found = pl.repeat(False, len(order), eager=True)
            for column in (column for column in self._frame if is_flat(column.dtype)):
                text = as_text(column).str.to_lowercase()
                found |= text.str.contains(query.lower(), literal=True).fill_null(False)
            order = order.filter(found)
        if sorted_by:
            key = self._frame.to_series(sorted_by[0]).gather(order)
            if self._columns[sorted_by[0]].style == "level":
                key = key.cast(pl.String).cast(pl.Enum(LEVELS), strict=False)
            order = pl.DataFrame({"row": order, "key": key}).sort(
                "key", descending=sorted_by[1], nulls_last=True, maintain_order=True
            )["row"]
        self._order, self._query, self._sorted_by, self._start = order, query, sorted_by, 0


def _described(head: pl.Series) -> _Column:
    """A column, judged by its first values."""
    kind, texts = head.dtype, as_text(head).drop_nulls()
    if kind.is_numeric():
        style = "number"
    elif kind.is_temporal():
        style = "time"
    elif head.name == "level" and texts.is_in(LEVELS).all():
        style = "level"
    else:
        length = max(map(len, texts), default=0)
        style = "long" if length > 3 * _LONG_TEXT else "text" if length > _LONG_TEXT else "word"
    return _Column(head.name, kind.base_type().__name__.lower(), style, is_flat(kind))
