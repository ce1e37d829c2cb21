"""From trials to means, intervals and verdicts.

The unit is the task. Repeats of one task are averaged first: they steady its score, but they are
not new evidence about other tasks, so they never narrow an interval as more tasks would.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import NormalDist, fmean, pvariance

import numpy as np

from ipyrlm.evals.results import (
    BASELINES,
    STRATEGIES,
    Estimate,
    Outcome,
    Strategy,
    StrategyScore,
    Trial,
    Verdict,
)
from ipyrlm.evals.tasks import Threshold

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 2_000


def scores(trials: Sequence[Trial]) -> dict[Strategy, StrategyScore]:
    return {name: _score([t for t in trials if t.strategy == name]) for name in STRATEGIES}


def verdicts(trials: Sequence[Trial], threshold: Threshold) -> list[Verdict]:
    """The main verdict first. The other two say what the REPL and the sub-calls each added."""
    own = {name: [t for t in trials if t.strategy == name] for name in STRATEGIES}
    right = {name: _by_task(own[name], _is_right) for name in STRATEGIES}
    priced = any(t.usage.cost for t in trials) and all(t.usage.cost is not None for t in trials)
    spent = {
        name: sum((t.usage.cost or 0) if priced else _tokens(t) for t in own[name])
        for name in STRATEGIES
    }
    best = max(BASELINES, key=lambda name: (round(fmean(right[name]), 9), -spent[name]))

    def verdict(strategy: Strategy, against: Strategy) -> Verdict:
        gain = difference([a - b for a, b in zip(right[strategy], right[against], strict=True)])
        ratio = round(spent[strategy] / spent[against], 4) if spent[against] else None
        too_costly = ratio is not None and ratio > threshold.max_cost_ratio
        falls_short = too_costly or gain.high < threshold.min_gain
        proven = gain.low >= threshold.min_gain and ratio is not None
        return Verdict(
            strategy=strategy,
            against=against,
            gain=gain,
            cost_ratio=ratio,
            decision="reject" if falls_short else "adopt" if proven else "inconclusive",
        )

    return [verdict("rlm", best), verdict("rlm_flat", best), verdict("rlm", "rlm_flat")]


def share(values: Sequence[float]) -> Estimate:
    """Wilson's interval, which stays wide when a few tasks all go one way."""
    mean, count = fmean(values), len(values)
    centre = (mean * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(count * mean * (1 - mean) + _Z**2 / 4) / (count + _Z**2)
    return _rounded(mean, max(centre - reach, 0), min(centre + reach, 1))


def difference(values: Sequence[float]) -> Estimate:
    """The mean of paired differences. An added win and loss keep few tasks from seeming certain."""
    padded = [*values, 1.0, -1.0]
    reach = _Z * math.sqrt(pvariance(padded) / len(padded))
    return _rounded(fmean(values), max(fmean(padded) - reach, -1), min(fmean(padded) + reach, 1))


def amount(values: Sequence[float]) -> Estimate:
    """A mean, with its interval from a seeded bootstrap."""
    means = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return _rounded(fmean(values), low, high)


def _score(trials: Sequence[Trial]) -> StrategyScore:
    outcomes: defaultdict[str, Counter[Outcome]] = defaultdict(Counter)
    for trial in trials:
        outcomes[trial.kind][trial.outcome] += 1
    covered = _by_task([t for t in trials if t.coverage is not None], lambda t: t.coverage or 0)
    priced = all(trial.usage.cost is not None for trial in trials)
    return StrategyScore(
        correct=share(_by_task(trials, _is_right)),
        coverage=share(covered) if covered else None,
        references=sum(trial.references for trial in trials),
        invalid_references=sum(trial.invalid_references for trial in trials),
        contradictions=sum(trial.contradictions for trial in trials),
        sub_calls=sum(trial.sub_calls for trial in trials),
        tokens=amount(_by_task(trials, _tokens)),
        cost=amount(_by_task(trials, lambda t: t.usage.cost or 0)) if priced else None,
        seconds=amount(_by_task(trials, lambda t: t.seconds)),
        outcomes={kind: dict(counts) for kind, counts in outcomes.items()},
    )


def _by_task(trials: Sequence[Trial], measure: Callable[[Trial], float]) -> list[float]:
    repeats: defaultdict[str, list[float]] = defaultdict(list)
    for trial in trials:
        repeats[trial.task].append(measure(trial))
    return [fmean(repeats[task]) for task in sorted(repeats)]


def _is_right(trial: Trial) -> float:
    return float(trial.outcome == "right")


def _tokens(trial: Trial) -> float:
    return trial.usage.input_tokens + trial.usage.output_tokens


def _rounded(*values: float) -> Estimate:
    return Estimate(*(round(float(value), 7) for value in values))
