"""One revision, and all that a repository shares with its parts and views."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Anchor, Services
from ipyrlm.sources.cache import Cache, digest
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.shards import FileTexts

if TYPE_CHECKING:
    from ipyrlm.sources.repos.git.trees import Tree
    from ipyrlm.sources.repos.history.history import History
    from ipyrlm.sources.repos.syntax.outlines import Outlines


class Snapshot:
    def __init__(
        self,
        name: str,
        label: str,
        file_texts: FileTexts,
        services: Services,
        *,
        tree: "Tree | None" = None,
        cache: Cache | None = None,
        revision: str | None = None,
        given_outlines: Path | None = None,
        given_history: "Callable[[], History] | None" = None,
        file_count: int | None = None,
    ) -> None:
        self.name = name
        self.label = label
        """The revision, in words for a card."""
        self.file_texts = file_texts
        self.services = services
        self.tree = tree
        """None in a child agent, which has only the text that it was given."""
        self._cache = cache
        self._revision = revision
        self._given_outlines = given_outlines
        self._given_history = given_history
        self.file_count = len(tree.versions) if tree else file_count
        """In the whole revision. It is None in a child agent that has only some of the files."""

    @property
    def has_history(self) -> bool:
        return bool(self.tree.git if self.tree else self._given_history)

    @cached_property
    def history(self) -> "History":
        from ipyrlm.sources.repos.history.history import History

        if self._given_history:
            return self._given_history()
        if (tree := self.tree) is None:
            raise SourceError(
                "These files were handed over without their history. The parent can hand over "
                "repo.with_history(), or a part of that."
            )
        if tree.git is None:
            raise SourceError(f"{self.name} was read as a plain folder, with no git history.")
        return History(tree.git, tree.commit, tree.encoding, self.services.reporter)

    def holding(self, document: str, lines: Sequence[str]) -> "Snapshot":
        """This revision with only one document, which is none of its files."""
        text = "".join(f"{line}\n" for line in lines)
        file = FileText(document, digest(text), len(text.encode(errors="replace")), text)
        other = copy(self)
        other.revision, other.file_count = self.revision, None
        other.file_texts = FileTexts.holding(file, self.services.reporter)
        return other

    @cached_property
    def revision(self) -> str:
        """The commit's id or, for a working tree, a digest of every file's path and content."""
        if self._revision:
            return self._revision
        listing = self.file_texts.listing(sorted(self.tree.versions if self.tree else ()))
        return "tree-" + digest(listing.select("file", "blob").rows())

    @cached_property
    def outlines(self) -> "Outlines":
        from ipyrlm.sources.repos.syntax.outlines import Outlines

        return Outlines(self.file_texts, self._cache, self._given_outlines)

    def anchor(self) -> Anchor | None:
        if self.tree is None:
            return None
        options: dict[str, str | int] = {"rev": self._revision} if self._revision else {}
        if self.tree.encoding:
            options["encoding"] = self.tree.encoding
        return Anchor(
            kind="repo", revision=self.revision, root=str(self.tree.folder), options=options
        )

    def read_sample(self, paths: Sequence[str]) -> Iterable[FileText]:
        """Read a few scattered files, without building the whole shard that each one is in."""
        return map(self.tree.read, paths) if self.tree else self.file_texts.documents(paths)
