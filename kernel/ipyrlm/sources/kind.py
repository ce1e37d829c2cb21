"""What a kind of source must do: be opened, cross to a child, and be read again for a citation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter
from ipyrlm.core.source import Anchor, Parcel, Services, Source

if TYPE_CHECKING:
    from ipyrlm.sources.lineset import LineSet
    from ipyrlm.sources.locations import Found, Location

_MOST_BYTES_IN_CODE = 100_000

LinesHeld = Mapping[str, "LineSet | None"]
"""By document. None stands for the whole document."""
KeepCopy = Callable[[Path], Path]
"""Copies a parcel's file to where it outlasts the run, and returns the copy's path."""


@dataclass(frozen=True)
class OpenRequest:
    """The arguments of `rlm_open`, but for the kind."""

    location: "Location | Sequence[Location]"
    rev: str | None = None
    format: str | None = None
    encoding: str | None = None
    tz: str | None = None
    year: int | None = None
    dayfirst: bool | None = None
    reporter: Reporter | None = None
    """For the progress of unpacking a bundle."""

    @property
    def log_options(self) -> list[str]:
        """The names of the options given that only a log takes."""
        given = {"format": self.format, "tz": self.tz, "year": self.year, "dayfirst": self.dayfirst}
        return [name for name, value in given.items() if value not in (None, "")]

    @property
    def has_reading_options(self) -> bool:
        return bool(self.log_options or self.encoding)

    @cached_property
    def found(self) -> "Found":
        from ipyrlm.sources.locations import find

        return find(self.location, self.reporter)

    @cached_property
    def found_as_stored(self) -> "Found":
        from ipyrlm.sources.locations import find_as_stored

        return find_as_stored(self.location)


class Kind(ABC):
    """`lines_in`, `code_for` and `reopen` run in the harness, on what a model's cell sent."""

    def recognises(self, request: OpenRequest) -> bool:
        """Whether to open this when the user names no kind."""
        return False

    @abstractmethod
    def open(self, request: OpenRequest, services: Services) -> Source: ...

    @abstractmethod
    def unpack(self, parcel: Parcel, services: Services) -> object:
        """The reverse of `Source._pack_`: the value that a child's code sees."""

    @abstractmethod
    def code_for(
        self, name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: KeepCopy
    ) -> str | None:
        """Code that assigns the parcel's content to `name`, for a child's exported notebook.

        None if the content cannot be found again.
        """

    def lines_in(self, parcel: Parcel) -> LinesHeld:
        """The lines that a child with this parcel may cite."""
        return {}

    def select(self, whole: Any, parcel: Parcel) -> Source:
        """What the parcel holds, as a part of the source that it was packed from."""
        assert isinstance(whole, Source)
        return whole

    def reopen(self, anchor: Anchor, document: str) -> Source:
        """A source that holds the document as it now is, to check a citation against."""
        raise SourceError("This has no lines to cite.")


def rlm_open_call(location: object, /, **options: object) -> str:
    keywords = (f", {name}={value!r}" for name, value in options.items() if name.isidentifier())
    return f"rlm_open({location!r}{''.join(keywords)})"


def rlm_open_arguments(anchor: Anchor) -> tuple[str | list[str], dict[str, Any]]:
    """The location and the keywords that open an anchor's whole source."""
    first, *others = dict.fromkeys(anchor.places)  # A plug-in's documents share one file.
    return [first, *others] if others else first, {"kind": anchor.kind, **anchor.options}


def rlm_open_call_for(anchor: Anchor) -> str:
    location, options = rlm_open_arguments(anchor)
    return rlm_open_call(location, **options)


def only_file(parcel: Parcel) -> Path | None:
    """From `paths` and never from `spec`, since only those are checked against the grants."""
    paths = list(map(Path, parcel.paths))
    return paths[0] if len(paths) == 1 and paths[0].is_file() else None


def small_content(parcel: Parcel) -> bytes | None:
    """The bytes of the parcel's only file, if they are few enough to write into a cell."""
    path = only_file(parcel)
    return path.read_bytes() if path and path.stat().st_size <= _MOST_BYTES_IN_CODE else None
