"""`estimate`: draw a random sample from each group of records, and have the harness count by it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import polars as pl
from msgspec.structs import asdict

from ipyrlm.core.errors import SourceError
from ipyrlm.core.meaning import Classify, Estimate, Estimated, Interval, Label, Stratum
from ipyrlm.core.text import counted
from ipyrlm.sources.arguments import whole_number
from ipyrlm.sources.database import Database, quoted
from ipyrlm.sources.meaning.items import checked, items, kinds, what_was_cut
from ipyrlm.sources.meaning.label import ask_for_labels
from ipyrlm.sources.records import Records, Texts, apart_from
from ipyrlm.sources.selecting import view_of

EMBEDDED = 5_000
"""How many records the classifier reads beyond the sample. More would gain very little."""
LEAST_IN_A_GROUP = 10
MAX_SAMPLE = 20_000

_COLUMNS = {"label": pl.String, "count": pl.Int64, "low": pl.Int64, "high": pl.Int64}


@dataclass(frozen=True)
class Review:
    """What a user needs to check the model's labels, correct them, and estimate again."""

    question: str
    labels: list[str]
    examples: dict[str, str]
    labelled: dict[str, str]
    """The label of each text that the model read."""
    is_exact: bool
    note: str
    again: Callable[[Mapping[str, str]], tuple["Counts", "Review"]]
    """Takes other examples."""
    with_texts: Callable[[list[str]], Records]
    """Gives a view of the records that have these texts."""


class Counts(pl.DataFrame):
    """The frame that `estimate` returns."""

    _review: Review | None = None
    """None in a frame that was made from that one, such as by sorting it."""
    _estimate_ = ""
    """What an answer must say if a cell read this frame, even in a later question."""

    def labelled_as(self, label: str) -> Records:
        """A view of the records that the model read and gave this label, to check or cite."""
        if (review := self._review) is None:
            raise SourceError(
                "Call labelled_as() on the frame that estimate() gave, as it gave it."
            )
        if label not in review.labels:
            raise SourceError(f"{label!r} is not among the labels: {', '.join(review.labels)}.")
        return review.with_texts([text for text, own in review.labelled.items() if own == label])


class _Tally(NamedTuple):
    counts: pl.DataFrame
    """`_group`, and then `_COLUMNS`."""
    labelled: dict[str, str]
    note: str
    caveat: str = ""


def estimate(
    view: Records,
    question: str,
    labels: Iterable[str],
    column: str | None,
    sample: int,
    by: str | None,
    examples: Mapping[str, str] | None,
    seed: int,
) -> Counts:
    asked = checked(question, labels, examples)
    sample, seed = whole_number(sample, "sample", LEAST_IN_A_GROUP), whole_number(seed, "seed")
    if sample > MAX_SAMPLE:
        raise SourceError(f"sample may be {MAX_SAMPLE:,} at most. To read every text, use label().")
    by = None if by is None else view._column_named(by)
    # Exact, because an interval cannot cover the mistake of taking one message for another.
    texts = view._texts(column, exact=True)
    counts, review = _count(view, texts, by, sample, seed, asked, asked.examples)
    counts._review = review
    print(review.note)
    return counts


def _count(
    view: Records,
    texts: Texts,
    by: str | None,
    sample: int,
    seed: int,
    asked: Classify,
    examples: Mapping[str, str],
) -> tuple[Counts, Review]:
    asked = checked(asked.question, asked.labels, examples)
    with items(view, texts, [by] if by else []) as database:
        group = quoted(by) if by else "0"
        database.define("_grouped", f"SELECT _place, _text, _kind, {group} AS _group FROM _items")
        if (few := kinds(database, sample)) is None:
            tally = _from_a_sample(view, asked, *_draw(database, sample, seed))
        else:
            tally = _from_every_kind(view, asked, database, few)
        counts = pl.concat([tally.counts, _records_with_no_text(database)])
    counts = counts.sort("_group", "count", descending=[False, True], maintain_order=True)
    counts = (
        counts.rename({"_group": apart_from(_COLUMNS, [by])[by]}) if by else counts.drop("_group")
    )
    result = Counts(counts)
    result._estimate_ = tally.caveat
    return result, Review(
        question=asked.question,
        labels=asked.labels,
        examples=asked.examples,
        labelled=tally.labelled,
        is_exact=few is not None,
        note=" ".join(filter(None, [tally.note.strip(), what_was_cut(tally.labelled)])),
        again=partial(_count, view, texts, by, sample, seed, asked),
        with_texts=partial(_with_texts, view, texts),
    )


def _with_texts(view: Records, texts: Texts, wanted: list[str]) -> Records:
    with items(view, texts) as database:
        database.register("_wanted", pl.DataFrame({"_text": wanted}, {"_text": pl.String}))
        query = "SELECT _place, _last FROM _items SEMI JOIN _wanted USING (_text) ORDER BY _place"
        return view_of(view, database.batches(query))


def _from_a_sample(
    view: Records, asked: Classify, groups: pl.Series, strata: list[Stratum]
) -> _Tally:
    reply: Estimated = view._services.ask(Estimate(**asdict(asked), strata=strata), Estimated)
    rows = [row for own in reply.intervals for row in _rounded(asked.labels, own)]
    group = groups.gather([number // len(asked.labels) for number in range(len(rows))])
    note = (
        f"Estimated for {counted(sum(stratum.size for stratum in strata), 'record')}, from a "
        f"model's labels for {counted(len(reply.labelled), 'text')}. The 95% intervals cover the "
        f"luck of the sample, and do not cover the model's own mistakes. {reply.problem}"
    )
    counts = pl.DataFrame(rows, _COLUMNS, orient="row").insert_column(0, group)
    return _Tally(counts, reply.labelled, note, reply.caveat)


def _rounded(labels: list[str], intervals: list[Interval]) -> Iterable[tuple[str, int, int, int]]:
    # Rounding the running total keeps the sum equal to the number of records.
    totals = map(round, accumulate((interval.count for interval in intervals), initial=0))
    counts = (stop - start for start, stop in pairwise(totals))
    for label, count, interval in zip(labels, counts, intervals, strict=True):
        yield label, count, min(round(interval.low), count), max(round(interval.high), count)


def _draw(database: Database, sample: int, seed: int) -> tuple[pl.Series, list[Stratum]]:
    """Each group's value, and a random sample of it that grows with its size."""
    most = sample // LEAST_IN_A_GROUP
    database.keep(
        "_groups",
        f"""SELECT row_number() OVER (ORDER BY _group) AS number, _group, count(*) AS size
            FROM _grouped WHERE _kind IS NOT NULL GROUP BY _group
            ORDER BY number LIMIT {most + 1}""",
    )
    groups = database.fetch("FROM _groups ORDER BY number")
    if len(groups) > most:
        raise SourceError(
            f"That column has over {most:,} values, and each needs {LEAST_IN_A_GROUP} records of "
            f"the sample of {sample:,}. Raise `sample`, or group by a column with fewer values."
        )
    share = pl.col("size") / pl.col("size").sum()
    labelled = LEAST_IN_A_GROUP + (share * (sample - LEAST_IN_A_GROUP * len(groups))).floor()
    # A small group gets more than its share of what is embedded, since that costs no calls.
    drawn = labelled + EMBEDDED * (share + 1 / len(groups)) / 2
    groups = groups.with_columns(labelled=labelled.cast(pl.Int64), drawn=drawn.cast(pl.Int64))
    database.register("_quotas", groups.select("number", "drawn"))
    database.keep(
        "_drawn",
        f"""SELECT number, _place, hash(xor(hash(_place), hash('{seed}'))) AS lot
            FROM _grouped JOIN _groups ON _grouped._group IS NOT DISTINCT FROM _groups._group
            JOIN _quotas USING (number) WHERE _kind IS NOT NULL
            QUALIFY row_number() OVER (PARTITION BY number ORDER BY lot) <= drawn""",
    )
    texts = database.fetch(
        "SELECT number, _text, _kind FROM _drawn JOIN _grouped USING (_place) ORDER BY number, lot"
    ).with_columns(pl.col("_text").first().over("_kind"))
    strata = [
        Stratum(size, texts.filter(number=number)["_text"].to_list(), min(quota, size))
        for number, size, quota in groups.select("number", "size", "labelled").iter_rows()
    ]
    return groups["_group"], strata


def _from_every_kind(
    view: Records, asked: Classify, database: Database, found: pl.DataFrame
) -> _Tally:
    """With no more kinds of record than the sample would have, the model can read them all."""
    texts = found["_text"].to_list()
    reply = ask_for_labels(view, Label(**asdict(asked), texts=texts, sample=None))
    answers = found.select("_kind", label=pl.Series(reply.labels, dtype=pl.String))
    database.register("_answers", answers)
    database.register("_labels", pl.DataFrame({"label": asked.labels}).with_row_index())
    # A record whose call failed might belong under any label.
    counts = database.fetch(
        """WITH _tally AS (SELECT _group, label, count(*) AS records
                FROM _grouped JOIN _answers USING (_kind) GROUP BY ALL)
            SELECT _group, _labels.label,
                coalesce(sum(records) FILTER (_tally.label = _labels.label), 0)::BIGINT AS count,
                count AS low,
                count + coalesce(sum(records) FILTER (_tally.label IS NULL), 0)::BIGINT AS high
            FROM _tally, _labels GROUP BY _group, _labels.label, index ORDER BY index"""
    )
    note = (
        f"With only {counted(len(texts), 'different text')} to label, nothing was sampled. "
        f"The counts do not cover the model's own mistakes. {reply.problem}"
    )
    labelled = {text: label for text, label in zip(texts, reply.labels, strict=True) if label}
    return _Tally(counts, labelled, note)


def _records_with_no_text(database: Database) -> pl.DataFrame:
    """They are counted exactly, under a null label."""
    return database.fetch(
        """SELECT _group, NULL::VARCHAR AS label, count(*) AS count, count AS low, count AS high
            FROM _grouped WHERE _kind IS NULL GROUP BY _group"""
    )
