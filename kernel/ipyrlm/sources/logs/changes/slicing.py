"""The slice that a shift is confined to, such as one upstream or one version."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ipyrlm.sources.logs.changes import windows
from ipyrlm.sources.logs.changes.attributes import ABSENT, Attribute
from ipyrlm.sources.logs.changes.shifts import Shift, size_of
from ipyrlm.sources.logs.changes.signals import Slice, can_slice

MAX_SLICES = 3
MAX_COVERAGE = 0.75
"""A value that most records have narrows nothing."""
MAX_EXCESS_ELSEWHERE = 0.15
MIN_PRECEDENTS = 10
"""A slice with fewer trials outside the shift came with it, as a new version does."""


def narrowed(shift: Shift, attributes: Sequence[Attribute]) -> tuple[Shift, list[Slice]]:
    """The shift within its slices, and the further slices that have no past to compare with."""
    newcomers: list[Slice] = []
    while len(shift.signal.slices) + len(newcomers) < MAX_SLICES:
        used = [each.attribute for each in (*shift.signal.slices, *newcomers)]
        slicers = [each for each in attributes if each not in used and _may_tell(each, shift)]
        found = [each for slicer in slicers for each in _confining(shift, slicer)]
        ranked = (each for _, each in sorted(found, key=lambda each: -each[0]))
        if not (best := next((each for each in ranked if _is_calm_elsewhere(shift, each)), None)):
            break
        signal = replace(shift.signal, slices=(*shift.signal.slices, best))
        within = Shift(signal, shift.start, shift.stop)
        if within.before.stop >= MIN_PRECEDENTS and within.size >= shift.size / 2:
            shift = within
        else:
            newcomers.append(best)
    return shift, newcomers


def _may_tell(slicer: Attribute, shift: Shift) -> bool:
    """The values in a message that is gone tell nothing of why."""
    return can_slice(slicer, shift.signal.attribute) and (shift.rises or not slicer.slot)


def _confining(shift: Shift, slicer: Attribute) -> Iterator[tuple[float, Slice]]:
    """The value that has nearly all of the shift, if any has, and the evidence for that."""
    codes = slicer.codes_of(shift.rows).astype(np.intp)
    codes[codes == ABSENT] = slicer.width - 1
    # Hits that vanished have no values, so a fall is taken as a rise in the rest of the time.
    cells = codes * 4 + (shift.inside == shift.has_more_hits) * 2 + shift.hits
    counts = np.bincount(cells, minlength=slicer.width * 4).reshape(-1, 2, 2)
    (usual_hits, hits), (usual_trials, trials) = counts[..., 1].T, counts.sum(axis=2).T
    usual = np.where(
        usual_trials >= MIN_PRECEDENTS, usual_hits / np.maximum(usual_trials, 1), min(shift.rates)
    )
    excess = hits - trials * usual
    code = int(excess[:-1].argmax())
    elsewhere = excess.sum() - excess[code]
    by_luck = 2 * np.sqrt(np.delete(trials * usual, code).sum())
    if elsewhere - by_luck > MAX_EXCESS_ELSEWHERE * excess.sum():
        return
    if excess[code] <= max(elsewhere, 0) or trials[code] > MAX_COVERAGE * trials.sum():
        return
    others = hits.sum() - hits[code], trials.sum() - trials[code]
    found = float(windows.evidence(hits[code], trials[code], *others))
    if found > windows.BY_LUCK:
        yield found, Slice(slicer, code)


def _is_calm_elsewhere(shift: Shift, within: Slice) -> bool:
    """When everything doubles, only what was large already crosses a number's bound."""
    if not shift.is_of_number:
        return True
    own, sizes = within.holds(shift.rows), []
    for chosen in (own, ~own):
        sides = shift.numbers[chosen & shift.inside], shift.numbers[chosen & ~shift.inside]
        if not all(map(len, sides)):
            return True
        values = [shift.quantile.of(side) for side in sides]
        sizes.append(size_of(*(values if shift.rises else values[::-1])))
    return sizes[1] < sizes[0] / 2
