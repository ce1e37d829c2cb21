"""Where a table's rows are kept. A table and all of its views share one `Rows`.

A row's *position* counts from 0 through all the files, so a view is one set of positions. Its
*line* counts from 1 in its own file.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import accumulate, pairwise
from types import MappingProxyType

import polars as pl

from ipyrlm.core.progress import Reporter
from ipyrlm.core.source import Anchor
from ipyrlm.sources.database import Database, literal, quoted
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.records import LINE_BITS

SAMPLE_ROWS = 20_000
_BITS_AT_ONCE = 2**20


class Rows(ABC):
    title: str
    notes: Sequence[str] = ()
    """What was assumed in reading them."""
    nulled: Mapping[str, str] = MappingProxyType({})
    """For each column whose placeholders are read as null: how many, and which."""
    counts: Sequence[int]
    """How many rows each file has."""

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """What citations call each file."""

    @property
    @abstractmethod
    def columns(self) -> Mapping[str, str]:
        """The name and DuckDB type of each of the table's own columns."""

    @property
    @abstractmethod
    def revision(self) -> str: ...

    @abstractmethod
    def _scan(
        self, span: range, reporter: Reporter | None, utc: bool
    ) -> AbstractContextManager[Database]:
        """A database whose view `_scan` has at least the rows at these positions, in order.

        Its columns are `_position`, `_place`, and the table's own as `c0`, `c1`…, which no name
        of a user's can clash with.
        """

    def anchor(self) -> Anchor | None:
        """Where the files are, if there are any."""
        return None

    @cached_property
    def held(self) -> LineSet:
        """The positions of all the rows."""
        return LineSet.span(0, self.starts[-1])

    @cached_property
    def starts(self) -> list[int]:
        """The position of each file's first row, and then the number of rows."""
        return list(accumulate(self.counts, initial=0))

    @cached_property
    def sample(self) -> pl.DataFrame:
        return self.fetch(self.held.slice(0, SAMPLE_ROWS)) if self.columns else pl.DataFrame()

    @cached_property
    def text_column(self) -> str | None:
        """The column of text whose values are the longest."""
        texts = self.sample.select(
            pl.selectors.string(include_categorical=True) | pl.selectors.enum()
        )
        lengths = {text.name: text.cast(pl.String).str.len_chars().sum() for text in texts}
        return max(lengths, key=lengths.__getitem__, default=None)

    @cached_property
    def row_bytes(self) -> float:
        """About how much memory a row takes."""
        return self.sample.estimated_size() / max(len(self.sample), 1)

    @cached_property
    def whereabouts(self) -> dict[str, str]:
        """Both or neither, since our `file` beside the table's own `line` would cite wrong rows."""
        ours = {"file": "VARCHAR", "line": "BIGINT"}
        return {} if ours.keys() & map(str.lower, self.columns) else ours

    def located(self, own: str) -> str:
        """SQL that selects `file` and `line`, and then these columns."""
        file = f"[{', '.join(map(literal, self.names))}][(_place >> {LINE_BITS}) + 1]"
        return f"{file} AS file, _place % {2**LINE_BITS} AS line, {own}"

    def order_by(self, column: str) -> str:
        return f"ORDER BY c{list(self.columns).index(column)}, _place"

    def own(self, names: Mapping[str, str] | None = None) -> str:
        """SQL that selects the table's own columns, under their names or under these for them."""
        return ", ".join(
            f"c{index} AS {quoted((names or {}).get(name, name))}"
            for index, name in enumerate(self.columns)
        )

    @contextmanager
    def open(
        self, positions: LineSet, reporter: Reporter | None = None, *, utc: bool = False
    ) -> Iterator[Database]:
        """A database whose view `_chosen` is like `_scan`, with only the rows at `positions`."""
        with self._scan(range(positions.start, positions.stop), reporter, utc) as database:
            condition = "true" if len(positions) == len(self.held) else _among(positions)
            database.define("_chosen", f"FROM _scan WHERE {condition}")
            yield database

    def fetch(self, positions: LineSet) -> pl.DataFrame:
        with self.open(positions) as database:
            return database.fetch(f"SELECT {self.own()} FROM _chosen")

    def lines(self, positions: LineSet) -> pl.DataFrame:
        """Each row's `_position`, its `_place`, and its `text` as one line of JSON."""
        # A line is hashed in one process and checked in another, whose time zone may differ.
        with self.open(positions, utc=True) as database:
            return database.fetch(f"SELECT _position, _place, {self._json()} AS text FROM _chosen")

    def by_file(self, positions: LineSet) -> Iterator[tuple[str, LineSet]]:
        """Each file that has some of these rows, with their lines."""
        for index in range(self.file_at(positions.start), self.file_at(positions.stop - 1) + 1):
            start, stop = self.starts[index : index + 2]
            if own := positions.within(start, stop):
                yield self.names[index], own.shift(1 - start)

    def positions_of(self, lines: Mapping[str, LineSet]) -> LineSet:
        """The reverse of `by_file`. Lines that a file does not have are left out."""
        return LineSet.join(
            lines[name].within(1, stop - start + 1).shift(start - 1)
            for name, (start, stop) in zip(self.names, pairwise(self.starts), strict=True)
            if name in lines
        )

    def file_at(self, position: int) -> int:
        return min(bisect_right(self.starts, position), len(self.counts)) - 1

    def _json(self) -> str:
        pairs = (f"{literal(name)}, c{index}" for index, name in enumerate(self.columns))
        return f"json_object({', '.join(pairs)})::VARCHAR"


def aliases(count: int) -> str:
    return ", ".join(f"c{index}" for index in range(count))


def _among(positions: LineSet) -> str:
    """A condition on `_position`. Unlike a join, a bitmap is small and keeps the rows in order."""
    start, stop = positions.start, positions.stop
    within = f"_position >= {start} AND _position < {stop}"
    if positions.is_contiguous:
        return within
    import numpy as np

    bitmap = bytearray()
    for first in range(start, stop, _BITS_AT_ONCE):
        bits = np.zeros(min(_BITS_AT_ONCE, stop - first), bool)
        bits[np.asarray(positions.within(first, first + len(bits)).shift(-first).to_array())] = True
        bitmap += np.packbits(bits).tobytes()
    bit = f"get_bit(from_hex('{bitmap.hex()}')::BIT, (_position - {start})::INTEGER)"
    return f"if({within}, {bit} = 1, false)"
