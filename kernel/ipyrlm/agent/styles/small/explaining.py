"""Why something happened. The model only chooses among lines, which the answer quotes."""

from collections.abc import Sequence

from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.figures import for_the_model, in_quotes, shown
from ipyrlm.agent.styles.small.findings import Finding, NextStep, Reader, Row, Rows
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.agent.styles.small.timing import at_one_end
from ipyrlm.agent.styles.small.tracing import finding_of, trace
from ipyrlm.core.errors import UsageError
from ipyrlm.sources.words import telling_words

UNCHECKED = "These are a small model's own words. Nothing has checked them."


_A_JUDGEMENT = "The lines are quoted as they are. That they give the cause is the model's guess."
_GRAVITY = {"WARN": 1, "ERROR": 2, "FATAL": 3}
_JUST_BEFORE = """
    SELECT arg_max(file, time) AS file, arg_max(line, time) AS line,
           arg_max(level, time) AS level, arg_max(left(message, 300), time) AS message,
           epoch(max(max(time)) OVER () - min(time)) * 10
               <= epoch(max(max(time)) OVER () - min(min(time)) OVER ()) AS is_new
    FROM log WHERE time <= '{{{until}}}' GROUP BY template
    QUALIFY row_number() OVER (ORDER BY min(time) DESC, min(line) DESC) <= 4
         OR row_number() OVER (ORDER BY bool_or(level IN ('WARN', 'ERROR', 'FATAL')) DESC,
                               max(time) DESC, max(line) DESC) <= 4
    ORDER BY max(time), max(line)
"""


def explain(cell: CellWriter, lines: str) -> Reader:
    subject = cell.subject
    if not (subject.is_log and subject.time):
        return summarised(cell, cell.select(lines, cited=False))
    cell.reads_too(cell.repository)  # In the next step.
    cell.heeded.append("not")  # As in "Why not?"
    lines = lines if telling_words(lines) else "errors"
    event = at_one_end(cell, Plan("first", (lines,)), "event")
    query = _JUST_BEFORE.format(until=cell.assign("until", f"{event}['time'][0]"))
    cell.lines.append("# The messages that were new, or severe, just before it")
    before = cell.assign("before", f'{subject.opened}.sql(f"""{query}""")')
    cell.finish(f"[{event}, {before}]")

    def read(result: list[Rows]) -> Finding:
        [what], causes = result
        if all(row["message"] != what["message"] for row in causes):
            causes.append(what | {"level": None, "is_new": False})
        causes = [row | {"is_the_event": row["message"] == what["message"]} for row in causes]
        said = (" ".join(filter(None, [row["level"], row["message"]])) for row in causes)
        numbered = "".join(f"{n}. {for_the_model(line)}\n" for n, line in enumerate(said, 1))
        plans = [Plan("because", (number,)) for number in range(1, len(causes) + 1)]
        step = NextStep(f"{numbered}Which line gives the cause? {cell.question}", plans, causes)
        when = f"It first happened at {shown(what['time'])}."
        return Finding(None, when, next_step=step, is_evidence=True)

    return read


def because(cell: CellWriter, number: float) -> Reader:
    if number not in range(1, len(cell.offered) + 1):
        raise UsageError("There is no such line.")
    chosen = cell.offered[int(number) - 1]
    rows = [chosen, *_second_reading(chosen, cell.offered)]
    places = [(row["file"], row["line"], row["line"]) for row in rows]
    lines = cell.assign("cause", f"{cell.subject.opened}.lines({places!r})")
    cell.cite("The likeliest cause", lines)
    text = "The likeliest cause is " + ". Another is ".join(in_quotes(r["message"]) for r in rows)
    if cell.repository is None:
        cell.finish(lines)
        return lambda _: Finding(chosen["message"], f"{text}.", [_A_JUDGEMENT])
    cell.finish(
        trace(cell, cell.repository, f"{cell.subject.opened}.lines({places[:1]!r}).records()")
    )

    def read(traced: list[Rows]) -> Finding:
        code = finding_of(*traced)
        return Finding(chosen["message"], f"{text}. {code.text}", [_A_JUDGEMENT, *code.doubts])

    return read


def summarised(cell: CellWriter, view: str) -> Reader:
    """Where there are no times to go by, the model puts the lines in its own words."""
    summary = cell.assign("summary", f"{view}.summarise({cell.question!r})")
    cell.lines.append(f"FINAL({summary}.text, claims={summary}.claims)")
    return lambda text: Finding(text, text, [UNCHECKED], has_own_claims=True)


def _second_reading(chosen: Row, offered: Sequence[Row]) -> list[Row]:
    """The gravest line that is new, if the model chose a milder one or only the event itself."""
    others = [row for row in reversed(offered) if not row["is_the_event"] and row is not chosen]
    least = 0 if chosen["is_the_event"] else _gravity(chosen) + 1
    new = [row for row in others if row["is_new"] and _gravity(row) >= least]
    return sorted(new, key=_gravity, reverse=True)[:1]


def _gravity(row: Row) -> int:
    return _GRAVITY.get(row["level"], 0)
