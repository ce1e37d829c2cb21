"""The file, folder, definition or lines that a question about a repository names."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ipyrlm.agent.styles.small import code_question_form, question_form
from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.figures import listed
from ipyrlm.agent.styles.small.findings import Finding, NextStep, Reader, Row, Rows
from ipyrlm.sources.meaning.code import regex_for, sql_string
from ipyrlm.sources.repos.syntax.languages import language_of
from ipyrlm.sources.words import telling_words

IS_A_TEST = "regexp_matches(file, '(?i)(^|[/_.])(tests?|specs?|examples?)[/_.]|Tests?[.]')"

_LINES = re.compile(r"(?:\blines? |\w:|\bL)(\d+)(?: ?(?:[-–]|to|through) ?(\d+))?")
_WORD = re.compile(r"[\w./-]*[\w/]")
_WHOLE = re.compile(r"(?i)(?:the |this )?(?:all|repo(?:sitory)?|project|code ?base|overall)")
_FOLDER = "(?:folder|directory|dir|package)"


@dataclass(frozen=True)
class Target:
    """Each field but the first is Python, and is empty where it does not apply."""

    said: str
    path: str = ""
    """Of a file or a folder."""
    is_file: bool = False
    lines: str = ""
    """A view, if it is less than a file."""
    definitions: str = ""
    candidates: str = "[]"
    """The places that the name could mean."""
    text: str = ""
    """What is quoted, if the question is about some text wherever it is."""


def target_of(cell: CellWriter, thing: str) -> Target:
    """The model says only which thing. Paths and line numbers are copied from the question."""
    repo, thing = cell.subject.variable, re.sub(r"(?:\(\)|:\d+(?:-\d+)?)$", "", thing.strip("'`"))
    path = thing if _is_a_path(cell, thing) else next(iter(_paths_in(cell)), "")
    numbers = _LINES.search(cell.question)
    cell.heeded += [thing, path, "folder directory"]
    if path and numbers:
        cell.heeded += [numbers[0], *question_form.quotations(cell.question)]
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        file = _file(cell, path)
        lines = cell.assign("lines", f"{repo}.read({file.path}, {first}, {last})")
        said = f"line {first}" if first == last else f"lines {first} to {last}"
        return replace(file, said=f"{said} of {path}", lines=lines)
    if thing == path or _is_everything(cell, thing):
        return _at(cell, path)
    within = f"{repo}.part({_globs(path)})" if path else repo
    if not re.fullmatch(r"[\w$]+(?:(?:\.|::)[\w$]+)*", thing):
        lines = cell.assign("lines", f"{within}.grep({thing!r}, literal=True)")
        return replace(
            _at(cell, path), said=f"“{thing}”", is_file=False, lines=lines, text=repr(thing)
        )
    return _definition(cell, within, thing)


def _is_everything(cell: CellWriter, thing: str) -> bool:
    is_its_name = thing.lower() == cell.subject.card.title.lower() and thing.islower()
    return is_its_name or bool(_WHOLE.fullmatch(thing))


def _paths_in(cell: CellWriter) -> list[str]:
    return [word for word in _WORD.findall(cell.question) if _is_a_path(cell, word)]


def files_within(cell: CellWriter, part: str) -> str:
    """Each word is a language, a file's ending, or a file or folder by its whole name."""
    words = [w for w in part.split() if telling_words(w) and not re.fullmatch("files?|folder", w)]
    cell.heeded += [*words, "folder directory"] if words else []
    tests = []
    for word in (word.strip("/*") for word in words):
        path = f"{'' if word.startswith('.') else '(^|/)'}{regex_for(word)}(/|$)"
        language = sql_string(word.lower())
        tests.append(f"(language = {language} OR regexp_matches(file, {sql_string(path)}))")
    return " AND ".join(tests) or "true"


def finish(
    cell: CellWriter, target: Target, result: str, read: Callable[[Rows], Finding]
) -> Reader:
    """End the cell with a frame. A name that could mean several things leaves a doubt."""
    cell.finish(f"[{cell.named('result', result)}, {target.candidates}]")
    words = code_question_form.beyond_history(cell.question)
    cell.doubts += [f"The plan takes no account of “{word}”." for word in words]

    def reading(both: list[Any]) -> Finding:
        rows, candidates = both
        finding = read(rows) if rows else Finding(None, f"No commit was found for {target.said}.")
        places = list(dict.fromkeys(map(_place, candidates)))
        if places[1:] and target.definitions:
            finding.doubts.append(f"Several definitions were taken together: {listed(places)}.")
        elif places[1:] and not set(places) & set(_paths_in(cell)):
            finding.doubts.append(f"The shortest path was taken, of {listed(places)}.")
        return finding

    return reading


def _place(candidate: str | Row) -> str:
    if isinstance(candidate, str):
        return candidate
    return " in ".join(filter(None, [candidate["parent"], candidate["file"]]))


def _is_a_path(cell: CellWriter, word: str) -> bool:
    named = rf"[`'\"]?{re.escape(word)}[`'\"]?"
    is_a_folder = re.search(rf"(?<!\S){named} {_FOLDER}\b|{_FOLDER} {named}[?.]?$", cell.question)
    if is_a_folder and telling_words(word):
        return True
    return " " not in word and ("/" in word or _is_a_file(cell, word))


def _is_a_file(cell: CellWriter, word: str) -> bool:
    """In "Context.JSON" the ending is a method's name."""
    name = word.rpartition("/")[2]
    has_suffix = "." in name and name.rpartition(".")[2].islower()
    if word in cell.subject.card.facts.get("top files", "").split(", ") or name.startswith("."):
        return True
    return has_suffix and bool("/" in word or language_of(name) or name.endswith(".txt"))


def _globs(path: str) -> str:
    return repr(f"**/{path.removeprefix('./').strip('/')}")


def _file(cell: CellWriter, path: str) -> Target:
    paths = cell.assign("paths", f"{cell.subject.variable}.files({_globs(path)})")
    chosen = cell.assign("path", f"min({paths}, key=len, default={path!r})")
    return Target(path, chosen, is_file=True, candidates=paths)


def _at(cell: CellWriter, path: str) -> Target:
    if not path:
        return Target("the repository")
    return _file(cell, path) if _is_a_file(cell, path) else Target(path, repr(path))


def _definition(cell: CellWriter, within: str, name: str) -> Target:
    repo, own = cell.subject.variable, re.split(r"\.|::", name)[-1]
    cell.if_it_fails = NextStep(
        f"Nothing defines “{name}”, so it was taken for a folder.",
        [replace(cell.plan, arguments=(f"{name}/", *cell.plan.arguments[1:]))],
    )
    found = cell.assign("found", f"{within}.source({name!r}).symbols({own!r})")
    cell.lines.append("# A test's function of the same name counts only if there is no other")
    chosen = f"SELECT * FROM self QUALIFY rank() OVER (ORDER BY {IS_A_TEST}) = 1"
    found = cell.assign("definitions", cell.sql(found, chosen))
    lines = cell.assign("lines", f"{repo}.lines({found})")
    return Target(name, lines=lines, definitions=found, candidates=f"{found}['file', 'parent']")
