"""The log that users and models hold. Each method checks its arguments and hands the work on."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Anchor, Card, Line, Parcel, Services, Source
from ipyrlm.core.text import counted
from ipyrlm.sources import wording
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs import log_packing, misuse_hints
from ipyrlm.sources.logs.io.blocks import Block
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.search import selection
from ipyrlm.sources.logs.search.matcher import Search
from ipyrlm.sources.logs.search.selection import whole_number

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.logs.analysis.template_counts import Grouping
    from ipyrlm.sources.logs.analysis.time_filter import Moment

MAX_HELD_BYTES = 256 * 2**20
SHOWN_LINES = 20


class Log(Source, metaclass=misuse_hints.NamesTheCall):
    """Lines of one or more files, read only when asked for. A view of a log is a log.

    Line numbers start at 1 and are always those of the original file.
    """

    _is_view_ = True

    def __init__(
        self, title: str, parts: Sequence[Part], services: Services, whole: Sequence[Part]
    ) -> None:
        self._whole = whole
        self._title = title
        self._parts = parts
        self._services = services

    def lines(self, first: Any, last: int | None = None, file: str | None = None) -> "Log":
        """The lines numbered `first` to `last`, inclusive; or a list of (file, first, last)."""
        if isinstance(first, list):
            return self._view(selection.in_ranges(self._parts, first))
        last = first if last is None else last
        return self._view(selection.numbered(self._parts, first, last, file))

    def head(self, n: int = 10) -> "Log":
        """The first `n` lines."""
        return self._view(selection.span(self._parts, 0, whole_number(n, "n")))

    def tail(self, n: int = 10) -> "Log":
        """The last `n` lines."""
        return self[max(len(self) - whole_number(n, "n"), 0) :]

    def sample(self, n: int = 10, *, seed: int = 0) -> "Log":
        """`n` random lines in their order: the same ones each time, unless `seed` changes."""
        from random import Random

        positions = Random(seed).sample(range(len(self)), min(whole_number(n, "n"), len(self)))
        return self._view(selection.at_positions(self._parts, sorted(positions)))

    def grep(
        self,
        pattern: str | re.Pattern[str],
        *,
        ignore_case: bool = False,
        literal: bool = False,
        around: int = 0,
    ) -> "Log":
        """The lines that match a regular expression, with `around` lines on either side."""
        search, around = Search.of(pattern, ignore_case, literal), whole_number(around, "around")
        found = []
        for part in self._parts:
            lines = search.lines_in(part)
            if around:
                lines = lines.widened(min(around, part.lines.stop)) & part.lines
            found.append(part.only(lines))
        return self._view(found)

    def count(
        self, pattern: str | re.Pattern[str], *, ignore_case: bool = False, literal: bool = False
    ) -> int:
        """The number of lines that match a regular expression."""
        return len(self.grep(pattern, ignore_case=ignore_case, literal=literal))

    def records(self) -> "Log":
        """These lines widened to whole records, so that stack traces come with their headers."""
        from ipyrlm.sources.logs.io.records import whole_records

        return self._view(
            [part.only(whole_records(part)) if part.chosen else part for part in self._parts]
        )

    def between(self, start: "Moment" = None, end: "Moment" = None) -> "Log":
        """The records from `start` up to but not including `end`, in the log's own zone."""
        from ipyrlm.sources.logs.analysis.time_filter import between

        return self._view(between(self._parts, start, end))

    def chunks(self, max_chars: int) -> list["Log"]:
        """Views of at most `max_chars` that cover the log. No record is cut, however long."""
        from ipyrlm.sources.logs.chunks import chunks

        limit = whole_number(max_chars, "max_chars", 1)
        return [self._view(parts) for parts in chunks(self._parts, limit)]

    def frame(self) -> "pl.DataFrame":
        """A Polars frame of `file`, `line` and `text`, one row a line."""
        import polars as pl

        self._must_fit("frame()")
        frames = [pl.DataFrame(schema={"file": pl.String, "line": pl.Int64, "text": pl.String})]
        for part in self._parts:
            frames += part.scan("Reading", Block.frame)
        return pl.concat(frames)

    def sql(self, query: str) -> "pl.DataFrame":
        """Run one DuckDB SELECT over these records, and return a Polars frame.

        The table is log(file, line, end_line, time, level, component, message, template, text),
        with a further column for each field of the format.
        """
        from ipyrlm.sources.logs.analysis.log_sql import run

        return run(self._parts, query, lambda: self._grouping.by_key)

    def templates(self) -> "pl.DataFrame":
        """Each message pattern, commonest first: its count, worst level, times and an example."""
        self._verify()
        return self._grouping.summary.drop("baseline")

    def timeline(self, every: str | None = None, *, draw: bool = True) -> "pl.DataFrame":
        """Records counted by level and interval (such as '5m' or '1h'), and drawn as bars."""
        from ipyrlm.sources.logs.analysis.time_filter import counts_by_interval

        counts, step = counts_by_interval(self._parts, every)
        if draw and len(counts):
            from ipyrlm.sources.logs.analysis import timeline_plot

            timeline_plot.draw(counts, step, self._title)
        return counts

    def diff(self, baseline: "Log") -> "pl.DataFrame":
        """The templates that are new, gone or far more frequent here than in `baseline`."""
        from ipyrlm.sources.logs.analysis.template_counts import difference

        if not isinstance(baseline, Log):
            raise SourceError("diff takes a log or a view, such as log.between(start, end).")
        return difference(self._parts, baseline._parts)

    def label(
        self, question: str, labels: Iterable[str], *, by: str = "template", rows: bool = True
    ) -> "pl.DataFrame":
        """Each record with the one of `labels` that a model chose for it.

        The model is asked once for each template, or with by="message" once for each distinct
        message. With rows=False there is a row for each of those, with its count.
        """
        from ipyrlm.sources.logs.analysis.labels import label

        return label(
            self._parts, lambda: self._grouping, self._services, question, labels, by, rows
        )

    def refresh(self) -> "Log":
        """Take in what was written since the log was opened."""
        raise SourceError(
            "A view keeps its lines. Refresh the log it came from, and make it again."
        )

    def using(self, client: Any) -> "Log":
        """The same lines, scanned on the cluster of this Dask client; with None, here."""
        if client is not None and not hasattr(client, "nthreads"):
            raise SourceError("using takes a dask.distributed.Client: pip install 'ipyrlm[dask]'.")
        parts = [replace(part, client=client) for part in self._parts]
        return self._view(parts)

    def split(self, sep: str | None = None) -> list[str]:
        """The lines as a list, as for a string. Iterating over the log needs no such copy."""
        if sep != "\n":
            raise SourceError(
                "A log splits at '\\n' only. For columns use sql(); for pieces, chunks()."
            )
        return self.splitlines()

    def splitlines(self) -> list[str]:
        """The lines as a list."""
        self._must_fit("a list")
        return list(self)

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def __bool__(self) -> bool:
        return any(
            part.file.origin.size if part.chosen is None else part.chosen for part in self._parts
        )

    def __iter__(self) -> Iterator[str]:
        return (line.text for part in self._parts for line in part.read())

    def __contains__(self, text: str) -> bool:
        return self.count(text, literal=True) > 0

    @overload
    def __getitem__(self, key: int) -> str: ...
    @overload
    def __getitem__(self, key: slice) -> "Log": ...
    def __getitem__(self, key: int | slice) -> "str | Log":
        found = self._view(selection.indexed(self._parts, key))
        return found if isinstance(key, slice) else next(iter(found))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(misuse_hints.advice(name))

    def __repr__(self) -> str:
        if all(part.chosen is None for part in self._parts):
            return self._card.describe()
        shown, count = self._page_(0, SHOWN_LINES), len(self)
        several = len({line.file for line in shown}) > 1 or len(self._parts) > 1
        rows = [f"{counted(count, 'line')} of {self._title}"]
        for line in shown:
            where = f"{line.file}:{line.number}" if several else line.number
            rows.append(f"{where}: {wording.shortened(line.text, 300)}")
        if count > len(shown):
            rows.append(f"… and {count - len(shown):,} more: slice this view, or iterate over it")
        return "\n".join(rows)

    def _card_(self) -> Card:
        return self._card

    def _text_(self, max_chars: int) -> str:
        lines, length = [], -1
        for line in self:
            lines.append(line)
            length += len(line) + 1
            if length > max_chars:
                advice = f"Narrow it with grep(), cut it with chunks({max_chars}), or use sub_RLM."
                raise wording.too_long("This log", max_chars, advice)
        return "\n".join(lines)

    def _pack_(self, folder: Path) -> Parcel:
        return log_packing.pack(self._parts, self._card_(), folder)

    def _page_(self, start: int, count: int) -> list[Line]:
        parts = selection.span(self._parts, start, start + count)
        return [line for part in parts for line in part.read()]

    def _anchor_(self) -> Anchor | None:
        return log_packing.anchor(self._whole)

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        """Each unbroken run of lines as its file, first and last, which `lines` reads again."""
        for part in self._parts:
            yield from ((part.file.name, run.start, run.stop - 1) for run in part.lines.runs())

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        lines = list(self.lines(first, last, document))
        if len(lines) != last + 1 - first:
            raise SourceError(f"{document} does not have all these lines.")
        return lines

    @cached_property
    def _card(self) -> Card:
        from ipyrlm.sources.logs.analysis.log_card import describe

        whole = all(part.chosen is None for part in self._parts)
        return describe(self._title if whole else f"part of {self._title}", self._parts)

    @cached_property
    def _grouping(self) -> "Grouping":
        from ipyrlm.sources.logs.analysis.template_counts import group

        return group(self._parts)

    def _view(self, parts: Sequence[Part]) -> "Log":
        # Even a view of no lines has a part, from which its table takes its columns.
        return Log(
            self._title, parts or [self._parts[0].only(LineSet())], self._services, self._whole
        )

    def _verify(self) -> None:
        for part in self._parts:
            part.file.origin.verify(part.file.name)

    def _must_fit(self, holder: str) -> None:
        if (size := sum(part.size() for part in self._parts)) > MAX_HELD_BYTES:
            raise SourceError(
                f"These lines come to {wording.size(size)}, too much for {holder}. Narrow them "
                "with grep() or between(), aggregate with sql(), or iterate over the log."
            )
