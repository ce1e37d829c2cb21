"""When a signal shifted, and how likely that is to be what an engineer is looking for.

A score is the evidence, scaled down if the shift is small, gradual or harmless.
"""

import numpy as np
from numpy.typing import NDArray

from ipyrlm.sources.logs.changes import windows
from ipyrlm.sources.logs.changes.chronology import Chronology
from ipyrlm.sources.logs.changes.concern import concern, trouble_in
from ipyrlm.sources.logs.changes.screening import SLICE_PENALTY
from ipyrlm.sources.logs.changes.shifts import Shift, size_of_rates
from ipyrlm.sources.logs.changes.signals import Signal


def scored(
    signal: Signal, time: Chronology, trouble: NDArray[np.float64], least: float
) -> tuple[float, Shift] | None:
    """The signal's likeliest shift, if it scores at least so much."""
    rows, hits = signal.trials()
    counts = shares = time.counts(rows[hits]), time.counts(rows)
    window, evidence = _likeliest(signal, counts, time)
    if signal.attribute.name == "template":
        # A heartbeat is steady by the clock, and not as a share of the traffic.
        by_clock = counts[0], np.where(counts[1] > 0, windows.MOMENTS, 0.0)
        if (other := _likeliest(signal, by_clock, time))[1] > evidence:
            counts, (window, evidence) = by_clock, other
    evidence -= windows.BY_LUCK / 2 + SLICE_PENALTY * len(signal.slices)
    if evidence < least:
        return None
    shift = Shift(signal, *_edges(signal, window, time, shares))
    if not shift.trials_in or not shift.before.stop:
        return None
    # One burst of errors is an incident. One burst of anything else is a job that ran.
    lasting = windows.persistence(*counts, window) + 3 * trouble_in(shift, trouble) * np.log1p(
        evidence
    )
    score = sureness(evidence, lasting) * concern(shift, trouble)
    if score < least:
        return None
    score *= min(shift.size, _size_in_time(shift, time)) ** (1 if shift.is_of_number else 2)
    if score < least:
        return None
    score *= _suddenness(shift) ** 2
    return (score, shift) if score >= least else None


def sureness(evidence: float, lasting: float) -> float:
    """Mostly the lesser of the two."""
    return float(evidence * lasting / (evidence + lasting)) if min(evidence, lasting) > 0 else 0.0


def _likeliest(
    signal: Signal, counts: tuple[windows.Counts, windows.Counts], time: Chronology
) -> tuple[windows.Window, float]:
    window = windows.likeliest(*counts, time.earliest, rising=signal.test != "is")
    return window, window.evidence / windows.restlessness(*counts, window)


def _edges(
    signal: Signal,
    window: windows.Window,
    time: Chronology,
    counts: tuple[windows.Counts, windows.Counts],
) -> tuple[int, int]:
    """The window's first record and the one after its last, found within a bucket either way."""
    rows, hits = signal.trials()
    inside = np.zeros(time.count, np.bool_)
    inside[window.start : window.stop] = True
    rates = windows.rate(*counts, inside), windows.rate(*counts, ~inside)
    near = np.searchsorted(rows, [time.first_of(window.start - 1), time.first_of(window.stop + 1)])
    first, last = windows.likeliest_run(windows.leaning(hits[slice(*near)], 1, *rates)) + near[0]
    ends = np.append(rows, len(time.seconds))
    return int(ends[first]), int(ends[-1 if window.stop == time.count else last])


def _size_in_time(shift: Shift, time: Chronology) -> float:
    """A steady heartbeat's share of the records moves with the traffic. Its rate does not."""
    if shift.is_of_number:
        return 1.0
    during = time.minutes(shift.start, shift.stop)
    rest = max(time.span / 60 - during, 1 / 60)
    if (shift.hits_in / during > shift.hits_out / rest) != shift.rises:
        return 0.0
    return size_of_rates(
        shift.hits_in, during * windows.MOMENTS, shift.hits_out, rest * windows.MOMENTS
    )


def _suddenness(shift: Shift) -> float:
    """The share of the shift that happens at its start. That of a drift or a counter is small."""
    at = shift.before.stop
    reach = [max(count // 5, 1) for count in (min(at, 2 * shift.trials_in), shift.trials_in)]
    near = slice(at - reach[0], at), slice(at, at + reach[1])
    if shift.is_of_number:
        was, now, usual, during = (
            shift.quantile.of(shift.numbers[rows]) for rows in (*near, ~shift.inside, shift.during)
        )
        luck = 0.0
    else:
        (was, now), (during, usual) = (shift.hits[rows].mean() for rows in near), shift.rates
        luck = float(np.sqrt(usual * (1 - usual) / reach[0] + during * (1 - during) / reach[1]))
    if during == usual:
        return 0.0
    return float(np.clip((now - was) / (during - usual) + luck / abs(during - usual), 0.1, 1))
