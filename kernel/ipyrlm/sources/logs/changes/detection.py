"""`log.changes()`: when a log's behaviour shifted, and what did."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ipyrlm.sources import gaps
from ipyrlm.sources.logs.analysis.template_counts import Grouping
from ipyrlm.sources.logs.changes import windows
from ipyrlm.sources.logs.changes.attributes import attributes_of
from ipyrlm.sources.logs.changes.chronology import Chronology
from ipyrlm.sources.logs.changes.concern import trouble_of
from ipyrlm.sources.logs.changes.phrasing import figures, headline
from ipyrlm.sources.logs.changes.sample import Sample
from ipyrlm.sources.logs.changes.scoring import scored, sureness
from ipyrlm.sources.logs.changes.screening import promising
from ipyrlm.sources.logs.changes.shifts import size_of
from ipyrlm.sources.logs.changes.stories import Story, stories
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.records import located

LEAST_SCORE = 2.0
MIN_BUCKETS = 4
RATE = "records a minute"
BUCKETS_IN_A_PERIOD = 4


class Change(NamedTuple):
    onset: int
    what: str
    before: float
    after: float
    score: float
    cited: int


def changes(parts: Sequence[Part], grouping: Grouping) -> pl.DataFrame:
    gaps.note(*grouping.gaps)
    sample = Sample(parts, grouping)
    time = Chronology(sample)
    records = sample.records[time.order]
    found = sorted(_changes(sample, records, time), key=lambda change: -change.score)
    if found:
        sample.note_if_thinned("The figures of changes()")
    kinds = (pl.Int64, pl.String, pl.Float64, pl.Float64, pl.Float64, pl.Int64)
    frame = pl.DataFrame(found, list(zip(Change._fields, kinds, strict=True)), orient="row")
    frame = frame.select(
        records["time"].gather(frame["onset"]),
        "what",
        pl.col("before", "after").round_sig_figs(3),
        pl.col("score").round(1),
        records["_place"].gather(frame["cited"]),
    )
    return located(frame, [part.file.name for part in parts])


def _changes(sample: Sample, records: pl.DataFrame, time: Chronology) -> Iterator[Change]:
    if time.count < MIN_BUCKETS:
        gaps.note("There are too few records, or too few different times, to show a change.")
        return
    attributes = attributes_of(sample, time.order)
    trouble = trouble_of(records, attributes)
    periods = time.buckets // (BUCKETS_IN_A_PERIOD if time.count > 60 else 1)
    signals = promising(attributes, attributes, periods)
    shifts = (scored(signal, time, trouble, LEAST_SCORE) for signal in signals)
    for story in stories(filter(None, shifts), attributes):
        yield _told(story, records, time)
    yield from _in_volume(records, time)


def _told(story: Story, records: pl.DataFrame, time: Chronology) -> Change:
    shift, weights = story.shift, records["weight"].to_numpy()
    measure, (before, after) = shift.measure, shift.measures(weights)
    if shift.signal.attribute.name == "template":
        measure, hits = RATE, weights[shift.rows] * shift.hits
        before = hits[shift.before].sum() / time.minutes(0, shift.start)
        after = hits[shift.during].sum() / time.minutes(shift.start, shift.stop)
    # What came ends with its last record, and what went with its return.
    until = _until(shift.stop, records["time"], shift.affected[-1] if shift.has_more_hits else None)
    what = f"{headline(shift, story.slices)}{until} {figures(measure, before, after)}"
    return Change(shift.onset, what + story.along_with, before, after, story.score, shift.witness)


def _in_volume(records: pl.DataFrame, time: Chronology) -> Iterator[Change]:
    """Signals are shares of the records, so they miss a change in the number of them all."""
    weights = records["weight"].to_numpy()
    counts = np.bincount(time.buckets, weights)
    sampled = counts / weights.mean(), np.full(time.count, windows.MOMENTS)
    window = windows.likeliest(*sampled, time.earliest)
    start, stop, evidence = window
    if not evidence:
        return
    before, after = counts[:start].mean(), counts[start:stop].mean()
    if before == after:
        return
    near = counts[max(start - 2, 0) : start].mean(), counts[start : min(start + 2, stop)].mean()
    suddenness = np.clip((near[1] - near[0]) / (after - before), 0, 1)
    evidence /= windows.restlessness(*sampled, window)
    score = sureness(evidence - windows.BY_LUCK, windows.persistence(*sampled, window))
    score *= 0.4 * (size_of(max(before, after), min(before, after)) * suddenness) ** 2
    if score >= LEAST_SCORE:
        onset = time.first_of(start) - int(after < before)
        until = _until(time.first_of(stop), records["time"])
        verb, per_minute = "rose" if after > before else "fell", time.count / (time.span / 60)
        before, after = before * per_minute, after * per_minute
        what = f"The number of all records {verb}{until} {figures(RATE, before, after)}"
        yield Change(onset, what, before, after, score, onset)


def _until(stop: int, times: pl.Series, last: int | None = None) -> str:
    if stop >= len(times):
        return ""
    end, is_one_day = times[int(last or stop)], times[0].date() == times[-1].date()
    return f", until {end:{'%H:%M:%S' if is_one_day else '%Y-%m-%d %H:%M:%S'}}"
