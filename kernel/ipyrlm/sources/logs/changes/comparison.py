"""`log.diff(baseline)`: the templates, fields and numbers that differ between two views."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources import gaps
from ipyrlm.sources.logs.analysis.template_counts import group, with_examples
from ipyrlm.sources.logs.changes.attributes import SUMMARIES, Attribute, attributes_of
from ipyrlm.sources.logs.changes.concern import concern, trouble_in, trouble_of
from ipyrlm.sources.logs.changes.phrasing import figures, headline, rounded
from ipyrlm.sources.logs.changes.sample import Sample
from ipyrlm.sources.logs.changes.screening import SLICE_PENALTY, promising
from ipyrlm.sources.logs.changes.shifts import Shift
from ipyrlm.sources.logs.changes.stories import Story, stories
from ipyrlm.sources.logs.io.parts import Part

SURGE = 3
"""How many times as frequent a template must become to be reported as "more"."""
SURGE_MIN_COUNT = 5
LEAST_EVIDENCE = 12.0
LEAST_SIZE = {"field": 0.5, "number": 0.25}
"""A value's share must double or halve, and a number must rise by a third or fall by a quarter."""


def difference(parts: Sequence[Part], baseline: Sequence[Part]) -> pl.DataFrame:
    grouping = group(parts, baseline)
    gaps.note(*grouping.gaps)
    templates = _in_templates(grouping.summary)
    sample = Sample([*parts, *baseline], grouping)
    # The baseline goes first, so that the difference is a shift that lasts to the end.
    is_now = sample.part_numbers < len(parts)
    order = is_now.argsort(kind="stable")
    if is_now.all() or not is_now.any():
        return templates
    records, attributes = sample.records[order], attributes_of(sample, order)
    scored = _scored(attributes, int((~is_now).sum()), trouble_of(records, attributes))
    if not (told := stories(scored, attributes)):
        return templates
    sample.note_if_thinned("The figures for fields and numbers")
    others = with_examples(pl.DataFrame([_row(story, records) for story in told]), sample.parts)
    every = pl.concat([templates, others], how="vertical_relaxed")
    return every.sort(pl.col("change") == "gone", maintain_order=True)


def _scored(
    attributes: Sequence[Attribute], start: int, trouble: NDArray[np.float64]
) -> Iterator[tuple[float, Shift]]:
    """Not of templates, which are counted exactly, nor of what follows from them."""
    asked = [each for each in attributes if each.name not in ("template", *SUMMARIES)]
    asked = [each for each in asked if not each.is_counter and not each.is_fleeting]
    periods = (np.arange(len(trouble)) >= start).astype(np.intp)
    for signal in promising(asked, attributes, periods):
        shift = Shift(signal, start, len(trouble))
        evidence = shift.evidence - SLICE_PENALTY * len(signal.slices)
        is_sure = evidence * (1 + trouble_in(shift, trouble)) >= LEAST_EVIDENCE
        if is_sure and shift.size >= LEAST_SIZE[_kind(shift)]:
            yield np.log(evidence) * shift.size * concern(shift, trouble), shift


def _kind(shift: Shift) -> str:
    return "number" if shift.is_of_number else "field"


def _row(story: Story, records: pl.DataFrame) -> dict[str, object]:
    shift, weights = story.shift, records["weight"].to_numpy()
    was, now = shift.measures(weights)
    counted = weights[shift.rows] * (shift.hits | shift.is_of_number)
    what = f"{headline(shift, story.slices)} {figures(shift.measure, was, now)}"
    return {
        "change": _kind(shift),
        "template": what + story.along_with,
        "count": round(counted[shift.during].sum()),
        "baseline_count": round(counted[shift.before].sum()),
        "ratio": rounded(now / was, 2) if now and was else None,
        "level": records["level"][shift.witness],
        "_place": records["_place"][shift.witness],
    }


def _in_templates(summary: pl.DataFrame) -> pl.DataFrame:
    now, before = summary.filter(~pl.col("baseline")), summary.filter("baseline")
    spans = _seconds(now), _seconds(before)
    # Windows differ in length, so counts are compared by the second, or else by the record.
    sizes = spans if all(spans) else (now["count"].sum(), before["count"].sum())
    count, was = pl.col("count"), pl.col("baseline_count")
    ratio = (count * float(sizes[1])) / (was * float(sizes[0]))
    change = (
        pl.when(was == 0)
        .then(pl.lit("new"))
        .when(count == 0)
        .then(pl.lit("gone"))
        .when((ratio >= SURGE) & (count >= SURGE_MIN_COUNT))
        .then(pl.lit("more"))
    )
    return (
        now.join(before, on="template", how="full", coalesce=True, suffix="_before")
        .with_columns(count.fill_null(0), baseline_count=pl.col("count_before").fill_null(0))
        .select(
            change.alias("change"),
            "template",
            count,
            was,
            pl.when((count > 0) & (was > 0)).then(ratio.round(1)).alias("ratio"),
            *(pl.coalesce(name, f"{name}_before") for name in ("level", "file", "line", "example")),
        )
        .drop_nulls("change")
        # In descending order, the changes are: new, more, gone.
        .sort("change", count, was, "template", descending=[True, True, True, False])
    )


def _seconds(summary: pl.DataFrame) -> float:
    span = summary.select(pl.col("last_seen").max() - pl.col("first_seen").min()).item()
    return span.total_seconds() if span else 0.0
