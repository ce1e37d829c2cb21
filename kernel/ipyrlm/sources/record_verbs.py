"""The verbs that work on records: three that are exact, and five that ask a model about meaning."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ipyrlm.sources.gaps import telling_gaps
from ipyrlm.sources.parameters import Params
from ipyrlm.sources.provenance import traced
from ipyrlm.sources.records import Records

if TYPE_CHECKING:
    import re

    import polars as pl

    from ipyrlm.core.answer import Answer
    from ipyrlm.sources.sql_table import SqlTable


class RecordVerbs(Records):
    @telling_gaps
    def where(self, condition: str, params: Params = None) -> Self:
        """A view of the records that meet a SQL condition, such as `"level = 'ERROR'"`.

        The condition may name any column that `sql` has, and takes `params` as `sql` does.
        """
        from ipyrlm.sources.selecting import where

        return where(self, condition, params)

    @traced
    @telling_gaps
    def extract(
        self, pattern: "str | re.Pattern[str]", *, column: str | None = None
    ) -> "pl.DataFrame":
        """A frame with a typed column for each named group of a regular expression.

        It has a row for each record that matches, with its `file`, `line` and, in a log, `time`.
        The pattern has the syntax of `grep`, as in `r"took (?P<ms>\\d+) ms"`. With `column`, it is
        matched against that column alone.
        """
        from ipyrlm.sources.extracting import extract

        return extract(self, pattern, column)

    @telling_gaps
    def write(self, path: str | Path, *, columns: Sequence[str] | None = None) -> Path:
        """Save the records as Parquet, CSV, TSV or JSON Lines, by the suffix, and return the path.

        The file has the columns of `SELECT *`, or only `columns`, and may be of any size. It
        replaces an earlier one only once it is complete, and never one of the source's own. In CSV
        and TSV, text that a spreadsheet would take for a formula gains a leading apostrophe.
        """
        from ipyrlm.sources.writing import write

        return write(self._table, self._sql_table(), self._source_paths(), path, columns)

    @telling_gaps
    def about(self, description: str, *, column: str | None = None) -> Self:
        """A view of the records that mean this, such as "a payment was refused".

        A model chooses among a log's likeliest templates, or among the likeliest texts of `column`.
        This prints the `where` that it came to, which gives the same view with no model. The view
        also has it as `condition`.
        """
        from ipyrlm.sources.meaning.about import about

        return about(self, description, column)

    @traced
    @telling_gaps
    def values(
        self,
        description: str,
        *,
        column: str | None = None,
        numeric: bool = False,
        unit: str | None = None,
    ) -> "pl.DataFrame":
        """A frame of `file`, `line`, `time` and a typed `value`, such as "latency".

        A model points at the value in an example, and code takes it from every record. This prints
        the `extract` that it came to, which gives the same frame with no model.

        With `numeric`, only a number will do, and the frame also has its `unit`, or null if the
        data gives none. A `unit`, such as "s" or "MB", does the same and converts to it if it can.
        """
        from ipyrlm.sources.meaning.values import values

        return values(self, description, column, numeric, unit)

    @traced
    @telling_gaps
    def label(
        self,
        question: str,
        labels: Iterable[str],
        *,
        by: str = "template",
        rows: bool = True,
        column: str | None = None,
        sample: int | None = None,
        examples: Mapping[str, str] | None = None,
    ) -> "pl.DataFrame":
        """Have a model answer `question` about each record, by choosing one of `labels`.

        The frame has a row for each record: `file`, `line`, a log's `time` and `level` or a table's
        own columns, and `label`, which is null where a call failed. Equal texts are paid for once.

        - `column`: the text to read. By default it is a log's message, or a table's longest text.
        - `examples`: a dict from texts to their labels, for the model to follow.
        - `sample`: the model labels only this many texts, and a classifier learns the rest from
          them. `labelled_by` says which did. To count, use `estimate`: a classifier is biased.
        - `by`: a log's messages that differ only in ids and quantities count as equal. With
          `by="message"` they do not, for a question that depends on those.
        - `rows`: if False, the frame has a row for each template or text and its label, with a
          `count`.
        """
        from ipyrlm.sources.meaning.label import label

        return label(self, question, labels, by, rows, column, sample, examples)

    @telling_gaps
    def estimate(
        self,
        question: str,
        labels: Iterable[str],
        *,
        column: str | None = None,
        sample: int = 200,
        by: str | None = None,
        examples: Mapping[str, str] | None = None,
        seed: int = 0,
    ) -> "pl.DataFrame":
        """Count the records under each label, from a model's answers for a random sample.

        The frame has `label`, `count`, and the `low` and `high` ends of a 95% interval. The
        intervals cover the luck of the sample, and not the model's own mistakes. With `by`, it has
        these for each value of that column. The same `seed` gives the same sample. The other
        arguments are those of `label`.
        """
        from ipyrlm.sources.meaning.estimate import estimate

        return estimate(self, question, labels, column, sample, by, examples, seed)

    @telling_gaps
    def summarise(self, question: str, *, column: str | None = None) -> "Answer":
        """Have a model read these records, however many they are, and answer with checked claims.

        Repeats are folded into one example and a count. If the budget runs short, the answer is
        `partial` and says what share of the records was read.
        """
        from ipyrlm.sources.meaning.summarise import summarise

        return summarise(self, question, column)

    def _sql_table(self) -> "SqlTable":
        """The records as a user's SQL sees them."""
        from ipyrlm.sources.sql_table import RecordsTable

        return RecordsTable(self)
