"""The operations on a repository."""

import re
from typing import Any

from ipyrlm.agent.styles.small import code_question_form
from ipyrlm.agent.styles.small.cell_writer import ALL, CellWriter
from ipyrlm.agent.styles.small.code_targets import IS_A_TEST, files_within
from ipyrlm.agent.styles.small.explaining import summarised
from ipyrlm.agent.styles.small.figures import listed
from ipyrlm.agent.styles.small.findings import Finding, NextStep, Reader, Rows
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.core.errors import UsageError
from ipyrlm.core.text import counted
from ipyrlm.sources.meaning.code import is_among, sql_string
from ipyrlm.sources.own_words import without_plural
from ipyrlm.sources.words import telling_words

_KINDS = {
    "class": ["class"],
    "function": ["function", "method"],
    "method": ["method"],
    **{kind: [kind] for kind in ("enum", "interface", "macro", "struct", "variable")},
}
_MOST_ROWS = 200


def defined(cell: CellWriter, name: str) -> Reader:
    cell.heeded.append(name)
    found = cell.assign("found", f"{cell.subject.variable}.symbols({name!r})")
    cell.cite(f"The definitions of {name}", found)
    cell.finish(f"{found}.select('file', 'line', 'kind').head({_MOST_ROWS})")

    def read(rows: Rows) -> Finding:
        if not rows:
            step = NextStep(
                f"Nothing defines “{name}”.", [Plan("search", (name, ALL))], is_a_doubt=True
            )
            return Finding(None, "", next_step=step)
        places = [f"{row['file']} (line {row['line']}, a {row['kind']})" for row in rows]
        return Finding(_files(rows), f"{name} is defined in {listed(places)}.")

    return read


def used(cell: CellWriter, name: str) -> Reader:
    cell.heeded.append(name)
    return _by_file(cell, f"{cell.subject.variable}.references({name!r})", "", f"use {name}")


def calls(cell: CellWriter, name: str) -> Reader:
    """Its callers or its callees. Those in tests are named only if there are no others."""
    verb, name = cell.plan.operation, name.strip("'`").removesuffix("()")
    cell.heeded += [name]
    wants_tests = bool(re.search(r"(?i)\btests?\b", cell.question))
    if code_question_form.leaves_out_tests(cell.question):
        wants_tests = False
        cell.heeded.append("not non outside other than folder directory")
    rows = f"{cell.subject.variable}.{verb}({name!r})"
    order = "ORDER BY in_a_test, NOT certain, file, line"
    found = cell.assign(
        "calls", cell.sql(rows, f"SELECT *, {IS_A_TEST} AS in_a_test FROM self", order)
    )
    cell.cite(f"The {verb} of {name}", found)
    cell.finish(found)
    column = verb.removesuffix("s")

    def read(every: Rows) -> Finding:
        if not every:
            step = NextStep(
                f"No call of “{name}” was found.", [Plan("used", (name,))], is_a_doubt=True
            )
            return Finding(None, "", next_step=step if verb == "callers" else None)
        rows = [row for row in every if row["in_a_test"] == wants_tests] or every
        firsts: dict[str, str] = {}
        for row in rows:
            firsts.setdefault(row[column] or row["file"], f"{row['file']}:{row['line']}")
        places = [f"{each} ({place})" for each, place in firsts.items()]
        text = f"{name} is called by {listed(places)}."
        text = text if verb == "callers" else f"{name} calls {listed(list(firsts))}."
        if others := len(every) - len(rows):
            where = "The other code has" if wants_tests else "Tests and examples have"
            text += f" {where} {counted(others, 'more call')}."
        guessed = sum(not row["certain"] for row in rows)
        doubts = [f"For {guessed:,} of {counted(len(rows), 'call')}, only the name was matched."]
        is_a_count = re.search(r"(?i)\bhow many (?:times|calls|places)\b", cell.question)
        value = len(rows) if is_a_count else list(firsts)
        text = f"{counted(len(rows), 'call')}. {text}" if is_a_count else text
        return Finding(value, text, doubts * bool(guessed))

    return read


def search(cell: CellWriter, text: str, part: str) -> Reader:
    if not (phrase := text.strip("'`")):
        raise UsageError("There is nothing to search for.")
    cell.heeded.append(phrase)
    found = f"{cell.subject.variable}.grep({phrase!r}, literal=True, ignore_case=True)"
    if (within := files_within(cell, part)) != "true":
        query = cell.sql(cell.subject.variable, f"SELECT file FROM files WHERE {within}")
        found += f".frame().join({query}, on='file')"
    read = _by_file(cell, found, ".frame()" * (within == "true"), f"have “{phrase}”{_in(part)}")
    # A message with its values filled in is nowhere in the source as it stands.
    as_logged = NextStep("No line has it as it stands.", [Plan("locate", (phrase,))])
    return lambda rows: read(rows) if rows or _in(part) else Finding(None, "", next_step=as_logged)


def files(cell: CellWriter, part: str) -> Reader:
    end = cell.plan.operation.removesuffix("_file")
    order = f"ORDER BY lines {'ASC' if end == 'shortest' else 'DESC'} NULLS LAST, file"
    select = "SELECT file, lines, count(*) OVER () AS out_of FROM files"
    clauses = select, f"WHERE {files_within(cell, part)}", f"{order} LIMIT {_MOST_ROWS}"
    cell.finish(cell.sql(cell.subject.variable, *clauses))

    def read(rows: Rows) -> Finding:
        if not rows:
            return Finding(None, "")
        sizes = [f"{row['file']} ({counted(row['lines'] or 0, 'line')})" for row in rows]
        if end != "files":
            return Finding(rows[0]["file"], f"{sizes[0]} is the {end} file{_in(part)}.")
        return Finding(_files(rows), f"{listed(sizes, rows[0]['out_of'])}.", _cut(rows))

    return read


def definitions(cell: CellWriter, things: str, part: str) -> Reader:
    found = _definitions(cell, things, part)
    cell.finish(f"[len({found}), {found}['name'].head({_MOST_ROWS})]")

    def read(result: list[Any]) -> Finding:
        number, names = result
        text = f"{listed(names, number)}: the {things}{_in(part)}."
        return Finding(names, text, _cut(names)) if names else Finding(None, "")

    return read


def count(cell: CellWriter, things: str, part: str) -> Reader:
    if (noun := things.lower().removesuffix("s")) in ("file", "line"):
        total = "count(*)" if noun == "file" else "coalesce(sum(lines), 0)::BIGINT"
        query = f"SELECT {total} FROM files WHERE {files_within(cell, part)}"
        cell.finish(f"{cell.sql(cell.subject.variable, query)}.item()")
    else:
        cell.finish(f"len({_definitions(cell, things, part)})")

    def read(number: int) -> Finding:
        # A part that matches no file gives 0 too.
        is_a_miss = _in(part) and not number
        return Finding(None, "") if is_a_miss else Finding(number, f"{number} {things}{_in(part)}.")

    return read


def explain(cell: CellWriter, name: str) -> Reader:
    cell.heeded.append(name)
    repo = cell.subject.variable
    named = f"{repo}.lines({repo}.symbols({name!r}))"
    return summarised(
        cell, cell.assign("lines", f"{named} or {repo}.grep({name!r}, literal=True, around=3)")
    )


def _definitions(cell: CellWriter, things: str, part: str) -> str:
    if (noun := without_plural(things.lower())) not in (*_KINDS, "definition"):
        raise UsageError("Count files, lines, classes, functions or definitions, or else search.")
    kind = f" AND {is_among('kind', _KINDS[noun])}" if noun in _KINDS else ""
    query = cell.sql(
        cell.subject.variable,
        "SELECT file, line, name FROM symbols JOIN files USING (file)",
        f"WHERE ({files_within(cell, part)} OR parent = {sql_string(part)}){kind}",
        "ORDER BY file, line",
    )
    found = cell.assign("found", query)
    cell.cite(f"The {things}{_in(part)}", found)
    return found


def _by_file(cell: CellWriter, code: str, to_frame: str, saying: str) -> Reader:
    found = cell.assign("found", code)
    cell.cite(f"The lines that {saying}", found)
    select = "SELECT file, min(line) AS line, count(*) AS lines"
    cell.finish(cell.sql(found + to_frame, select, "FROM self GROUP BY file ORDER BY 3 DESC, 1"))

    def read(rows: Rows) -> Finding:
        if not rows:
            return Finding(None, "")
        lines = sum(row["lines"] for row in rows)
        places = listed([f"{row['file']} (line {row['line']})" for row in rows])
        text = f"{counted(lines, 'line')}, in {counted(len(rows), 'file')}, {saying}: {places}."
        asked = re.search(r"\b(?:how many|number of|count)\b(.*\bfiles\b)?", cell.question.lower())
        return Finding((len(rows) if asked[1] else lines) if asked else _files(rows), text)

    return read


def _in(part: str) -> str:
    return f" in “{part}”" if telling_words(part) else ""


def _cut(rows: list[Any]) -> list[str]:
    return [f"Only the first {_MOST_ROWS} are in the value."] if len(rows) == _MOST_ROWS else []


def _files(rows: Rows) -> Any:
    names = list(dict.fromkeys(row["file"] for row in rows))
    return names[0] if len(names) == 1 else names
