"""Handing code to a child: a small selection as a copy, a large one as the shards that hold it.

Either way the child gets text that is pinned, and no ignored file. It gets the history only if the
parent asks for that, since git's objects hold every file that the repository ever had.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import polars as pl

from ipyrlm.core.source import Card, Parcel
from ipyrlm.sources.cache import digest
from ipyrlm.sources.line_view import Runs
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.shards import frame_of, save
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.spec import VERSION, LentHistory, Spec

MAX_COPY_BYTES = 64 * 2**20


def pack(
    snapshot: Snapshot,
    paths: Sequence[str],
    runs: Runs | None,
    card: Card,
    folder: Path,
    *,
    with_history: bool = False,
) -> Parcel:
    """Pack these files; or, with `runs`, only those lines of them."""
    file_texts = snapshot.file_texts
    listing = file_texts.listing(paths)
    skipped = listing.filter(pl.col("skipped").is_not_null())["file"].to_list()
    counts = dict(listing.drop_nulls("lines").select("file", "lines").rows())
    files = {path: None if runs is None else [*runs[path]] for path in counts}
    if snapshot.tree:  # A child's copy of a file may stop short of its end.
        files |= {path: None for path, own in files.items() if own == [(1, counts[path])]}
    size = card.size_bytes
    if runs is None:
        size = sum(int(batch["text"].str.len_bytes().sum()) for batch in file_texts.batches(paths))
    if size < MAX_COPY_BYTES:
        # Built anew, because a filtered frame still carries the bytes of what it left out.
        copy = frame_of(
            _excerpt(each, files.get(each.file)) for each in file_texts.documents(paths)
        )
        save(copy, folder / "text.arrow")
        shards = [("", str(folder / "text.arrow"))]
    else:
        shards = [
            (shard.first, str(file_texts.saved(shard))) for shard, _ in file_texts.shards(paths)
        ]
    outlines = folder / "outlines.msgpack"
    snapshot.outlines.export([path for path, own in files.items() if own is None], outlines)
    lent, git_data = _lent(snapshot, folder / "git") if with_history else (None, [])
    spec = Spec(
        version=VERSION,
        card=card,
        revision=snapshot.revision,
        is_view=runs is not None,
        has_every_file=len(paths) == snapshot.file_count,
        files=files,
        skipped=skipped,
        shards=shards,
        outlines=str(outlines),
        history=lent,
    )
    granted = (*(path for _, path in shards), str(outlines), *map(str, git_data))
    return Parcel("repo", msgspec.json.decode(msgspec.json.encode(spec)), granted)


def _lent(snapshot: Snapshot, folder: Path) -> tuple[LentHistory, list[Path]]:
    history = snapshot.history
    commit = history.commit.id.decode() if history.commit else None
    stores = history.git.lend(folder)
    lent = LentHistory(str(folder), str(stores[0]), history.git.prefix, commit, history.encoding)
    return lent, [folder, *stores]


def _excerpt(document: FileText, runs: Sequence[tuple[int, int]] | None) -> FileText:
    """Lines outside `runs` are left blank, so that the rest keep their numbers and still parse."""
    if runs is None:
        return document
    lines = (document.text or "").split("\n")
    kept: list[str] = []
    for first, last in runs:
        kept += [""] * (first - 1 - len(kept)) + lines[first - 1 : last]
    text = "\n".join(kept) + "\n"
    return document._replace(blob=digest(text.encode()), bytes=len(text.encode()), text=text)
