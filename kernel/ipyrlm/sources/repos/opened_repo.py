"""A repository as it comes from `rlm_open` or from a parent, rather than from another one."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Parcel, Services, Source
from ipyrlm.core.text import one_line
from ipyrlm.sources.cache import Cache, folder_of
from ipyrlm.sources.repos.file_text import name_of
from ipyrlm.sources.repos.git.recognition import folder_at, is_bare
from ipyrlm.sources.repos.repo import Repo
from ipyrlm.sources.repos.shards import FileTexts, Shard
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.spec import read_spec

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.repos.globs import Glob


class OpenedRepo(Repo):
    """All the files of a revision, as they were on opening or at the last `refresh`."""

    def __init__(self, location: object, rev: str | None, services: Services) -> None:
        folder = folder_at(location)
        if folder is None:
            raise SourceError(
                f"A repository is one folder on this machine, and {one_line(repr(location), 200)} "
                "is not one. Check the path, or clone the repository first."
            )
        self._asked = folder, rev, services
        self.refresh()

    def refresh(self) -> Repo:
        """Take in new edits, or a branch's new commits. Earlier views and parts keep theirs."""
        snapshot, notes = _pin(*self._asked)
        paths = sorted(snapshot.tree.versions if snapshot.tree else ())
        super().__init__(snapshot, paths, snapshot.name, notes)
        for stale in ("_card", "_graph", "_symbols"):
            vars(self).pop(stale, None)
        return self

    def references(self, name: str, glob: "Glob" = None) -> "pl.DataFrame":
        """The lines of code that use a name, each with the definition that it is `within`."""
        from ipyrlm.sources.repos.syntax.names import with_server_uses

        folder, rev, services = self._asked
        spelled = super().references(name, glob)
        if rev is not None:  # A language server reads the disk.
            return spelled
        uses = services.find_uses(
            str(folder), lambda: self.symbols(name).select("file", "line", "name").rows()
        )
        if not uses:
            return spelled
        texts, outlines = self._snapshot.corpus, self._snapshot.outlines
        paths = self._paths_to_search(glob)
        return self._own_rows(with_server_uses(spelled, uses, texts, outlines, paths))

    def _stamp_(self, path: str) -> str | None:
        folder = self._asked[0].resolve()
        name = (
            Path(path).relative_to(folder).as_posix() if Path(path).is_relative_to(folder) else ""
        )
        return self._snapshot.corpus.listing([name])["blob"].item() if self._has(name) else None

    def _follow_edits_(self) -> None:
        if self._asked[1] is None:
            self.refresh()


def _pin(folder: Path, rev: str | None, services: Services) -> tuple[Snapshot, list[str]]:
    # A child never needs dulwich.
    from ipyrlm.sources.repos.git.object_store import Git
    from ipyrlm.sources.repos.git.trees import CommitTree, Tree, WorkingTree

    name, notes = name_of(os.fsencode(folder.name)), []
    rev = "HEAD" if rev is None and is_bare(folder) else rev
    tree: Tree
    if rev is None:
        try:
            tree = WorkingTree(folder, Git.around(folder))
        except SourceError:
            tree = WorkingTree(folder, None)
            notes.append("Its git data cannot be read from here, so it is read as a plain folder.")
        revision, label = None, "working tree" if tree.git else "a plain folder"
        label += f", on commit {tree.commit.id[:12].decode()}" if tree.commit else ""
    elif git := Git.around(folder):
        tree = CommitTree(folder, git, commit := git.resolve(rev))
        revision = commit.id.decode()
        label = f"commit {revision[:12]}"
    else:
        raise SourceError(
            f"{name} is not in a git repository, so it has no {rev!r}. Leave out rev."
        )
    if not tree.versions:
        where = f"at {rev}" if rev else "that are not ignored"
        raise SourceError(f"{name} is empty: it has no files {where}. Check the path and rev.")
    cache = Cache(folder_of(str(folder)), "repo")
    corpus = FileTexts.of(tree, cache, services.reporter)
    return Snapshot(name, label, corpus, tree=tree, cache=cache, revision=revision), notes


def unpacked(parcel: Parcel, services: Services) -> Source:
    spec = read_spec(parcel)
    corpus = FileTexts([Shard(first, Path(path)) for first, path in spec.shards], services.reporter)
    snapshot = Snapshot(
        spec.card.title.removeprefix("some lines of "),
        spec.card.facts.get("revision", spec.revision),
        corpus,
        revision=spec.revision,
        given_outlines=Path(spec.outlines),
    )
    paths = sorted([*spec.files, *spec.skipped])
    if spec.is_view:
        from ipyrlm.sources.repos import line_frames
        from ipyrlm.sources.repos.view import View

        runs = {path: own or [(1, line_frames.MAX_LINES)] for path, own in spec.files.items()}
        return View(snapshot, line_frames.read(corpus, paths, runs))
    repo = Repo(snapshot, paths, spec.card.title)
    repo._card = spec.card
    return repo
