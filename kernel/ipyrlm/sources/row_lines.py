"""The lines behind the rows of a frame: all of a template's, or those at a `file` and `line`."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Source
from ipyrlm.sources.line_view import LineView
from ipyrlm.sources.provenance import Result, provenance_of

Row = Mapping[str, Any]
_COMPARED_CHARS = 200
_IDENTIFYING = ("template", "count", "baseline_count", "file", "line")


class RowLines:
    """A frame that was filtered or cut is a new one, with no provenance.

    It is matched by its rows with the `recent` results, newest first, and by the names of its files
    with those and the `opened` sources.
    """

    def __init__(
        self, frame: pl.DataFrame, recent: Sequence[Result], opened: Sequence[Source]
    ) -> None:
        origin = provenance_of(frame) or next(
            (result.provenance for result in recent if _is_cut_from(frame, result.templates)), None
        )
        origins = [origin] if origin else [result.provenance for result in recent]
        views = [view for each in origins for view in (each.view, *each.others)]
        is_located = frame.schema.get("file") == pl.String and "line" in frame.columns
        is_located = is_located and frame["line"].dtype.is_integer()
        self._sources = [*views, *([] if origin else opened)] if is_located else []
        self._logs: Sequence[Any] = ()
        """Those whose templates the rows are: one log, or a window and its baseline."""
        if origin and frame.schema.get("template") == pl.String and _is_log(origin.view):
            if origin.verb == "diff":
                self._logs = views
            elif _counts_templates_of(frame, origin.view):
                self._logs = [origin.view]
        self._sparklines: dict[str, list[list[int]]] = {}

    @property
    def are_templates(self) -> bool:
        return bool(self._logs)

    @property
    def size(self) -> int:
        """The bytes of the files that sparklines are drawn from."""
        return sum(part.file.origin.size or 0 for log in self._logs for part in log._parts)

    def has_lines(self, row: Row) -> bool:
        is_located = bool(self._sources) and row["file"] in self._files and (row["line"] or 0) > 0
        return is_located or (self.are_templates and row["template"] is not None)

    def of_template(self, row: Row) -> LineView | None:
        """The records of the row's template, if it has one. One that is gone is the baseline's."""
        from ipyrlm.sources.database import literal

        if not self.are_templates or row["template"] is None:
            return None
        views = (log.where(f"template = {literal(row['template'])}") for log in self._grouped)
        return next(filter(None, views), None)

    def file_of(self, row: Row) -> LineView:
        """All of the row's file, with the lines that its view left out."""
        name, number = row.get("file"), row.get("line")
        if not self._sources or name is None or number is None:
            raise SourceError("No lines were found for this row.")
        files: dict[str, LineView] = {}
        for source in self._sources:
            if name in _files_of(source):
                file = _whole_file(source, name)
                for text in file.lines([(name, number, number)]):
                    files.setdefault(text, file)
        if len(files) > 1 and isinstance(quoted := row.get("example") or row.get("text"), str):
            start = quoted.partition("\n")[0][:_COMPARED_CHARS]
            files = {text: file for text, file in files.items() if text.startswith(start)} or files
        if len(files) > 1:
            raise SourceError(
                f"Several sources have a file called {name}. To choose one, use its lines(rows)."
            )
        if not files:
            raise SourceError(f"{name} has no line {number:,}.")
        return next(iter(files.values()))

    def sparkline(self, row: Row) -> Sequence[Sequence[int]]:
        """The row's counts over time in each log, if `count_over_time` has been asked for them."""
        return self._sparklines.get(row["template"], ())

    def count_over_time(self, templates: pl.Series, next_wanted: pl.Series, bars: int) -> None:
        """A scan costs as much for one template as for many, so those wanted next are kept too."""
        from ipyrlm.sources.logs.analysis.timeline import sparklines

        if not self._sparklines.keys() >= set(templates.drop_nulls()):
            wanted = pl.concat([templates, next_wanted]).drop_nulls().unique().to_list()
            # If this fails, it is not tried again at every turn of the page.
            self._sparklines = {template: [] for template in wanted}
            self._sparklines |= sparklines(self._grouped, wanted, bars)

    @cached_property
    def _grouped(self) -> Sequence[Any]:
        """The logs, with their records grouped together into templates, as `diff` groups them."""
        from ipyrlm.sources.logs.analysis.template_counts import group

        if len(self._logs) == 1:
            return self._logs
        copies = [log._view(log._parts) for log in self._logs]
        grouping = group(*(log._parts for log in copies))
        for log in copies:
            log._grouping = grouping
        return copies

    @cached_property
    def _files(self) -> set[str]:
        return {name for source in self._sources for name in _files_of(source)}


def _is_log(view: object) -> bool:
    return getattr(view, "_has_templates", False)


def _is_cut_from(frame: pl.DataFrame, templates: pl.DataFrame | None) -> bool:
    """Whether each row is one of these templates, with the same counts."""
    if templates is None or not 0 < len(frame) <= len(templates):
        return False
    shared = [name for name in _IDENTIFYING if name in frame.columns]
    if shared[:2] != ["template", "count"] or not set(shared) <= set(templates.columns):
        return False
    rows, all_rows = frame.select(shared), templates.select(shared)
    is_alike = rows.schema == all_rows.schema
    return is_alike and rows.join(all_rows, shared, "anti", nulls_equal=True).is_empty()


def _counts_templates_of(frame: pl.DataFrame, log: Any) -> bool:
    """Whether each row stands for all of a template's records, as one filtered in SQL does not."""
    grouping = vars(log).get("_grouping")  # It is absent after a refresh.
    counts = (name for name, kind in frame.schema.items() if kind.is_integer())
    return grouping is not None and any(
        _is_cut_from(frame.select("template", count=frame[name]), grouping.summary)
        for name in counts
        if name not in ("line", "end_line")
    )


def _files_of(source: Any) -> Sequence[str]:
    """A plug-in's source has none that can be paged."""
    if hasattr(source, "_snapshot"):
        return list(source._paths)
    return source._files() if isinstance(source, LineView) else ()


def _whole_file(source: Any, name: str) -> LineView:
    from ipyrlm.sources.logs.log import Log
    from ipyrlm.sources.repos import line_frames
    from ipyrlm.sources.repos.view import View
    from ipyrlm.sources.tables.table import Table

    if isinstance(source, Log):
        parts = [part for part in source._whole if part.file.name == name]
        return Log(name, parts, source._services, source._whole)
    if isinstance(source, Table):
        return Table(source._rows, source._services).lines([(name, 1, sys.maxsize)])
    # `read` would count as the model's reading the file, which is what allows it to edit.
    return View(source._snapshot, line_frames.read(source._snapshot.file_texts, [name]))
