"""The repository that users and models hold: whole files, read only when they are needed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Card, Line, Parcel
from ipyrlm.core.text import counted
from ipyrlm.sources import wording
from ipyrlm.sources.arguments import whole_number
from ipyrlm.sources.gaps import telling_gaps
from ipyrlm.sources.line_view import Grep, Runs
from ipyrlm.sources.provenance import traced
from ipyrlm.sources.read_versions import last_read
from ipyrlm.sources.repos.repo_card import describe
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.versioned import Versioned

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.logs.log import Log
    from ipyrlm.sources.repos.globs import Glob
    from ipyrlm.sources.repos.graph.dependencies import Graph
    from ipyrlm.sources.repos.graph.partition import Partition
    from ipyrlm.sources.repos.view import View


class Repo(Versioned):
    """The files of one commit or of a working tree, read only when they are needed.

    `rlm_open(folder)` returns one. A *part* has only some of the files, and is a `Repo` too. Paths
    start at the folder that was opened, and lines are numbered from 1.

    Many methods take a `glob`, or a list of them, to choose files. As in `.gitignore`, `*.py`
    matches at any depth, and a folder stands for all that is in it. `**` and `{a,b}` work. In a
    search, a glob that matches no file is an error.
    """

    _noun = "A repository"

    def __init__(
        self,
        snapshot: Snapshot,
        paths: Sequence[str],
        title: str,
        notes: Sequence[str] = (),
        *,
        lends_history: bool = False,
    ) -> None:
        self._snapshot = snapshot
        self._paths = paths
        self._title = title
        self._notes = notes
        self._lends_history = lends_history

    def read(self, path: str, first: int | None = None, last: int | None = None) -> "View":
        """A view of one file, or of its lines `first` to `last`, inclusive.

        To read a commit, pass its id or a name such as "commit v1.2" as `path`. The first line of
        that view gives the time, the author and the subject. The rest of the message follows, and
        then the patch.
        """
        from ipyrlm.sources.repos import line_frames

        if commit := self._commit_named(path):
            name, holder = self._holding(commit, with_patch=True)
            return holder.read(name, first, last)
        name = self._file_named(path)
        [file] = self._snapshot.file_texts.batches([name])
        if reason := file["skipped"].item():
            raise SourceError(f"{name} was skipped, so it has no lines to read: {reason}.")
        if (tree := self._snapshot.tree) and name in tree.versions:
            last_read[str(tree.folder.resolve() / name)] = file["blob"].item()
        whole = self._view(line_frames.split(file.lazy()).collect())
        start, end = line_frames.bounds(first, last)
        if start > max(len(whole), 1):
            raise SourceError(f"{name} has {counted(len(whole), 'line')}, not {first:,}.")
        return whole[start - 1 : end]

    def lines(self, rows: "pl.DataFrame | list[tuple[str, int, int]]") -> "View":
        """A view of the code behind some rows.

        `rows` is a frame with `file`, `line` and perhaps `end_line`, such as `symbols` returns, or
        a list of `(file, first, last)`.
        """
        from ipyrlm.sources.repos import line_frames

        wanted = line_frames.runs_in(rows)
        if len(wanted) == 1 and self._commit_named(only := next(iter(wanted))):
            commit = self.read(only)
            return commit._within({commit._paths[0]: wanted[only]})
        runs = {self._file_named(path): own for path, own in wanted.items()}
        return self._within(runs)

    @telling_gaps
    def grep(
        self,
        pattern: str | re.Pattern[str],
        glob: "Glob" = None,
        *,
        ignore_case: bool = False,
        literal: bool = False,
        around: int = 0,
        invert: bool = False,
    ) -> "View":
        """A view of the lines that match a regular expression, in the files that match `glob`.

        The pattern and the other arguments are as in a log's `grep`.
        """
        from ipyrlm.sources.repos import line_frames

        grep = Grep(pattern, ignore_case, literal, whole_number(around, "around"), invert)
        return self._view(line_frames.concatenate(self._search(grep, glob)))

    @telling_gaps
    def count(
        self,
        pattern: str | re.Pattern[str],
        glob: "Glob" = None,
        *,
        ignore_case: bool = False,
        literal: bool = False,
        invert: bool = False,
    ) -> int:
        """The number of lines that `grep` finds, even if they are too many for a view."""
        grep = Grep(pattern, ignore_case, literal, invert=invert)
        return sum(map(len, self._search(grep, glob)))

    def part(self, glob: "Glob") -> "Repo":
        """A repository of only the files that match a glob, or that are in a list of paths."""
        title = f"some files of {self._snapshot.name}"
        return self._part(self._paths_to_search(glob), title)

    def with_history(self) -> "Repo":
        """The same repository, marked so that a child agent who is given it can read its history.

        Parts of the result carry the history too, as in `repo.with_history().partition(4)`. A view
        never does.

        The child can read every commit, branch and tag, and so every file that the repository has
        ever had. It cannot read git's settings, which may hold a token.
        """
        self._snapshot.history  # noqa: B018 (it raises if there is none)
        return Repo(self._snapshot, self._paths, self._title, self._notes, lends_history=True)

    @telling_gaps
    def map(self, max_chars: int = 4000, glob: "Glob" = None) -> str:
        """An outline of the code in at most `max_chars`, to get your bearings.

        It lists files, each with the line numbers and signatures of its main definitions. Entry
        points and central types come first: commands, what a package exports, and large types that
        many files use. Tests, examples and vendored code come last.
        """
        from ipyrlm.sources.repos.graph.ranking import outline
        from ipyrlm.sources.repos.printed_results import Unquoted

        limit = whole_number(max_chars, "max_chars", 1)
        paths = self.files(self._paths_to_search(glob) if glob else None)
        return Unquoted(outline(self._graph, paths, limit))

    @telling_gaps
    def partition(self, n: int) -> "Partition[Repo]":
        """Split this into a list of `n` parts of similar size, such as one for each child agent.

        Each part is a `Repo`. You get fewer than `n` if there are fewer files. A folder stays whole
        if it fits in one part. A larger folder is split so that a file stays with its tests and
        with what it imports.

        The list's attribute `cut` is a frame of the dependencies between parts: `file`, `line`,
        `target`, `names`, `part` and `target_part`. Each part's card shows the strongest of them.
        Dependencies are inferred from paths and names, so those made by configuration or at run
        time are missed.
        """
        from ipyrlm.sources.repos.graph.partition import partition

        def make_part(paths: Sequence[str], label: str, notes: Sequence[str]) -> Repo:
            return self._part(paths, f"{label} of {self._title}", notes)

        count = whole_number(n, "n", 1)
        listing = self._snapshot.file_texts.listing(self._paths).drop_nulls("lines")
        sizes = dict(listing.select("file", "bytes").rows())
        return partition(sizes, self._graph.edges, count, self._card.assumptions, make_part)

    @traced
    @telling_gaps
    def blame(self, path: str, first: int | None = None, last: int | None = None) -> "pl.DataFrame":
        """The commit that last changed each line of a file, or of its lines `first` to `last`.

        The frame has `file`, `line`, `commit`, `author` and `time`. The last three are null for a
        line that is not committed yet, and for a whole file whose rename is not committed yet.

        It follows a file through renames, but not lines that moved from one file to another. Each
        file takes its own search of the history, so for a whole folder query the table `changes`
        instead.
        """
        return self.read(self._file_named(path), first, last).blame()

    @traced
    @telling_gaps
    def locate(self, log: "Log | str") -> "pl.DataFrame":
        """Find the code that writes each message of a log, and the code in its stack traces.

        `log` is a log, a view of one, or a string such as a pasted traceback. Open the repository
        at the revision that was running. After `grep`, call `records()` to bring in the stack
        traces. No model is used.

        The frame has `template`, `count`, `file`, `line`, `end_line`, `kind`, `certain` and `why`.
        `log_file` and `log_line` give an example in the log. If the place is in doubt, `certain` is
        false and `why` gives the reason. Rows with no place have a null `file`, and come last. The
        others are sorted by `kind`, and then by `count`:

        - "innermost": the deepest frame of a stack trace that is in this repository.
        - "message": the first line of a record.
        - "cause": an error inside a record, such as an exception, an `error` field, or the "disk
          full" in "cannot save: disk full".
        - "continuation": an unindented later line of a record, which a logging call wrote.
        - "alternative": another place that fits a template equally well.
        - "frame": any other frame of a stack trace.

        Each record is counted in exactly one "message" row. If several statements write one
        template, each has a row. The other kinds count the same records again, so do not add their
        counts to those. A cause or a continuation has a row only if its place was found.
        """
        from ipyrlm.sources.repos.locating.table import locate

        return locate(self._snapshot, self._paths, log)

    def __repr__(self) -> str:
        return self._card.describe()

    def _card_(self) -> Card:
        return self._card

    def _text_(self, max_chars: int) -> str:
        if self._may_fit(max_chars):
            with suppress(SourceError):  # With its headings it may still be too long.
                return self._view(self._all_lines())._text_(max_chars)
        advice = "Narrow it with read() or grep(), or give the parts of partition(n) to sub_RLM."
        raise wording.too_long("This repository", max_chars, advice)

    def _pack_(self, folder: Path) -> Parcel:
        from ipyrlm.sources.repos.repo_packing import pack

        lends = self._lends_history
        return pack(self._snapshot, self._paths, None, self._card, folder, with_history=lends)

    def _page_(self, start: int, count: int) -> list[Line]:
        page: list[Line] = []
        for batch in self._snapshot.file_texts.batches(self._paths):
            for path, length in batch.drop_nulls("lines").select("file", "lines").rows():
                if start < length:
                    page += self.read(path)._page_(start, count - len(page))
                    if len(page) >= count:
                        return page
                start = max(start - length, 0)
        return page

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        if commit := self._commit_named(document):
            _, _, message_lines = self._message_of_(commit)
            name, holder = self._holding(commit, with_patch=last > message_lines)
            return holder._read_(name, first, last)
        self._check_citation(document, first, last)
        file = self.read(document)
        if last > len(file):
            raise SourceError(
                f"Lines {first} to {last} of {document} are not a valid range: "
                f"it has {counted(len(file), 'line')}."
            )
        return list(file[first - 1 : last])

    @cached_property
    def _card(self) -> Card:
        snapshot = self._snapshot
        notes = [*self._notes, *["This is handed over with its history."] * self._lends_history]
        sample, has_history = snapshot.read_sample, snapshot.has_history
        return describe(self._title, snapshot.label, self._paths, sample, notes, has_history)

    @cached_property
    def _graph(self) -> "Graph":
        from ipyrlm.sources.repos.graph.dependencies import Graph

        return Graph(self._snapshot.outlines, self._paths)

    def _all_lines(self) -> "pl.DataFrame":
        from ipyrlm.sources.repos import line_frames

        return line_frames.read(self._snapshot.file_texts, self._paths)

    def _own_rows(self, found: "pl.DataFrame", *, whole: bool = False) -> "pl.DataFrame":
        from ipyrlm.sources.repos.printed_results import Rows

        return Rows(found)

    def _within(self, runs: Runs) -> "View":
        from ipyrlm.sources.repos import line_frames

        return self._view(line_frames.read(self._snapshot.file_texts, sorted(runs), runs))

    def _search(self, grep: Grep, glob: "Glob") -> "Iterator[pl.DataFrame]":
        from ipyrlm.sources.repos import line_frames

        return line_frames.grep_files(self._snapshot.file_texts, self._paths_to_search(glob), grep)

    def _view(self, frame: "pl.DataFrame") -> "View":
        from ipyrlm.sources.repos.view import View

        return View(self._snapshot, frame)

    def _may_fit(self, max_chars: int) -> bool:
        """Stops reading files as soon as their text is too long."""
        length = 0
        for batch in self._snapshot.file_texts.batches(self._paths):
            length += int(batch["text"].str.len_chars().sum())
            if length > max_chars:
                return False
        return True

    def _part(self, paths: Sequence[str], title: str, notes: Sequence[str] = ()) -> "Repo":
        return Repo(self._snapshot, paths, title, notes, lends_history=self._lends_history)

    def _holding(self, commit: str, *, with_patch: bool) -> "tuple[str, Repo]":
        """A commit's name as a document, and a repository of that one document."""
        name, lines = self._snapshot.history.document(commit, with_patch=with_patch)
        return name, Repo(self._snapshot.holding(name, lines), [name], name)
