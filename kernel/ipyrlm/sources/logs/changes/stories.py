"""One event shows in many signals. A story is the best of them, with the others named after it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ipyrlm.sources.logs.changes.attributes import SUMMARIES, Attribute
from ipyrlm.sources.logs.changes.phrasing import headline
from ipyrlm.sources.logs.changes.shifts import Shift
from ipyrlm.sources.logs.changes.signals import Flags, Slice
from ipyrlm.sources.logs.changes.slicing import narrowed

MAX_STORIES = 20
MAX_ECHOES = 2


@dataclass
class Story:
    score: float
    affected: Flags
    """For each of the records."""
    shift: Shift
    """Within the slices that it is confined to."""
    newcomers: list[Slice]
    echoes: list[Shift] = field(default_factory=list)

    def explains(self, other: Shift) -> bool:
        own, signal = self.shift, other.signal
        is_akin = signal.attribute is own.signal.attribute
        if min(own.stop, other.stop) > max(own.start, other.start):
            # A number's other bounds shift with it.
            if is_akin and own.is_of_number and own.rises == other.rises:
                return bool(np.isin(other.affected, own.rows).mean() > 0.5)
            # If checkouts fail, then fewer of the requests that succeed are checkouts.
            is_slice = Slice(signal.attribute, signal.code) in self.slices
            if is_slice and any(each.attribute is own.signal.attribute for each in signal.slices):
                return True
        return other.is_due_to(self.affected, is_akin=is_akin)

    @property
    def slices(self) -> list[Slice]:
        return [*self.shift.signal.slices, *self.newcomers]

    @property
    def along_with(self) -> str:
        told = [self.shift.signal.attribute, *(each.attribute for each in self.slices)]
        phrases = []
        for echo in self.echoes:
            if (attribute := echo.signal.attribute) not in told and attribute.name not in SUMMARIES:
                told.append(attribute)
                phrases.append(headline(echo))
        return "; also " + ", ".join(phrases[:MAX_ECHOES]) if phrases else ""


def stories(scored: Iterable[tuple[float, Shift]], attributes: Sequence[Attribute]) -> list[Story]:
    """The best first."""
    told: list[Story] = []
    in_any = np.zeros(len(attributes[0].rows), np.bool_)
    for score, shift in sorted(scored, key=lambda each: -each[0]):
        if story := next((each for each in told if each.explains(shift)), None):
            if score >= story.score / 4 and not shift.signal.slices:
                story.echoes.append(shift)
        elif len(told) < MAX_STORIES and not shift.is_due_to(in_any):
            affected = np.zeros_like(in_any)
            affected[shift.affected] = True
            in_any |= affected
            told.append(Story(score, affected, *narrowed(shift, attributes)))
    return told
