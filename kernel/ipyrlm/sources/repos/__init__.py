"""Repositories: the files of one commit or of a working tree, read without running git.

A `Tree` lists files and reads their bytes. A `Corpus` holds them as text, in cached shards.
`Repo` and `View` are selections from a corpus. This module imports none of them until asked.
"""

from ipyrlm.core.source import Parcel, Services, Source
from ipyrlm.sources.repos.git.recognition import is_repository

__all__ = ["is_repository", "open_repo", "unpack_repo"]


def open_repo(location: object, rev: str | None, services: Services) -> Source:
    from ipyrlm.sources.repos.opened_repo import OpenedRepo

    return OpenedRepo(location, rev, services)


def unpack_repo(parcel: Parcel, services: Services) -> Source:
    from ipyrlm.sources.repos.opened_repo import unpacked

    return unpacked(parcel, services)
