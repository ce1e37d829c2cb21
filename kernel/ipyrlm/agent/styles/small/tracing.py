"""From a message, or some lines of a log, to the code that writes it and to that code's commit."""

import re

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.cell_writer import ALL, CellWriter
from ipyrlm.agent.styles.small.figures import in_quotes, listed
from ipyrlm.agent.styles.small.findings import Finding, NextStep, Reader, Rows
from ipyrlm.agent.styles.small.history_questions import described
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.agent.styles.small.subjects import Subject
from ipyrlm.core.events import ROOT

_MOST_PLACES = 20
_ASKING = re.compile(r" ?\b(?:written|logged|printed|raised|thrown|in the (?:source|code))\b")


def locate(cell: CellWriter, message: str) -> Reader:
    """With a log, `message` describes some of its lines. Without, it is the message itself."""
    if cell.repository:
        message = _ASKING.sub("", message).strip() or ALL
        cell.finish(trace(cell, cell.repository, f"{cell.select(message)}.records()", first=True))
        return lambda traced: finding_of(*traced)
    # A plan has room for only the start of a long message.
    message = max([*question_form.quotations(cell.question), message], key=len)
    cell.heeded.append(message)
    cell.finish(trace(cell, cell.subject, repr(message), first=True))
    search = NextStep(
        "No code was seen to write it, so it was searched for.",
        [Plan("search", (message, ALL))],
        is_a_doubt=True,
    )
    return lambda traced: finding_of(*traced) if traced[0] else Finding(None, "", next_step=search)


def trace(cell: CellWriter, repo: Subject, messages: str, *, first: bool = False) -> str:
    """Python for the arguments of `finding_of`."""
    cell.reads_too(repo)
    located = f"{repo.variable}.locate({messages}).drop_nulls('file')"
    places = cell.assign("places", f"{located}.head({_MOST_PLACES})")
    cell.cite("The code that writes it", f"{places}.head(1)", first=first)
    if "history tables" not in repo.card.facts or cell.task.id != ROOT:
        return f"[{places}, []]"
    code = f"{repo.variable}.lines({places}.head(1))"
    change = cell.assign("change", f"{code}.history(1)")
    cell.cite("The last change to that code", change)
    return f"[{places}, {change}]"


def finding_of(places: Rows, changes: Rows) -> Finding:
    if not places:
        return Finding(None, "No code in the repository was seen to write it.")
    first, *others = places
    where = f"{first['file']} (line {first['line']})"
    text = f"{in_quotes(first['template'])} is written in {where}."
    if first["kind"] == "innermost":
        text = f"The stack trace leaves the repository, or ends, in {where}."
    text += "".join(f" That was last changed in {described(change)}" for change in changes)
    doubts = [f"The place is not certain: {first['why']}"] * (not first["certain"])
    rivals = [row for row in others if row["kind"] in (first["kind"], "alternative")]
    if more := [f"{row['file']} (line {row['line']})" for row in rivals]:
        doubts.append(f"Other places that fit: {listed(list(dict.fromkeys(more)))}.")
    return Finding(first["file"], text, doubts)
