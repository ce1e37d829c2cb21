"""The three ways that a source comes to be: opened, wrapped around a value, or unpacked."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Parcel, Services, Source
from ipyrlm.sources.repos import is_repository, open_repo, unpack_repo
from ipyrlm.sources.text import Text, open_text, unpack_text

if TYPE_CHECKING:
    from ipyrlm.sources.locations import Location


def open_source(
    location: "Location | Sequence[Location]",
    services: Services,
    *,
    kind: str | None = None,
    rev: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    tz: str | None = None,
    year: int | None = None,
) -> Source:
    from ipyrlm.sources.locations import find
    from ipyrlm.sources.logs.io.file import Options
    from ipyrlm.sources.logs.opened_log import OpenedLog
    from ipyrlm.sources.table import is_parquet, open_table

    if rev is not None and kind not in (None, "repo"):
        raise SourceError(f"rev pins a repository, and this was asked for as a {kind}.")
    reads_as_log = format or encoding or tz or year
    if (
        kind == "repo"
        or rev is not None
        or (not (kind or reads_as_log) and is_repository(location))
    ):
        return open_repo(location, rev, services)
    found = find(location)
    match kind or ("table" if is_parquet(found) else "log"):
        case "log":
            return OpenedLog(found, Options(format, encoding, tz, year), services)
        case "table":
            return open_table(found, services)
        case "text":
            return open_text(found, encoding)
    raise SourceError(f"kind must be 'log', 'repo', 'text' or 'table', not {kind!r}.")


def addresses_in(location: object) -> list[str]:
    """The URLs that opening this would reach."""
    from ipyrlm.sources.locations import as_typed
    from ipyrlm.sources.origin import is_url

    return list(filter(is_url, as_typed(location)))


def as_source(value: object, services: Services) -> Source | None:
    """A source for a variable that can be a question's context; None for any other."""
    if isinstance(value, Source):
        return value
    if isinstance(value, str):
        return Text(value)
    for library in ("pandas", "polars"):
        # A frame of a library that nobody has imported cannot exist.
        if isinstance(value, getattr(sys.modules.get(library), "DataFrame", ())):
            from ipyrlm.sources.table import Table

            return Table(value, f"{library} DataFrame")
    return None


def unpack(parcel: Parcel, services: Services) -> object:
    """What `_pack_` was called on, as the value that a child's code should see."""
    match parcel.kind:
        case "text":
            return unpack_text(parcel)
        case "log":
            from ipyrlm.sources.logs.opened_log import unpack_log

            return unpack_log(parcel, services)
        case "table":
            from ipyrlm.sources.table import unpack_table

            return unpack_table(parcel)
        case "repo":
            return unpack_repo(parcel, services)
