"""Write a made-up git repository. The dates are fixed, so a commit has the same id everywhere."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from dulwich import porcelain
from dulwich.index import commit_tree
from dulwich.objects import Blob, Commit
from dulwich.repo import Repo


class Change(NamedTuple):
    time: str
    author: str
    message: str
    edit: tuple[str, str, str] | None = None
    """A file, some of its text, and what that becomes."""
    tag: str = ""


def write(folder: str, first_files: Mapping[str, str], history: Sequence[Change]) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    files = {name: dedent(text).strip() + "\n" for name, text in first_files.items()}
    with Repo(folder) if Path(folder, ".git").exists() else Repo.init(folder) as repo:
        parents: list[bytes] = []
        for change in history:
            if change.edit:
                name, old, new = change.edit
                files[name] = files[name].replace(old, new)
            parents = [_commit(repo, files, change, parents)]
            if change.tag:
                repo.refs[f"refs/tags/{change.tag}".encode()] = parents[0]
        repo.refs[b"refs/heads/main"] = parents[0]
        repo.refs.set_symbolic_ref(b"HEAD", b"refs/heads/main")
        porcelain.reset(repo, "hard")


def _commit(repo: Repo, files: dict[str, str], change: Change, parents: list[bytes]) -> bytes:
    blobs = {name.encode(): Blob.from_string(text.encode()) for name, text in files.items()}
    for blob in blobs.values():
        repo.object_store.add_object(blob)
    commit = Commit()
    commit.tree = commit_tree(
        repo.object_store, [(name, blob.id, 0o100644) for name, blob in blobs.items()]
    )
    commit.parents = parents
    commit.author = commit.committer = change.author.encode()
    time = int(datetime.fromisoformat(f"{change.time}Z").timestamp())
    commit.author_time = commit.commit_time = time
    commit.author_timezone = commit.commit_timezone = 0
    commit.message = f"{change.message}\n".encode()
    repo.object_store.add_object(commit)
    return commit.id
