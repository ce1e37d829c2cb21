"""What `summarise` asks of the harness."""

from typing import Annotated

from msgspec import Meta, Struct

from ipyrlm.core.meaning import VerbRequest
from ipyrlm.core.source import Anchor


class Passage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A record that stands for all that are like it, or a run of code.

    A model reads nothing but a part of `lines`, and a citation is checked against the hash of those
    same lines. So a cell that makes up a passage gets only a bad reference.
    """

    file: str
    line: int
    """The number of the first."""
    lines: list[str]
    start: Annotated[int, Meta(ge=0)] = 0
    length: int
    """Which characters of the joined lines are to be read: all, or one column's value."""
    count: int
    """How many records it stands for."""
    level: str | None = None
    first_seen: str | None = None
    last_seen: str | None = None


class Summarise(VerbRequest, frozen=True, kw_only=True):
    """Returns an `Answer`."""

    verb = "summarise"
    passages: list[Passage]
    """What matters most comes first, since a budget that runs out has covered the first."""
    records: int
    """How many the view has with any text. If the passages stand for fewer, the rest were cut."""
    is_code: bool
    """Then a record is a line, and a passage holds all the lines that it counts."""
    anchor: Anchor | None
