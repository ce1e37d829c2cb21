"""The list of a bundle's files, which is kept in the cache beside them."""

from msgspec import Struct

CONTENTS = "contents.json"
FORMAT = 1
"""Increase this whenever the same bundle would give another entry, to retire cached ones."""


class Member(Struct, frozen=True):
    name: str
    """Its path in the bundle. A bundle within that one is a folder in the path."""
    stored_as: str = ""
    size: int = 0
    modified: float = 0
    compressed: bool = False
    skipped: str | None = None
    """Why it was not unpacked."""


class Contents(Struct, frozen=True):
    members: list[Member]
    compressed_bytes: int
    """The size of all the members that are compressed files themselves."""
