"""The methods of a repository that read its history."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.evidence import COMMIT, COMMIT_ID
from ipyrlm.sources import gaps
from ipyrlm.sources.arguments import some_words, whole_number
from ipyrlm.sources.provenance import traced
from ipyrlm.sources.repos.code import Code

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.repos.globs import Glob
    from ipyrlm.sources.sql_table import SqlTable

USUAL_LIMIT = 20


def newest(limit: int | None, log: "Callable[[int | None], pl.DataFrame]") -> "pl.DataFrame":
    """Whoever left the limit alone may take the rows for all that there are, so they are told."""
    from ipyrlm.sources.repos.printed_results import Rows

    limit = limit if limit is None else whole_number(limit, "limit", 1)
    found = log(limit and limit + (limit == USUAL_LIMIT))
    if limit and len(found) > limit:
        gaps.note(f"These are only the newest {limit} commits. limit=None gives all.")
    return Rows(found[:limit])


class Versioned(Code):
    """Whole files with a past. A child has that only through `with_history()`."""

    @traced
    @gaps.telling_gaps
    def history(
        self,
        path: str | None = "",
        limit: int | None = USUAL_LIMIT,
        *,
        since: str | None = None,
        until: str | None = None,
        text: str | None = None,
    ) -> "pl.DataFrame":
        """The last `limit` commits that changed a file or a folder, newest first.

        With no path, it lists every commit, or those that changed a part's files. `limit=None`
        gives all. `since="v1", until="v2"` is git's `v1..v2`. For dates, query the table `commits`.
        `text` keeps only the commits that added or removed that text, as `git log -S` does.

        The frame has `commit`, `time`, `author`, `change`, `path`, `subject` and `body`. A file is
        followed through renames and copies, as by `git log --follow`, and `path` is its name at the
        time. `change` is "added", "modified", "renamed", "copied" or "deleted".

        Merges are left out of a file's history. A commit is listed even if a later merge threw its
        change away. If it is newer than the last change that was kept, it is marked "discarded".
        """
        history, name = self._snapshot.history, self._path_meant(path or ".").strip("/")
        name = "" if name == "." else name
        text = text and some_words(text, "text")
        files = None if self._has(name) else self._only_files
        found = newest(limit, lambda wanted: history.log(name, wanted, since, until, text, files))
        is_here = not name or any(f"{path}/".startswith(f"{name}/") for path in self._paths)
        if found.is_empty() and not is_here and history.log(name, 1, until=until).is_empty():
            if "*" in name:
                raise SourceError(f"history takes one path. Use part({name!r}).history().")
            raise self._no_such_file(name)
        return found

    @traced
    def diff(self, rev: str = "HEAD", glob: "Glob" = None) -> "pl.DataFrame":
        """What changed from the revision `rev` to the one that is open, with a row for each hunk.

        The frame has `file`, `line`, `end_line`, `change`, `added`, `removed` and `patch`. The line
        numbers are those of the open revision. They are null for a file that is deleted, binary or
        only renamed.
        """
        from ipyrlm.sources.repos.git.trees import CommitTree
        from ipyrlm.sources.repos.globs import matching
        from ipyrlm.sources.repos.history.difference import difference
        from ipyrlm.sources.repos.printed_results import Changes

        history, texts = self._snapshot.history, self._snapshot.file_texts
        base = CommitTree(history.git.root, history.git, history.git.resolve(rev), history.encoding)
        before = matching(sorted(base.versions), glob)
        if self._only_files is not None:  # Files outside a part were not deleted.
            before = list(filter(self._has, before))
        blobs = dict(texts.listing(self._paths_matching(glob)).select("file", "blob").rows())
        return Changes(difference(base, before, texts, blobs))

    @property
    def _only_files(self) -> Sequence[str] | None:
        """The paths, if this is a part."""
        return None if len(self._paths) == self._snapshot.file_count else self._paths

    def _tables(self) -> "dict[str, SqlTable]":
        from ipyrlm.sources.repos.history.tables import CHANGES, COMMITS
        from ipyrlm.sources.repos.repo_sql import table

        snapshot, files = self._snapshot, self._only_files
        return super()._tables() | {
            "commits": table(COMMITS, lambda read: snapshot.history.tables.commits(files, read)),
            "changes": table(CHANGES, lambda read: snapshot.history.tables.changes(files, read)),
        }

    def _commit_named(self, name: object) -> str | None:
        """The revision in "commit v1.2" or in a bare id, unless a file has that name."""
        if not isinstance(name, str) or self._has(name):
            return None
        if name.startswith(COMMIT):
            return name.removeprefix(COMMIT)
        return name if re.fullmatch(COMMIT_ID, name) else None

    def _message_of_(self, commit: str) -> tuple[str, int, int]:
        document, lines = self._snapshot.history.document(commit, with_patch=False)
        return document, 1, len(lines)
