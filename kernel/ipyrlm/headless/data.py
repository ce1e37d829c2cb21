"""What a driven kernel is to hold: files that it opens, and the caller's own values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from ipyrlm.core.source import Anchor, Parcel
from ipyrlm.headless.opening_cell import is_url, locate, openings
from ipyrlm.headless.revisions import pinned
from ipyrlm.sources import cache_paths
from ipyrlm.sources.kind import rlm_open_call_for
from ipyrlm.sources.repos.git.recognition import paths_to_grant


@dataclass
class Data:
    names: list[str] = field(default_factory=list)
    """Its variables, in order. The first is `context`."""
    calls: dict[str, str] = field(default_factory=dict)
    """The call that opens each variable that is a whole source."""
    parcels: dict[str, Parcel] = field(default_factory=dict)
    """Each variable that is a view or a frame of the caller's."""
    locations: dict[str, bool] = field(default_factory=dict)
    """Each path or URL that is read, and whether at a commit."""

    @classmethod
    def at(cls, paths: Sequence[str], revs: Sequence[str], kind: str | None) -> Self:
        locations = locate(paths)
        commits = pinned(locations, revs, kind)
        calls = openings(locations, commits, kind)
        return cls([*calls], calls, {}, {location: location in commits for location in locations})

    @classmethod
    def whole(cls, name: str, anchor: Anchor) -> Self:
        return cls([name], {name: rlm_open_call_for(anchor)}, {}, _locations_of(anchor))

    @classmethod
    def packed(cls, name: str, parcel: Parcel) -> Self:
        return cls([name], {}, {name: parcel}, _locations_of(parcel.anchor))

    def add(self, other: "Data", names: Mapping[str, str] = {}) -> None:
        """`names` renames its variables. A name that is taken gets a number."""
        for old in other.names:
            wanted = names.get(old, old)
            numbered = (f"{wanted}_{number}" for number in range(2, len(self.names) + 2))
            name = next(name for name in (wanted, *numbered) if name not in self.names)
            self.names.append(name)
            if old in other.calls:
                self.calls[name] = other.calls[old]
            else:
                self.parcels[name] = other.parcels[old]
        for location, at_a_commit in other.locations.items():
            self.locations[location] = at_a_commit or self.locations.get(location, False)

    @property
    def opening_cell(self) -> str:
        return "\n".join(f"{name} = {call}" for name, call in self.calls.items())

    @property
    def titles(self) -> list[str]:
        files = [Path(urlsplit(at).path if is_url(at) else at).name for at in self.locations]
        return files + [name for name, parcel in self.parcels.items() if not parcel.anchor]

    def grants(self) -> list[str]:
        """All that a confined kernel must be allowed to read."""
        paths = cache_paths(self.locations)
        for location, at_a_commit in self.locations.items():
            paths += paths_to_grant(Path(location), at_a_commit=at_a_commit)
        copies = (p for parcel in self.parcels.values() if not parcel.anchor for p in parcel.paths)
        return [*self.locations, *map(str, paths), *copies]


def _locations_of(anchor: Anchor | None) -> dict[str, bool]:
    return dict.fromkeys(anchor.places, "rev" in anchor.options) if anchor else {}
