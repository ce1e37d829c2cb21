"""`estimate`: draw a random sample from each group of records, and have the harness count by it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import polars as pl
from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.core.meaning import Estimate, Estimated, Label, Stratum
from ipyrlm.core.text import counted
from ipyrlm.sources.arguments import some_words, whole_number
from ipyrlm.sources.database import Database, quoted
from ipyrlm.sources.meaning.items import (
    apart_from,
    checked_examples,
    checked_labels,
    items,
    kinds,
    say_what_was_cut,
)
from ipyrlm.sources.meaning.label import ask_for_labels
from ipyrlm.sources.records import Records

EMBEDDED = 5_000
"""How many records the classifier reads beyond the sample. More would gain very little."""
LEAST_IN_A_GROUP = 10
MAX_SAMPLE = 20_000

_COLUMNS = {"label": pl.String, "count": pl.Int64, "low": pl.Int64, "high": pl.Int64}
_OWN_MISTAKES = "do not cover the model's own mistakes"


@dataclass(frozen=True)
class Review:
    """What a user needs to check the model's labels, correct them, and estimate again."""

    question: str
    labels: list[str]
    examples: dict[str, str]
    labelled: dict[str, str]
    """The label of each text that the model read."""
    again: Callable[[Mapping[str, str]], "Counts"]
    """Takes other examples."""


class Counts(pl.DataFrame):
    """The frame that `estimate` returns."""

    _review: Review | None = None
    """None in a frame that was made from that one, such as by sorting it."""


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
    question, choices = some_words(question, "question"), checked_labels(labels)
    known = checked_examples(examples, choices)
    sample, seed = whole_number(sample, "sample", LEAST_IN_A_GROUP), whole_number(seed, "seed")
    if sample > MAX_SAMPLE:
        raise SourceError(f"sample may be {MAX_SAMPLE:,} at most. To read every text, use label().")
    by = None if by is None else view._column_named(by)
    asked = Estimate(question=question, labels=choices, examples=known, strata=[])
    with items(view, view._texts(column), [by] if by else []) as database:
        group = quoted(by) if by else "0"
        database.define("_grouped", f"SELECT _place, _text, _kind, {group} AS _group FROM _items")
        if (few := kinds(database, sample)) is None:
            counts, labelled = _sampled(view, database, asked, sample, seed)
        else:
            counts, labelled = _exact(view, database, asked, few)
        counts = pl.concat([counts, _blanks(database)])
    counts = counts.sort("_group", "count", descending=[False, True], maintain_order=True)
    name = apart_from(_COLUMNS, [by])[by] if by else None
    result = Counts(counts.rename({"_group": name}) if name else counts.drop("_group"))
    again = partial(estimate, view, question, choices, column, sample, by, seed=seed)
    result._review = Review(question, choices, known, labelled, again)
    return result


def _sampled(
    view: Records, database: Database, asked: Estimate, sample: int, seed: int
) -> tuple[pl.DataFrame, dict[str, str]]:
    groups, strata = _draw(database, sample, seed)
    reply: Estimated = view._services.ask(replace(asked, strata=strata), Estimated)
    rows = []
    for intervals in reply.intervals:
        # Rounding the running total keeps the sum equal to the number of records.
        totals = map(round, accumulate((each.count for each in intervals), initial=0))
        for label, each, (start, stop) in zip(
            asked.labels, intervals, pairwise(totals), strict=True
        ):
            count = stop - start
            rows.append((label, count, min(round(each.low), count), max(round(each.high), count)))
    counts = pl.DataFrame(rows, _COLUMNS, orient="row")
    each_group = groups.gather([n // len(asked.labels) for n in range(len(rows))])
    say_what_was_cut(reply.labelled)
    print(
        f"Estimated for {counted(sum(stratum.size for stratum in strata), 'record')}, from a "
        f"model's labels for {counted(len(reply.labelled), 'text')}. The 95% intervals cover the "
        f"luck of the sample, and {_OWN_MISTAKES}. {reply.problem}".strip()
    )
    return counts.insert_column(0, each_group), reply.labelled


def _draw(database: Database, sample: int, seed: int) -> tuple[pl.Series, list[Stratum]]:
    """Each group's value, and a random sample of it that is in proportion to its size."""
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
        f"""SELECT number, _place, hash(xor(hash(_place), hash({seed}))) AS lot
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


def _exact(
    view: Records, database: Database, asked: Estimate, found: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, str]]:
    """With no more kinds of record than the sample would have, the model can read them all."""
    texts = found["_text"].to_list()
    request = Label(
        question=asked.question,
        labels=asked.labels,
        examples=asked.examples,
        texts=texts,
        sample=None,
    )
    reply = ask_for_labels(view, request)
    database.register(
        "_answers", found.select("_kind", label=pl.Series(reply.labels, dtype=pl.String))
    )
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
    print(
        f"A model labelled all of {counted(len(texts), 'different text')}, so nothing was sampled. "
        f"The counts {_OWN_MISTAKES}. {reply.problem}".strip()
    )
    return counts, {text: label for text, label in zip(texts, reply.labels, strict=True) if label}


def _blanks(database: Database) -> pl.DataFrame:
    """Records with no text are counted exactly, under a null label."""
    return database.fetch(
        """SELECT _group, NULL::VARCHAR AS label, count(*) AS count, count AS low, count AS high
            FROM _grouped WHERE _kind IS NULL GROUP BY _group"""
    )
