"""One revision, and all that a repository shares with its parts and views."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.source import Anchor, Services
from ipyrlm.sources.cache import Cache, digest
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.shards import FileTexts

if TYPE_CHECKING:
    from ipyrlm.sources.repos.git.trees import Tree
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
