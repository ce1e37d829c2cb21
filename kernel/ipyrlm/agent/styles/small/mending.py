"""Slips that a small model often makes in a plan, and that the question shows how to mend."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.filters import filters_in
from ipyrlm.agent.styles.small.findings import Found, NextStep
from ipyrlm.agent.styles.small.plans import STATISTICS, Plan
from ipyrlm.agent.styles.small.subjects import Subject
from ipyrlm.sources.meaning.units import quantity_in
from ipyrlm.sources.own_words import Wording
from ipyrlm.sources.words import parts, stems, telling_words

_ALIKE = 0.85


def mended(plan: Plan, subject: Subject, asked: str, found: Found | None) -> Plan:
    """`asked` is the part of the question that this plan is for."""
    plan = _spelt_as_asked(plan, re.findall(r"\w+", subject.question))
    if plan.operation == "percent":
        return _with_the_range(_of_what_is_asked(plan, subject), subject)
    if found:
        return plan
    if plan.operation in ("highest", "lowest") and not plan.is_a_step:
        plan = _ranking_what_is_asked_for(plan, subject.question)
    # The model may put what is asked for in the place of the lines.
    if plan.operation == "find" and plan.arguments[1] == question_form.thing_asked_for(asked):
        return replace(plan, arguments=plan.arguments[::-1])
    return _with_the_event(plan, subject, asked)


def with_dropped_words(cell: CellWriter) -> NextStep | None:
    """Once a plan has run: the question's other verbs, if only some of the lines have them."""
    *others, lines = cell.plan.arguments
    if cell.plan.operation not in ("count", "distinct", "most_common", *STATISTICS):
        return None
    said, kinds = Wording(str(cell.plan)), list(map(Wording, cell.templates(lines)))
    dropped = [
        word
        for word in question_form.verbs_in(cell.question)
        if not said.word_for(word) and 0 < sum(bool(k.word_for(word)) for k in kinds) < len(kinds)
    ]
    plan = replace(cell.plan, arguments=(*others, " ".join([*dropped, lines])))
    note = f"Only the lines that say “{' '.join(dropped)}” were taken."
    return NextStep(note, [plan], is_a_doubt=True) if dropped else None


def _spelt_as_asked(plan: Plan, asked: Sequence[str]) -> Plan:
    """The model garbles a name that it has never seen, as "iod" for "ciod"."""
    said = set(stems(re.findall(r"\w+", str(plan).lower())))
    lost = [word for word in asked if telling_words(word) and stems([word.lower()])[0] not in said]
    known = set(stems(map(str.lower, asked)))

    def spelt(word: re.Match[str]) -> str:
        if stems([word[0].lower()])[0] in known or not telling_words(word[0]):
            return word[0]
        # With two more letters, "unacknowledged" is another word.
        alike = [each for each in lost if abs(len(each) - len(word[0])) < 2]
        return next(iter(get_close_matches(word[0], alike, cutoff=_ALIKE)), word[0])

    def mend(argument: Any) -> Any:
        if isinstance(argument, Plan):
            return replace(argument, arguments=tuple(map(mend, argument.arguments)))
        return re.sub(r"\w+", spelt, argument) if isinstance(argument, str) else argument

    return replace(plan, arguments=tuple(map(mend, plan.arguments)))


def _of_what_is_asked(plan: Plan, subject: Subject) -> Plan:
    """The model may take a share of all lines, or put the part's words in the whole."""
    (part, whole), asked = plan.arguments, question_form.whole_in(subject.question)
    own, wholes, named = (set(stems(telling_words(text))) for text in (part, whole, asked))
    if not (subject.is_log and named) or named & own:
        return plan
    if own and own | named <= wholes:
        part = " ".join(word for word in whole.split() if word.lower() not in asked.lower().split())
    elif wholes:
        return plan
    return replace(plan, arguments=(part, asked))


def _with_the_range(plan: Plan, subject: Subject) -> Plan:
    """The model may leave out a range, although it is all that tells the part from the whole."""
    part, whole = plan.arguments
    if part.lower() == whole.lower():
        part = " ".join([part, *(each.said for each in filters_in(subject.question, subject))])
    return replace(plan, arguments=(part, whole))


def _ranking_what_is_asked_for(plan: Plan, question: str) -> Plan:
    """The model may put the measure where the group belongs."""
    group, measure = plan.arguments
    name, lines = measure.arguments
    if question_form.asks_for_the_extreme_of(question, group):
        return Plan("max" if plan.operation == "highest" else "min", (group, lines))
    thing = question_form.thing_asked_for(question)
    is_named = re.search(rf"\bwhich \w+ {re.escape(group)}", question, re.IGNORECASE)
    if is_named or thing.lower().removesuffix("s") in group.lower():
        return plan
    name = group if thing.lower() in name.lower() else name
    return replace(plan, arguments=(thing, replace(measure, arguments=(name, lines))))


def _with_the_event(plan: Plan, subject: Subject, asked: str) -> Plan:
    """The model may read all lines, and drop the words that say which."""
    if plan.operation in ("highest", "lowest"):
        group, measure = plan.arguments
        return replace(plan, arguments=(group, _with_the_event(measure, subject, asked)))
    if plan.operation not in (*STATISTICS, "distinct"):
        return plan
    name, lines = plan.arguments
    column = subject.field(name)
    if telling_words(lines) or (column and not column.is_time) or not subject.is_log:
        return plan
    known = set(stems(parts(" ".join(subject.card.templates).lower())))
    verbs = question_form.verbs_in(asked)
    dropped = [v for v, stem in zip(verbs, stems(verbs), strict=True) if stem in known]
    if dropped := [verb for verb in dropped if verb not in name.lower()]:
        # A unit alone does not tell the bytes sent from the bytes received.
        name = f"{name} {dropped[0]}" if quantity_in(name) else name
        return replace(plan, arguments=(name, dropped[0]))
    # Many kinds of line give some duration.
    is_any_duration = name.lower() in ("time", "duration") or quantity_in(name) == "duration"
    event = question_form.subject_matter(asked).replace("duration", "").strip()
    return replace(plan, arguments=(name, event)) if is_any_duration and event else plan
