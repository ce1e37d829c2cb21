"""Making a repository from a folder, for `rlm_open`, or from a parcel, for a child agent."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Parcel, Services, Source
from ipyrlm.core.text import one_line
from ipyrlm.sources.bundles.bundle import enter
from ipyrlm.sources.cache import Cache, folder_of
from ipyrlm.sources.decoding import choose_encoding
from ipyrlm.sources.repos.file_text import name_of
from ipyrlm.sources.repos.git.recognition import folder_at, is_bare
from ipyrlm.sources.repos.repo import Repo
from ipyrlm.sources.repos.shards import FileTexts, Shard
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.spec import LentHistory, read_spec

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.repos.globs import Glob
    from ipyrlm.sources.repos.history.history import History


class OpenedRepo(Repo):
    """All the files of a revision, as they were on opening or at the last `refresh`."""

    def __init__(
        self, location: object, rev: str | None, encoding: str | None, services: Services
    ) -> None:
        folder = folder_at(location, services.reporter)
        if folder is None:
            raise SourceError(
                f"A repository is one folder on this machine, and {one_line(repr(location), 200)} "
                "is not one. Check the path, or clone the repository first."
            )
        self._folder, self._rev, self._services = folder, rev, services
        # This refuses an unknown codec, and gives a known one its usual name.
        self._encoding = choose_encoding(b"    ", encoding, folder.name) if encoding else None
        self.refresh()

    def refresh(self) -> Repo:
        """Take in the edits, or the branch's commits, that were made since opening.

        Only the repository that `rlm_open` returned can be refreshed. Earlier views and parts keep
        their revision.
        """
        snapshot, notes = _take_snapshot(self._folder, self._rev, self._encoding, self._services)
        paths = sorted(snapshot.tree.versions if snapshot.tree else ())
        super().__init__(snapshot, paths, snapshot.name, notes)
        for stale in ("_card", "_graph", "_call_graph", "_symbols"):
            vars(self).pop(stale, None)
        return self

    def references(self, name: str, glob: "Glob" = None) -> "pl.DataFrame":
        from ipyrlm.sources.repos.syntax.names import with_server_uses

        spelled = super().references(name, glob)
        # A language server knows the files on disk, not those of a commit or a bundle.
        if self._rev is not None or not self._folder.is_dir():
            return spelled
        uses = self._services.find_uses(
            str(self._folder), lambda: self.symbols(name).select("file", "line", "name").rows()
        )
        if not uses:
            return spelled
        texts, outlines = self._snapshot.file_texts, self._snapshot.outlines
        paths = self._paths_to_search(glob)
        return self._own_rows(with_server_uses(spelled, uses, texts, outlines, paths))

    def _stamp_(self, path: str) -> str | None:
        return self._listed(path, "blob")

    def _encoding_(self, path: str) -> str | None:
        return self._listed(path, "encoding") if self._encoding else None

    def _listed(self, path: str, field: str) -> str | None:
        """A field of the `FileText` at this real path, if it is one of ours."""
        folder = self._folder.resolve()
        if not Path(path).is_relative_to(folder):
            return None
        name = Path(path).relative_to(folder).as_posix()
        return self._snapshot.file_texts.listing([name])[field].item() if self._has(name) else None

    def _follow_edits_(self) -> None:
        if self._rev is None:
            self.refresh()


def _take_snapshot(
    folder: Path, rev: str | None, encoding: str | None, services: Services
) -> tuple[Snapshot, list[str]]:
    """The snapshot, and notes for its card."""
    # These import dulwich, which a child seldom needs.
    from ipyrlm.sources.repos.bundle_tree import BundleTree
    from ipyrlm.sources.repos.git.object_store import Git
    from ipyrlm.sources.repos.git.trees import CommitTree, Tree, WorkingTree

    name, notes = name_of(os.fsencode(folder.name)), []
    rev = "HEAD" if rev is None and is_bare(folder) else rev
    tree: Tree
    if entered := enter(folder, services.reporter):
        if rev is not None:
            raise SourceError(f"Git's data is not read in a bundle. Unpack {name} to use rev.")
        tree, revision, label = BundleTree(folder, *entered, encoding), None, "files of a bundle"
    elif rev is None:
        try:
            tree = WorkingTree(folder, Git.around(folder), encoding)
        except SourceError:
            tree = WorkingTree(folder, None, encoding)
            notes.append("Its git data cannot be read from here, so it is read as a plain folder.")
        revision, label = None, "working tree" if tree.git else "a plain folder"
        label += f", on commit {tree.commit.id[:12].decode()}" if tree.commit else ""
    elif git := Git.around(folder):
        tree = CommitTree(folder, git, commit := git.resolve(rev), encoding)
        revision = commit.id.decode()
        label = f"commit {revision[:12]}"
    else:
        raise SourceError(
            f"{name} is not in a git repository, so it has no {rev!r}. Leave out rev."
        )
    if not tree.versions:
        where = f"at {rev}" if rev else "that are not ignored"
        raise SourceError(f"{name} is empty: it has no files {where}. Check the path and rev.")
    # Text and symbols are cached by a file's bytes, which each encoding reads differently.
    cache = Cache(folder_of(str(folder)), f"repo-{encoding}" if encoding else "repo")
    file_texts = FileTexts.of(tree, cache, services.reporter)
    snapshot = Snapshot(
        name, label, file_texts, services, tree=tree, cache=cache, revision=revision
    )
    return snapshot, notes


def unpacked(parcel: Parcel, services: Services) -> Source:
    spec = read_spec(parcel)
    file_texts = FileTexts(
        [Shard(first, Path(path)) for first, path in spec.shards], services.reporter
    )
    paths = sorted([*spec.files, *spec.skipped])
    snapshot = Snapshot(
        spec.card.title.removeprefix("some lines of "),
        spec.card.facts.get("revision", spec.revision),
        file_texts,
        services,
        revision=spec.revision,
        given_outlines=Path(spec.outlines),
        given_history=partial(_borrowed, spec.history, services) if spec.history else None,
        file_count=len(paths) if spec.has_every_file else None,
    )
    if spec.is_view:
        from ipyrlm.sources.repos import line_frames
        from ipyrlm.sources.repos.view import View

        runs = {path: own or [(1, line_frames.MAX_LINES)] for path, own in spec.files.items()}
        return View(snapshot, line_frames.read(file_texts, paths, runs))
    repo = Repo(snapshot, paths, spec.card.title, lends_history=bool(spec.history))
    repo._card = spec.card
    return repo


def _borrowed(lent: LentHistory, services: Services) -> "History":
    from ipyrlm.sources.repos.git.object_store import Git
    from ipyrlm.sources.repos.history.history import History

    git = Git(Path(lent.folder), lent.prefix, lent.objects)
    commit = git.resolve(lent.commit) if lent.commit else None
    return History(git, commit, lent.encoding, services.reporter)
