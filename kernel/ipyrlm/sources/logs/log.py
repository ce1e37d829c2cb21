"""The log that users and models hold: a view of lines that streams them from its files."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Anchor, Card, Parcel, Services
from ipyrlm.core.text import counted
from ipyrlm.sources import gaps, wording
from ipyrlm.sources.gaps import telling_gaps
from ipyrlm.sources.line_view import Grep, LineView, Phrases, Runs
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs import log_packing, misuse_hints
from ipyrlm.sources.logs.io.blocks import Block
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.search.matcher import Search
from ipyrlm.sources.parameters import Params
from ipyrlm.sources.provenance import traced
from ipyrlm.sources.records import Texts
from ipyrlm.sources.sorted_view import SortedView

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.database import Database
    from ipyrlm.sources.line_order import LineOrder
    from ipyrlm.sources.logs.analysis.log_sql import LogTable
    from ipyrlm.sources.logs.analysis.template_counts import Grouping
    from ipyrlm.sources.logs.analysis.time_filter import Moment

MAX_HELD_BYTES = 256 * 2**20
SHOWN_LINES = 20


class Log(LineView, metaclass=misuse_hints.HintInTypeErrors):
    """The lines of one or more log files, read only when they are needed. `rlm_open` returns one.

    A *view* is a selection of a log's lines, such as `grep` returns. It is a `Log` too, so calls
    chain: `log.grep("timeout").records().head(50)`. A view copies no text, and keeps the line
    numbers of the original file.

    A *record* is one entry of the log: its first line and the lines that continue it, such as a
    stack trace. A *template* is a message with `<*>` in place of the parts that vary.
    """

    _table = "log"
    _has_templates = True
    _phrases = Phrases(
        subject="This log",
        bad_index=(
            "A log is indexed by the positions of its lines, as in log[0] or log[10:20]. "
            "For a column, use sql('SELECT level FROM log')."
        ),
        negative_step="A view keeps the order of its file. Use reversed(list(view)).",
        last_before_first="lines takes the first and last numbers, and {last} is before {first}.",
        lines_missing="{file} does not have all these lines.",
        files_listed=10,
    )

    def __init__(
        self, title: str, parts: Sequence[Part], services: Services, whole: Sequence[Part]
    ) -> None:
        self._title = title
        self._parts = parts
        self._services = services
        self._whole = whole
        """The parts of the log that was opened, of which this may be a view."""

    def records(self) -> "Log":
        """This view widened to whole records, so that an error comes with its stack trace."""
        from ipyrlm.sources.logs.io.edges import whole_records

        return self._view(
            [part.only(whole_records(part)) if part.chosen else part for part in self._parts]
        )

    @telling_gaps
    def between(self, start: "Moment" = None, end: "Moment" = None) -> "Log":
        """A view of the records from `start` up to but not including `end`.

        Each is a datetime, an ISO string such as "2026-03-14 10:40", or None for no limit. A time
        alone, such as "14:30", will do if the log covers one day. Times are in the log's own zone.
        """
        from ipyrlm.sources.logs.analysis.time_filter import between

        return self._view(between(self._parts, start, end))

    @telling_gaps
    def by_time(self) -> "Log":
        """The same lines in the order of their times, so that several files read as one story.

        Without this, a log reads one file after another. Records that are out of order within a
        file are sorted too, and equal times keep their order. A line with no time, as in a stack
        trace, stays with the record above it. A file with no times comes last.

        Each line keeps its file and number, and a model is shown the file's name before each line.
        Views of the result keep its order. So do the rows of `frame`, `extract`, `sql` and `write`.
        On a large view, though, `sql` and `write` put the rows with no time last.
        """
        from ipyrlm.sources.logs.analysis.time_order import time_order

        return SortedLog(self._view(self._parts), time_order(self._parts, self.records()._parts))

    @traced
    @telling_gaps
    def sql(self, query: str, params: Params = None, **others: Any) -> "pl.DataFrame":
        """Run one DuckDB SELECT over these records, and return a Polars frame.

        The table is `log(file, line, end_line, time, level, component, message, template, text)`.
        It has a row for each record, and a further column for each field that the card lists. Only
        the columns that a query uses are parsed, so naming them is faster than `SELECT *`. A query
        cannot touch files or the network.

        `params` is a list with a value for each `?` in the query, or a dict with one for each
        `$name`. The values need no quoting. For `x IN ?`, give a list, a set or a frame's column.

        Any other keyword adds a source, a view or a DataFrame as a table to join:
        `log.sql("… FROM log JOIN users USING (user_id)", users=frame)`.
        """
        from ipyrlm.sources.logs.analysis.log_sql import run

        return run(self._sql_table(), self._parts, query, params, others)

    @traced
    @telling_gaps
    def templates(self) -> "pl.DataFrame":
        """A frame with a row for each template, the most frequent first.

        Its columns are `template`, `count`, the worst `level`, `first_seen` and `last_seen`.
        `file`, `line` and `example` give the first record that has the template.

        Numbers and ids always become `<*>`. Paths, URLs, host names, quantities and values after
        `=` become `<*>` where messages differ in them. So does any other word, if enough messages
        differ in that word alone.
        """
        for part in self._parts:
            part.file.verify()
        gaps.note(*self._grouping.gaps)
        return self._grouping.summary.drop("baseline")

    @traced
    @telling_gaps
    def timeline(
        self, every: str | None = None, *, by: str = "level", draw: bool = True
    ) -> "pl.DataFrame":
        """Count the records in each interval of time, and draw the counts as bars.

        `every` is the interval, such as "5m" or "1h". Without it, one is chosen to suit the log.
        The bars are split by the column `by`. If that has very many values, the rarest are counted
        together as "(others)". With `draw=False` nothing is drawn.

        The frame has `time`, the column `by` and `count`. Its `file` and `line` give the first
        record that each row counts.
        """
        from ipyrlm.sources.logs.analysis.timeline import timeline

        return timeline(self, self._title, every, by, draw)

    @traced
    @telling_gaps
    def changes(self) -> "pl.DataFrame":
        """Find what changed in this log and when, with no model. The likeliest change is first.

        It looks for a time when something became more or less frequent: a template, a value of a
        field, large or small numbers, or records of any kind. The frame has:

        - `time`: when the change began.
        - `what`: the change in words, such as "status = 502 rose where host = a".
        - `before`, `after`: the two figures in `what`, as numbers.
        - `score`: the statistical evidence, reduced if the change is small, gradual or looks
          harmless. 10 or more is strong, and 2 to 10 is a lead. It is not a probability.
        - `file`, `line`: a record that shows the change.

        In `what`, "until" says when the change ended, and "also" lists what else changed in the
        same records. "% of records" is a share of the records that have the field and meet the
        condition after "where". Inside a template, «…» marks the value that is meant.

        This call misses a cause that is logged once, such as a deploy, so read the minutes before
        `time`. It also misses a slow drift, such as a leak, and a change at the very start of the
        log. It cannot tell which change caused which.

        Records with no time, or a time far from all the others, are left out. In a large log the
        frequent templates are sampled, so `before` and `after` are estimates. A printed note tells
        you when either happens.
        """
        from ipyrlm.sources.logs.changes.detection import changes

        return changes(self._parts, self._grouping)

    @traced
    @telling_gaps
    def diff(self, baseline: "Log") -> "pl.DataFrame":
        """Compare this with `baseline`, another log or view, and list what differs.

        The frame has `change`, `template`, `count`, `baseline_count`, `ratio` and `level`. `file`,
        `line` and `example` give one record. `change` is one of:

        - "new" or "gone": a template is in only one of the two.
        - "more": a template has at least five records, and three times the baseline's rate. Rates
          are records per second, or shares of all records if a log has no times.
        - "field": the share of one value of a field, such as the `status` 502, has doubled or
          halved.
        - "number": a number's median or percentile has risen by a third, or fallen by a quarter.

        Templates are counted exactly. In "field" and "number" rows, `template` describes the
        difference. Those rows come from a sample if the logs are large, and leave out what chance
        would explain.
        """
        from ipyrlm.sources.logs.changes.comparison import difference

        if not isinstance(baseline, Log):
            raise SourceError("diff takes a log or a view, such as log.between(start, end).")
        return difference(self._parts, baseline._parts)

    def refresh(self) -> "Log":
        """Take in the lines and files that were written since opening, and return this log.

        Only the log that `rlm_open` returned can be refreshed. Views keep the lines that they have.
        """
        raise SourceError(
            "A view keeps its lines. Refresh the log it came from, and make it again."
        )

    def using(self, client: Any) -> "Log":
        """The same log, to be searched and parsed on a Dask cluster.

        `client` is a `dask.distributed.Client`. Its workers need the same version of ipyrlm, and
        the files at the same paths. With None, the work runs in this process again.
        """
        if client is not None and not hasattr(client, "nthreads"):
            raise SourceError("using takes a dask.distributed.Client: pip install 'ipyrlm[dask]'.")
        return self._view([replace(part, client=client) for part in self._parts])

    def split(self, sep: str | None = None) -> list[str]:
        r"""`log.split("\n")` is `log.splitlines()`. Any other separator is an error."""
        if sep != "\n":
            raise SourceError(
                "A log splits at '\\n' only. For columns use sql(); for pieces, chunks()."
            )
        return self.splitlines()

    def __bool__(self) -> bool:
        # Python's default is to count the lines, which reads every file.
        return any(
            part.file.origin.size if part.chosen is None else part.chosen for part in self._parts
        )

    if not TYPE_CHECKING:  # Otherwise mypy would accept any attribute.

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(misuse_hints.advice(name))

    def __repr__(self) -> str:
        return self._card.describe() if self._has_whole_files() else self._listing()

    def _listing(self) -> str:
        shown, count = self._page_(0, SHOWN_LINES), len(self)
        rows = [f"{counted(count, 'line')} of {self._title}"]
        for line in shown:
            where = f"{line.file}:{line.number}" if len(self._parts) > 1 else line.number
            rows.append(f"{where}: {wording.shortened(line.text, 300)}")
        if count > len(shown):
            rows.append(f"… and {count - len(shown):,} more: slice this view, or iterate over it")
        return "\n".join(rows)

    def _card_(self) -> Card:
        return self._card

    def _pack_(self, folder: Path) -> Parcel:
        return log_packing.pack(self._parts, self._card, folder)

    def _sorted_as(self, spec: Mapping[str, Any]) -> "Log":
        """For a child: in the order that `by_time` gave the view that was packed."""
        from ipyrlm.sources.line_order import LineOrder

        log = SortedLog(self, LineOrder.load(spec["files"], Path(spec["path"])))
        log._card = self._card
        return log

    def _anchor_(self) -> Anchor | None:
        return log_packing.anchor(self._whole)

    @cached_property
    def _card(self) -> Card:
        from ipyrlm.sources.logs.analysis.log_card import describe

        title = self._title if self._has_whole_files() else f"part of {self._title}"
        return describe(title, self._parts)

    @cached_property
    def _grouping(self) -> "Grouping":
        from ipyrlm.sources.logs.analysis.template_counts import group

        return group(self._parts)

    def _has_whole_files(self) -> bool:
        return all(part.chosen is None for part in self._parts)

    def _view(self, parts: Sequence[Part]) -> "Log":
        # Even a view of no lines has a part, from which its SQL table takes its columns.
        parts = parts or [self._parts[0].only(LineSet())]
        return Log(self._title, parts, self._services, self._whole)

    # What `LineView` asks of a store. The length of a whole file is known only once it has been
    # indexed, so these first try the head of the file, which was read on opening.

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def __iter__(self) -> Iterator[str]:
        return (line.text for part in self._parts for line in part.read())

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        for part in self._parts:
            yield from ((part.file.name, run.start, run.stop - 1) for run in part.lines.runs())

    def _frames(self) -> "Iterator[pl.DataFrame]":
        for part in self._parts:
            yield from part.scan("Reading", Block.frame)

    def _files(self) -> list[str]:
        return [part.file.name for part in self._parts]

    def _files_with_lines(self) -> list[str]:
        return [part.file.name for part in self._parts if part.chosen is None or part.chosen]

    def _slice(self, start: int, stop: int) -> "Log":
        kept = []
        for part in self._parts:
            if stop <= 0:
                break
            if part.chosen is None and (stop <= len(part.file.head) or stop <= len(part)):
                kept.append(part.only(LineSet.span(max(start, 0) + 1, stop + 1)))
                break
            kept.append(part.only(part.lines.slice(start, stop)))
            start, stop = start - len(part), stop - len(part)
        return self._view(kept)

    def _take(self, positions: Sequence[int]) -> "Log":
        kept, start = [], 0
        for part in self._parts:
            stop = start + len(part)
            own = positions[bisect_left(positions, start) : bisect_left(positions, stop)]
            kept.append(part.only(part.lines.take(position - start for position in own)))
            start = stop
        return self._view(kept)

    def _within(self, runs: Runs) -> "Log":
        return self._view(
            [
                part.only(LineSet.join(_numbered(part, *run) for run in runs[part.file.name]))
                for part in self._parts
                if part.file.name in runs
            ]
        )

    def _grep(self, grep: Grep) -> "Log":
        search = Search.of(grep.pattern, grep.ignore_case, grep.literal)
        kept = []
        for part, lines in zip(self._parts, search.lines_in_each(self._parts), strict=True):
            if grep.invert:
                lines = part.lines - lines
            if grep.around:
                lines = lines.widened(min(grep.around, part.lines.stop)) & part.lines
            kept.append(part.only(lines))
        return self._view(kept)

    def _chunks(self, max_chars: int) -> Iterator["Log"]:
        from ipyrlm.sources.logs.chunks import chunks

        return map(self._view, chunks(self._parts, max_chars))

    def _sql_table(self) -> "LogTable":
        from ipyrlm.sources.logs.analysis.log_sql import LogTable

        return LogTable(self)

    def _columns(self) -> Mapping[str, str]:
        from ipyrlm.sources.logs.analysis.columns import schema

        return schema(self._parts)

    def _columns_for(self, names: Collection[str] | None) -> Mapping[str, str]:
        from ipyrlm.sources.logs.analysis.columns import schema_for

        return schema_for(self._parts, names)

    def _note_gaps(self, columns: Collection[str], query: str = "") -> None:
        from ipyrlm.sources.logs.analysis.columns import StoredRows
        from ipyrlm.sources.logs.analysis.log_gaps import in_columns, in_comparisons

        stored = StoredRows(self._parts, columns)
        gaps.note(*in_columns(stored, columns), *in_comparisons(stored, query))

    @contextmanager
    def _records(self, columns: Collection[str]) -> Iterator["Database"]:
        from ipyrlm.sources.logs.analysis.log_sql import records

        with records(self._parts, columns, lambda: self._grouping.by_key) as database:
            yield database

    def _keeping(self, lines: Mapping[str, LineSet]) -> "Log":
        from ipyrlm.sources.logs.analysis.completing import completed

        parts = completed(self._parts, [lines.get(name, LineSet()) for name in self._files()])
        return self._view([part for part in parts if part.chosen or part.file.name in lines])

    def _text_column(self) -> str:
        return "message"

    def _result_columns(self) -> Sequence[str]:
        return ("time", "level")

    def _texts(self, column: str | None, *, exact: bool = False) -> Texts:
        from ipyrlm.sources.logs.analysis.message_kinds import message_texts

        return super()._texts(column) if column is not None else message_texts(self, exact)

    def _must_fit(self, holder: str) -> None:
        if (size := sum(part.size() for part in self._parts)) > MAX_HELD_BYTES:
            raise SourceError(
                f"These lines come to {wording.size(size)}, too much for {holder}. Narrow them "
                "with grep() or between(), aggregate with sql(), or iterate over the log."
            )


def _numbered(part: Part, first: int, last: int) -> LineSet:
    """The part's lines from number `first` to `last`."""
    if part.chosen is not None:
        return part.chosen.within(first, last + 1)
    if last > len(part.file.head):
        last = min(last, len(part))
    return LineSet.span(first, last + 1)


class SortedLog(SortedView, Log):
    """What `by_time` returns."""

    _plain: Log

    def __init__(self, plain: Log, order: "LineOrder") -> None:
        super().__init__(plain._title, plain._parts, plain._services, plain._whole)
        self._plain, self._wider = plain, order

    def by_time(self) -> Log:
        return self

    def records(self) -> Log:
        whole = self._plain.records()
        return self if len(whole) == len(self) else whole.by_time()

    def __repr__(self) -> str:
        return self._listing()

    def _text_(self, max_chars: int) -> str:
        shown = (self._label(file) + text for file, _, text in self._rows())
        advice = f"Narrow it with grep(), cut it with chunks({max_chars}), or use sub_RLM."
        return wording.joined_within(shown, max_chars, self._phrases.subject, advice)

    def _pack_(self, folder: Path) -> Parcel:
        # A copy of some lines may lack the headers that gave them their times.
        parcel, path = super()._pack_(folder), folder / "order"
        self._order.save(path)
        spec = parcel.spec | {"by_time": {"files": list(self._order.files), "path": str(path)}}
        return Parcel(parcel.kind, spec, (*parcel.paths, str(path)))

    def _chunks(self, max_chars: int) -> Iterator["SortedLog"]:
        from ipyrlm.sources.logs.chunks import merged_chunks

        lengths = ((file, n, len(self._label(file) + text)) for file, n, text in self._rows())
        return starmap(self._slice, merged_chunks(self._parts, lengths, max_chars))

    def _view(self, parts: Sequence[Part]) -> Log:
        return SortedLog(self._plain._view(parts), vars(self).get("_order", self._wider))

    def _sql_table(self) -> "LogTable":
        from ipyrlm.sources.logs.analysis.log_sql import SortedLogTable

        return SortedLogTable(self)

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        return (row for frame in self._frames() for row in frame.iter_rows())

    def _label(self, file: str) -> str:
        """A model must be told which file each line of a merged view is from."""
        return f"{file}: " if len(self._wider.files) > 1 else ""

    # What `SortedView` asks of a store.

    def _with(self, plain: Log, order: "LineOrder") -> "SortedLog":
        return SortedLog(plain, order)

    def _line_sets(self) -> Mapping[str, LineSet]:
        return {part.file.name: part.lines for part in self._parts}

    def _plain_of(self, lines: Mapping[str, LineSet]) -> Log:
        parts = [
            part.only(lines[part.file.name]) for part in self._parts if part.file.name in lines
        ]
        return self._plain._view(parts)

    def _line_bytes(self) -> float:
        return sum(part.size() for part in self._parts) / max(len(self), 1)
