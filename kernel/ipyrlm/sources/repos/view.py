"""Some lines of a repository, which behave as a view of a log does."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from operator import index
from pathlib import Path
from random import Random
from typing import Any, overload

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Card, Line, Parcel
from ipyrlm.core.text import counted
from ipyrlm.sources import wording
from ipyrlm.sources.logs.search.selection import whole_number
from ipyrlm.sources.repos import line_frames, repo_packing
from ipyrlm.sources.repos.code import Code
from ipyrlm.sources.repos.line_frames import Runs
from ipyrlm.sources.repos.repo_card import TABLES
from ipyrlm.sources.repos.results import SHOWN, Rows, listed
from ipyrlm.sources.repos.snapshot import Snapshot

SHOWN_IN_A_RUN = 120
"""Someone who reads a definition wants to see it whole."""


class View(Code):
    """Lines with their original paths and numbers. Iterating yields strings."""

    _is_view_ = True
    _noun = "A view of a repository"

    def __init__(self, snapshot: Snapshot, frame: pl.DataFrame) -> None:
        self._snapshot = snapshot
        self._frame = frame

    def read(self, path: str, first: int | None = None, last: int | None = None) -> "View":
        file = self._view(self._frame.filter(pl.col("file") == self._named(path)))
        return file._between(first, last)

    def lines(self, first: Any, last: int | None = None, file: str | None = None) -> "View":
        """The lines numbered `first` to `last`, inclusive; or those of some rows or ranges."""
        if isinstance(first, list | pl.DataFrame):
            return self._view(line_frames.only(self._frame, line_frames.runs_in(first)))
        if file is None and len(self._paths) > 1:
            names = ", ".join(map(repr, self._paths[:5])) + ", …" * (len(self._paths) > 5)
            raise SourceError(f"Each file has its own line numbers. `file` must be one of {names}.")
        own = self if file is None else self.read(file)
        return own._between(whole_number(first, "first", 1), first if last is None else last)

    def head(self, n: int = 10) -> "View":
        """The first `n` lines."""
        return self[: whole_number(n, "n")]

    def tail(self, n: int = 10) -> "View":
        """The last `n` lines."""
        return self[max(len(self) - whole_number(n, "n"), 0) :]

    def sample(self, n: int = 10, *, seed: int = 0) -> "View":
        """`n` random lines in their order: the same ones each time, unless `seed` changes."""
        positions = Random(seed).sample(range(len(self)), min(whole_number(n, "n"), len(self)))
        return self._view(self._frame[pl.Series(sorted(positions), dtype=pl.Int64)])

    def chunks(self, max_chars: int) -> list["View"]:
        """Views that cover this one, each within `max_chars` as a model is shown it."""
        limit = whole_number(max_chars, "max_chars", 1)
        heading = _heading().str.len_chars()
        costs = self._frame.select(
            pl.col("text").str.len_chars() + 1, heading, line_frames.starts_run()
        )
        starts: list[int] = []
        room = 0
        for position, (length, heading_length, starts_run) in enumerate(costs.iter_rows()):
            room -= length + heading_length * starts_run
            if room < 0:
                starts.append(position)
                room = limit + 1 - length - heading_length
        return [self[start:stop] for start, stop in pairwise([*starts, len(self)])]

    def frame(self) -> pl.DataFrame:
        """A Polars frame of `file`, `line` and `text`, one row a line."""
        return Rows(self._frame.clone())

    def splitlines(self) -> list[str]:
        """The lines as a list."""
        return list(self)

    def __len__(self) -> int:
        return len(self._frame)

    def __iter__(self) -> Iterator[str]:
        return iter(self._frame["text"])

    def __contains__(self, text: str) -> bool:
        return self.count(text, literal=True) > 0

    @overload
    def __getitem__(self, key: int) -> str: ...
    @overload
    def __getitem__(self, key: slice) -> "View": ...
    def __getitem__(self, key: int | slice) -> "str | View":
        try:
            positions = range(len(self))[key if isinstance(key, slice) else index(key)]
        except TypeError:
            raise TypeError(
                "A view is indexed by the positions of its lines, as in view[0] or view[10:20]. "
                "For a column, use frame()."
            ) from None
        except IndexError:
            raise IndexError(f"There is no position {key} among {len(self):,} lines.") from None
        if isinstance(positions, int):
            return str(self._frame["text"][positions])
        if positions.step < 0:
            raise SourceError("A view keeps the order of its files. Use reversed(list(view)).")
        span = self._frame.slice(positions.start, max(positions.stop - positions.start, 0))
        return self._view(span.gather_every(positions.step))

    def __repr__(self) -> str:
        count, paths = counted(len(self), "line"), self._paths
        if len(paths) == 1 and self._frame["line"][-1] - self._frame["line"][0] < len(self) > 1:
            page = self._page_(0, SHOWN_IN_A_RUN)
            shown = [f"{line.number}: {wording.shortened(line.text, 300)}" for line in page]
            heading = f"{paths[0]}:{page[0].number}-{self._frame['line'][-1]} ({count})"
            return listed(heading, shown, len(self))
        heading = f"{count} in {counted(len(paths), 'file')}"
        return listed(heading, self._located(SHOWN), len(self))

    def _card_(self) -> Card:
        size = int(self._frame["text"].str.len_bytes().sum()) + len(self)
        counts = counted(len(self), "line"), counted(len(self._paths), "file")
        return Card(
            kind="repo",
            title=f"some lines of {self._snapshot.name}",
            size_bytes=size,
            facts={
                "revision": self._snapshot.label,
                "size": f"{counts[0]} in {counts[1]}, {wording.size(size)}",
                "files": ", ".join(self._paths[:10]) or "none",
                "tables": TABLES,
            },
            preview=tuple(self._located(6)),
        )

    def _text_(self, max_chars: int) -> str:
        """Each run of lines under its path and first number, which a model needs to cite it."""
        heading = pl.when(line_frames.starts_run()).then(_heading()).otherwise(pl.lit(""))
        shown = self._frame.head(max_chars + 1).select(heading + pl.col("text")).to_series()
        if int(shown.str.len_chars().sum()) + len(self) - 1 > max_chars:
            advice = f"Narrow it with grep(), cut it with chunks({max_chars}), or use sub_RLM."
            raise wording.too_long("This code", max_chars, advice)
        return "\n".join(shown)

    def _pack_(self, folder: Path) -> Parcel:
        return repo_packing.pack(self._snapshot, self._paths, self._runs, self._card_(), folder)

    def _page_(self, start: int, count: int) -> list[Line]:
        return [Line(*row) for row in self._frame.slice(start, count).rows()]

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        """Each unbroken run of lines as its file, first and last, which `lines` reads again."""
        return ((file, *run) for file, runs in self._runs.items() for run in runs)

    @cached_property
    def _paths(self) -> Sequence[str]:  # type: ignore[override]
        return self._frame["file"].unique(maintain_order=True).to_list()

    @cached_property
    def _runs(self) -> Runs:
        return line_frames.runs_of(self._frame)

    def _beyond(self, own: "View") -> str:
        return "are outside this view, wholly or in part"

    def _lines(self) -> pl.DataFrame:
        return self._frame

    def _found(self, paths: Sequence[str], regex: str, around: int) -> Iterator[pl.DataFrame]:
        yield line_frames.matching(
            self._frame.lazy().filter(pl.col("file").is_in(paths)), regex, around
        )

    def _own(self, found: pl.DataFrame, *, whole: bool = False) -> pl.DataFrame:
        found = line_frames.within(found, self._runs)
        if whole:
            found = found.filter(pl.col("end_line") <= pl.col("last"))
        elif "end_line" in found.columns:
            found = found.with_columns(pl.min_horizontal("end_line", "last"))
        if "top" in found.columns:
            found = found.with_columns(pl.max_horizontal("top", "first"))
        return Rows(found.drop("first", "last"))

    def _between(self, first: int | None, last: int | None) -> "View":
        span = line_frames.bounds(first, last)
        return self._view(self._frame.filter(pl.col("line").is_between(*span)))

    def _located(self, count: int) -> list[str]:
        return [
            f"{line.file}:{line.number}: {wording.shortened(line.text, 300)}"
            for line in self._page_(0, count)
        ]


def _heading() -> pl.Expr:
    return pl.format("==> {}:{} <==\n", "file", "line").alias("heading")
