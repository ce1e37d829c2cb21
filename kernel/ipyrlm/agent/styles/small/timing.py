"""The operations on when things happened."""

import re
from typing import Any

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.figures import shown
from ipyrlm.agent.styles.small.findings import Finding, NextStep, Reader, Rows
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.core.errors import UsageError
from ipyrlm.sources.meaning.units import factors
from ipyrlm.sources.own_words import Wording
from ipyrlm.sources.words import telling_words


def time_of(cell: CellWriter, lines: str) -> Reader:
    end = cell.plan.operation.removesuffix("_time")
    if cell.found and cell.found.place and not re.search(r"\b(?:first|last)\b", cell.question):
        # "When was it started?" is not about the line that says that it finished.
        own = Wording(cell.found.line)
        if not (
            others := [v for v in question_form.verbs_in(cell.question) if not own.word_for(v)]
        ):
            return _time_of_the_line(cell, *cell.found.place)
        lines = " ".join(dict.fromkeys([*lines.split(), *others]))
    cell.finish(at_one_end(cell, Plan(end, (lines,))))

    def read(rows: Rows) -> Finding:
        if not rows:
            return Finding(None, "")
        time = shown(rows[0]["time"])
        return Finding(time, f"{time} is the {end} time in the {cell.described(lines)}.")

    return read


def _time_of_the_line(cell: CellWriter, file: str, number: int) -> Reader:
    """After "Take the largest upload", "When was it?" is about that one line."""
    line = cell.assign("line", f"{cell.subject.opened}.lines({number}, file={file!r}).records()")
    cell.cite("That line", line)
    cell.finish(f"{cell.sql(line, 'SELECT time FROM log')}.item()")
    return lambda time: Finding(time and shown(time), f"{shown(time)} is the time of that line.")


def time_between(cell: CellWriter, start: Plan, end: Plan) -> Reader:
    if start == end:
        raise UsageError("The two must be different moments.")
    cell.heeded.append("before after since until")
    since = at_one_end(cell, start, "start")
    # "How long until it recovered?" is not about an earlier recovery.
    is_next = end.operation == "first" and telling_words(start.arguments[0])
    until = at_one_end(cell, end, "end", f"{since}['time'][0]" if is_next else "")
    unit = question_form.unit_in(cell.question) or "seconds"
    if not (scale := factors(["seconds", unit])):
        unit, scale = "seconds", {"seconds": 1}
    in_unit = f" / {scale[unit] / scale['seconds']:g}" * (scale[unit] != scale["seconds"])
    times = cell.assign("times", f"[{since}['time'][0], {until}['time'][0]]")
    cell.finish(f"[({times}[1] - {times}[0]).total_seconds(){in_unit}, *{times}]")

    def read(result: list[Any]) -> Finding:
        figure, first, last = result
        text = (
            f"{shown(figure, unit)}: from the {start.operation} of the "
            f"{cell.described(*start.arguments)} at {shown(first)}, to the "
            f"{'next' if is_next else end.operation} of the {cell.described(*end.arguments)} at "
            f"{shown(last)}."
        )
        if figure > 0:
            return Finding(figure, text)
        doubt = "The second does not come after the first."
        return Finding(figure, text, [doubt], _whole_span(*start.arguments, *end.arguments))

    return read


def _whole_span(start: str, end: str) -> NextStep | None:
    """The words that a start and an end share may find both, where each alone finds one line."""
    ends = telling_words(end) or telling_words(start)
    if not (shared := " ".join(word for word in telling_words(start) if word in ends)):
        return None
    note = f"No end was found, so the time is from the first to the last line about “{shared}”."
    plan = Plan("time_between", (Plan("first", (shared,)), Plan("last", (shared,))))
    return NextStep(note, [plan], is_a_doubt=True)


def at_one_end(cell: CellWriter, moment: Plan, name: str = "row", since: str = "") -> str:
    """Assign and cite a frame with the first or the last of some lines, and return its name."""
    subject, [lines] = cell.subject, moment.arguments
    if (column := subject.time_named_in(cell.question)) is None:
        raise UsageError(f"`{subject.variable}` has no times.")
    view = cell.select(lines, f"{name}_lines".removeprefix("row_"), cited=not subject.is_log)
    order = " DESC" * (moment.operation == "last")
    if not subject.is_log:
        time = column.sql
        cell.heeded.append(column.name)
        query = (
            f"SELECT {time} AS time FROM data WHERE {time} IS NOT NULL ORDER BY 1{order} LIMIT 1"
        )
        return cell.assign(name, cell.sql(view, query))
    query = cell.sql(
        f"{view}.between({since})" if since else view,
        "SELECT file, line, time, left(message, 300) AS message FROM log",
        f"WHERE time IS NOT NULL ORDER BY time{order}, line{order} LIMIT 1",
    )
    row = cell.assign(name, query)
    cell.cite(f"The {moment.operation} of the {cell.described(lines)}", row)
    return row
