"""Records as the items that `label` and `estimate` show a model, and their shared arguments."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.meaning import Classify
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.arguments import some_words
from ipyrlm.sources.database import Database, quoted
from ipyrlm.sources.records import Records, Texts

ITEM_CHARS = 2_000
"""A model is shown only the start and the end of a longer text."""
MAX_EXAMPLE_CHARS = 50_000
MAX_LABELS = 200

_SHOWN = f"""if(length(_whole) <= {ITEM_CHARS}, _whole,
    left(_whole, {ITEM_CHARS * 3 // 4}) || ' […] ' || right(_whole, {ITEM_CHARS // 4}))"""


@contextmanager
def items(view: Records, texts: Texts, columns: Collection[str] = ()) -> Iterator[Database]:
    """A database whose view `_items` has a row for each record.

    It has `_place`, `_last`, `_text`, `_kind`, `_family` and these columns. `_kind` is null for a
    record with no text.
    """
    with view._records(list(dict.fromkeys([*texts.columns, *columns]))) as database:
        own = "".join(f", {quoted(name)}" for name in dict.fromkeys(columns))
        database.define(
            "_items",
            rf"""SELECT _place, _last, {_SHOWN} AS _text, {texts.family} AS _family,
                if(regexp_matches(_whole, '\S'), {texts.kind}, NULL) AS _kind {own}
                FROM (SELECT {texts.text} AS _whole, * FROM _records)""",
        )
        yield database


def kinds(database: Database, most: int) -> pl.DataFrame | None:
    """Each `_kind` with its first `_text`, `_family` and `count`, or None if over `most`.

    The commonest come first. `_kind` is a hash, so sorting by it shuffles them.
    """
    database.keep(
        "_kinds",
        f"""SELECT _kind, count(*) AS count, min(_place) AS _place FROM _items
            WHERE _kind IS NOT NULL GROUP BY ALL ORDER BY count DESC, _kind LIMIT {most + 1}""",
    )
    if database.fetch("SELECT count(*) FROM _kinds").item() > most:
        return None
    return database.fetch(
        """SELECT _kinds._kind, _text, _family, count FROM _kinds JOIN _items USING (_place)
            ORDER BY _kinds.count DESC, _kinds._kind"""
    )


def what_was_cut(texts: Iterable[str]) -> str:
    """A sentence, or else an empty string."""
    cut = sum(len(text) > ITEM_CHARS for text in texts)
    over = f"{counted(cut, 'text')} over {ITEM_CHARS:,} characters"
    return f"Only the two ends were read of {over}." if cut else ""


def checked(question: str, labels: Iterable[str], examples: Mapping[str, str] | None) -> Classify:
    question, choices = some_words(question, "question"), _checked_labels(labels)
    return Classify(
        question=question, labels=choices, examples=_checked_examples(examples, choices)
    )


def _checked_labels(labels: Iterable[str]) -> list[str]:
    listed = list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else []
    if not all(isinstance(item, str) and item.strip() for item in listed) or len(set(listed)) < 2:
        raise SourceError("labels is a list of two or more strings, such as ['network', 'other'].")
    if len(distinct := list(dict.fromkeys(map(str, listed)))) > MAX_LABELS:
        raise SourceError(f"There may be {MAX_LABELS} labels, and these are {len(distinct):,}.")
    return distinct


def _checked_examples(examples: Mapping[str, str] | None, labels: list[str]) -> dict[str, str]:
    examples = {} if examples is None else examples
    if not isinstance(examples, Mapping) or not all(isinstance(text, str) for text in examples):
        raise SourceError("examples is a dict from texts to labels: {'The disk is full': 'disk'}.")
    for text, label in examples.items():
        if label not in labels:
            raise SourceError(
                f"examples gives {one_line(text, 80)!r} the label {one_line(repr(label), 80)}, "
                "which is not among the labels. It is a dict from texts to their labels."
            )
    if sum(map(len, examples)) > MAX_EXAMPLE_CHARS:
        raise SourceError(
            f"The examples go into every call, so they may have {MAX_EXAMPLE_CHARS:,} characters."
        )
    return {str(text): str(label) for text, label in examples.items()}
