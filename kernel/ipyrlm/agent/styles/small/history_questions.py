"""Who wrote or changed some code, when, and why."""

import re
from collections.abc import Callable

from ipyrlm.agent.styles.small import code_question_form
from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.code_targets import Target, files_within, finish, target_of
from ipyrlm.agent.styles.small.figures import in_quotes, listed
from ipyrlm.agent.styles.small.findings import Finding, Reader, Row, Rows
from ipyrlm.core.text import counted, one_line

_SHOWN = 3
_MOST_DISCARDED = 10
_BODY_CHARS = 240


def author(cell: CellWriter, thing: str) -> Reader:
    """By lines, or by commits for a folder, whose every file would take long to blame."""
    target = target_of(cell, thing)
    if not (target.lines or target.is_file):
        return _ranked(cell, target, _commits(cell, target), "commit")
    blame = f"{target.lines}.blame()" if target.lines else f"{_repo(cell)}.blame({target.path})"
    return _ranked(cell, target, cell.assign("blamed", blame), "line")


def committer(cell: CellWriter, thing: str) -> Reader:
    target = target_of(cell, thing)
    return _ranked(cell, target, _commits(cell, target), "commit")


def last_change(cell: CellWriter, thing: str) -> Reader:
    target = target_of(cell, thing)
    newest = _history(cell, target, 1)
    if target.is_file and not target.lines:
        kept = "SELECT * FROM self WHERE change != 'discarded' LIMIT 1"
        newest = cell.sql(_history(cell, target, _MOST_DISCARDED), kept)
    found = cell.assign("change", newest)
    return _one_commit(cell, target, found, lambda row: f"The last change to {target.said} is")


def first_change(cell: CellWriter, thing: str) -> Reader:
    target = target_of(cell, thing)
    if target.definitions:
        found = _introduction(cell, target)
    elif target.text:
        having = f"{_repo(cell)}.history({target.path or None}, None, text={target.text})"
        found = cell.assign("change", f"{having}.tail(1)")
    elif target.is_file and not target.lines:
        births = (
            "SELECT * FROM self WHERE change NOT IN ('modified', 'renamed', 'deleted', 'discarded')"
        )
        found = cell.assign("change", cell.sql(_history(cell, target), births, "LIMIT 1"))
    else:
        found = cell.assign("change", f"{_history(cell, target)}.tail(1)")

    def lead(row: Row) -> str:
        had_another_name = target.is_file and not row["path"].endswith(target.said)
        how = f", as {row['path']}," * had_another_name
        how = ", as a copy of another file," if row["change"] == "copied" else how
        return f"{target.said} first appears{how} in"

    return _one_commit(cell, target, found, lead)


def _introduction(cell: CellWriter, target: Target) -> str:
    """The first commit with words such as "def save(" or ") Save(", which a call has not."""
    repo, name = _repo(cell), re.split(r"\.|::", target.said)[-1].replace("$", "[$]")
    pattern = rf"((\w+|\)) )?\b{name}\b\(?"
    words = cell.assign(
        "words", f"{target.definitions}['signature'].str.extract(r'{pattern}', 0)[0]"
    )
    in_its_file = f"{repo}.history({target.definitions}['file'][0], None, text={words})"
    found = cell.assign("change", f"{in_its_file}.tail(1)")
    cell.lines += [
        f"if {repo}.read({found}['commit'][0]).grep('^-').grep({words}, literal=True):",
        "    # That commit only moved it from another file",
        f"    {found} = {repo}.history(None, None, text={words}).tail(1)",
    ]
    return found


def commits(cell: CellWriter, thing: str) -> Reader:
    since, until = code_question_form.revisions_in(cell.question)
    cell.heeded += [since, until, "since after until"] if since else []
    target = target_of(cell, "all" if thing in (since, until) else thing)
    span = "".join(f" {word} {rev}" for word, rev in (("since", since), ("until", until)) if rev)
    options = f", since={since!r}" * bool(since) + f", until={until!r}" * bool(until)
    if not since and (old := cell.older_revision):
        span, options = f" since `{old.variable}`", f", since={old.variable}.revision"
        cell.reads_too(old)
    in_range = f"{_repo(cell)}.history({target.path or None}, None{options})"
    if target.lines:
        narrowing = f".join({in_range}, on='commit', how='semi')" if span else ""
        in_range = _history(cell, target) + narrowing
    found = cell.assign("commits", in_range)
    cell.cite("The commits", found)

    def read(rows: Rows) -> Finding:
        number, subjects = rows[0]["commits"], [row["subject"] for row in rows]
        text = f"{counted(number, 'commit')} changed {target.said}{span}"
        if re.search(r"(?i)\b(?:many|number of|count|often)\b", cell.question):
            return Finding(number, f"{text}.")
        cut = [f"Only the newest {len(subjects)} are in the value."] * (number > len(subjects))
        return Finding(subjects, f"{text}: {listed(list(map(in_quotes, subjects)), number)}.", cut)

    tally = "SELECT subject, count(*) OVER () AS commits FROM self LIMIT 50"
    return finish(cell, target, cell.sql(found, tally), read)


def most_changed(cell: CellWriter, part: str) -> Reader:
    query = cell.sql(
        _repo(cell),
        "SELECT file, count(*) AS commits FROM changes JOIN files USING (file)",
        f"WHERE {files_within(cell, part)} GROUP BY file ORDER BY 2 DESC, 1 LIMIT {_SHOWN}",
    )

    def read(rows: Rows) -> Finding:
        first, *others = (f"{row['file']} ({counted(row['commits'], 'commit')})" for row in rows)
        text = f"{first} changed most often, under all its names.{_then(others)}"
        return Finding(rows[0]["file"], text, _tie(rows, "commits"), figure=rows[0]["commits"])

    return finish(cell, Target(part), query, read)


def described(row: Row) -> str:
    who_and_when = f"by {row['author']} on {row['time'][:10]}"
    return f"commit {row['commit']}, {who_and_when}: {in_quotes(row['subject'])}"


def _one_commit(cell: CellWriter, target: Target, found: str, lead: Callable[[Row], str]) -> Reader:
    cell.cite("The commit", f"[{found}, {target.lines}]" if target.lines else found)

    def read(rows: Rows) -> Finding:
        [row] = rows
        text = f"{lead(row)} {described(row)}"
        wanted = code_question_form.part_of_a_commit_in(cell.question)
        if wanted == "subject" and row["body"]:
            text += f" Its message goes on: “{one_line(row['body'], _BODY_CHARS)}”"
        doubts = ["This clone is shallow, and ends at that commit."] * ("shallow" in row["change"])
        return Finding(row[wanted][:10] if wanted == "time" else row[wanted], text, doubts)

    return finish(cell, target, found, read)


def _commits(cell: CellWriter, target: Target) -> str:
    return cell.assign("commits", _history(cell, target))


def _history(cell: CellWriter, target: Target, limit: int | None = None) -> str:
    if target.lines:
        return f"{target.lines}.history({limit})"
    return f"{_repo(cell)}.history({target.path or None}, {limit})"


def _ranked(cell: CellWriter, target: Target, rows: str, noun: str) -> Reader:
    select = "SELECT coalesce(author, 'Nobody yet') AS author, count(*) AS n,"
    total = "sum(count(*)) OVER ()::BIGINT AS total"
    ranking = cell.sql(
        rows, select, total, f"FROM self GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_SHOWN}"
    )
    authors = cell.assign("authors", ranking)
    cell.cite(f"The {noun}s", f"{rows}.filter(author={authors}['author'][0])")

    def read(found: Rows) -> Finding:
        first, *others = found
        verb, to = ("last changed", "of") if noun == "line" else ("made", "to")
        share = f"{first['n']:,} of the {counted(first['total'], noun)}"
        text = f"{first['author']} {verb} {share} {to} {target.said}."
        text += _then([f"{row['author']} ({row['n']:,})" for row in others])
        return Finding(first["author"], text, _tie(found, "n"), figure=first["n"])

    return finish(cell, target, authors, read)


def _then(others: list[str]) -> str:
    return f" Next: {listed(others)}." if others else ""


def _tie(rows: Rows, column: str) -> list[str]:
    return ["The first two are tied."] * (len(rows) > 1 and rows[0][column] == rows[1][column])


def _repo(cell: CellWriter) -> str:
    return cell.subject.variable
