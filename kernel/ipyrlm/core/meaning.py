"""What the verbs about meaning ask of the harness. Each request's docstring names its reply.

A source chooses the texts, and turns the reply into a view or a frame. The harness words the
prompts, makes the calls and runs the embedding model, all under one budget.
"""

from typing import ClassVar

from msgspec import Struct


class VerbRequest(Struct, frozen=True, kw_only=True, tag=True):
    verb: ClassVar[str]
    """The method that sends it."""

    question: str
    """The user's question or description."""
    caveat: str = ""
    """A sentence for the answer, if some of the texts stand for others that they only resemble."""


class Classify(VerbRequest, frozen=True, kw_only=True):
    labels: list[str]
    examples: dict[str, str]
    """Texts whose labels the user has given."""


class Label(Classify, frozen=True, kw_only=True):
    """Returns `Labelled`."""

    verb = "label"
    texts: list[str]
    """All different. A budget that runs out has covered the first."""
    sample: int | None
    """How many of the first texts the model labels. A classifier labels the rest."""
    commonest: int = 0
    """With `sample`, the texts after this many are in random order."""
    families: list[int] = []
    """For each text. If the limits require it, the first of a family may stand for the others."""


class Labelled(Struct, frozen=True):
    labels: list[str | None]
    """For each text, and None where a call failed."""
    problem: str
    """Why any is None."""


class Stratum(Struct, frozen=True):
    """Some records in random order, out of `size`."""

    size: int
    texts: list[str]
    sample: int
    """How many of the first texts the model labels."""


class Estimate(Classify, frozen=True, kw_only=True):
    """Returns `Estimated`."""

    verb = "estimate"
    strata: list[Stratum]


class Interval(Struct, frozen=True):
    count: float
    low: float
    high: float


class Estimated(Struct, frozen=True):
    intervals: list[list[Interval]]
    """For each stratum and each label."""
    labelled: dict[str, str]
    """What the model made of each text of the sample."""
    problem: str
    """Why some of the sample has no label, if so."""
    caveat: str
    """What an answer that rests on these counts says about them."""
