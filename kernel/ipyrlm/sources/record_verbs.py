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
        r"""Take values out of the text with a regular expression, and return them as a frame.

        `log.extract(r"took (?P<ms>\d+) ms")` gives a column of numbers called `ms`. Each named
        group becomes a column, and its type is worked out from its values.

        The frame has a row for each record that matches, with its `file`, `line` and, in a log,
        `time`. The pattern has the syntax of `grep`. With `column`, only that column is searched.
        """
        from ipyrlm.sources.extracting import extract

        return extract(self, pattern, column)

    @telling_gaps
    def write(self, path: str | Path, *, columns: Sequence[str] | None = None) -> Path:
        """Save the records to a `.parquet`, `.csv`, `.tsv` or `.jsonl` file, and return its path.

        The file has the columns of `SELECT *`, or only the `columns` that you list. Leaving out a
        log's `template` is faster. The records keep this view's order, and there may be any number
        of them.

        The file appears only once it is complete. It replaces an earlier file of that name, unless
        that file is read-only or the data was opened from it.
        """
        from ipyrlm.sources.writing import write

        return write(self._table, self._sql_table(), self._source_paths(), path, columns)

    @telling_gaps
    def about(self, description: str, *, column: str | None = None) -> Self:
        """A view of the records that fit a description, such as "a payment was refused".

        Code ranks a log's templates, or the different texts of a `column`, by shared words (BM25)
        and by similar meaning (embeddings). A model reads the likeliest in batches, and stops when
        a batch has nothing that fits. If some were left unread, you are told. A description that
        starts with "everything but" gives the records that do not fit.

        It prints a `where` call that gives the same view with no model. Read that to check the
        model's choice. The view keeps the same SQL as `condition`.

        No model is needed for a phrase in quotation marks, or for a log's level, component or id.
        "Errors" means the level `ERROR` alone. A small model cannot compare numbers, so use `where`
        for that.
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
        """Take a value that you describe, such as "latency", out of each record.

        The frame has `file`, `line`, a log's `time`, and `value`. Records without the value get no
        row, and you are told how many.

        A model points at the value in one example of each template, and code takes it from every
        record. If the description names a field, no model is needed. It prints an `extract` call
        that gives the same frame.

        Mixed units, such as `ms` and `s`, are converted to the smallest. A `KB` is 1,000 bytes. A
        value in several parts, such as `2 min 30 s`, is refused. So is one that is spread over
        different fields.

        `numeric=True` accepts only numbers, and adds a column `unit`. `unit="s"` also converts to
        that unit where it can.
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
        own columns, and `label`. The label is null if the text is blank or a call failed. Equal
        texts are paid for once.

        - `examples`: a dict from texts to their labels, for the model to follow. Give a small model
          two for each label. It needs them most for names such as "yes" and "no".
        - `sample`: the model labels only this many texts. The commonest texts fill up to half of
          the sample, and the others are drawn at random. A classifier learns from those and labels
          the rest. You are told how often it agrees with the model. The column `labelled_by` is
          "model", "classifier" or "example". To count by label, use `estimate` instead, because a
          classifier favours some labels.
        - `by="message"`: ask about each different message of a log, even if only an id or a
          quantity differs.
        - `rows=False`: give a row for each template or text, with its `label` and `count`. A
          template whose messages got two labels has two rows.

        If a log has too many different messages, one may stand for its whole template, and you are
        told. `column="message"` reads them all. A small model needs a call for each text, so give
        it a `sample`, or raise `max_calls` and `timeout`.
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
        """Estimate how many records have each label, while a model reads only `sample` of them.

        The frame has `label`, `count`, and the `low` and `high` ends of a 95% interval. The
        interval covers the luck of the sample. It does not cover the model's own mistakes, so check
        the texts that a notebook shows under each label. The frame's `labelled_as(label)` gives a
        view of all the records that the model read and gave that label, which a claim can cite.

        The model labels a random sample, and a cheap classifier labels thousands more. The
        classifier's counts are then corrected by its errors on the sample. This is
        prediction-powered inference
        ([Angelopoulos et al., 2023](https://arxiv.org/abs/2301.09633)). If `sample` covers all the
        different texts, the model reads them all.

        `by` names a column, and gives counts for each of its values. Blank texts are counted under
        a null label. The same `seed` gives the same sample. `examples` is as in `label`.
        """
        from ipyrlm.sources.meaning.estimate import estimate

        return estimate(self, question, labels, column, sample, by, examples, seed)

    @telling_gaps
    def summarise(self, question: str, *, column: str | None = None) -> "Answer":
        """Have a model read these records and answer `question`. Returns an `Answer`.

        Repeated records are folded into one example and a count. The model reads what is left in
        batches, with severe and rare records first. Further calls merge the findings until one
        answer is left. Its claims cite lines, and the citations are checked.

        If the budget runs short, the answer is `partial` and says what share of the records was
        read.
        """
        from ipyrlm.sources.meaning.summarise import summarise

        return summarise(self, question, column)

    def _sql_table(self) -> "SqlTable":
        """The records as a user's SQL sees them."""
        from ipyrlm.sources.sql_table import RecordsTable

        return RecordsTable(self)
