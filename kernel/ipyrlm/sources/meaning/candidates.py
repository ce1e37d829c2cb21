"""What `about` has a model choose among, and the SQL condition for those that it chose."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.matching import Candidate
from ipyrlm.sources.meaning.code import is_among
from ipyrlm.sources.meaning.items import items, kinds, what_was_cut
from ipyrlm.sources.records import Records

MAX_CANDIDATES = 100_000


class Candidates(ABC):
    noun: str
    all: list[Candidate]
    counts: Sequence[int] = ()
    left_out = ""
    """A sentence about any records that are in no candidate."""
    note = ""
    """A sentence about what the candidates hide from the model."""

    @abstractmethod
    def condition(self, chosen: Mapping[int, str]) -> str:
        """For `Matched.chosen`, which is not empty."""

    def too_many(self) -> SourceError:
        return SourceError(
            f"There are over {MAX_CANDIDATES:,} {self.noun}s to choose among. Narrow them with "
            "where() or grep(), or count by label with estimate(), which takes any number."
        )


class DistinctTexts(Candidates):
    noun = "different text"

    def __init__(self, view: Records, column: str) -> None:
        self._view, self._column, self._texts = view, column, view._texts(column)
        with items(view, self._texts) as database:
            if (found := kinds(database, MAX_CANDIDATES)) is None:
                raise self.too_many()
        self._kinds = found["_kind"]
        self.all = [Candidate(text) for text in found["_text"]]
        self.note = what_was_cut(found["_text"])

    def condition(self, chosen: Mapping[int, str]) -> str:
        # The texts are read again, because a candidate has only the two ends of a long one.
        texts = self._texts
        with self._view._records(texts.columns) as database:
            database.register("_wanted", pl.DataFrame(self._kinds.gather(list(chosen))))
            whole = database.fetch(
                f"""SELECT DISTINCT {texts.text} FROM _records
                    WHERE {texts.kind} IN (FROM _wanted) ORDER BY 1"""
            )
        return is_among(self._view._as_text(self._column), whole.to_series())
