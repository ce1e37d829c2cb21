"""The style for a small model. It is shown only the question, and replies with a plan."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace as changed
from functools import cache

from msgspec.structs import replace

from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.schemas import grammar_of
from ipyrlm.agent.styles.small import code_question_form, plans, question_form
from ipyrlm.agent.styles.small.cell_writer import CellWriter
from ipyrlm.agent.styles.small.mending import mended
from ipyrlm.agent.styles.small.operations import ON_CODE, ON_RECORDS
from ipyrlm.agent.styles.small.plain_style import unchecked
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.agent.styles.small.review import Progress, Review
from ipyrlm.agent.styles.small.subjects import Subject, code_of
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import Question, Variable
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.core.errors import Blocked, UsageError
from ipyrlm.core.text import inert, one_line
from ipyrlm.prompt.section_files import section
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.sources.meaning.code import python_string

_PLAN_TOKENS = 120
_COLUMNS_SHOWN = 24
_READABLE_BYTES = 4_000


@cache
def head(name: str, examples: bool) -> tuple[Message, ...]:
    """The rules with most examples, which is cheap to read, then the hardest ones as turns."""
    rules, listed, *turns = section(name).split("\n\n")
    if not examples:
        return (Message("system", rules),)
    messages = [Message("system", f"{rules}\n\n{listed}")]
    for turn in turns:
        asked, _, reply = turn.rpartition("\n")
        messages += [Message("user", asked), Message("assistant", reply)]
    return tuple(messages)


class PlanStyle:
    """The harness turns each plan into a cell, and `Review` judges what that cell finds."""

    def __init__(self, task: Task, question: Question, variables: Mapping[str, Variable]) -> None:
        self._task, self._question, self._uses = task, question, task.run.uses
        self._text = question_form.with_dates_in_digits(
            one_line(_without_at_signs(question), 2_000)
        )
        self._progress = Progress()
        self._users_names = {*variables.keys() - question.model_made, *question.cards}
        subjects = (
            Subject(name, card, variables.get(name), self._text, self._uses("columns"))
            for name, card in question.cards.items()
        )
        known = [subject for subject in subjects if subject.is_known]
        self._subjects = _in_order_of_reading(known, self._text)
        is_code = bool(self._subjects) and self._subjects[0].card.kind == "repo"
        self._section = "small_code" if is_code else "small"
        self._operations = ON_CODE if is_code else ON_RECORDS
        self._signatures = {name: each.signature for name, each in self._operations.items()}

    def introduce(self, question: Question, history: Transcript) -> tuple[Message, ...]:
        if not self._subjects:
            raise Blocked(
                "A small model can answer about logs, repositories, DataFrames and strings, and "
                f"{', '.join(f'`{name}`' for name in question.cards)} is none of those. "
                "Name a stronger model with `%rlm model` or --model.",
                "small_model",
            )
        card, asked = self._subjects[0].card, self._text
        if card.kind == "table":
            names = (one_line(column.name, 40) for column in card.columns[:_COLUMNS_SHOWN])
            asked = f"Columns: {', '.join(names)}\n{asked}"
        opening = head(self._section, self._uses("examples"))
        if not history.messages:
            return (*opening, Message("user", inert(asked)))
        # A conversation that began on another kind of source, or on none, lacks these examples.
        taught = any(opening[0].content in message.content for message in history.messages)
        return (Message("user", f"{opening[0].content}\n\n" * (not taught) + inert(asked)),)

    def adapt(self, request: Request) -> Request:
        step, rules = self._progress.next_step, None
        if self._uses("grammar") and step and step.plans:
            rules = grammar_of(map(str, step.plans))
        elif self._uses("grammar"):
            first = self._first_steps()
            rules = plans.grammar(self._signatures, first or self._fitting(), as_a_step=bool(first))
        most = min(request.max_output_tokens, _PLAN_TOKENS)
        return replace(request, grammar=rules, temperature=0.0, max_output_tokens=most)

    def read(self, reply: Reply) -> Move:
        said, subject = one_line(reply.text, 300) or "(nothing)", self._subjects[0]
        is_short = subject.card.kind == "text" and subject.card.size_bytes <= _READABLE_BYTES
        if is_short and not re.match(r"count\(|SELECT count", said):
            return Move(said, "The text is short enough to read.", self._reading(subject))
        if said.startswith("SELECT "):
            return Move(said, f"The model wrote: {said}", _querying(subject, reply.text))
        if (plan := plans.parse(reply.text, self._signatures)) is None:
            return Move(said, note="Reply with one call, as in the examples, and nothing else.")
        try:
            return Move(str(plan), f"The model's plan: {plan}", self._cell_for(plan))
        except UsageError as fault:
            return Move(str(plan), note=str(fault))

    def describe(self, result: StepResult) -> str:
        return inert(result.notes[-1]) if result.notes else "Try again."

    def aids(self) -> list[Aid]:
        return [Review(self._task, self._progress, self._text, self._question.schema)]

    def _fitting(self) -> list[str]:
        names = [name for name, operation in self._operations.items() if operation.opens]
        if self._topics():
            return ["topics"]
        if code_of(self._subjects) and code_question_form.asks_for_the_code(self._text):
            return ["locate"]
        if not self._task.depth:
            names = [name for name in names if name != "each"]
        if not (self._subjects[0].has_prose or question_form.options_in(self._text)):
            names = [name for name in names if name != "topics"]
        if not self._uses("doubts"):
            return names
        if self._operations is ON_CODE:
            return code_question_form.fitting_on_code(self._text, names)
        return question_form.fitting_operations(self._text, names)

    def _topics(self) -> list[str]:
        """Those that the question lists, if they are no values of a table of sentences."""
        subject, options = self._subjects[0], question_form.options_in(self._text)
        by_meaning = subject.has_prose and not subject.values_in(", ".join(options))
        return options if by_meaning and question_form.asks_which_topic(self._text) else []

    def _first_steps(self) -> list[str]:
        is_first = self._operations is ON_RECORDS and not (self._progress.taken or self._topics())
        return question_form.first_steps(self._text) if is_first else []

    def _cell_for(self, plan: Plan) -> str:
        step, subject = self._progress.next_step, self._subjects[0]
        if plan.operation not in question_form.NAMING or self._progress.found:
            plan = changed(plan, is_a_step=False)
        if not (
            plan.is_a_step or plan.operation in self._fitting() or (step and plan in step.plans)
        ):
            raise UsageError(f"That does not answer it. Use {' or '.join(self._fitting())}.")
        before, last = question_form.in_two_parts(self._text)
        found = self._progress.found
        asked = last if found else (plan.is_a_step and before) or self._text
        plan = plan if step and step.plans else mended(plan, subject, asked, found)
        if topics := self._topics():
            plan = Plan("topics", tuple(topics))
        cell = CellWriter(
            self._task,
            asked,
            self._subjects,
            plan,
            taken=self._users_names,
            found=found,
            offered=step.rows if step else (),
        )
        read = self._operations[plan.operation].write(cell, *plan.arguments)
        if cell.unread and plan.operation != "each":
            names = ", ".join(f"`{other.variable}`" for other in cell.unread)
            cell.doubts.insert(0, f"Only `{subject.variable}` was read, not {names}.")
        code = "\n".join(cell.lines)
        self._progress.cells[code] = cell, read
        return code

    def _reading(self, subject: Subject) -> str:
        schema = "" if self._question.schema is None else f", schema={self._question.schema!r}"
        return unchecked(f"llm_query({self._question.text!r}, {subject.variable}{schema})")


def _in_order_of_reading(subjects: Sequence[Subject], question: str) -> list[Subject]:
    """Those that the question names, or all. A log and its code stay together."""
    if sorted(subject.card.kind for subject in subjects) == ["log", "repo"]:
        log, repo = sorted(subjects, key=lambda subject: not subject.is_log)
        return [repo] if code_question_form.is_about_code(question) else [log, repo]
    return [subject for subject in subjects if subject.is_named] or list(subjects)


def _querying(subject: Subject, query: str) -> str:
    """A script written for version 0.1 replies in SQL, and calls the table by its variable."""
    query = re.sub(rf"\bFROM {subject.variable}\b", f"FROM {subject.table}", query.strip())
    rows = f"{subject.opened}.sql({python_string(query)})"
    setup = "import polars as pl\n" * (subject.card.kind == "text")
    is_one_figure = re.match(r"SELECT \w+\([^()]*\) FROM", query) and "GROUP BY" not in query
    return f"{setup}FINAL({rows}{'.item()' * bool(is_one_figure)})"


def _without_at_signs(question: Question) -> str:
    """`@log` before a question only chooses the source; within one, it is the source's name."""
    mention = rf"@({'|'.join(map(re.escape, question.cards))})\b"
    return re.sub(mention, r"\1", re.sub(rf"^(\s*{mention})+(?=\s)", "", question.text))
