"""`label`: ask about each kind of record once, and spread the answers over the records."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl
from msgspec.structs import asdict, replace

from ipyrlm.core.errors import SourceError
from ipyrlm.core.meaning import Label, Labelled
from ipyrlm.core.text import counted
from ipyrlm.sources.arguments import whole_number
from ipyrlm.sources.database import Database, quoted
from ipyrlm.sources.meaning.items import checked, items, kinds, what_was_cut
from ipyrlm.sources.records import LINE_BITS, Records, apart_from, located
from ipyrlm.sources.selecting import view_of
from ipyrlm.sources.wording import shortened

MAX_TEXTS = 100_000
MAX_ROWS = 10_000_000


def label(
    view: Records,
    question: str,
    labels: Iterable[str],
    by: str,
    each_record: bool,
    column: str | None,
    sample: int | None,
    examples: Mapping[str, str] | None,
) -> pl.DataFrame:
    asked = checked(question, labels, examples)
    sample = None if sample is None else whole_number(sample, "sample", 1)
    if by not in ("template", "message"):
        raise SourceError(f"by must be 'template' or 'message', not {by!r}.")
    group = by if view._has_templates and column is None else view._column_named(column)
    shown = view._result_columns() if each_record else [group]
    read = view._texts(column, exact=by == "message")
    with items(view, read, shown) as database:
        found, commonest = _in_order(_within_limits(database, each_record), sample)
        texts = found["_text"].to_list()
        families = found["_family"].drop_nulls().rank("dense").to_list() if sample is None else []
        fields = asdict(replace(asked, caveat=read.caveat))
        request = Label(
            **fields, texts=texts, sample=sample, commonest=commonest, families=families
        )
        reply = ask_for_labels(view, request)
        answers = found.select("_kind", _label=pl.Series(reply.labels, dtype=pl.String))
        ours = {"_label": "label"}
        if sample is not None:
            answers = answers.with_columns(_by=_labelled_by(request, reply))
            ours["_by"] = "labelled_by"
        database.register("_answers", answers)
        database.define("_labelled", "FROM _items LEFT JOIN _answers USING (_kind)")
        _say_what_has_no_label(database, reply.problem)
        if cut := what_was_cut(texts[:sample]):
            print(cut)
        if each_record:
            return _row_for_each_record(view, database, shown, ours)
        return _row_for_each_group(view, database, group, ours)


def ask_for_labels(view: Records, request: Label) -> Labelled:
    if not request.texts:
        return Labelled([], "")
    reply: Labelled = view._services.ask(request, Labelled)
    if not any(reply.labels):
        raise SourceError(f"Nothing was labelled. {reply.problem}")
    return reply


def _within_limits(database: Database, each_record: bool) -> pl.DataFrame:
    """The kinds of record. Every limit is checked here, before any call is paid for."""
    if each_record and database.fetch("SELECT count(*) FROM _records").item() > MAX_ROWS:
        raise SourceError(
            f"A row for each of over {MAX_ROWS:,} records is too much to hold. "
            "Pass rows=False to get a row for each template or text, with its label and its count."
        )
    if (found := kinds(database, MAX_TEXTS)) is None:
        raise SourceError(
            f"There are over {MAX_TEXTS:,} different texts to label. Narrow them with where() or "
            "grep(), or count by label with estimate(), which takes any number."
        )
    return found


def _in_order(found: pl.DataFrame, sample: int | None) -> tuple[pl.DataFrame, int]:
    """The kinds as `Label` wants them, and its `commonest`.

    A mistake on a common text costs many rows, but the classifier needs a fair sample too.
    """
    if sample is None:
        return found, 0
    commonest = min(sample // 2, int((found["count"] > 1).sum()))
    return pl.concat([found[:commonest], found[commonest:].sort("_kind")]), commonest


def _labelled_by(request: Label, reply: Labelled) -> pl.Series:
    def who(position: int, text: str) -> str | None:
        if reply.labels[position] is None:
            return None
        if text in request.examples:
            return "example"
        return "model" if position < (request.sample or 0) else "classifier"

    return pl.Series([who(*item) for item in enumerate(request.texts)], dtype=pl.String)


def _say_what_has_no_label(database: Database, problem: str) -> None:
    """On standard output, so that a model whose cell called the verb reads it too."""
    blank, failed = database.fetch(
        "SELECT count(*) - count(_kind), count(_kind) - count(_label) FROM _labelled"
    ).row(0)
    if blank:
        print(f"The label is null for {counted(blank, 'record')} with no text.")
    if failed:
        print(f"The label is null for {counted(failed, 'record')}. {problem}")


def _row_for_each_record(
    view: Records, database: Database, shown: Sequence[str], ours: dict[str, str]
) -> pl.DataFrame:
    names = apart_from(["file", "line", *ours.values()], shown) | ours
    query = f"SELECT _place, {', '.join(map(quoted, names))} FROM _labelled ORDER BY _place"
    return located(database.fetch(query).rename(names), view._files())


def _row_for_each_group(
    view: Records, database: Database, group: str, ours: dict[str, str]
) -> pl.DataFrame:
    names = ours | apart_from(["file", "line", "count", "example", *ours.values()], [group])
    groups = database.fetch(
        f"""SELECT {", ".join(map(quoted, names))}, count(*) AS _count, min(_place) AS _place
            FROM _labelled GROUP BY ALL ORDER BY _place"""
    )
    firsts = view_of(view, [groups.select("_place", _last=pl.col("_place") % 2**LINE_BITS)])
    examples = [shortened(line.text, 1_000) for line in firsts._page_(0, len(groups))]
    return (
        located(groups.rename(names | {"_count": "count"}), view._files())
        .select(
            *names.values(), "count", "file", "line", example=pl.Series(examples, dtype=pl.String)
        )
        .sort("count", descending=True, maintain_order=True)
    )
