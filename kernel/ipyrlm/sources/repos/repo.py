"""The repository that users and models hold. Each method checks its arguments and hands work on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Card, Line, Parcel
from ipyrlm.core.text import counted
from ipyrlm.sources import wording
from ipyrlm.sources.logs.search.selection import whole_number
from ipyrlm.sources.read_versions import last_read
from ipyrlm.sources.repos.code import Code
from ipyrlm.sources.repos.repo_card import describe
from ipyrlm.sources.repos.snapshot import Snapshot

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.repos.git.object_store import Git
    from ipyrlm.sources.repos.git.trees import Tree
    from ipyrlm.sources.repos.globs import Glob
    from ipyrlm.sources.repos.graph.dependencies import Graph
    from ipyrlm.sources.repos.graph.partition import Partition
    from ipyrlm.sources.repos.view import View


class Repo(Code):
    """The files of one revision, read only when asked for. A part of a repository is one too.

    Paths start at the folder that was opened, and line numbers at 1.
    """

    def __init__(
        self, snapshot: Snapshot, paths: Sequence[str], title: str, notes: Sequence[str] = ()
    ) -> None:
        self._snapshot = snapshot
        self._paths = paths
        self._title = title
        self._notes = notes

    def read(self, path: str, first: int | None = None, last: int | None = None) -> "View":
        from ipyrlm.sources.repos import line_frames

        name = self._named(path)
        [file] = self._snapshot.corpus.batches([name])
        if reason := file["skipped"].item():
            raise SourceError(f"{name} was skipped, so it has no lines to read: {reason}.")
        if tree := self._snapshot.tree:
            last_read[str(tree.folder.resolve() / name)] = file["blob"].item()
        whole = self._view(line_frames.split(file.lazy()).collect())
        if line_frames.bounds(first, last)[0] > max(len(whole), 1):
            raise SourceError(f"{name} has {counted(len(whole), 'line')}, not {first:,}.")
        return whole._between(first, last)

    def lines(self, rows: "pl.DataFrame | list[tuple[str, int, int]]") -> "View":
        """A view of the lines of some rows, such as `symbols` gives, or of (file, first, last)."""
        from ipyrlm.sources.repos import line_frames

        runs = {self._named(path): own for path, own in line_frames.runs_in(rows).items()}
        return self._view(line_frames.all_of(self._snapshot.corpus, sorted(runs), runs))

    def part(self, glob: "Glob") -> "Repo":
        """A repository of only the files that match a glob, or a list of paths."""
        return Repo(self._snapshot, self._searched(glob), f"some files of {self._snapshot.name}")

    def map(self, max_chars: int = 4000, glob: "Glob" = None) -> str:
        """An outline of the files and definitions that the rest depend on most."""
        from ipyrlm.sources.repos.graph.ranking import outline
        from ipyrlm.sources.repos.results import Shown

        limit = whole_number(max_chars, "max_chars", 1)
        return Shown(
            outline(self._graph, self.files(self._searched(glob) if glob else None), limit)
        )

    def partition(self, n: int) -> "Partition":
        """`n` repositories of like size that keep dependent files together. See its `cut`."""
        from ipyrlm.sources.repos.graph.partition import Partition

        return Partition.of(self, whole_number(n, "n", 1))

    def history(self, path: str = "", limit: int = 20) -> "pl.DataFrame":
        """The commits that changed a file or folder, newest first, through its renames."""
        from ipyrlm.sources.repos.git.history import HISTORY, commits
        from ipyrlm.sources.repos.globs import cleaned
        from ipyrlm.sources.repos.results import Rows, rows

        (tree, git), limit = self._versioned(), whole_number(limit, "limit", 1)
        name = "" if path in (None, ".") else cleaned(path).strip("/")
        with git.reading():
            found = rows(
                islice(commits(git, tree.commit, name) if tree.commit else (), limit), HISTORY
            )
        if name and found.is_empty() and not self._matching(name):
            raise self._missing(name)
        return Rows(found)

    def diff(self, rev: str = "HEAD", glob: "Glob" = None) -> "pl.DataFrame":
        """What changed from `rev` to this revision: a row for each hunk, at its lines here."""
        from ipyrlm.sources.repos.git.history import difference
        from ipyrlm.sources.repos.git.trees import CommitTree
        from ipyrlm.sources.repos.globs import matching
        from ipyrlm.sources.repos.results import Changes

        (tree, git), corpus = self._versioned(), self._snapshot.corpus
        base = CommitTree(tree.folder, git, git.resolve(rev))
        before = matching(sorted(base.versions), glob)
        if len(self._paths) < len(tree.versions):
            before = list(filter(self._has, before))
        blobs = dict(corpus.listing(self._matching(glob)).select("file", "blob").rows())
        return Changes(difference(base, before, corpus, blobs))

    def __repr__(self) -> str:
        return self._card.describe()

    def _card_(self) -> Card:
        return self._card

    def _text_(self, max_chars: int) -> str:
        length = 0
        for batch in self._snapshot.corpus.batches(self._paths):
            if (length := length + int(batch["text"].str.len_chars().sum())) > max_chars:
                break
        else:
            with suppress(SourceError):
                return self._view(self._lines())._text_(max_chars)
        advice = "Narrow it with read() or grep(), or give the parts of partition(n) to sub_RLM."
        raise wording.too_long("This repository", max_chars, advice)

    def _pack_(self, folder: Path) -> Parcel:
        from ipyrlm.sources.repos.repo_packing import pack

        return pack(self._snapshot, self._paths, None, self._card, folder)

    def _page_(self, start: int, count: int) -> list[Line]:
        page: list[Line] = []
        for batch in self._snapshot.corpus.batches(self._paths):
            for path, length in batch.drop_nulls("lines").select("file", "lines").rows():
                if start < length:
                    page += self.read(path)._page_(start, count - len(page))
                    if len(page) >= count:
                        return page
                start = max(start - length, 0)
        return page

    @cached_property
    def _card(self) -> Card:
        shared = self._snapshot
        return describe(self._title, shared.label, self._paths, shared.sample, self._notes)

    @cached_property
    def _graph(self) -> "Graph":
        from ipyrlm.sources.repos.graph.dependencies import Graph

        return Graph(self._snapshot.outlines, self._paths)

    def _beyond(self, own: "View") -> str:
        return f"are not a valid range: it has {counted(len(own), 'line')}"

    def _lines(self) -> "pl.DataFrame":
        from ipyrlm.sources.repos import line_frames

        return line_frames.all_of(self._snapshot.corpus, self._paths)

    def _found(self, paths: Sequence[str], regex: str, around: int) -> "Iterator[pl.DataFrame]":
        from ipyrlm.sources.repos import line_frames

        return line_frames.searched(self._snapshot.corpus, paths, regex, around)

    def _own(self, found: "pl.DataFrame", *, whole: bool = False) -> "pl.DataFrame":
        from ipyrlm.sources.repos.results import Rows

        return Rows(found)

    def _versioned(self) -> "tuple[Tree, Git]":
        tree = self._snapshot.tree
        if tree is None:
            raise SourceError(
                "A child is given files without their history. Its parent can call history() or "
                "diff() and pass on the result."
            )
        if tree.git is None:
            raise SourceError(
                f"{self._snapshot.name} was read as a plain folder, with no git history."
            )
        return tree, tree.git
