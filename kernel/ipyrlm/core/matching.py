"""What `about` and `values` ask of the harness."""

import re

from msgspec import Struct

from ipyrlm.core.meaning import VerbRequest

COMPARISON = re.compile(
    r"(?:\b(?:than|over|under|above|below|between|least|most|exceed\w*)|[<>]=?) *\W?\d[\d.,]*"
    r"(?: and \d[\d.,]*)?",
    re.IGNORECASE,
)
"""A description with this asks about a number's size, which no example of a template can settle."""

ANY_OUTCOME = ", whatever the outcome"
"""After a description, this asks for the event's failures too."""


class Candidate(Struct, frozen=True, omit_defaults=True):
    """Some records that are chosen or passed over together."""

    text: str
    """The text of one."""
    template: str = ""
    """What they share, unless that is the whole text."""
    others: tuple[str, ...] = ()
    """The texts of a few more, if their words vary."""


class Match(VerbRequest, frozen=True, kw_only=True):
    """Returns `Matched`."""

    verb = "about"
    candidates: list[Candidate]
    """The commonest first."""
    counts: tuple[int, ...] = ()
    """How many records each stands for, in a log."""
    left_out: str = ""
    """A sentence about any records that are in no candidate."""


class Matched(Struct, frozen=True):
    chosen: list[tuple[int, str]]
    """A candidate's position, and a regular expression for its records that fit. "" is all."""
    read: int
    """How many candidates the model judged. It is 0 if their words settled it."""
    caveats: list[str]


class Example(Struct, frozen=True):
    text: str
    choices: list[str]
    """The values in the text, all different."""


class PointAtValue(VerbRequest, frozen=True, kw_only=True):
    """Returns `Pointed`."""

    verb = "values"
    examples: list[Example]
    """One for each template, the commonest first."""
    names: list[list[str]]
    """For each example and each of its choices, the words beside it, such as its key or unit."""
    templates: int
    """How many templates there are, which may be more."""


class Pointed(Struct, frozen=True):
    choices: list[tuple[int, str | None]]
    """The position of each example that the model read, and its choice or else None."""
    problem: str
    """Why some were not read, or why the choice is in doubt."""
