"""The whole history as the SQL tables `commits` and `changes`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import islice

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.core.text import one_line
from ipyrlm.sources import gaps
from ipyrlm.sources.repos.file_text import MAX_BYTES, name_of
from ipyrlm.sources.repos.git.commits import Commit
from ipyrlm.sources.repos.git.object_store import SHALLOW, SUBMODULE, Entry, Git
from ipyrlm.sources.repos.history import renames, walks
from ipyrlm.sources.repos.history.renames import Change
from ipyrlm.sources.repos.printed_results import TIME, rows

MAX_COMMITS = 200_000

_UNRELATED = (
    "Separate histories were merged here. If one was put in a folder, as by git subtree, its older "
    "changes count under the paths that they had before."
)
_WHO_AND_WHEN = {"commit": pl.String, "time": TIME, "author": pl.String, "email": pl.String}
_LINE_COUNTS = {"added": pl.Int64, "removed": pl.Int64}
_PATHS = dict.fromkeys(("file", "path", "change"), pl.String)
COMMITS = {
    **_WHO_AND_WHEN,
    **dict.fromkeys(("subject", "body", "tags"), pl.String),
    "parents": pl.Int64,
}
CHANGES = _WHO_AND_WHEN | _PATHS | _LINE_COUNTS


class Tables:
    """Each piece is worked out once. With `files`, a table has only what concerns those."""

    def __init__(self, git: Git, start: Commit | None, reporter: Reporter) -> None:
        self._git, self._start, self._reporter = git, start, reporter
        self._gaps: list[str] = []

    def commits(self, files: Sequence[str] | None, columns: Sequence[str] = ()) -> pl.DataFrame:
        self._note_aliases(columns)
        if files is not None or self._git.prefix:
            own = self.changes(files, ())
            return self._commits.join(own, on="commit", how="semi", maintain_order="left")
        gaps.note(*self._shallowness)
        return self._commits

    def changes(self, files: Sequence[str] | None, columns: Sequence[str]) -> pl.DataFrame:
        self._note_aliases(columns)
        found = self._paths
        if _LINE_COUNTS.keys() & columns:
            found = found.hstack(self._line_counts)
        gaps.note(*self._shallowness, *self._gaps)
        return found if files is None else found.filter(pl.col("file").is_in(files))

    def _note_aliases(self, columns: Sequence[str]) -> None:
        """A count by author is too low for whoever used several names."""
        if "author" not in columns or "email" in columns:
            return
        people = self._commits.filter(pl.col("email") != "").group_by("email", maintain_order=True)
        names = people.agg(pl.col("author").unique(maintain_order=True), pl.len())
        several = names.filter(pl.col("author").list.len() > 1).sort("len", maintain_order=True)
        if len(several):
            example = " and ".join(repr(one_line(name, 40)) for name in several["author"][-1][:2])
            gaps.note(f"Some authors used several names, such as {example}. `email` joins those.")

    @cached_property
    def _ancestry(self) -> list[Commit]:
        with self._git.reading():
            every = walks.ancestry(self._git, self._start) if self._start else ()
            found = list(islice(every, MAX_COMMITS + 1))
        if len(found) > MAX_COMMITS:
            raise SourceError(
                f"There are over {MAX_COMMITS:,} commits, too many for a table. Use history() or "
                "blame(), or a clone made with --depth."
            )
        return found

    @cached_property
    def _shallowness(self) -> list[str]:
        return [SHALLOW] * any(commit.is_shallow_edge for commit in self._ancestry)

    @cached_property
    def _commits(self) -> pl.DataFrame:
        tags = defaultdict(list)
        with self._git.reading():
            for ref, target in self._git.names().items():
                if ref.startswith(b"refs/tags/"):
                    tags[target].append(name_of(ref.removeprefix(b"refs/tags/")))
            found = (
                (c.short_id, *self._git.describe(c), " ".join(tags[c.id]) or None, len(c.parents))
                for c in self._ancestry
            )
            return rows(found, COMMITS)

    @cached_property
    def _changes(self) -> list[tuple[Commit, bytes, Change]]:
        """Each with the file's latest name. A merge has none: they belong to its branches."""
        found, renamed = [], dict[bytes, bytes]()
        with self._working("Reading commits", len(self._ancestry)) as advance:
            for done, commit in enumerate(self._ancestry, 1):
                if len(commit.parents) <= 1 and not commit.is_shallow_edge:
                    own = [
                        (renamed.get(c.path, c.path), c) for c in renames.changes(self._git, commit)
                    ]
                    renamed |= {c.old_path: name for name, c in own if c.kind == "renamed"}
                    found += [(commit, *each) for each in own]
                advance(done)
            # A branch may have gone on changing a file under a name that it had lost elsewhere.
            latest = {
                old: name
                for old, name in renamed.items()
                if self._start and not self._git.lookup(self._start, old)
            }
        roots = sum(not (each.parents or each.is_shallow_edge) for each in self._ancestry)
        self._gaps += [_UNRELATED] * (roots > 1)
        named = ((commit, latest.get(name, name), change) for commit, name, change in found)
        return [each for each in named if each[1].startswith(self._git.prefix)]

    @cached_property
    def _paths(self) -> pl.DataFrame:
        name = self._git.name_of
        found = rows(
            (
                (commit.short_id, name(now), name(c.path), c.kind)
                for commit, now, c in self._changes
            ),
            {"commit": pl.String} | _PATHS,
        )
        commits = self._commits.select(*_WHO_AND_WHEN)
        return commits.join(found, on="commit", how="right", maintain_order="right")

    @cached_property
    def _line_counts(self) -> pl.DataFrame:
        # Imported late, because every query of a repository loads this file.
        from ipyrlm.sources.repos.git.libgit2 import added_and_removed

        read, found = lru_cache(256)(self._text), []
        with self._working("Counting changed lines", len(self._changes)) as advance:
            for done, (*_, change) in enumerate(self._changes, 1):
                old, new = read(change.was), read(change.now)
                found.append(
                    (None, None) if old is None or new is None else added_and_removed(old, new)
                )
                advance(done)
        return rows(found, _LINE_COUNTS)

    def _text(self, entry: Entry | None) -> bytes | None:
        if entry is None or entry[0] == SUBMODULE:
            return None if entry else b""
        with suppress(KeyError):
            data = self._git.content(entry[1], MAX_BYTES)
            return None if isinstance(data, int) or b"\0" in data[:8000] else data
        gaps.note("This clone lacks the content of some old files, so their lines are not counted.")
        return None

    @contextmanager
    def _working(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """What is noted meanwhile is kept, to be said with every query."""
        with (
            self._git.reading(),
            gaps.collected() as noted,
            progress(self._reporter, label, total) as advance,
        ):
            yield advance
        self._gaps += noted
