"""When a signal shifted, and how likely that is to be what an engineer is looking for.

A score is the evidence, scaled down if the shift is small, gradual or harmless.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.logs.changes import windows
from ipyrlm.sources.logs.changes.attributes import SUMMARIES, Attribute
from ipyrlm.sources.logs.changes.chronology import Chronology
from ipyrlm.sources.logs.changes.screening import SLICE_PENALTY
from ipyrlm.sources.logs.changes.shifts import Shift, size_of_rates
from ipyrlm.sources.logs.changes.signals import Signal

_TROUBLE = re.compile(
    r"(?i)^5\d\d$|\b(fail|err|exception|time[ds]? ?out|refus|den(y|ied)|unable|can(no|')t|could not"
    r"|fatal|panic|kill|crash|exhaust|unavail|unreach|reject|invalid|abort|corrupt|lost)"
)
_TROUBLE_BY_LEVEL = {"WARN": 0.7, "ERROR": 1.0, "FATAL": 1.0}


def trouble_of(records: pl.DataFrame, attributes: list[Attribute]) -> NDArray[np.float64]:
    """From 0 to 1, how bad each record looks: by its level, or by a word or a status in it."""
    levels = records["level"].replace_strict(_TROUBLE_BY_LEVEL, default=0, return_dtype=pl.Float64)
    trouble = levels.to_numpy(writable=True)
    for attribute in attributes:
        if attribute.name == "template" or re.search("(?i)status|code|result", attribute.name):
            bad = [code for code, value in enumerate(attribute.values) if _TROUBLE.search(value)]
            rows = attribute.rows[np.isin(attribute.codes, bad)]
            trouble[rows] = np.maximum(trouble[rows], 0.7 if attribute.name == "template" else 1)
    return trouble


def scored(
    signal: Signal, time: Chronology, trouble: NDArray[np.float64], least: float
) -> tuple[float, Shift] | None:
    """The signal's likeliest shift, if it scores at least so much."""
    rows, hits = signal.trials()
    counts = time.counts(rows[hits]), time.counts(rows)
    window = windows.likeliest(*counts, time.earliest, rising=signal.test != "is")
    evidence = window.evidence / windows.restlessness(*counts, window)
    evidence -= windows.BY_LUCK / 2 + SLICE_PENALTY * len(signal.slices)
    if evidence < least:
        return None
    shift = Shift(signal, *_edges(signal, window, time, counts))
    if not shift.trials_in or not shift.before.stop:
        return None
    bad = float(trouble[shift.affected].mean()) if shift.has_more_hits else 0.0
    # One burst of errors is an incident. One burst of anything else is a job that ran.
    lasting = windows.persistence(*counts, window) + 3 * bad * np.log1p(evidence)
    score = sureness(evidence, lasting) * _concern(shift, bad, time)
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


def _concern(shift: Shift, bad: float, time: Chronology) -> float:
    attribute = shift.signal.attribute
    if shift.is_of_number:
        concern = 0.8 if shift.rises else 0.5
    else:
        concern = 0.5 + 0.5 * bad if shift.rises else 0.45
        if attribute.name != "template" and not _TROUBLE.search(
            attribute.values[shift.signal.code]
        ):
            concern *= 0.3 if attribute.is_fleeting else 0.7
    if shift.stop < len(time.seconds) and not shift.is_of_number and shift.rises:
        concern *= 0.6 + 0.4 * bad
    if attribute.name in SUMMARIES:
        concern *= 0.7
    return concern * 0.85 ** len(shift.signal.slices)


def _size_in_time(shift: Shift, time: Chronology) -> float:
    """A steady heartbeat's share of the records moves with the traffic. Its rate does not."""
    if shift.is_of_number:
        return 1.0
    during = time.minutes(shift.start, shift.stop)
    rest = max(time.span / 60 - during, 1 / 60)
    if (shift.hits_in / during > shift.hits_out / rest) != shift.rises:
        return 0.0
    return size_of_rates(shift.hits_in, during * 1e9, shift.hits_out, rest * 1e9)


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
