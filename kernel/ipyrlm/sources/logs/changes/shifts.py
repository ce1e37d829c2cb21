"""A shift is a signal and the run of records in which it differs from the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ipyrlm.sources.logs.changes import windows
from ipyrlm.sources.logs.changes.signals import Flags, Rows, Signal

MIN_BEYOND_QUANTILE = 8
"""A quantile with fewer numbers beyond it is mostly luck."""
_QUANTILES = {"median": 0.5, "90th percentile": 0.9, "99th percentile": 0.99}
_LOW_QUANTILES = {"median": 0.5, "10th percentile": 0.1}


class Quantile(NamedTuple):
    name: str
    share: float

    def of(self, numbers: NDArray[np.float64], weights: NDArray[np.float64] | None = None) -> float:
        return float(np.quantile(numbers, self.share, method="inverted_cdf", weights=weights))


@dataclass(eq=False)
class Shift:
    signal: Signal
    start: int
    stop: int

    def __post_init__(self) -> None:
        self.rows, self.hits = self.signal.trials()
        first, last = np.searchsorted(self.rows, (self.start, self.stop))
        self.before, self.during = slice(0, int(first)), slice(int(first), int(last))
        """Of `rows` and `hits`."""
        self.inside: Flags = np.zeros(len(self.rows), np.bool_)
        self.inside[self.during] = True
        self.trials_in, self.hits_in = int(last - first), int(self.hits[self.during].sum())
        self.trials_out = len(self.rows) - self.trials_in
        self.hits_out = int(self.hits.sum()) - self.hits_in

    @property
    def is_of_number(self) -> bool:
        return self.signal.test != "is"

    @property
    def has_more_hits(self) -> bool:
        return self.hits_in * self.trials_out > self.hits_out * self.trials_in

    @property
    def rises(self) -> bool:
        return self.has_more_hits != (self.signal.test == "below")

    @property
    def rates(self) -> tuple[float, float]:
        """Inside and outside."""
        return self.hits_in / max(self.trials_in, 1), self.hits_out / max(self.trials_out, 1)

    @property
    def evidence(self) -> float:
        return float(windows.evidence(self.hits_in, self.trials_in, self.hits_out, self.trials_out))

    @cached_property
    def affected(self) -> Rows:
        """The hits on the side that has more of them."""
        return self.rows.compress(self.hits & (self.inside == self.has_more_hits))

    @property
    def measure(self) -> str:
        if not self.is_of_number:
            return "% of records"
        return " in ".join(filter(None, [self.quantile.name, self.signal.attribute.unit]))

    def measures(self, weights: NDArray[np.float64]) -> list[float]:
        """Before it and during it, given the weights of all the records."""
        own, sides = weights[self.rows], (self.before, self.during)
        if self.is_of_number:
            return [self.quantile.of(self.numbers[side], own[side]) for side in sides]
        return [100 * float(np.average(self.hits[side], weights=own[side])) for side in sides]

    @property
    def witness(self) -> int:
        """The first record that shows it. Of what vanished, the last."""
        if self.is_of_number:
            typical = self.quantile.of(numbers := self.numbers[self.during])
            shows = numbers >= typical if self.rises else numbers <= typical
            return int(self.rows[self.during][shows.argmax()])
        return int(self.affected[0 if self.has_more_hits else self.hits[self.before].sum() - 1])

    @property
    def onset(self) -> int:
        """The start, or an earlier record if a number began to move before it crossed its bound."""
        if not self.is_of_number:
            return self.start
        numbers = self.numbers[self.before] * (1 if self.rises else -1)
        is_high = numbers > np.quantile(numbers, 0.75)
        leanings = windows.leaning(is_high[::-1], 1, 0.6, 0.25).cumsum()
        if leanings.max() < windows.BY_LUCK:
            return self.start
        return int(self.rows[len(numbers) - 1 - leanings.argmax()])

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return self.signal.numbers(self.rows)

    @cached_property
    def quantile(self) -> Quantile:
        """The median, unless a number's tail moved much further."""
        return self._moves[0][1]

    @cached_property
    def size(self) -> float:
        """From 0 to 1: a doubling or a halving is 0.5. It allows for luck."""
        if self.is_of_number:
            return self._moves[0][0]
        return size_of_rates(self.hits_in, self.trials_in, self.hits_out, self.trials_out)

    @cached_property
    def _moves(self) -> list[tuple[float, Quantile]]:
        sides = np.sort(self.numbers[self.during]), np.sort(self.numbers[~self.inside])
        higher, lower = sides if self.rises else sides[::-1]
        moves = [(0.0, Quantile("median", 0.5))]
        for name, share in (_QUANTILES if self.rises else _LOW_QUANTILES).items():
            if min(map(len, sides)) * min(share, 1 - share) >= MIN_BEYOND_QUANTILE * (share != 0.5):
                high, low = _at_least(higher, share), -_at_least(-lower[::-1], 1 - share)
                moves.append((size_of(high, low), Quantile(name, share)))
        return sorted(moves, key=lambda move: -move[0] * (1.5 if move[1].share == 0.5 else 1))

    def is_due_to(self, marked: Flags, *, is_akin: bool = False) -> bool:
        """Whether most of it lies in the records that another shift affected.

        `is_akin` is for a shift in the same attribute.
        """
        shared = marked[self.rows]
        for side, usual in zip((self.inside, ~self.inside), self.rates[::-1], strict=True):
            excess, own = self.hits[side] - usual, shared[side]
            if not own.any() or not excess.sum():
                continue
            # Records that were picked blindly would have this much of it, unless it is in most.
            is_in_most = abs(excess.mean()) > 0.5 and own.sum() > shared.sum() / 2
            blindly = 0.0 if is_akin or is_in_most else own.mean()
            if blindly < 0.95 and excess[own].sum() / excess.sum() > (1 + blindly) / 2:
                return True
        return False


def size_of(high: float, low: float) -> float:
    """0 if `high` is not the higher."""
    return min((high - low) / max(abs(high), abs(low)), 1.0) if high > low else 0.0


def size_of_rates(hits: float, trials: float, other_hits: float, other_trials: float) -> float:
    """Each count is first moved towards the other by its standard error."""
    if not trials or not other_trials:
        return 0.0
    low, high = sorted([(hits, trials), (other_hits, other_trials)], key=lambda n: n[0] / n[1])
    errors = [np.sqrt(n * max(1 - n / of, 0)) for n, of in (high, low)]
    return size_of((high[0] - errors[0]) / high[1], (low[0] + errors[1]) / low[1])


def _at_least(ascending: NDArray[np.float64], share: float) -> float:
    """A quantile, less its standard error."""
    if not (count := len(ascending)):
        return float("nan")
    return float(ascending[max(int(count * share - np.sqrt(count * share * (1 - share))), 0)])
