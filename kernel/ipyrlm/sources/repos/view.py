"""Some lines of a repository: a view of lines that holds them in a Polars frame."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from ipyrlm.core.source import Card, Parcel
from ipyrlm.core.text import counted
from ipyrlm.sources import wording
from ipyrlm.sources.gaps import telling_gaps
from ipyrlm.sources.line_view import Grep, LineView, Phrases, Runs, merged
from ipyrlm.sources.provenance import traced
from ipyrlm.sources.repos import line_frames, repo_packing
from ipyrlm.sources.repos.code import Code
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.globs import Glob
from ipyrlm.sources.repos.printed_results import SHOWN, Rows, listed
from ipyrlm.sources.repos.repo_card import TABLES
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.versioned import USUAL_LIMIT, newest

SHOWN_IN_A_RUN = 120
"""Consecutive lines are printed at greater length, so that a definition is seen whole."""


class View(Code, LineView):
    """Some lines of a repository, with their original paths and line numbers.

    `repo.read`, `repo.grep`, `repo.source` and `repo.lines` return one. As with a log's view,
    iterating yields strings, and `len` and slices work. The methods that it shares with `Repo`
    cover only its own lines.

    `llm_query` shows a model each run of consecutive lines under its path and first line number.
    """

    _is_code = True
    _noun = "A view of a repository"
    _phrases = Phrases(subject="This code")

    def __init__(self, snapshot: Snapshot, frame: pl.DataFrame) -> None:
        self._snapshot = snapshot
        self._frame = frame
        self._services = snapshot.services

    def read(self, path: str, first: int | None = None, last: int | None = None) -> "View":
        """A view of this view's lines in one file, or of those numbered `first` to `last`."""
        return self._within({self._file_named(path): [line_frames.bounds(first, last)]})

    def lines(self, first: Any, last: int | None = None, file: str | None = None) -> "View":
        """A view of the lines numbered `first` to `last`, inclusive, or of line `first` alone.

        `file` is needed if this view has several. `first` may instead be a list of `(file, first,
        last)`, or a frame with `file`, `line` and perhaps `end_line`, such as `symbols` returns.
        """
        if isinstance(first, list) or hasattr(first, "columns"):
            return self._within(line_frames.runs_in(first))
        return super().lines(first, last, file)

    def grep(
        self,
        pattern: str | re.Pattern[str],
        glob: Glob = None,
        *,
        ignore_case: bool = False,
        literal: bool = False,
        around: int = 0,
        invert: bool = False,
    ) -> "View":
        """A view of the lines that match a regular expression, in the files that match `glob`.

        The arguments are those of `Repo.grep`. `around` adds only lines that are in this view.
        """
        files = self._in_files(glob)
        return LineView.grep(
            files, pattern, ignore_case=ignore_case, literal=literal, around=around, invert=invert
        )

    def count(
        self,
        pattern: str | re.Pattern[str],
        glob: Glob = None,
        *,
        ignore_case: bool = False,
        literal: bool = False,
        invert: bool = False,
    ) -> int:
        """The number of lines that `grep` finds with the same arguments."""
        files = self._in_files(glob)
        return LineView.count(
            files, pattern, ignore_case=ignore_case, literal=literal, invert=invert
        )

    @traced
    @telling_gaps
    def blame(self) -> pl.DataFrame:
        """The commit that last changed each of these lines, as `Repo.blame` gives it."""
        return Rows(self._snapshot.history.blame(*self._files_and_lines()))

    @traced
    @telling_gaps
    def history(self, limit: int | None = USUAL_LIMIT) -> pl.DataFrame:
        """The commits that changed these lines or their earlier versions, like `git log -L`.

        `repo.source("save").history()` gives the history of one function. The frame has the columns
        of `Repo.history`, with a row for each commit and file.
        """
        history = self._snapshot.history
        return newest(limit, lambda wanted: history.log_of_lines(*self._files_and_lines(), wanted))

    def __repr__(self) -> str:
        count, numbers = counted(len(self), "line"), self._frame["line"]
        is_one_run = len(self._paths) == 1 and numbers[-1] - numbers[0] == len(self) - 1
        if is_one_run and len(self) > 1:
            heading = f"{self._paths[0]}:{numbers[0]}-{numbers[-1]} ({count})"
            page = self._page_(0, SHOWN_IN_A_RUN)
            shown = [f"{line.number}: {wording.shortened(line.text, 300)}" for line in page]
        else:
            heading = f"{count} in {counted(len(self._paths), 'file')}"
            shown = self._preview(SHOWN)
        return listed(heading, shown, len(self))

    def _card_(self) -> Card:
        size = int(self._frame["text"].str.len_bytes().sum()) + len(self)
        lines, files = counted(len(self), "line"), counted(len(self._paths), "file")
        return Card(
            kind="repo",
            title=f"some lines of {self._snapshot.name}",
            size_bytes=size,
            facts={
                "revision": self._snapshot.label,
                "size": f"{lines} in {files}, {wording.size(size)}",
                "files": ", ".join(self._paths[:10]) or "none",
                "tables": TABLES,
            },
            preview=tuple(self._preview(6)),
        )

    def _pack_(self, folder: Path) -> Parcel:
        return repo_packing.pack(self._snapshot, self._paths, self._runs, self._card_(), folder)

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        self._check_citation(document, first, last)
        return super()._read_(document, first, last)

    @cached_property
    def _paths(self) -> Sequence[str]:  # type: ignore[override]
        return self._frame["file"].unique(maintain_order=True).to_list()

    @cached_property
    def _runs(self) -> Runs:
        return merged(self._ranges_())

    def _files_and_lines(self) -> tuple[Iterator[FileText], dict[str, list[int]]]:
        lines = dict(self._frame.group_by("file").agg("line").rows())
        return self._snapshot.file_texts.documents(self._paths), lines

    def _preview(self, count: int) -> list[str]:
        return [
            f"{line.file}:{line.number}: {wording.shortened(line.text, 300)}"
            for line in self._page_(0, count)
        ]

    def _in_files(self, glob: Glob) -> "View":
        if glob is None:
            return self
        return self._view(self._frame.filter(pl.col("file").is_in(self._paths_to_search(glob))))

    def _view(self, frame: pl.DataFrame) -> "View":
        return View(self._snapshot, frame)

    # What `Code` asks of a subclass.

    def _all_lines(self) -> pl.DataFrame:
        return self._frame

    def _has_line(self, path: str, line: int) -> bool:
        return any(first <= line <= last for first, last in self._runs.get(path, ()))

    def _own_rows(self, found: pl.DataFrame, *, whole: bool = False) -> pl.DataFrame:
        found = line_frames.with_runs(found, self._runs)
        if whole:
            found = found.filter(pl.col("end_line") <= pl.col("last"))
        elif "end_line" in found.columns:
            found = found.with_columns(pl.min_horizontal("end_line", "last"))
        if "top" in found.columns:
            found = found.with_columns(pl.max_horizontal("top", "first"))
        return Rows(found.drop("first", "last"))

    # What `LineView` asks of a store.

    def __len__(self) -> int:
        return len(self._frame)

    def __iter__(self) -> Iterator[str]:
        return iter(self._frame["text"])

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        return line_frames.ranges_of(self._frame).iter_rows()

    def _frames(self) -> Iterator[pl.DataFrame]:
        yield self._frame

    def _files(self) -> Sequence[str]:
        return self._paths

    def _slice(self, start: int, stop: int) -> "View":
        start, stop = min(start, len(self)), min(stop, len(self))
        return self._view(self._frame.slice(start, max(stop - start, 0)))

    def _take(self, positions: Sequence[int]) -> "View":
        return self._view(self._frame[pl.Series(positions, dtype=pl.Int64)])

    def _within(self, runs: Runs) -> "View":
        return self._view(line_frames.within(self._frame, runs))

    def _grep(self, grep: Grep) -> "View":
        return self._view(line_frames.grep_lines(self._frame, grep))

    def _source_paths(self) -> Iterator[str]:
        if tree := self._snapshot.tree:
            yield from (str(tree.folder / path) for path in tree.versions)

    def _heading(self, file: str, number: int) -> str:
        # A model needs the path and the number to cite what follows.
        return f"==> {file}:{number} <==\n"

    def _as_result(self, frame: pl.DataFrame) -> pl.DataFrame:
        return Rows(frame)
