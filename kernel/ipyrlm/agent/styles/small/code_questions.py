"""The operations on a repository."""

import re
from typing import Any

from ipyrlm.agent.styles.small.cell_writer import CellWriter, Finding, NextStep, Reader
from ipyrlm.agent.styles.small.explaining import summarised
from ipyrlm.agent.styles.small.figures import listed
from ipyrlm.agent.styles.small.measuring import Rows
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.core.errors import UsageError
from ipyrlm.core.text import counted
from ipyrlm.sources.meaning.code import is_among, regex_for, sql_string
from ipyrlm.sources.words import telling_words

_KINDS = {
    "class": ["class"],
    "function": ["function", "method"],
    "method": ["method"],
    **{kind: [kind] for kind in ("enum", "interface", "macro", "struct", "variable")},
}
_MOST_FILES = 200


def defined(cell: CellWriter, name: str) -> Reader:
    found = cell.assign("found", f"{cell.subject.variable}.symbols({name!r})")
    cell.cite(f"The definitions of {name}", found)
    cell.finish(f"{found}.select('file', 'line', 'kind').head({_MOST_FILES})")

    def read(rows: Rows) -> Finding:
        if not rows:
            step = NextStep(
                f"Nothing defines “{name}”.", [Plan("search", (name,))], is_a_doubt=True
            )
            return Finding(None, "", next_step=step)
        places = [f"{row['file']} (line {row['line']}, a {row['kind']})" for row in rows]
        return Finding(_files(rows), f"{name} is defined in {listed(places)}.")

    return read


def used(cell: CellWriter, name: str) -> Reader:
    return _by_file(cell, f"{cell.subject.variable}.references({name!r})", "", f"use {name}")


def search(cell: CellWriter, text: str) -> Reader:
    phrase = text.strip("'`")
    found = f"{cell.subject.variable}.grep({phrase!r}, literal=True, ignore_case=True)"
    return _by_file(cell, found, ".frame()", f"have “{phrase}”")


def files(cell: CellWriter, part: str) -> Reader:
    """The longest first."""
    rows = f"FROM files WHERE {_within(cell, part)} ORDER BY lines DESC NULLS LAST, file"
    select = "SELECT file, lines, count(*) OVER () AS out_of"
    cell.finish(cell.sql(cell.subject.variable, select, rows, f"LIMIT {_MOST_FILES}"))

    def read(rows: Rows) -> Finding:
        if not rows:
            return Finding(None, "")
        sizes = [f"{row['file']} ({counted(row['lines'] or 0, 'line')})" for row in rows]
        if cell.plan.operation == "longest_file":
            return Finding(rows[0]["file"], f"{sizes[0]} is the longest file.")
        return Finding(_files(rows), f"{listed(sizes, rows[0]['out_of'])}.")

    return read


def count(cell: CellWriter, things: str, part: str) -> Reader:
    within, noun = _within(cell, part), re.sub("(?<=ss)es$|(?<!s)s$", "", things.lower())
    if noun in ("file", "line"):
        total = "count(*)" if noun == "file" else "coalesce(sum(lines), 0)::BIGINT"
        query = [f"SELECT {total} FROM files WHERE {within}"]
    elif noun in (*_KINDS, "definition"):
        kind = f" AND {is_among('kind', _KINDS[noun])}" if noun in _KINDS else ""
        query = ["SELECT count(*) FROM symbols JOIN files USING (file)", f"WHERE {within}{kind}"]
    else:
        raise UsageError("Count files, lines, classes, functions or definitions, or else search.")
    cell.finish(f"{cell.sql(cell.subject.variable, *query)}.item()")
    where = f" in “{part}”" if telling_words(part) else ""

    def read(number: int) -> Finding:
        # A part that matches no file gives 0 too.
        return (
            Finding(None, "")
            if where and not number
            else Finding(number, f"{number} {things}{where}.")
        )

    return read


def explain(cell: CellWriter, name: str) -> Reader:
    repo = cell.subject.variable
    named = f"{repo}.lines({repo}.symbols({name!r}))"
    return summarised(
        cell, cell.assign("lines", f"{named} or {repo}.grep({name!r}, literal=True, around=3)")
    )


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
        text = f"{counted(lines, 'line')} in {counted(len(rows), 'file')} {saying}: {places}."
        asked = re.search(r"\b(?:how many|number of|count)\b(.*\bfiles\b)?", cell.question.lower())
        return Finding((len(rows) if asked[1] else lines) if asked else _files(rows), text)

    return read


def _within(cell: CellWriter, part: str) -> str:
    """Each word is a language, or a file or folder by its whole name."""
    words = [w for w in part.split() if telling_words(w) and not re.fullmatch("files?|folder", w)]
    tests = [
        f"(language = {sql_string(word.lower())} OR regexp_matches(file, "
        f"{sql_string(f'(^|/){regex_for(word)}(/|$)')}))"
        for word in (word.strip("/") for word in words)
    ]
    return " AND ".join(tests) or "true"


def _files(rows: Rows) -> Any:
    names = list(dict.fromkeys(row["file"] for row in rows))
    return names[0] if len(names) == 1 else names
