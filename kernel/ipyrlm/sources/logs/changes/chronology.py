"""A sample's records in the order of their times, and time cut into buckets."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import counted
from ipyrlm.sources import gaps
from ipyrlm.sources.logs.changes.sample import Sample
from ipyrlm.sources.logs.changes.signals import Rows

MAX_BUCKETS = 120
RECORDS_IN_A_BUCKET = 5
MAX_SILENCES = 10
BASELINE_SHARE = 0.03
"""Nothing changes in this first share of the time, since there is nothing to compare it with."""


class Chronology:
    def __init__(self, sample: Sample) -> None:
        times = sample.records["time"]
        if len(times) and times.null_count() == len(times):
            raise SourceError(
                "changes() needs times, and these records have none. "
                "Compare two parts instead: log[5000:].diff(log[:5000])."
            )
        seconds = times.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
        kept = np.flatnonzero(_is_in_span(seconds))
        if left_out := round(sample.weights.sum() - sample.weights[kept].sum()):
            gaps.note(
                f"changes() left out {counted(left_out, 'record')} with no time, "
                "or with one far from all the others."
            )
        self.order: Rows = kept[seconds[kept].argsort(kind="stable")]
        self.seconds = _without_long_silences(seconds[self.order])
        self.span = float(np.ptp(self.seconds)) if len(kept) else 0.0
        self.count = min(MAX_BUCKETS, len(kept) // RECORDS_IN_A_BUCKET) if self.span else 0
        """Of buckets."""
        self.earliest = int(np.ceil(self.count * BASELINE_SHARE))

    @cached_property
    def buckets(self) -> Rows:
        """Each record's."""
        share = (self.seconds - self.seconds[0]) / self.span
        return np.asarray(np.minimum(share * self.count, self.count - 1), np.intp)

    def counts(self, rows: Rows) -> NDArray[np.float64]:
        return np.bincount(self.buckets[rows], minlength=self.count).astype(np.float64)

    def first_of(self, bucket: int) -> int:
        return int(np.searchsorted(self.buckets, bucket))

    def minutes(self, start: int, stop: int) -> float:
        """From one record to another. No less than a second, as times may have no more digits."""
        first, last = self.seconds.take([start, stop], mode="clip")
        return max(float(last - first), 1.0) / 60


def _without_long_silences(seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """A file from last month would otherwise leave all of today in one bucket."""
    pauses = np.diff(seconds, prepend=seconds[:1])
    longest = np.sort(pauses)[:-MAX_SILENCES].sum() / 4
    if len(np.flatnonzero(pauses)) < MAX_BUCKETS or pauses.max() <= longest:
        return seconds
    gaps.note(
        f"The log has long silences. In rates, changes() counts each as {longest:,.0f} seconds."
    )
    return np.asarray(np.minimum(pauses, longest).cumsum())


def _is_in_span(seconds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """One record dated 1970 would put all the others in one bucket."""
    if not len(seconds):
        return np.zeros(0, np.bool_)
    first, last = np.nanquantile(seconds, (0.005, 0.995), method="nearest")
    return np.asarray(np.abs(seconds - (first + last) / 2) <= 1.5 * (last - first))
