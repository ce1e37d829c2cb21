"""The operations on a value that the lines hold: its statistics, and its commonest."""

import re
from dataclasses import replace

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.cell_writer import ALL, CellWriter, Value, values_of
from ipyrlm.agent.styles.small.figures import listed, shown
from ipyrlm.agent.styles.small.findings import Finding, NextStep, Reader, Rows
from ipyrlm.agent.styles.small.plans import STATISTICS, Plan
from ipyrlm.core.errors import UsageError
from ipyrlm.sources.words import telling_words

_MOST_GROUPS = 50
_IN_WORDS = {"max": "highest", "min": "lowest", "sum": "total"}


def statistic(cell: CellWriter, name: str, lines: str) -> Reader:
    operation, words = cell.plan.operation, question_form.grouping_in(cell.question)
    for group in (words, words.partition(" ")[0]):
        if group and cell.subject.field(group) not in (None, cell.subject.field(name)):
            return _for_each(cell, group, cell.plan)
    function = f"{STATISTICS[operation]}({{}})"
    return _figure(cell, name, lines, function, _IN_WORDS.get(operation, operation))


def percentile(cell: CellWriter, rank: float, name: str, lines: str) -> Reader:
    if not 0 <= rank <= 100:
        raise UsageError("A percentile is from 0 to 100.")
    cell.heeded.append(f"p{rank:g} {rank:g}th")
    return _figure(cell, name, lines, f"quantile_cont({{}}, {rank / 100})", f"p{rank:g} of")


def distinct(cell: CellWriter, name: str, lines: str) -> Reader:
    value, lines = _value_in(cell, name, lines)
    select = f"SELECT count(DISTINCT {value.sql}) AS different, count(*) AS records"
    cell.finish(cell.sql(value.holder, select, value.rows))

    def read(rows: Rows) -> Finding:
        number, records = rows[0].values()
        if not records:
            return Finding(None, "")
        return Finding(
            number, f"{number} different values of “{name}”, in {cell.described(lines, records)}."
        )

    return read


def commonest(cell: CellWriter, name: str, lines: str) -> Reader:
    least = cell.plan.operation == "least_common"
    lines = tally(cell, name, lines, "ASC" if least else "DESC", limit=3)

    def read(rows: Rows) -> Finding:
        if not rows:
            return Finding(None, "", next_step=_among_all(cell, name, lines))
        top, word = rows[0], "least" if least else "most"
        text = (
            f"{shown(top['value'])} is the {word} common “{name}”, "
            f"in {top['records']:,} of {cell.described(lines, top['out_of'])}."
        )
        doubts, column = _ties(rows, "records"), cell.subject.field(name)
        step = _by_amount_instead(cell, name, lines)
        if column and column.name == "component" and name.lower() != column.name:
            doubts += [f"“{name}” was taken to mean `component`."] * (top["different"] == 1)
            step = step or _by_key_instead(cell, name, lines)
        return Finding(
            top["value"],
            text,
            doubts,
            step,
            column=column,
            figure=top["records"],
        )

    return read


def count_by(cell: CellWriter, name: str, lines: str) -> Reader:
    lines = tally(cell, name, lines, "DESC", limit=_MOST_GROUPS)

    def read(rows: Rows) -> Finding:
        if not rows:
            return Finding(None, "")
        counts = [f"{shown(row['value'])} ({row['records']:,})" for row in rows]
        text = f"{listed(counts, rows[0]['different'])}: the {cell.described(lines)}, by “{name}”."
        cut = [f"These are only the {len(rows)} commonest."] * (rows[0]["different"] > len(rows))
        return Finding({str(row["value"]): row["records"] for row in rows}, text, cut)

    return read


def extreme(cell: CellWriter, group: str, measure: Plan) -> Reader:
    """The group whose statistic is the highest, or the lowest."""
    (name, lines), end = measure.arguments, cell.plan.operation
    _grouped(cell, group, measure, "DESC" if end == "highest" else "ASC", limit=3)

    def read(rows: Rows) -> Finding:
        if not rows:
            return Finding(None, "")
        value, figure, *place = rows[0].values()
        word = _IN_WORDS.get(measure.operation, measure.operation)
        text = (
            f"{shown(value)} is the “{group}” whose {word} “{name}” is {end}, at {shown(figure)}, "
            f"among the {cell.described(lines)}."
        )
        finding = Finding(value, text, _ties(rows, "figure"), figure=figure)
        finding.column, finding.place = cell.subject.field(group), tuple(place)
        return finding

    return read


def _for_each(cell: CellWriter, group: str, measure: Plan) -> Reader:
    name, lines = measure.arguments
    _grouped(cell, group, measure, "DESC", limit=_MOST_GROUPS + 1)

    def read(rows: Rows) -> Finding:
        figures = {str(row["value"]): row["figure"] for row in rows[:_MOST_GROUPS]}
        said = listed([f"{shown(value)} ({shown(figure)})" for value, figure in figures.items()])
        word = _IN_WORDS.get(measure.operation, measure.operation)
        text = f"{said}: the {word} “{name}” by “{group}”, among the {cell.described(lines)}."
        cut = [f"These are only the {_MOST_GROUPS} highest."] * (len(rows) > _MOST_GROUPS)
        return Finding(figures, text, cut) if figures else Finding(None, "")

    return read


def _grouped(cell: CellWriter, group: str, measure: Plan, order: str, limit: int) -> None:
    """Finish with each group's `value` and `figure`."""
    name, lines = measure.arguments
    view, column = cell.select(lines), cell.subject.field(group)
    value, key = cell.value(name, view, numeric=True), column.sql if column else ""
    cell.heeded += [group, column.name] if column else [group]
    if value.table == "self" or not column:
        cell.if_it_fails = _in_other_lines(cell, name, lines)
        numbers = value.holder
        if value.table != "self":
            numbers = cell.assign("found", values_of(view, name, numeric=True))
        groups = f"{view}.lines({numbers}).values({group!r})"
        if column:
            groups = cell.sql(view, f"SELECT file, line, {key} AS value FROM {cell.subject.table}")
        joined = f"{numbers}.join({groups}, on=['file', 'line'], suffix='_of_group')"
        value, key = Value(cell.assign("both", joined), "self", "value"), "value_of_group"
    select = f"SELECT {key} AS value, {STATISTICS[measure.operation]}({value.sql}) AS figure"
    if is_one_line := cell.subject.is_log and measure.operation in ("max", "min"):
        at = (
            f"arg_{measure.operation}({name}, {value.sql}) AS {name}" for name in ("file", "line")
        )
        select += f", {', '.join(at)}"
    ranked = f"GROUP BY {key} HAVING {key} IS NOT NULL ORDER BY 2 {order}, 1 LIMIT {limit}"
    query = cell.sql(value.holder, select, value.rows, ranked)
    if is_one_line:
        _finish(cell, query, f"A line with the {_IN_WORDS[measure.operation]} “{name}”")
    else:
        cell.finish(query)


def tally(cell: CellWriter, name: str, lines: str, order: str, limit: int) -> str:
    """Finish with each `value`, its `records`, `out_of` and `different`. Returns the lines."""
    value, lines = _value_in(cell, name, lines)
    query = cell.sql(
        value.holder,
        f"SELECT {value.sql} AS value, count(*) AS records,",
        *["       arg_min(file, line) AS file, min(line) AS line,"] * cell.subject.is_log,
        "       (sum(count(*)) OVER ())::BIGINT AS out_of, count(*) OVER () AS different",
        value.rows,
        f"GROUP BY {value.sql} ORDER BY records {order}, 1 LIMIT {limit}",
    )
    _finish(cell, query, f"The first line with that “{name}”")
    return lines


def _figure(cell: CellWriter, name: str, lines: str, function: str, word: str) -> Reader:
    value, lines = _value_in(cell, name, lines, numeric=True)
    select = f"SELECT {function.format(value.sql)} AS figure, {value.unit} AS unit,"
    if cell.subject.is_log and (end := cell.plan.operation) in ("max", "min"):
        at = f"arg_{end}(file, {value.sql}) AS file, arg_{end}(line, {value.sql}) AS line"
        query = cell.sql(value.holder, select, f"       count(*) AS records, {at}", value.rows)
        _finish(cell, query, f"A line with the {word}")
    else:
        cell.finish(cell.sql(value.holder, f"{select} count(*) AS records", value.rows))

    def read(rows: Rows) -> Finding:
        figure, unit, records, *_ = rows[0].values()
        if figure is None:
            return Finding(None, "")
        text = f"{shown(figure, unit)} is the {word} “{name}”, in {cell.described(lines, records)}."
        wanted = question_form.unit_in(cell.question)
        unsure = [f"The data does not say that this is in {wanted}."] * (wanted not in (None, unit))
        return Finding(figure, text, unsure)

    return read


def _finish(cell: CellWriter, query: str, statement: str) -> None:
    """In a log, the top row also has a line that shows it."""
    if cell.subject.is_log:
        query = cell.assign("top", query)
        cell.cite(statement, f"{query}.head(1)", first=True)
    cell.finish(query)


def _value_in(
    cell: CellWriter, name: str, lines: str, *, numeric: bool = False
) -> tuple[Value, str]:
    column = cell.subject.field(name)
    # "The commonest error" names the lines and the value at once.
    if column and column.name == "template" and not telling_words(lines):
        lines = name.removesuffix(" type").removesuffix(" kind")
    if not column and not cell.if_it_fails:
        cell.if_it_fails = _in_other_lines(cell, name, lines)
    return cell.value(name, cell.select(lines, cited=bool(column)), numeric=numeric), lines


def _in_other_lines(cell: CellWriter, name: str, lines: str) -> NextStep:
    """The value may be outside the lines that were chosen, or lost among all of them."""
    other = ALL if telling_words(lines) else question_form.subject_matter(cell.question) or name

    def elsewhere(plan: Plan) -> Plan:
        *first, last = plan.arguments
        return replace(
            plan, arguments=(*first, elsewhere(last) if isinstance(last, Plan) else other)
        )

    note = f"No “{name}” was found in the {cell.described(lines)}, so other lines were read."
    return NextStep(note, [elsewhere(cell.plan)], is_a_doubt=other == ALL)


def _among_all(cell: CellWriter, name: str, lines: str) -> NextStep | None:
    """For "Which is the loudest?", the model may look for lines about being loud."""
    if not re.search(r"\bthe \w+est\W*$", cell.question):
        return None
    note = f"Nothing is about “{lines}”, so all {cell.subject.noun}s were counted."
    return NextStep(note, [replace(cell.plan, arguments=(name, ALL))], is_a_doubt=True)


def _by_amount_instead(cell: CellWriter, group: str, lines: str) -> NextStep | None:
    """Whoever printed the most pages need not be in the most lines that say "Printed 12 pages"."""
    asked = re.search(r"\b(most|fewest) (\w+s)\b", cell.question)
    if not (asked and cell.gives_a_number_of(asked[2], lines)):
        return None
    end = "highest" if asked[1] == "most" else "lowest"
    plan = Plan(end, (group, Plan("sum", (asked[2], lines))), cell.plan.is_a_step)
    return cell.adding_up(asked[2], lines, plan)


def _by_key_instead(cell: CellWriter, name: str, lines: str) -> NextStep | None:
    """In lines that say "service=mail", the service is not the component."""
    if not any(f" {name.lower()}=" in f" {each.lower()}" for each in cell.templates(lines)[:1]):
        return None
    plan = replace(cell.plan, arguments=(f"{name}=", lines))
    return NextStep(f"These lines name their own {name}.", [plan])


def _ties(rows: Rows, column: str) -> list[str]:
    tied = [shown(row["value"]) for row in rows[1:] if row[column] == rows[0][column]]
    return [f"It ties with {' and '.join(tied)}."] if tied else []
