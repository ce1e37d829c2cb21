"""Repositories: the files of one commit or of a working tree, read without running git.

A `Tree` lists files and reads their bytes. A `Corpus` holds them as text, in cached shards.
`Repo` and `View` are selections from a corpus. This module imports none of them until asked.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ipyrlm.core.source import Parcel, Services, Source
from ipyrlm.sources.repos.recognition import is_repository

if TYPE_CHECKING:
    from ipyrlm.sources.logs.lineset import LineSet

__all__ = ["is_repository", "open_repo", "scope_of_repo", "unpack_repo"]


def open_repo(location: object, rev: str | None, services: Services) -> Source:
    from ipyrlm.sources.repos.opening import OpenedRepo

    return OpenedRepo(location, rev, services)


def unpack_repo(parcel: Parcel, services: Services) -> Source:
    from ipyrlm.sources.repos.opening import unpacked

    return unpacked(parcel, services)


def scope_of_repo(parcel: Parcel) -> "Mapping[str, LineSet | None]":
    """The lines of each document that a parcel holds, with None for a whole file. No I/O."""
    from ipyrlm.sources.repos.spec import read_spec

    return read_spec(parcel).scope()
