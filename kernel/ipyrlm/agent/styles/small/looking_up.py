"""The operations that read a few lines: showing them, finding a value, and following ids."""

from typing import Any

from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.figures import for_the_model, in_quotes, listed, shown
from ipyrlm.agent.styles.small.findings import Finding, NextStep, Reader, Rows
from ipyrlm.agent.styles.small.measuring import tally
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.agent.styles.small.selections import ID
from ipyrlm.agent.styles.small.timing import at_one_end
from ipyrlm.sources.log_schema import VARIABLE
from ipyrlm.sources.own_words import Wording
from ipyrlm.sources.words import telling_words

_FEW = 5


def show(cell: CellWriter, lines: str | Plan) -> Reader:
    if isinstance(lines, Plan) and cell.subject.is_log and cell.subject.time:
        cell.finish(at_one_end(cell, lines))
        return lambda rows: _quoted([f"{shown(r['time'])} {r['message']}" for r in rows], len(rows))
    is_last = isinstance(lines, Plan) and lines.operation == "last"
    view = cell.select(lines.arguments[0] if isinstance(lines, Plan) else lines)
    if isinstance(lines, Plan):
        view = cell.assign("row", f"{view}[{'-1:' if is_last else ':1'}]")
    as_text = ".frame()['text']" * (cell.subject.card.kind == "text")
    cell.finish(f"[len({view}), *{view}[:{_FEW}]{as_text}]")
    return lambda result: _quoted(result[1:], result[0])


def find(cell: CellWriter, name: str, lines: str) -> Reader:
    can_follow = cell.subject.is_log and telling_words(lines) and telling_words(name)
    note = f"These lines name no {name}."
    following = NextStep(note, [Plan("follow", (name, lines))]) if can_follow else None
    cell.if_it_fails = following
    tally(cell, name, lines, "DESC", limit=_FEW)

    def read(rows: Rows) -> Finding:
        if not rows:
            return Finding(None, "")
        values = [row["value"] for row in rows]
        records, different = rows[0]["out_of"], rows[0]["different"]
        text = (
            f"{listed(list(map(shown, values)), different)}: the “{name}” in "
            f"{cell.described(lines, records)}."
        )
        finding = Finding(
            values[0] if different == 1 else values,
            text,
            column=cell.subject.field(name),
            quotes_a_line=True,
        )
        if different > 1:
            finding.doubts.append(f"These lines have {different:,} different values.")
        if finding.column and any(f"{name} {VARIABLE}" in each for each in cell.templates(lines)):
            finding.doubts.append(f"This is the column `{name}`. The message names one too.")
        # Asked for an id that a line lacks, the model will take another.
        top = str(values[0])
        is_id = not finding.column and ID.fullmatch(top) and top[0].isalpha()
        if is_id and records <= _FEW and not _names(name, cell.first_cited_line):
            finding.next_step = following
        return finding

    return read


def follow(cell: CellWriter, name: str, lines: str) -> Reader:
    """One hop along a chain of ids, toward a line that names the wanted value."""
    view = cell.select(lines)
    cell.finish(cell.sql(view, f"SELECT left(message, 300) AS message FROM log LIMIT {_FEW + 1}"))

    def read(rows: Rows) -> Finding:
        messages = [row["message"] for row in rows]
        said = "\n".join(map(for_the_model, messages[:_FEW]))
        ids = ID.findall(" ".join(messages)) if len(messages) <= _FEW else []
        is_named = any(_names(name, message) for message in messages)
        if {*ids} == {lines} and not is_named:
            doubt = f"No line calls it the “{name}”, but it leads to no other id."
            return Finding(
                lines, f"{lines} is the last id in the chain.", [doubt], quotes_a_line=True
            )
        if ids and not is_named:
            plans = [Plan("follow", (name, each)) for each in dict.fromkeys(ids)]
        else:
            # With nothing to follow, other lines about the same thing may have the value.
            plans = [Plan("find", (name, f"{name} {lines}"))] if name not in lines else []
        step = NextStep(f"{said}\nWhich leads to the {name}?", plans)
        return Finding(None, "", next_step=step, is_evidence=bool(ids or is_named))

    return read


def _names(name: str, line: str) -> bool:
    return any(map(Wording(line).word_for, telling_words(name)))


def _quoted(lines: list[Any], out_of: int) -> Finding:
    if not lines:
        return Finding(None, "")
    text = listed(list(map(in_quotes, lines)), out_of)
    return Finding(lines[0] if out_of == 1 else lines, text)
