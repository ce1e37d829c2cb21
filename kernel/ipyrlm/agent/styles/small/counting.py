"""The operations that count records, and compare two counts."""

import re
from typing import Any

from ipyrlm.agent.styles.small.by_meaning import estimated
from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.figures import shown
from ipyrlm.agent.styles.small.findings import Finding, NextStep, Reader
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.core.errors import UsageError
from ipyrlm.core.matching import ANY_OUTCOME
from ipyrlm.sources.meaning.siblings import names_in, without
from ipyrlm.sources.own_words import Wording
from ipyrlm.sources.words import parts, stems, telling_words

_START = re.compile(r"\b(?:start(?:ed|ing)?|began|begin(?:ning)?)\b", re.IGNORECASE)


def count(cell: CellWriter, lines: str) -> Reader:
    if cell.subject.has_prose and cell.selection(lines).meaning:
        return estimated(cell, lines, as_percent=False)
    cell.finish(_count_of(cell, cell.select(lines)))

    def read(number: int) -> Finding:
        if not number and (cell.task.sub_calls.doubts or _has_unknown_name(cell, lines)):
            return Finding(None, "")
        # As with every other figure that is the answer, no commas hinder copying it.
        text = f"{cell.described(lines, number)}.".replace(f"{number:,}", str(number), 1)
        return Finding(number, text, _mixed(cell, lines), next_step=_sum_instead(cell, lines))

    return read


def percent(cell: CellWriter, part: str, whole: str) -> Reader:
    _must_differ(part, whole)
    if (
        cell.subject.has_prose
        and cell.selection(part).meaning
        and not cell.selection(whole).meaning
    ):
        return estimated(cell, f"{part} {whole}" if telling_words(whole) else part, as_percent=True)
    # "Logins" are otherwise only those that succeeded, of which none would have failed.
    if cell.selection(whole).needs_a_model and Wording(part).tells_of_failure:
        cell.selection(whole).meaning += ANY_OUTCOME * (not Wording(whole).tells_of_failure)
    of_whole = cell.select(whole, "whole", cited=False)
    a, b = _two_counts(cell, cell.select(part, "part", within=of_whole), of_whole)
    if of_whole != cell.subject.variable:
        cell.cite(f"The {cell.described(whole)}", of_whole)
    cell.finish(f"[100 * {a} / {b} if {b} else None, {a}, {b}]")

    def read(result: list[Any]) -> Finding:
        share, some, all_ = result
        if share is None:
            return Finding(None, "")
        if not some and cell.task.sub_calls.doubts:
            return Finding(None, "", next_step=_counted_apart(cell, part, whole))
        text = (
            f"{shown(share)}%: {cell.described(part, some)}, among {cell.described(whole, all_)}."
        )
        same = some == all_ and cell.selection(part).needs_a_model
        doubts = [f"“{part}” and “{whole}” found the same lines."] * same
        doubts += _mixed(cell, part) + _mixed(cell, whole, allowed=2)
        step = _counted_apart(cell, part, whole) if same else _of_those_started(cell, part, whole)
        return Finding(share, text, doubts, step)

    return read


def difference(cell: CellWriter, one: str, other: str) -> Reader:
    return _compared(cell, one, other, "{a} - {b}")


def ratio(cell: CellWriter, one: str, other: str) -> Reader:
    return _compared(cell, one, other, "{a} / {b} if {b} else None")


def per_hundred(cell: CellWriter, one: str, other: str) -> Reader:
    return _compared(cell, one, other, "100 * {a} / {b} if {b} else None")


def _counted_apart(cell: CellWriter, part: str, whole: str) -> NextStep | None:
    """A job is cancelled in one line, and queued in another."""
    if not cell.templates(whole):
        return None
    note = f"“{part}” is no part of the lines for “{whole}”, so the two were counted apart."
    return NextStep(note, [Plan("per_hundred", (part, whole))], is_a_doubt=True)


def _of_those_started(cell: CellWriter, part: str, whole: str) -> NextStep | None:
    """With both its start and its outcome among the lines, an upload would be counted twice."""
    starts = [_START.search(" ".join(parts(each))) for each in cell.templates(whole)]
    if all(starts) or not any(starts) or not cell.selection(whole).meaning.endswith(ANY_OUTCOME):
        return None
    started = f"{next(filter(None, starts))[0].lower()} {whole}"
    note = f"“{whole}” has lines for a start and for an outcome, so only the starts were counted."
    return NextStep(note, [Plan("per_hundred", (part, started))], is_a_doubt=True)


def _among_more(part: str, whole: str) -> NextStep | None:
    """A log says "closed" more often than it says "closed connections"."""
    wider = whole.rpartition(" ")[0]
    note = f"Too few lines were found for “{whole}”, so those for “{wider}” were counted."
    return NextStep(note, [Plan("percent", (part, wider))], is_a_doubt=True) if wider else None


def _compared(cell: CellWriter, one: str, other: str, formula: str) -> Reader:
    _must_differ(one, other)
    cell.heeded.append("or")  # As in "Which is commoner, this or that?"
    a, b = _two_counts(cell, cell.select(one, "one"), cell.select(other, "other"))
    cell.finish(f"[{formula.format(a=a, b=b)}, {a}, {b}]")

    def read(result: list[Any]) -> Finding:
        figure, first, second = result
        if figure is None or (not (first and second) and cell.task.sub_calls.doubts):
            return Finding(None, "")
        if cell.plan.operation == "per_hundred" and first > second:
            return Finding(None, "", next_step=_among_more(one, other))
        if cell.plan.operation == "ratio":
            headline = f"{shown(figure)} times as many"
        elif cell.plan.operation == "per_hundred":
            headline = f"{shown(figure)}%"
        else:
            headline = f"{abs(figure)} {'fewer' if figure < 0 else 'more'}"
            figure = -figure if re.search(r"\bfewer\b", cell.question) else figure
        text = f"{headline}: {cell.described(one, first)}, against {cell.described(other, second)}."
        same = first == second and cell.templates(one) == cell.templates(other) != []
        doubts = [f"“{one}” and “{other}” may be the same lines."] * same
        return Finding(figure, text, doubts + _mixed(cell, one) + _mixed(cell, other))

    return read


def _has_unknown_name(cell: CellWriter, lines: str) -> bool:
    """A name that no row has may be no value at all, so 0 would be no answer."""
    return any(name.isalpha() for name in cell.selection(lines).names)


def _must_differ(one: str, other: str) -> None:
    if one.lower() == other.lower():
        raise UsageError("The two must be different lines.")


def _mixed(cell: CellWriter, lines: str, allowed: int = 1) -> list[str]:
    """A word such as "order" is in several kinds of message, which tell of the same orders."""
    kinds: list[list[str]] = []
    names = names_in(templates := cell.templates(lines))
    for words in (stems(parts(without(names, each, "").lower())) for each in templates):
        if not any(_are_one_kind(words, kind) for kind in kinds):
            kinds.append(words)
    # A level or a component is meant to take in every kind.
    wanted = stems(telling_words(cell.selection(lines).meaning))
    in_each = any(all(word in kind for kind in kinds) for word in wanted)
    said = f"“{lines}” is in {len(kinds)} kinds of message, so one thing may be counted twice."
    return [said] if in_each and len(kinds) > allowed else []


def _are_one_kind(one: list[str], other: list[str]) -> bool:
    shared = len({*one} & {*other})
    return one[:2] == other[:2] or 2 * shared > min(len({*one}), len({*other}))


def _count_of(cell: CellWriter, view: str) -> str:
    """Not `len`, since a log's record may have many lines."""
    return (
        f'{view}.sql("SELECT count(*) FROM log").item()' if cell.subject.is_log else f"len({view})"
    )


def _two_counts(cell: CellWriter, one: str, other: str) -> tuple[str, str]:
    return cell.assign("a", _count_of(cell, one)), cell.assign("b", _count_of(cell, other))


def _sum_instead(cell: CellWriter, lines: str) -> NextStep | None:
    """ "How many files were copied?" is no count of the lines that say "Copied 12 files"."""
    asked = re.search(r"\bhow many (\w+s)\b", cell.question, re.IGNORECASE)
    if not asked or asked[1] == "times":
        return None
    things, outcome = asked[1], [asked[1], *telling_words(lines)][-1]
    if cell.gives_a_number_of(things, lines):
        return cell.adding_up(things, lines, Plan("sum", (things, lines)))
    is_a_total = re.search(r"\b(?:in total|in all|altogether)\b", cell.question)
    if is_a_total and cell.gives_a_number_of(outcome, lines):
        note = f"The numbers beside “{outcome}” were taken for {things}."
        return NextStep(note, [Plan("sum", (outcome, lines))], is_a_doubt=True)
    return None
