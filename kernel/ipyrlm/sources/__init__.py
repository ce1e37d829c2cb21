"""Data that stays in variables. A source is opened, wrapped around a value, or unpacked in a child.

Each kind of source is a `Kind` in the registry. Polars, DuckDB and numpy are imported only by the
work that needs them, because many small processes import this package to read a string.
"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import PLAIN_VALUE, Parcel, Services, Source
from ipyrlm.sources.cache import cache_paths as cache_paths
from ipyrlm.sources.cache import digest
from ipyrlm.sources.kind import LinesHeld, OpenRequest, small_content
from ipyrlm.sources.registry import kind_named, recognise
from ipyrlm.sources.strings import Text

if TYPE_CHECKING:
    from ipyrlm.sources.locations import Location


def open_source(
    location: "Location | Sequence[Location]",
    services: Services,
    *,
    kind: str | None = None,
    **options: Any,
) -> Source:
    """`options` are the other keywords of `rlm_open`."""
    request = OpenRequest(location, **options, reporter=services.reporter)
    if request.rev is not None and kind not in (None, "repo"):
        raise SourceError(f"rev pins a repository, and this was asked for as a {kind}.")
    kind = str(kind or recognise(request, services.reporter))
    if kind in ("log", "table", "text") and not request.encoding:
        from ipyrlm.sources.unread_formats import refuse_unread_formats

        refuse_unread_formats(request.found)
    source = kind_named(kind).open(request, services)
    if kind != "log" and request.log_options:
        names = " and ".join(f"{name}=" for name in request.log_options)
        services.reporter.say(f"This is a {kind}, so {names} had no effect. That is for a log.")
    return source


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
            from ipyrlm.sources.tables.frame_rows import FrameRows
            from ipyrlm.sources.tables.table import Table

            return Table(FrameRows(value), services)
    return None


def unpack(parcel: Parcel, services: Services) -> object:
    """The value that a child's code sees."""
    if parcel.kind == PLAIN_VALUE:
        return parcel.spec.get("value")
    source: Any = kind_named(parcel.kind).unpack(parcel, services)
    return source._sorted_as(parcel.spec["by_time"]) if "by_time" in parcel.spec else source


def lines_in(parcel: Parcel) -> LinesHeld:
    """The lines that a child with this parcel may cite."""
    return {} if parcel.kind == PLAIN_VALUE else kind_named(parcel.kind).lines_in(parcel)


def identity(parcel: Parcel) -> object:
    """What two parcels of the same data share, although each packing writes to new paths."""
    if parcel.kind == PLAIN_VALUE:
        return parcel.spec.get("value")
    if lines := lines_in(parcel):
        held = [(name, None if own is None else own.fingerprint) for name, own in lines.items()]
        lent = [history["commit"]] if (history := parcel.spec.get("history")) else []
        return digest(parcel.spec.get("revision"), held, *parcel.spec.keys() & {"by_time"}, *lent)
    return digest(small_content(parcel) or parcel.paths)
