"""What `by_time` returns: a view that keeps the order of its lines beside the lines themselves.

It is mixed into a store, which goes on choosing lines as it always does. Only what depends on a
line's position is here.
"""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from ipyrlm.core.source import Card
from ipyrlm.sources import wording
from ipyrlm.sources.line_view import LineView
from ipyrlm.sources.lineset import LineSet

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.line_order import LineOrder

BATCH_BYTES = 8 * 2**20


class SortedView(LineView):
    _plain: Any
    """The same lines, in the order of their files."""
    _wider: "LineOrder"
    """An order of at least these lines: its own, or that of the view that it was chosen from."""

    @abstractmethod
    def _with(self, plain: Any, order: "LineOrder") -> Self:
        """Another view of its kind."""

    @abstractmethod
    def _line_sets(self) -> Mapping[str, LineSet]:
        """The numbers of its lines, by file."""

    @abstractmethod
    def _plain_of(self, lines: Mapping[str, LineSet]) -> Any:
        """Exactly these of its lines, in the order of their files."""

    @abstractmethod
    def _line_bytes(self) -> float:
        """About how long a line is."""

    @cached_property
    def _order(self) -> "LineOrder":
        return self._wider if len(self._wider) == len(self) else self._wider.only(self._line_sets())

    def __iter__(self) -> Iterator[str]:
        return (text for frame in self._frames() for text in frame["text"])

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        return self._order.runs()

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        lines: list[str] = self._plain._read_(document, first, last)
        return lines

    def _card_(self) -> Card:
        card = super()._card_()  # type: ignore[safe-super]
        shown = self[:5]._text_(sys.maxsize).splitlines()[:5]
        facts = card.facts | {"order": "by time"}
        return replace(card, facts=facts, preview=tuple(map(wording.shortened, shown)))

    def _frames(self) -> Iterator["pl.DataFrame"]:
        import polars as pl

        return self._in_batches(lambda plain: pl.concat(plain._frames()))

    def _slice(self, start: int, stop: int) -> Self:
        return self._of(self._order.slice(start, stop))

    def _take(self, positions: Sequence[int]) -> Self:
        return self._of(self._order.take(positions))

    def _in_file_order(self) -> Any:
        return self._plain

    def _in_own_order(self, rows: "pl.DataFrame") -> "pl.DataFrame":
        return self._order.arranged(rows)

    def _of(self, order: "LineOrder") -> Self:
        return self._with(self._plain_of(order.lines()), order)

    def _in_batches(self, read: Callable[[Any], "pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
        """`read` gives a row for each line of a plain view."""
        for places in self._order.batches(int(BATCH_BYTES / (self._line_bytes() + 64)) + 1):
            rows = read(self._plain_of(self._order.lines_of(places)))
            yield rows[places.argsort().argsort()]
