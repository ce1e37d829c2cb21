"""Judge what a plan's cell found: give the answer, have the model go on, or admit to none."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.evidence.checker import Checker
from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.styles.small import figures, question_form
from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.findings import Finding, Found, NextStep, Reader
from ipyrlm.agent.styles.small.mending import with_dropped_words
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import Final
from ipyrlm.core.evidence import Assertion
from ipyrlm.core.text import one_line
from ipyrlm.sources.own_words import Wording
from ipyrlm.sources.words import telling_words

MOST_STEPS = 8
_ADVICE = "Use the data's own words, or name a stronger model with `%rlm model` or --model."
_LINE_CHARS = 240


@dataclass
class Progress:
    """The steps so far, which the style and its review share."""

    cells: dict[str, tuple[CellWriter, Reader]] = field(default_factory=dict)
    """By their code."""
    taken: list[Plan] = field(default_factory=list)
    next_step: NextStep | None = None
    found: Found | None = None
    """The value that the model asked to see, which its next plan is about."""


class Review(Aid):
    def __init__(
        self, task: Task, progress: Progress, question: str, schema: dict[str, Any] | None
    ) -> None:
        self._task, self._progress, self._schema = task, progress, schema
        self._question = question
        self._heeded: list[str] = []
        self._refused = False
        self._earlier = Finding(None, "")
        """What the steps that this one builds on found."""
        self._claims: tuple[Assertion, ...] = ()
        self._fallback: Final | None = None

    async def after(self, move: Move, result: StepResult) -> None:
        if move.code in self._progress.cells and result.ran:
            cell, read = self._progress.cells[move.code]
            self._progress.taken.append(cell.plan)
            self._heeded += cell.heeded
            if result.final is None and (stopped := self._stopped_by_a_limit()):
                result.final = self._fallback or stopped
            else:
                await self._review(cell, read, result)
        elif result.final is None:
            why = one_line(result.cell.error or " ".join(result.notes), 200)
            if self._refused or result.declined:
                result.final = self._fallback or _miss(f"The model made no plan that ran. {why}")
            self._refused = True
        if result.final and result.final.value is None and self._schema is not None:
            result.final = replace(result.final, status="blocked")

    async def _review(self, cell: CellWriter, read: Reader, result: StepResult) -> None:
        doubts = self._task.sub_calls.doubts
        claims = result.final.assertions if result.final else ()
        if result.final is None:
            # An IndexError only says that there were no lines to take the first of.
            error = (result.cell.error or "").partition("\n")[0]
            said = "" if error.startswith("IndexError") else error.partition(": ")[2] or error
            finding = Finding(None, one_line(said, 300), next_step=cell.if_it_fails)
        else:
            cell.first_cited_line = await asyncio.to_thread(self._first_line, claims)
            finding = read(result.final.value)
            finding.next_step = finding.next_step or with_dropped_words(cell)
        if self._task.run.uses("doubts"):
            finding.doubts = [*self._earlier.doubts, *cell.doubts, *doubts, *finding.doubts]
        else:
            finding.doubts = []
        doubts.clear()
        step = self._next_step(cell, finding)
        final = self._final(cell, finding, claims, is_last=step is None)
        self._progress.next_step = step
        if step is None:
            result.final = final if final.value is not None else self._fallback or final
            return
        if finding.is_evidence:
            self._earlier, self._claims = finding, (*claims, *self._claims)
        elif final.value is not None and self._fallback is None:
            self._fallback = final.as_partial("doubt", step.note)
        if step.is_a_doubt:
            otherwise = f" The first reading gave {figures.shown(finding.value)}."
            note = step.note + otherwise * (finding.value is not None)
            self._earlier.doubts = [*self._earlier.doubts, note]
        result.withdraw(step.note)

    def _stopped_by_a_limit(self) -> Final | None:
        """Other words would not help with that, and the user must hear which limit to raise."""
        task = self._task
        for failed in task.sub_calls.failed_steps():
            if failed.step == task.step and (limit := failed.cause.limit):
                why = failed.cause.reason
                return Final(value=None, text=why, status="partial", stop_reason=limit)
        return None

    def _next_step(self, cell: CellWriter, finding: Finding) -> NextStep | None:
        taken, step = self._progress.taken, finding.next_step
        if len(taken) >= MOST_STEPS:
            return None
        if step is not None:
            untried = [plan for plan in step.plans if plan not in taken]
            return step._replace(plans=untried) if untried else None
        if cell.plan.is_a_step and finding.value is not None:
            finding.is_evidence, self._fallback = True, None
            found = finding.value[0] if isinstance(finding.value, list) else finding.value
            found = str(found)
            self._progress.found = Found(
                found, finding.column, finding.place, cell.first_cited_line
            )
            return NextStep(
                f'x is "{one_line(found, 200)}". {question_form.in_two_parts(self._question)[1]}'
            )
        return None

    def _final(
        self, cell: CellWriter, finding: Finding, claims: tuple[Assertion, ...], *, is_last: bool
    ) -> Final:
        doubts = list(dict.fromkeys(finding.doubts))
        if finding.value is None:
            why = " ".join(filter(None, [finding.text, *doubts]))
            return _miss(why or "Nothing in the data fits the question.")
        if is_last and self._task.run.uses("doubts"):
            doubts += self._unheeded(cell)
        text = finding.text
        if finding.quotes_a_line and cell.first_cited_line:
            line = cell.first_cited_line
            text += f" One is “{'…' * (len(line) > _LINE_CHARS)}{line[-_LINE_CHARS:]}”"
        text = f"{text} {self._earlier.text}".strip()
        if claims and not finding.has_own_claims:
            claims = (replace(claims[0], statement=one_line(text, 600)), *claims[1:])
        value = finding.value
        return Final(
            value=value
            if self._schema is None
            else figures.fitted(value, text, self._schema, finding.figure),
            text=text,
            status="partial" if doubts else "complete",
            stop_reason="doubt" if doubts else "final",
            unresolved=tuple(doubts),
            assertions=(*claims, *self._claims),
        )

    def _unheeded(self, cell: CellWriter) -> list[str]:
        subject, asked = cell.subject, question_form.without_quotations(self._question)
        named = [
            words for words, (column, _) in subject.values_in(asked).items() if not column.is_number
        ]
        # A log's columns have names, such as "time", that a question may use in passing.
        for word, column in subject.fields_in("" if subject.is_log else asked).items():
            named += [] if column.name in self._heeded or subject.is_called(word) else [word]
        left = question_form.left_out(self._question, " ".join(self._heeded), named)
        names = ", ".join(f"“{one_line(name, 60)}”" for name in left)
        if names:
            return [f"The plan takes no account of {names}."]
        # Lost for a plan, the model copies one of its examples.
        planned = Wording(" ".join(str(plan.arguments) for plan in self._progress.taken))
        matter = question_form.subject_matter(asked).split()
        has_none = len(matter) > 1 and not any(map(planned.word_for, matter))
        is_about_lines = any(telling_words(each) for each in cell.descriptions)
        return ["The plan has none of the question's words."] * (has_none and is_about_lines)

    def _first_line(self, claims: tuple[Assertion, ...]) -> str:
        cited = next((citation for claim in claims for citation in claim.evidence), None)
        checker = Checker(self._task.corpus)
        lines = checker.text(checker.check(cited)) if cited else ""
        return " ".join(lines.partition("\n")[0].split())


def _miss(why: str) -> Final:
    return Final(
        value=None, text=why, status="partial", stop_reason="no_answer", unresolved=(_ADVICE,)
    )
