"""A signal is a question with a yes or a no for each record, such as "is its status 502?".

The records that it is asked of are its *trials*, and those that answer yes its *hits*.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ipyrlm.sources.logs.changes.attributes import Attribute

MAX_SLICE_VALUES = 200
"""A value of an attribute with more is somebody's id, and no slice."""

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]


class Slice(NamedTuple):
    """The records that have one value, such as those of one upstream."""

    attribute: Attribute
    code: int

    def holds(self, rows: Rows) -> Flags:
        return np.asarray(self.attribute.codes_of(rows) == self.code)


@dataclass(frozen=True)
class Signal:
    attribute: Attribute
    code: int
    """A value's, or for a number that of the bound that it is compared with."""
    test: Literal["is", "above", "below"] = "is"
    slices: tuple[Slice, ...] = ()

    def trials(self) -> tuple[Rows, Flags]:
        """The trials, and which of them are hits."""
        rows, codes = self.attribute.rows, self.attribute.codes
        for within in self.slices:
            kept = within.holds(rows)
            rows, codes = rows[kept], codes[kept]
        if self.test == "is":
            return rows, codes == self.code
        return rows, (codes > self.code) == (self.test == "above")

    def numbers(self, rows: Rows) -> NDArray[np.float64]:
        """Of some of the trials."""
        assert self.attribute.numbers is not None
        return self.attribute.numbers[np.searchsorted(self.attribute.rows, rows)]


def can_slice(slicer: Attribute, attribute: Attribute) -> bool:
    if slicer is attribute or slicer.numbers is not None:
        return False
    # These follow from what happened, so "where level = ERROR" would tell nothing.
    if slicer.name == "level" or (slicer.name, attribute.name) == ("component", "template"):
        return False
    return slicer.distinct <= MAX_SLICE_VALUES or slicer.name == "template"
