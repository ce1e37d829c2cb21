"""`estimate`: counts by prediction-powered inference (Angelopoulos and others, 2023).

A classifier guesses the labels of many records, cheaply and with a bias. The model's labels for a
random sample measure that bias, which is then taken off. A poor classifier only costs precision.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.labelling import Labels, label_texts
from ipyrlm.core.errors import ModelError
from ipyrlm.core.meaning import Estimate, Estimated, Interval, Stratum
from ipyrlm.core.text import counted

_Z_95 = 1.96
_PRIOR_ERRORS = 2
"""A small sample may show no error at all. This keeps its interval from closing to a point."""


async def estimate(inquiry: Inquiry, request: Estimate) -> Estimated:
    sampled = Counter(text for each in request.strata for text in each.texts[: each.sample])
    drawn = dict.fromkeys(text for each in request.strata for text in each.texts)
    labels = await label_texts(inquiry, request, [*sampled], [t for t in drawn if t not in sampled])
    labelled = {text: labels.given[text] for text in sampled if text in labels.given}
    if not labelled or len(labels.given.keys() | labels.guessed.keys()) < len(drawn):
        raise ModelError(f"Nothing was estimated. {inquiry.problem}")
    # A text that was drawn twice would be known even if one of its records were held out.
    known_anyway = {text for text, times in sampled.items() if times > 1} | request.examples.keys()
    held_out = {
        text: label if text in known_anyway else labels.guessed.get(text)
        for text, label in labelled.items()
    }
    intervals = [_intervals(each, request.labels, labels, held_out) for each in request.strata]
    margin = max(max(i.high - i.count, i.count - i.low) for own in intervals for i in own)
    caveat = (
        f"Counts for {counted(sum(each.size for each in request.strata), 'record')} come from a "
        f"sample of {sampled.total():,}, and each is good to ±{margin:,.0f} or better, 95% of the "
        "time. That does not cover the model's own mistakes."
    )
    inquiry.note_estimate(caveat)
    return Estimated(intervals, labelled, inquiry.problem, caveat)


def _intervals(
    stratum: Stratum, choices: Sequence[str], labels: Labels, held_out: dict[str, str | None]
) -> list[Interval]:
    def votes(found: list[str | None]) -> np.ndarray:
        """A row for each label found, with a 1 in the column of that choice."""
        return np.array([[label == choice for choice in choices] for label in found], float)

    sample = [text for text in stratum.texts[: stratum.sample] if text in held_out]
    others = [t for n, t in enumerate(stratum.texts) if n >= stratum.sample or t not in held_out]
    truths = votes([labels.given[text] for text in sample]).reshape(-1, len(choices))
    seen, unseen = truths.sum(axis=0), stratum.size - len(sample)
    if not unseen:
        return [Interval(count, count, count) for count in seen.tolist()]
    guesses = votes([labels.given.get(text) or labels.guessed[text] for text in others])
    shares, variance = guesses.mean(axis=0), np.inf
    if sample:
        errors = truths - votes([held_out[text] for text in sample])
        shares += errors.mean(axis=0)
        spread = (errors.var(axis=0) * len(sample) + _PRIOR_ERRORS) / (len(sample) + 1)
        variance = spread * (1 / len(sample) + 1 / unseen)
        variance += guesses.var(axis=0) * (1 / len(others) - 1 / unseen)
    margin = _Z_95 * np.sqrt(variance)
    possible = shares.clip(0)
    ends = possible / possible.sum(), (shares - margin).clip(0, 1), (shares + margin).clip(0, 1)
    return [Interval(*row) for row in (seen + unseen * np.array(ends)).T.tolist()]
