"""Counting a table's texts by what they mean, from the model's labels for a sample."""

import re
from collections.abc import Callable, Sequence

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.cell_writer import ALL, CellWriter
from ipyrlm.agent.styles.small.figures import listed, shown
from ipyrlm.agent.styles.small.findings import Finding, Reader, Row, Rows
from ipyrlm.core.errors import UsageError
from ipyrlm.core.text import counted
from ipyrlm.sources.words import stems, telling_words

_SAMPLE = range(10, 81)
_LEAST_TO_TRUST = 40
_SECONDS_FOR_A_TEXT = 6
"""Three times what a call takes on two cores, which leaves time for the examples."""
_OTHER = "something else"
_MOST_UNDER_OTHER = 0.2
"""A small model gives that label too readily, so a larger share makes the counts doubtful."""
_ONE_TOPIC = f"A small model is poor at telling one topic from “{_OTHER}”. List the other topics."


def topics(cell: CellWriter, *labels: str) -> Reader:
    if len(labels := tuple(dict.fromkeys(labels))) < 2:
        raise UsageError("The topics must be different.")
    asked = cell.question.lower()
    if not all(
        set(stems(telling_words(label))) <= set(stems(telling_words(asked))) for label in labels
    ):
        raise UsageError("The topics must be those of the question.")
    cell.heeded += [*labels, "or", cell.subject.card.facts.get("text column", "")]
    # What the list is not, such as "on the pro plan", still narrows the rows.
    rows = cell.select(" ".join(cell.subject.values_in(cell.question)) or ALL, cited=False)
    # With nowhere else to put the rest, the model would give them all to one of the topics.
    _estimate(cell, rows, labels if question_form.lists_every_topic(asked) else [*labels, _OTHER])
    return _reader(lambda rows, total: _of_topics(cell, rows, total, labels))


def _reader(read: Callable[[Rows, int], Finding]) -> Reader:
    """`read` gets the rows of an estimate and the total of their counts, unless that is 0."""

    def reader(rows: Rows) -> Finding:
        total = sum(row["count"] for row in rows)
        return read(rows, total) if total else Finding(None, "")

    return reader


def _of_topics(cell: CellWriter, rows: Rows, total: int, labels: Sequence[str]) -> Finding:
    asked = cell.question.lower()
    singled_out = [label for label in labels if asked.count(label.lower()) > 1]
    figure = re.search(r"\b(?:how many|percent|share|fraction)[^.?]*", asked)
    as_percent = "how many" not in asked
    if figure and len(singled_out) == 1:
        finding = _of_one(cell, rows, total, singled_out[0], as_percent=as_percent)
    elif figure and re.search(r"\b(?:each|every|per)\b", figure[0]):
        finding = _of_each(cell, rows, total, as_percent=as_percent)
    else:
        finding = _ranked(cell, rows, total, least=bool(re.search("least|fewest|rarest", asked)))
    left = sum(row["count"] for row in rows if row["label"] == _OTHER)
    if left > _MOST_UNDER_OTHER * total:
        finding.doubts.append(
            f"The model put {left / total:.0%} under none of the topics. If each has one, "
            f"begin with “Each {cell.subject.noun} is about {listed(labels)}.”"
        )
    return finding


def estimated(cell: CellWriter, lines: str, *, as_percent: bool) -> Reader:
    chosen = cell.selection(lines)
    if chosen.excepted or any(each.needs_values for each in chosen.filters):
        raise UsageError("A count by meaning cannot have such a condition.")
    cell.heed(chosen)
    view = cell.named("lines", cell.subject.opened + chosen.exact_calls())
    _estimate(cell, view, (chosen.meaning, _OTHER))
    cell.doubts.append(_ONE_TOPIC)
    return _reader(
        lambda rows, total: _of_one(cell, rows, total, chosen.meaning, as_percent=as_percent)
    )


def _estimate(cell: CellWriter, view: str, labels: Sequence[str]) -> None:
    affordable = int(cell.task.run.settings.timeout // _SECONDS_FOR_A_TEXT)
    sample = min(max(affordable, _SAMPLE[0]), _SAMPLE[-1])
    if sample < _LEAST_TO_TRUST:
        cell.doubts.append(f"In the time allowed, the model could read only {sample} texts.")
    topics = cell.assign("topics", repr(list(labels)))
    asked = f"{view}.estimate('What is this about?', {topics}, sample={sample})"
    counts = cell.assign("counts", asked)
    read = cell.assign(
        "read",
        f"{{topic: {counts}.labelled_as(topic) for topic in {counts}['label'].drop_nulls()}}",
    )
    cell.cite_each(
        "f'The model read these as “{topic}”', rows", f"for topic, rows in {read}.items() if rows"
    )
    cell.finish(counts)


def _ranked(cell: CellWriter, rows: Rows, total: int, *, least: bool) -> Finding:
    labelled = (row for row in rows if row["label"] not in (None, _OTHER))
    top, second, *rest = sorted(labelled, key=lambda row: row["count"], reverse=not least)
    others = [f"{row['label']} {row['count'] / total:.0%}" for row in (second, *rest)]
    text = (
        f"{top['label']} is the {'rarest' if least else 'commonest'}, in about "
        f"{top['count'] / total:.0%} of the {cell.subject.noun}s "
        f"({top['low'] / total:.0%} to {top['high'] / total:.0%}). Then come {listed(others)}."
    )
    overlap = second["high"] >= top["low"] and top["high"] >= second["low"]
    doubt = f"The sample is too small to be sure that it is not “{second['label']}”."
    return Finding(top["label"], text, [doubt] if overlap else [], has_own_claims=True)


def _of_each(cell: CellWriter, rows: Rows, total: int, *, as_percent: bool) -> Finding:
    said, figures = [f"Of {counted(total, cell.subject.noun)}:\n"], {}
    for row in (row for row in rows if row["label"] is not None):
        figure, low, high = _with_its_ends(row, total, as_percent=as_percent)
        figures[row["label"]], text = figure, shown(figure) + "%" * as_percent
        text = text if low == high else f"about {text} ({shown(low)} to {shown(high)})"
        said.append(f"- {row['label']}: {text}")
    return Finding(figures, "\n".join(said), has_own_claims=True)


def _with_its_ends(row: Row, total: int, *, as_percent: bool) -> list[float]:
    ends = (row["count"], row["low"], row["high"])
    return [round(100 * n / total, 1) if as_percent else round(n) for n in ends]


def _of_one(cell: CellWriter, rows: Rows, total: int, label: str, *, as_percent: bool) -> Finding:
    [row] = [row for row in rows if row["label"] == label]
    figure, low, high = _with_its_ends(row, total, as_percent=as_percent)
    things = f"{'% of the' * as_percent} {cell.subject.noun}s"
    text = f"About {shown(figure)}{things} ({shown(low)} to {shown(high)}) are about “{label}”."
    return Finding(figure, text, has_own_claims=True)
