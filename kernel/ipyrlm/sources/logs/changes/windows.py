"""When a rate of hits differed from the rest of the time, and how sure that is.

Time is cut into buckets, and a *window* is a run of them. Evidence is a log-likelihood ratio: of
one rate inside the window and another outside, to one rate throughout.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]

BY_LUCK = 6.0
"""About the most evidence that any window of one steady signal has."""
MOMENTS = 1e9
"""As the trials in a unit of time, these make a rate of hits a rate by the clock."""
_TINY = 1e-12


class Window(NamedTuple):
    start: int
    stop: int
    evidence: float


def evidence(hits: Any, trials: Any, other_hits: Any, other_trials: Any) -> Any:
    """That two groups have different rates. It takes numbers or arrays."""
    pooled = _fit(hits + other_hits, trials + other_trials)
    return _fit(hits, trials) + _fit(other_hits, other_trials) - pooled


def _fit(hits: Any, trials: Any) -> Any:
    misses = trials - hits
    return sum(n * np.log(np.maximum(n, _TINY) / np.maximum(trials, _TINY)) for n in (hits, misses))


def likeliest(hits: Counts, trials: Counts, earliest: int = 0, *, rising: bool = False) -> Window:
    """Of the windows that start at `earliest` or later."""
    starts, stops = _all_windows(len(hits), earliest)
    if not len(starts):
        return Window(0, 0, 0.0)
    hits_by, trials_by = np.append(0, hits.cumsum()), np.append(0, trials.cumsum())
    own_hits, own_trials = hits_by[stops] - hits_by[starts], trials_by[stops] - trials_by[starts]
    found = evidence(own_hits, own_trials, hits_by[-1] - own_hits, trials_by[-1] - own_trials)
    if rising:
        found *= own_hits * trials_by[-1] > hits_by[-1] * own_trials
    best = int(found.argmax())
    return Window(int(starts[best]), int(stops[best]), float(found[best]))


@cache
def _all_windows(buckets: int, earliest: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The longest of each start first, so that of equals the one that lasts is chosen."""
    starts, stops = np.triu_indices(buckets + 1, 1)
    order = np.lexsort((-stops, starts))
    order = order[starts[order] >= earliest]
    return starts[order], stops[order]


def restlessness(hits: Counts, trials: Counts, window: Window) -> float:
    """How many times more than by luck the rate moves outside the window, as with a cron job."""
    rest = np.r_[: window.start, window.stop : len(hits)]
    return max(likeliest(hits[rest], trials[rest]).evidence / BY_LUCK, 1.0)


def persistence(hits: Counts, trials: Counts, window: Window) -> float:
    """The evidence if each bucket has one vote, so that one burst counts once however large."""
    inside = np.zeros(len(hits), np.bool_)
    inside[window.start : window.stop] = True
    lean = leaning(hits, trials, rate(hits, trials, inside), rate(hits, trials, ~inside))
    votes, voters = (lean > 0) & (trials > 0), trials > 0
    counts = [flags[side].sum() for side in (inside, ~inside) for flags in (votes, voters)]
    return float(evidence(*counts))


def leaning(hits: Any, trials: Any, inside: float, outside: float) -> Any:
    """The evidence of each bucket or record for the rate `inside`, against the rate `outside`."""
    return hits * np.log(inside / outside) + (trials - hits) * np.log((1 - inside) / (1 - outside))


def rate(hits: Any, trials: Any, chosen: Any) -> float:
    """Never quite 0 or 1, since a few trials cannot show that."""
    return float((hits[chosen].sum() + 0.1) / (trials[chosen].sum() + 0.2))


def likeliest_run(leanings: Counts) -> NDArray[np.intp]:
    """The start and the stop of the run of records that leans furthest."""
    sums = np.append(0, leanings.cumsum())
    stop = (sums - np.minimum.accumulate(sums)).argmax()
    return np.array([sums[: stop + 1].argmin(), stop])
