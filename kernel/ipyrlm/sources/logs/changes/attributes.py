"""What can change about a record: its template, its fields, and the values in its message."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.log_schema import OTHER, VARIABLE
from ipyrlm.sources.logs.changes.sample import Sample
from ipyrlm.sources.meaning import units

MAX_TEMPLATES = 1000
MAX_VALUES = 40
MAX_TEMPLATES_WITH_SLOTS = 60
MAX_SLOTS = 12
MIN_RECORDS = 3
FEW_NUMBERS = 8
"""So few different numbers are names, such as ports, and not quantities."""
QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995)
ABSENT = -1
SUMMARIES = ("level", "component", "file")
"""These follow from the message, which tells more."""

_QUANTITY = rf"^(-?[0-9]+(?:\.[0-9]+)?) ?({units.UNIT})?$"
_KEY = re.compile(r"""([A-Za-z][\w.]*)=["']?$""")


class Slot(NamedTuple):
    """One `<*>` of a template."""

    template: str
    position: int


@dataclass(eq=False)
class Attribute:
    name: str
    codes: NDArray[np.int16]
    """For each of `rows`, the position of its value in `values`, or past the end for a rare one.

    For a number, how many of the `bounds` it is above.
    """
    rows: NDArray[np.intp]
    """The records that have it, ascending."""
    values: list[str] = field(default_factory=list)
    distinct: int = 0
    numbers: NDArray[np.float64] | None = None
    bounds: list[float] = field(default_factory=list)
    unit: str = ""
    slot: Slot | None = None
    """If it is no field."""

    @property
    def width(self) -> int:
        """How many codes there are."""
        return len(self.values or self.bounds) + 1

    def codes_of(self, rows: NDArray[np.intp]) -> NDArray[np.int16]:
        """For any records, which may lack it."""
        return np.asarray(self._codes_by_row.take(rows - self.rows[0] + 1, mode="clip"))

    @cached_property
    def is_fleeting(self) -> bool:
        """Whether its values come and go, as dates, sessions and jobs do."""
        if len(self.values) < FEW_NUMBERS or self.name == "template":
            return False
        lives = [np.ptp(np.flatnonzero(self.codes == code)) for code in range(len(self.values))]
        return bool(np.median(lives) < len(self.codes) / 4)

    @cached_property
    def is_counter(self) -> bool:
        """Whether it is a number that grows from record to record, as ids and offsets do."""
        if self.numbers is None:
            return False
        steps = np.diff(self.numbers[:: len(self.numbers) // 100 + 1])
        return bool((steps > 0).mean() > 0.8)

    @cached_property
    def _codes_by_row(self) -> NDArray[np.int16]:
        codes = np.full(self.rows[-1] - self.rows[0] + 3, ABSENT, np.int16)
        codes[self.rows - self.rows[0] + 1] = self.codes
        return codes


def attributes_of(sample: Sample, order: NDArray[np.intp]) -> list[Attribute]:
    """Of the sample's records at these positions. The template comes first."""
    templates = sample.records["template"].gather(order)
    found = [_category(templates, np.arange(len(order)), MAX_TEMPLATES)]
    names = set()
    for column in sample.columns():
        names.add(column.name.lower())
        if column.name == "message":
            found += _in_messages(templates, column.gather(order), names)
        elif attribute := _attribute(column.gather(order), np.arange(len(order))):
            found.append(attribute)
    return found


def _attribute(
    column: pl.Series, rows: NDArray[np.intp], slot: Slot | None = None
) -> Attribute | None:
    column, rows = column.drop_nulls(), rows[column.is_not_null().to_numpy()]
    if len(rows) < MIN_RECORDS:
        return None
    numbers, unit = _quantities(column)
    if numbers is None or _are_names(numbers, unit):
        attribute = _category(column.cast(pl.String), rows, MAX_VALUES)
    else:
        attribute = _number(column.name, numbers, rows)
    attribute.unit, attribute.slot = unit, slot
    return attribute if attribute.width > 1 else None


def _category(texts: pl.Series, rows: NDArray[np.intp], most: int) -> Attribute:
    counts = texts.alias("value").value_counts().sort("count", "value", descending=[True, False])
    values = counts.filter(pl.col("count") >= MIN_RECORDS)["value"].head(most)
    codes = texts.cast(pl.Enum(values), strict=False).to_physical().cast(pl.Int16)
    return Attribute(
        texts.name, codes.fill_null(len(values)).to_numpy(), rows, values.to_list(), len(counts)
    )


def _number(name: str, column: pl.Series, rows: NDArray[np.intp]) -> Attribute:
    is_known = column.is_finite().fill_null(False).to_numpy()
    numbers = column.to_numpy()[is_known]
    bounds = np.unique(np.quantile(numbers, QUANTILES, method="lower"))
    codes = np.searchsorted(bounds, numbers).astype(np.int16)
    return Attribute(name, codes, rows[is_known], numbers=numbers, bounds=bounds.tolist())


def _quantities(column: pl.Series) -> tuple[pl.Series | None, str]:
    """The column as numbers in one unit, if nearly all of it is that."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64), ""
    if column.dtype != pl.String:
        return None, ""
    some = column.gather_every(len(column) // 100 + 1)
    if some.str.contains(_QUANTITY).sum() < 0.8 * len(some):
        return None, ""
    number, unit = column.str.extract_groups(_QUANTITY).struct.unnest()
    numbers, found = number.cast(pl.Float64), unit.drop_nulls().unique().to_list()
    if len(found) < 2:
        return numbers, "".join(found)
    if not (factors := units.factors(found)):
        return None, ""
    factor = unit.replace_strict(factors, default=None, return_dtype=pl.Float64)
    return numbers * factor, min(factors, key=factors.__getitem__)


def _are_names(numbers: pl.Series, unit: str) -> bool:
    distinct = numbers.filter(numbers.is_finite()).unique()
    are_statuses = (
        distinct.is_between(100, 599) & (distinct % 100 < 32) & (distinct % 1 == 0)
    ).all()
    return len(distinct) < 2 or (not unit and (len(distinct) <= FEW_NUMBERS or are_statuses))


def _in_messages(templates: pl.Series, messages: pl.Series, taken: set[str]) -> Iterator[Attribute]:
    """What stands for each `<*>`. A `key=<*>` is one attribute, in whatever template."""
    frame = pl.DataFrame({"template": templates, "message": messages}).with_row_index("row")
    groups = (
        frame.filter(
            pl.col("template").str.contains(VARIABLE, literal=True),
            # The values of a message that is JSON are fields already.
            ~pl.col("template").str.starts_with("{"),
            pl.col("template") != OTHER,
        )
        .group_by("template")
        .agg("row", "message", count=pl.len())
        .sort("count", "template", descending=True)
        .head(MAX_TEMPLATES_WITH_SLOTS)
    )
    keyed: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
    for template, rows, texts in zip(*groups.select("template", "row", "message"), strict=True):
        fixed = template.split(VARIABLE)
        for position, values in enumerate(
            texts.str.extract_groups(_pattern(fixed)).struct.unnest()
        ):
            if not (key := _KEY.search(fixed[position])):
                slot = Slot(template, position)
                if own := _attribute(values.alias(VARIABLE), rows.to_numpy().astype(np.intp), slot):
                    yield own
            elif key[1].lower() not in taken:
                keyed[key[1]].append(pl.DataFrame({"row": rows, "value": values}))
    for name, frames in keyed.items():
        rows, values = pl.concat(frames).unique("row", keep="first").sort("row")
        if own := _attribute(values.alias(name), rows.to_numpy().astype(np.intp)):
            yield own


def _pattern(fixed: list[str]) -> str:
    """A group for each value between these pieces of a template, up to `MAX_SLOTS`."""
    pieces = [re.sub(" +", r"\\s+", pl.escape_regex(piece)) for piece in fixed[: MAX_SLOTS + 1]]
    return rf"^\s*{'(.+?)'.join(pieces)}" + (r"\s*(?:\n|$)" if len(pieces) == len(fixed) else "")
