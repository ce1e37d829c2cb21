"""The history that leads up to one commit, as frames."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import merge
from itertools import islice

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.evidence import COMMIT
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.sources import gaps
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.git.commits import Commit
from ipyrlm.sources.repos.git.object_store import SHALLOW, Git
from ipyrlm.sources.repos.history import commit_text, walks
from ipyrlm.sources.repos.history.lines import Trace
from ipyrlm.sources.repos.history.tables import Tables
from ipyrlm.sources.repos.printed_results import PLACE, TIME, rows

HISTORY = {"commit": pl.String, "time": TIME} | dict.fromkeys(
    ("author", "change", "path", "subject", "body"), pl.String
)
BLAME = PLACE | {"commit": pl.String, "author": pl.String, "time": TIME}


class History:
    def __init__(
        self, git: Git, commit: Commit | None, encoding: str | None, reporter: Reporter
    ) -> None:
        self.git, self.encoding, self.reporter = git, encoding, reporter
        self.commit = commit
        """None before the first commit."""
        self.tables = Tables(git, commit, reporter)

    def log(
        self,
        path: str,
        limit: int | None,
        since: str | None = None,
        until: str | None = None,
        text: str | None = None,
        only_files: Sequence[str] | None = None,
    ) -> pl.DataFrame:
        """Rows of `HISTORY`."""
        git, place = self.git, self.git.prefix + path.encode()
        start = self.commit if until is None else self._resolve(until)
        base = None if since is None else self._resolve(since)
        if start is None:
            return rows([], HISTORY)
        with git.reading():
            excluded = {commit.id for commit in walks.ancestry(git, base)} if base else ()
            steps = (
                walks.of_path(git, start, place, excluded)
                if place
                else walks.of_all(git, start, excluded)
            )
            if only_files is not None:
                own = set(self.tables.commits(only_files)["commit"])
                steps = (step for step in steps if step.commit.short_id in own)
            if text:
                steps = walks.adding_or_removing(git, steps, text, self.encoding)
            return rows(map(self._row, islice(steps, limit)), HISTORY)

    def log_of_lines(
        self, files: Iterable[FileText], lines: Mapping[str, Sequence[int]], limit: int | None
    ) -> pl.DataFrame:
        """Rows of `HISTORY`, for these lines of these files."""
        with self.git.reading():
            each = [self._trace(file).steps(lines[file.file]) for file in files]
            steps = merge(*each, key=lambda step: -step.commit.committed)
            return rows(map(self._row, islice(steps, limit)), HISTORY)

    def blame(self, files: Iterable[FileText], lines: Mapping[str, Sequence[int]]) -> pl.DataFrame:
        """Rows of `BLAME`, for these lines of these files."""
        found: list[tuple[object, ...]] = []
        with self.git.reading(), progress(self.reporter, "Blaming", len(lines)) as advance:
            for done, file in enumerate(files, 1):
                blamed = self._trace(file).blame(numbers := lines[file.file])
                commits = {commit.id: commit for commit in blamed.values()}
                said = {key: self._who_and_when(commit) for key, commit in commits.items()}
                found += [
                    (file.file, n, *(said[blamed[n].id] if n in blamed else [None] * 3))
                    for n in numbers
                ]
                if any(commit.is_shallow_edge for commit in commits.values()):
                    gaps.note(f"Some lines may be older than the commit that is given. {SHALLOW}")
                advance(done)
        return rows(found, BLAME)

    def document(self, rev: str, *, with_patch: bool) -> tuple[str, list[str]]:
        """A commit's name as a document, and its lines."""
        commit = self.git.resolve(rev)
        with self.git.reading():
            lines = commit_text.message_lines(self.git, commit)
            lines += commit_text.patch_lines(self.git, commit, self.encoding) if with_patch else []
        return COMMIT + commit.short_id, lines

    def _resolve(self, rev: str) -> Commit:
        if isinstance(rev, str) and ".." in rev:
            raise SourceError("Give one revision, and not a range: since='v1', until='v2'.")
        return self.git.resolve(rev)

    def _trace(self, file: FileText) -> Trace:
        return Trace(self.git, self.commit, file, self.encoding)

    def _row(self, step: walks.Step) -> tuple[object, ...]:
        commit, change, place, _ = step
        said, path = self.git.describe(commit), self.git.name_of(place)
        change = "shallow clone ends" if commit.is_shallow_edge else change
        return commit.short_id, said.time, said.author, change, path, said.subject, said.body

    def _who_and_when(self, commit: Commit) -> tuple[object, ...]:
        said = self.git.describe(commit)
        return commit.short_id, said.author, said.time
