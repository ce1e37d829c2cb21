"""One event shows in many signals. A story is the best of them, with the others named after it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ipyrlm.sources.logs.changes.attributes import SUMMARIES, Attribute
from ipyrlm.sources.logs.changes.shifts import Shift
from ipyrlm.sources.logs.changes.signals import Flags, Signal, Slice
from ipyrlm.sources.logs.changes.slicing import narrowed

MAX_STORIES = 20
MAX_ECHOES = 2
TEMPLATE_CHARS = 100
VALUE_CHARS = 60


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
        is_akin = other.signal.attribute is self.shift.signal.attribute
        return other.is_due_to(self.affected, is_akin=is_akin)

    @property
    def where(self) -> str:
        slices = [*self.shift.signal.slices, *self.newcomers]
        return " where " + " and ".join(_value(*each) for each in slices) if slices else ""

    @property
    def along_with(self) -> str:
        told = [each.attribute for each in (self.shift.signal, *self.shift.signal.slices)]
        told += [each.attribute for each in self.newcomers]
        phrases = []
        for echo in self.echoes:
            if echo.signal.attribute not in told and echo.signal.attribute.name not in SUMMARIES:
                told.append(echo.signal.attribute)
                phrases.append(headline(echo))
        return "; also " + ", ".join(phrases[:MAX_ECHOES]) if phrases else ""


def stories(scored: Iterable[tuple[float, Shift]], attributes: Sequence[Attribute]) -> list[Story]:
    """The best first."""
    told: list[Story] = []
    in_any = np.zeros(len(attributes[0].rows), np.bool_)
    for score, shift in sorted(scored, key=lambda each: -each[0]):
        if story := next((each for each in told if each.explains(shift)), None):
            if score >= story.score / 4:
                story.echoes.append(shift)
        elif len(told) < MAX_STORIES and not shift.is_due_to(in_any):
            affected = np.zeros_like(in_any)
            affected[shift.affected] = True
            in_any |= affected
            told.append(Story(score, affected, *narrowed(shift, attributes)))
    return told


def headline(shift: Shift) -> str:
    """Such as "status = 502 is new" or "latency_ms rose"."""
    if shift.is_of_number:
        verb = "rose" if shift.rises else "fell"
    elif shift.rises:
        verb = "rose" if shift.hits[shift.before].any() else "is new"
    else:
        verb = "fell" if shift.hits_in else "is gone"
    return f"{subject(shift.signal)} {verb}"


def subject(signal: Signal) -> str:
    attribute = signal.attribute
    if signal.test == "is":
        return _value(attribute, signal.code)
    return _filled(attribute.around, "number") if attribute.around else attribute.name


def _value(attribute: Attribute, code: int) -> str:
    if attribute.name == "template":
        return f'"{_cut(attribute.values[code], TEMPLATE_CHARS)}"'
    value = _cut(attribute.values[code], VALUE_CHARS)
    return _filled(attribute.around, value) if attribute.around else f"{attribute.name} = {value}"


def _filled(around: tuple[str, str], value: str) -> str:
    before, after = around
    half = TEMPLATE_CHARS // 2
    return f'"{_cut(before[::-1], half)[::-1]}«{value}»{_cut(after, half)}"'


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
