"""The files of a bundle, or of one folder in it, as a repository's."""

import os
from pathlib import Path

from ipyrlm.sources.bundles.bundle import Bundle, copy_of
from ipyrlm.sources.bundles.contents import Member
from ipyrlm.sources.cache import digest
from ipyrlm.sources.repos import file_text
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.git.recognition import INSTALLED
from ipyrlm.sources.repos.git.trees import Tree


class BundleTree(Tree):
    """Its root is the deepest folder that holds every file, such as the shop-1.2 of a release."""

    git = commit = None

    def __init__(self, folder: Path, bundle: Bundle, inside: str, encoding: str | None) -> None:
        members = bundle.under(inside)
        root = os.path.commonprefix([m.name.split("/")[:-1] for m in members])  # noqa: RUF071
        self.folder = folder.joinpath(*root[len(Path(inside).parts) :])
        self.encoding, self._bundle = encoding, bundle
        self._members = {}
        for member in members:
            *folders, name = member.name.split("/")[len(root) :]
            if installed := next((f for f in folders if f in INSTALLED), None):
                name = "/".join(folders[: folders.index(installed) + 1])
                self._members[name] = Member(name, skipped="installed or generated")
            elif ".git" not in (*folders, name):
                self._members["/".join([*folders, name])] = member
        self.versions = dict.fromkeys(self._members, bundle.revision)

    def read(self, path: str) -> FileText:
        member = self._members[path]
        if member.skipped:
            return FileText(path, "", 0, skipped=member.skipped)
        if member.size > file_text.size_limit(path):
            return file_text.too_large(path, f"{member.size} {member.modified}", member.size)
        data = copy_of(str(self.folder / path), self._bundle.revision).read_bytes()
        return file_text.decode(path, digest(data), data, self.encoding)
