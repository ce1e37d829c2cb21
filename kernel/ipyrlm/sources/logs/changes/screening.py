"""Choosing the signals that are worth a close look, from every value within every slice.

There may be 100,000 of those, so they are only counted in a few periods, all at once.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ipyrlm.sources.logs.changes import windows
from ipyrlm.sources.logs.changes.attributes import ABSENT, Attribute
from ipyrlm.sources.logs.changes.signals import Signal, Slice, can_slice

MAX_SIGNALS = 400
SLICES_FOR_EACH = 2
LEAST_EVIDENCE = 4.0
SLICE_PENALTY = 6.0
"""Of some hundreds of slices, the best has about this much more evidence by luck alone."""
_ENOUGH = 200.0
"""Past this much evidence, the size of a change says more."""


def promising(
    attributes: Sequence[Attribute], slicers: Sequence[Attribute], periods: NDArray[np.intp]
) -> list[Signal]:
    """`periods` has each record's, counted from 0. The first is in no window."""
    spans = _spans(int(periods.max(initial=0)) + 1)
    found: list[tuple[float, Signal]] = []
    for attribute in attributes:
        own = periods[attribute.rows]
        whole = list(_scored(attribute, None, own, spans))
        sliced = [
            each
            for slicer in slicers
            if can_slice(slicer, attribute) and _are_together(slicer, attribute)
            for each in _scored(attribute, slicer, own, spans)
        ]
        found += _best(whole, 1) + _best(sliced, SLICES_FOR_EACH)
    found.sort(key=lambda each: -each[0])
    return [signal for _, signal in found[:MAX_SIGNALS]]


def _are_together(slicer: Attribute, attribute: Attribute) -> bool:
    """Hundreds of slots may each be in a few records, so they slice only their own message."""
    templates = [each.slot and each.slot.template for each in (slicer, attribute)]
    return not slicer.slot or templates[0] == templates[1]


def _best(scored: list[tuple[float, Signal]], most: int) -> list[tuple[float, Signal]]:
    """The best for each value; for a number, twice as many for each direction."""
    groups: dict[object, list[tuple[float, Signal]]] = {}
    for score, signal in sorted(scored, key=lambda each: -each[0]):
        is_value = signal.test == "is"
        group = groups.setdefault(signal.code if is_value else signal.test, [])
        if len(group) < most * (1 if is_value else 3):
            group.append((score, signal))
    return [each for group in groups.values() for each in group]


def _spans(periods: int) -> NDArray[np.float32]:
    """A column for each of some windows, with a 1 for each period in it."""
    lengths = (1, 2, 4, 8, 15, periods)
    edges = {(a, min(a + length, periods)) for a in range(1, periods) for length in lengths}
    at = np.arange(periods)
    spans = [(a <= at) & (at < b) for a, b in sorted(edges)]
    return np.array(spans, np.float32).reshape(-1, periods).T


def _scored(
    attribute: Attribute, slicer: Attribute | None, periods: NDArray[np.intp], spans: Any
) -> Iterator[tuple[float, Signal]]:
    cells = attribute.codes.astype(np.intp) * len(spans) + periods
    size, slices = attribute.width * len(spans), 1
    if slicer is not None:
        codes, slices = slicer.codes_of(attribute.rows), slicer.width
        if codes.min() == codes.max():
            return
        cells = (cells + codes.astype(np.intp) * size)[codes != ABSENT]
    counts = np.bincount(cells, minlength=slices * size).astype(np.float32)
    counts = counts.reshape(slices, attribute.width, -1)[: slices - (slicer is not None)]
    trials = counts.sum(axis=1)
    # A number's hits are those above each bound. A category's last code is all its rare values.
    hits = counts[:, :-1] if attribute.values else trials[:, None] - counts.cumsum(axis=1)[:, :-1]
    totals = hits.sum(axis=2)
    within, code = np.nonzero((totals > 0) & (totals < trials.sum(axis=1)[:, None]))
    if not len(code) or not spans.size:
        return
    found, rises, sizes = _in_best_window(hits[within, code], trials[within], spans)
    found -= SLICE_PENALTY * (slicer is not None)
    for at in np.flatnonzero(found >= LEAST_EVIDENCE):
        test: Literal["is", "above", "below"] = "above" if rises[at] else "below"
        inside = (Slice(slicer, int(within[at])),) if slicer else ()
        signal = Signal(attribute, int(code[at]), "is" if attribute.values else test, inside)
        worth = min(found[at], _ENOUGH) + np.log(found[at])
        yield float(worth * (sizes[at] if attribute.values else 1)), signal


def _in_best_window(hits: Any, trials: Any, spans: Any) -> tuple[Any, Any, Any]:
    """For each row of counts: the evidence, whether the rate rose, and by what share it moved."""
    all_hits, all_trials = hits.sum(axis=1), trials.sum(axis=1)
    own_hits, own_trials = hits @ spans, trials @ spans
    # The window is chosen by a z-score, which needs no logarithms.
    excess = own_hits - own_trials * (all_hits / all_trials)[:, None]
    best = (excess**2 / (own_trials * (all_trials[:, None] - own_trials) + 1)).argmax(axis=1)
    at = np.arange(len(hits)), best
    inside = own_hits[at].astype(np.float64), own_trials[at].astype(np.float64)
    outside = all_hits - inside[0], all_trials - inside[1]
    rates = [hit / np.maximum(trial, 1) for hit, trial in (inside, outside)]
    sizes = 1 - np.minimum(*rates) / np.maximum(*rates)
    return windows.evidence(*inside, *outside), excess[at] > 0, sizes
