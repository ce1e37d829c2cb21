"""`summarise`: fold a view's records into passages, and send those that matter most."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from ipyrlm.core.answer import Answer
from ipyrlm.core.events import ROOT
from ipyrlm.core.summary import Passage, Summarise
from ipyrlm.core.text import counted
from ipyrlm.sources.arguments import some_words
from ipyrlm.sources.database import Database
from ipyrlm.sources.records import LINE_BITS, Records, Texts, located
from ipyrlm.sources.selecting import view_of

MAX_PASSAGES = 50_000
MAX_CHARS = 16_000_000
"""The most that is sent to the harness. An answer says what share of the records that came to."""
MAX_RECORD_CHARS = 1_000_000
_PASSAGES_AT_ONCE = 10_000
_LINES_IN_A_RUN = 20
_LINES_KEPT_TOGETHER = 1_000

_SEVERITY = "coalesce(list_position(['WARN', 'ERROR', 'FATAL'], upper(level)), 0)"

# The kinds of each template take turns, so that every template is seen before any is seen often.
# Each step in severity doubles a template's turns. A hash spreads those that are otherwise equal.
_FOLDED = f"""
    SELECT *, row_number() OVER (ORDER BY turn, siblings, _kind) AS position FROM (
        SELECT *, sum(count) OVER (PARTITION BY template, severity) AS siblings,
            row_number() OVER (PARTITION BY template, severity ORDER BY count DESC, _kind)
                / 2 ** severity AS turn
        FROM (
            SELECT _kind, count(*) AS count, min(_place) AS _place, arg_min(_last, _place) AS _last,
                arg_min(length(_text), _place) AS size, min(template) AS template,
                max({_SEVERITY}) AS severity, arg_max(level, ({_SEVERITY}, level)) AS level,
                min(time) AS first_seen, max(time) AS last_seen
            FROM _items GROUP BY _kind))"""

# A run ends at a blank line or a gap. Long stretches are shuffled whole, so that a share is fair.
_RUNS = f"""
    SELECT count(*) AS count, min(_place) AS _place, max(_last) AS _last,
        sum(length(_text)) AS size, NULL AS level, NULL AS first_seen, NULL AS last_seen,
        row_number() OVER (ORDER BY hash(min(_place) // {_LINES_KEPT_TOGETHER}), min(_place))
            AS position
    FROM (
        SELECT *, (_place - min(_place) OVER (PARTITION BY paragraph)) // {_LINES_IN_A_RUN} AS run
        FROM (SELECT *, _place - row_number() OVER (ORDER BY _place) AS paragraph FROM _items))
    GROUP BY paragraph, run"""


def summarise(view: Records, question: str, column: str | None) -> Answer:
    question, texts = some_words(question, "question"), view._texts(column)
    is_code = view._is_code
    facts = _facts(view, texts)
    with view._records(list(dict.fromkeys([*texts.columns, *facts]))) as database:
        _define_items(database, texts, facts)
        database.keep("_passages", _RUNS if is_code else _FOLDED)
        records = database.fetch("SELECT coalesce(sum(count), 0) FROM _passages").item()
        blank = database.fetch("SELECT count(*) FROM _records").item() - records
        # A log's own line says more than its message does: when it was written, and by what.
        whole_lines = is_code or (view._has_templates and column is None)
        chosen = _chosen(database, whole_lines)
    if blank and not is_code:
        print(f"There is no text to read in {counted(blank, 'record')}.")
    if not records:
        text = "There are no records to summarise."
        return Answer(task_id=ROOT, status="complete", stop_reason="final", value=text, text=text)
    request = Summarise(
        question=question,
        caveat=texts.caveat,
        passages=list(_passages(view, chosen)),
        records=records,
        is_code=is_code,
        anchor=view._anchor_(),
    )
    answer: Answer = view._services.ask(request, Answer)
    if answer.status != "complete":  # On standard output, so that a model reads it too.
        print(f"This summary is {answer.status}.", *answer.unresolved)
    return answer


def _facts(view: Records, texts: Texts) -> list[str]:
    """Which of `level`, `time` and `template` the records have."""
    types = view._columns()
    has = {
        "level": types.get("level") == "VARCHAR",
        "time": types.get("time", "").startswith("TIMESTAMP"),
        "template": view._has_templates and "template" in texts.columns,
    }
    return [name for name in has if has[name]]


def _define_items(database: Database, texts: Texts, facts: list[str]) -> None:
    listed = ", ".join(
        name if name in facts else f"NULL::VARCHAR AS {name}"
        for name in ("level", "time", "template")
    )
    database.define(
        "_items",
        rf"""FROM (SELECT _place, _last, {texts.text} AS _text, {texts.kind} AS _kind, {listed}
            FROM _records) WHERE regexp_matches(_text, '\S')""",
    )


def _chosen(database: Database, whole_lines: bool) -> pl.DataFrame:
    """The first passages, up to the limits. Each has its `_text`, unless all its lines are read."""
    database.keep(
        "_sent",
        f"""SELECT position, _place, _last, count, level::VARCHAR AS level,
                first_seen::VARCHAR AS first_seen, last_seen::VARCHAR AS last_seen
            FROM (FROM _passages WHERE size <= {MAX_RECORD_CHARS}
                ORDER BY position LIMIT {MAX_PASSAGES})
            QUALIFY sum(size) OVER (ORDER BY position) <= {MAX_CHARS}""",
    )
    if whole_lines:
        return database.fetch("SELECT *, NULL::VARCHAR AS _text FROM _sent ORDER BY position")
    return database.fetch(
        "SELECT _sent.*, _text FROM _sent JOIN _items USING (_place) ORDER BY position"
    )


def _passages(view: Records, chosen: pl.DataFrame) -> Iterator[Passage]:
    room = MAX_CHARS  # Counted again, since a record's lines hold more than its text.
    for frame in chosen.iter_slices(_PASSAGES_AT_ONCE):
        count = (frame["_last"] - frame["_place"] % 2**LINE_BITS + 1).sum()
        page = view_of(view, [frame.sort("_place")])._page_(0, int(count))
        texts = {(line.file, line.number): line.text for line in page}
        for row in located(frame, view._files()).iter_rows(named=True):
            lines = [texts[row["file"], number] for number in range(row["line"], row["_last"] + 1)]
            if (room := room - sum(map(len, lines))) < 0:
                return
            yield _passage(row, lines)


def _passage(row: dict[str, Any], lines: list[str]) -> Passage:
    record = "\n".join(lines)
    text = record if row["_text"] is None else _as_written(row["_text"], record)
    where = {"lines": lines, "start": record.index(text), "length": len(text)}
    return msgspec.convert(row | where, Passage)


def _as_written(value: str, record: str) -> str:
    """A value as its record spells it. If the record does not plainly hold it, all of that."""
    in_json = (json.dumps(value, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
    return next((spelling for spelling in (value, *in_json) if spelling in record), record)
