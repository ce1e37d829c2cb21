"""The changes since another revision, for `repo.diff`."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.git.libgit2 import hunks, signed_lines
from ipyrlm.sources.repos.git.trees import CommitTree
from ipyrlm.sources.repos.printed_results import SPAN, rows
from ipyrlm.sources.repos.shards import FileTexts

DIFF = SPAN | {"change": pl.String, "added": pl.Int64, "removed": pl.Int64, "patch": pl.String}
CONTEXT_LINES = 2


def difference(
    base: CommitTree, before: Iterable[str], texts: FileTexts, blobs: Mapping[str, str]
) -> pl.DataFrame:
    """Rows of `DIFF`: from the paths `before` in `base`, to the paths of `blobs` in `texts`."""
    old = {path: base.versions[path] for path in before}
    gone = {path: blob for path, blob in old.items() if path not in blobs}
    by_blob = {blob: path for path, blob in gone.items()}
    found: list[tuple[object, ...]] = []
    for new in texts.documents([path for path, blob in blobs.items() if old.get(path) != blob]):
        if new.file in old:
            found += _hunks(base.read(new.file), new, "modified")
        elif origin := by_blob.pop(new.blob, None):
            del gone[origin]
            found.append((new.file, None, None, "renamed", 0, 0, f"from {origin}"))
        else:
            found += _hunks(FileText(new.file, "", 0, ""), new, "added")
    for path in gone:
        found += _hunks(base.read(path), FileText(path, "", 0, ""), "deleted")
    return rows(found, DIFF).sort("file", maintain_order=True)


def _hunks(old: FileText, new: FileText, change: str) -> Iterator[tuple[object, ...]]:
    if old.text is None or new.text is None:
        # A working tree has no blob id for a file that it does not read, so sizes are compared.
        unread = old.skipped == new.skipped and new.skipped in ("submodule", "too large")
        seems_unchanged = unread and len(new.blob) != len(old.blob) and old.bytes == new.bytes
        if old != new and not seems_unchanged:
            yield new.file, None, None, change, None, None, f"({new.skipped or old.skipped})"
        return
    if not old.text and not new.text and change != "modified":
        yield new.file, None, None, change, 0, 0, "(empty)"
    for hunk in hunks(old.text.encode(), new.text.encode(), CONTEXT_LINES):
        patch, first = signed_lines(hunk), hunk.new_start
        span = (first, first + hunk.new_lines - 1) if hunk.new_lines else (None, None)
        added, removed = (sum(line[0] == sign for line in patch) for sign in "+-")
        yield new.file, *span, change, added, removed, "\n".join(patch)
