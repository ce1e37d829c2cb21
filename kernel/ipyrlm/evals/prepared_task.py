"""A task made ready for the strategies. None of this is timed or charged to any of them."""

import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.errors import RlmError, SourceError, UsageError
from ipyrlm.core.folders import expanded
from ipyrlm.core.source import READING_ONLY, Anchor, Parcel, Source
from ipyrlm.evals.passages import MAX_CORPUS_BYTES, PassageIndex, too_large
from ipyrlm.evals.tasks import Problem, read_place
from ipyrlm.sources import open_source

KindOf = Callable[[list[str]], str | None]
"""Says whether files that could be either are a "log" or a "table"."""


class PreparedTask(Struct, frozen=True):
    """A task with its corpus in each form that a strategy needs."""

    problem: Problem
    source: Source
    index: PassageIndex
    parcels: dict[str, Parcel]
    """The corpus, packed for the RLM's REPL."""

    @classmethod
    def of(
        cls, problem: Problem, source: Source, anchor: Anchor, scratch: Path, window: int
    ) -> Self:
        parcels = {anchor.kind: replace(source._pack_(scratch), anchor=anchor)}
        return cls(problem, source, PassageIndex(source, window), parcels)


class Corpora:
    """Opens each corpus once, so that all trials see the same lines even if a log grows."""

    def __init__(self, task_file: Path, result_file: Path, kind_of: KindOf) -> None:
        self._kind_of = kind_of
        self._folder = task_file.absolute().parent
        self._with_answers = task_file, result_file
        self._opened: dict[tuple[Path, ...], tuple[Source, Anchor]] = {}

    def open(self, problem: Problem) -> tuple[Source, Anchor]:
        """Refuse a task that could not be scored fairly."""
        given = [problem.corpus] if isinstance(problem.corpus, str) else problem.corpus
        try:
            if any("://" in path for path in given):
                raise SourceError("The corpus must be on this machine. Download it first.")
            paths = tuple(self._located(expanded(path)) for path in given)
            if paths not in self._opened:
                self._opened[paths] = self._open(paths)
            for place in problem.evidence:
                _check_place(self._opened[paths][0], place)
        except RlmError as error:
            raise UsageError(f"Task {problem.id}: {error}") from None
        return self._opened[paths]

    def _located(self, path: Path) -> Path:
        """Resolve a path or a glob against the task file's folder, whose own name is no glob."""
        is_pattern = glob.has_magic(str(path)) and not os.path.lexists(self._folder / path)
        return (Path(glob.escape(str(self._folder))) if is_pattern else self._folder) / path

    def _open(self, paths: tuple[Path, ...]) -> tuple[Source, Anchor]:
        location = paths if len(paths) > 1 else paths[0]
        source = open_source(location, READING_ONLY)
        if source._card_().kind == "log" and self._kind_of(list(map(str, paths))) == "table":
            source = open_source(location, READING_ONLY, kind="table")
        anchor, card = source._anchor_(), source._card_()
        if anchor is None or card.kind not in ("log", "repo", "table"):
            raise SourceError("The corpus must be logs, text files, a table or a repository.")
        if card.kind != "repo" and card.size_bytes > MAX_CORPUS_BYTES:
            raise too_large()
        if not source._page_(0, 1):
            raise SourceError("The corpus is empty.")
        places = [place.resolve() for place in (*paths, *map(Path, anchor.places))]
        for file in self._with_answers:
            if any(map(file.resolve().is_relative_to, places)):
                raise SourceError(f"{file} gives the answers away. Keep it outside the corpus.")
        return source, anchor


def _check_place(source: Source, place: str) -> None:
    file, first, last = read_place(place)
    try:
        if not 1 <= first <= last:
            raise SourceError("A range runs upward from 1.")
        source._read_(file, last, last)
    except SourceError as error:
        raise SourceError(f"The evidence {place} is not in the corpus. {error}") from None
