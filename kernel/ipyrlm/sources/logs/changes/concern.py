"""How much a shift should worry an engineer, whatever the evidence for it."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.logs.changes.attributes import MAX_VALUES, SUMMARIES, Attribute
from ipyrlm.sources.logs.changes.shifts import Shift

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


def trouble_in(shift: Shift, trouble: NDArray[np.float64]) -> float:
    """Of the records that it brought."""
    return float(trouble[shift.affected].mean()) if shift.has_more_hits else 0.0


def concern(shift: Shift, trouble: NDArray[np.float64]) -> float:
    """From 0 to 1. Errors that came count most, then numbers that rose, then what went."""
    attribute, bad = shift.signal.attribute, trouble_in(shift, trouble)
    if shift.is_of_number:
        weight = 0.8 if shift.rises else 0.5
    else:
        weight = 0.5 + 0.5 * bad if shift.rises else 0.45
        if shift.rises and shift.stop < len(trouble):
            weight *= 0.6 + 0.4 * bad  # It passed.
        if attribute.name != "template" and not _TROUBLE.search(
            attribute.values[shift.signal.code]
        ):
            weight *= (
                0.3 if attribute.is_fleeting else 0.5 if attribute.distinct > MAX_VALUES else 0.7
            )
    if attribute.name in SUMMARIES:
        weight *= 0.7
    # Of many slices, one shows a shift of the whole a little better by luck.
    return weight * 0.85 ** len(shift.signal.slices)
