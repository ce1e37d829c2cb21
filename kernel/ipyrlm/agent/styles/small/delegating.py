"""The operation that hands each file, or each other part, to a child, and joins their answers."""

from typing import Any

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.findings import Finding, Reader
from ipyrlm.agent.styles.small.subjects import Field
from ipyrlm.core.errors import UsageError
from ipyrlm.core.text import one_line

_MOST_CHILDREN = 12
_ANSWER_CHARS = 200


def each(cell: CellWriter, part: str, question: str) -> Reader:
    if column := cell.subject.field(part):
        names, parts = _by_column(cell, column)
    elif cell.others:
        variables = [subject.variable for subject in (cell.subject, *cell.others)]
        names = cell.assign("names", repr(variables))
        parts = cell.assign("parts", f"[{', '.join(variables[:_MOST_CHILDREN])}]")
    else:
        raise UsageError(f"`{cell.subject.variable}` cannot be split by “{part}”.")
    # The model's own wording may lose what is asked, such as "how many".
    question = question_form.for_one_part(cell.question, part) or question
    cell.heeded += [part, question]
    answers = cell.assign("answers", f"sub_RLM_batched({question!r}, {parts})")
    cell.finish(f"[{names}, [[one.value, one.text] if one else None for one in {answers}]]")
    return lambda result: _joined(*result)


def _by_column(cell: CellWriter, column: Field) -> tuple[str, str]:
    source = cell.named("source", cell.subject.opened)
    query = cell.sql(
        source,
        f"SELECT {column.sql}::TEXT AS name FROM {cell.subject.table}",
        f"WHERE {column.sql} IS NOT NULL",
        f"GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {_MOST_CHILDREN + 1}",
    )
    names = cell.assign("names", f"{query}['name'].to_list()")
    view = f"{source}.where({f'{column.sql}::TEXT = ?'!r}, [name])"
    return names, cell.assign("parts", f"[{view} for name in {names}[:{_MOST_CHILDREN}]]")


def _joined(names: list[str], answers: list[list[Any] | None]) -> Finding:
    found = {name: one or [None, "No answer."] for name, one in zip(names, answers, strict=False)}
    values = {name: value for name, (value, _) in found.items()}
    said = [f"- {name}: {one_line(text, _ANSWER_CHARS)}" for name, (_, text) in found.items()]
    doubts = []
    if len(names) > len(answers):
        doubts.append(f"Only the {len(answers)} largest parts were asked about.")
    elif len(values) > 1 and all(type(value) in (int, float) for value in values.values()):
        top = max(values.values())
        highest = " and ".join(name for name in values if values[name] == top)
        said.insert(0, f"The figure is highest in {highest}.\n")
    return Finding(values or None, "\n".join(said), doubts, has_own_claims=True)
