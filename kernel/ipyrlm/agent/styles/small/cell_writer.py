"""Turns a plan's descriptions of lines and of values into calls of the public verbs."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.filters import Filter, filters_in, without
from ipyrlm.agent.styles.small.findings import Found, NextStep, Row
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.agent.styles.small.script import Script
from ipyrlm.agent.styles.small.selections import Selection, search_for
from ipyrlm.agent.styles.small.subjects import Subject, code_of
from ipyrlm.agent.task import Task
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.log_schema import VARIABLE
from ipyrlm.sources.meaning.code import sql_string
from ipyrlm.sources.own_words import Wording
from ipyrlm.sources.words import telling_words

ALL = "all"

_TEMPLATE_CHARS = 110


class Value(NamedTuple):
    """Where SQL finds a value: in a column of a view, or in the frame that `values` gave."""

    holder: str
    table: str
    sql: str
    unit: str = "NULL"
    present: str = ""
    """A condition, if some rows may have none."""

    @property
    def rows(self) -> str:
        return f"FROM {self.table}" + f" WHERE {self.present}" * bool(self.present)


class CellWriter(Script):
    def __init__(
        self,
        task: Task,
        question: str,
        subjects: Sequence[Subject],
        plan: Plan,
        *,
        taken: Collection[str],
        found: Found | None,
        offered: Sequence[Row],
    ) -> None:
        """The cell reads the first subject. `offered` are the lines that the model chose among."""
        self.subject, *self.others = subjects
        self.repository = code_of(subjects)
        self.unread = list(self.others)
        """Those that the answer must admit to leaving out."""
        # The frame that stands for a string is none of the question's sources.
        is_a_string = self.subject.card.kind == "text"
        super().__init__(taken, can_cite=not is_a_string)
        self.lines += ["import polars as pl"] * is_a_string
        self.task, self.question, self.plan = task, question, plan
        self.found, self.offered = found, offered
        self.filters = filters_in(question, self.subject)
        self.heeded: list[str] = []
        """All of the question that the cell acts on."""
        self.first_cited_line = ""
        """Known once the cell has run."""
        self.doubts: list[str] = []
        self.if_it_fails: NextStep | None = None
        self._selections: dict[str, Selection] = {}

    def selection(self, description: str) -> Selection:
        if description in self._selections:
            return self._selections[description]
        found, rest = self.found, description
        if found:
            mention = rf"(?<![\w.-])(?:x|{re.escape(found.value)})(?![\w-]|\.\w)"
            rest = re.sub(mention, " ", description, flags=re.IGNORECASE)
        filters = [each for each in self.filters if self._is_for(description, each)]
        chosen = self._selections[description] = Selection.of(rest, self.subject, filters)
        # Of two operands, it narrows the one that names it, or else both.
        others = [each for each in self._operands if each != description]
        if found and (rest != description or not any(re.search(mention, each) for each in others)):
            if found.field:
                chosen.values[found.field] = [found.value]
            else:
                chosen.names.append(found.value)
        return chosen

    def select(
        self, description: str, name: str = "lines", *, within: str = "", cited: bool = True
    ) -> str:
        """Assign a view of the lines, and return its name."""
        chosen = self.selection(description)
        self.heed(chosen)
        view = self.named(name, (within or self.subject.opened) + chosen.calls())
        for word in chosen.unknown_words:
            view = self.assign(name, f"{view}{search_for(word)} or {view}")
            self.doubts.append(
                f"“{word}” is no known column or value. If no row has it, it was ignored."
            )
        for each in chosen.filters:
            view = self._comparing_values(view, each) if each.needs_values else view
        if cited:
            self.cite(f"The {self.described(description)}", view)
        return view

    def heed(self, chosen: Selection) -> None:
        self.heeded += chosen.heeded
        named = self.subject.fields_in(self.question).values()
        for column, values in chosen.values.items():
            if column not in named and any(map(self.subject.in_several_columns, values)):
                self.doubts.append(
                    f"“{values[0]}” is in several columns. `{column.name}` was used."
                )

    def value(self, description: str, view: str, *, numeric: bool = False) -> Value:
        column = self.subject.field(description)
        unit = question_form.unit_in(self.question) if numeric else None
        self.heeded += [description, column.name] if column else [description]
        if column and (column.is_number or not numeric) and unit in (None, column.unit):
            named = sql_string(column.unit) if column.unit else "NULL"
            present = "isfinite({})" if column.is_number else "{} IS NOT NULL"
            return Value(view, self.subject.table, column.sql, named, present.format(column.sql))
        if column and column.is_number:
            description = column.name
        found = self.assign("found", values_of(view, description, numeric=numeric, unit=unit))
        self.cite(f"The lines that have “{description}”", found)
        return Value(found, "self", "value", "any_value(unit)")

    def templates(self, description: str) -> list[str]:
        """Those that `about` chose, once the cell has run."""
        chosen = self.task.sub_calls.templates.get(self.selection(description).meaning, [])
        return list(filter(None, chosen))

    def gives_a_number_of(self, things: str, description: str) -> bool:
        """Whether the commonest of those lines is like "Copied 12 files", or "files=12"."""
        own, number = re.escape(things), re.escape(VARIABLE)
        with_a_number = rf"(?i){number} {own}\b|\b{own}(?:=|: ){number}"
        return any(re.search(with_a_number, each) for each in self.templates(description)[:1])

    def adding_up(self, things: str, description: str, plan: Plan) -> NextStep:
        """The step that sums those. It is in doubt unless the question's verb is beside them."""
        own = rf"(?i)(?:(\w+) )?{re.escape(VARIABLE)} {re.escape(things)}(?: (\w+))?"
        beside = [" ".join(words) for words in re.findall(own, self.templates(description)[0])]
        is_sure = any(map(Wording(self.question).word_for, telling_words(" ".join(beside))))
        note = f"Each line gives a number of {things}, and those are added up."
        return NextStep(note, [plan], is_a_doubt=not is_sure)

    def described(self, description: str, number: int | None = None) -> str:
        """Such as: 12 records of “uploads” (like “Uploaded <*>”) with size > 5."""
        example, noun = "", self.subject.noun
        if templates := self.templates(description):
            more = f" and {counted(len(templates) - 1, 'other wording')}" * (len(templates) > 1)
            example = f" (like “{one_line(templates[0], _TEMPLATE_CHARS)}”{more})"
        said = self.selection(description).in_words(example)
        return (f"{noun}s" if number is None else counted(number, noun)) + said

    def reads_too(self, other: Subject | None) -> None:
        self.unread = [each for each in self.unread if each is not other]

    @property
    def older_revision(self) -> Subject | None:
        """Of the same repository. `ipyrlm ask` opens the newer first."""
        own = self.subject.card
        same = (o for o in self.others if (o.card.kind, o.card.title) == (own.kind, own.title))
        return next(same, None)

    @property
    def descriptions(self) -> Collection[str]:
        """Those of all the lines that the cell selects."""
        return self._selections.keys()

    @property
    def _operands(self) -> Sequence[str]:
        is_a_pair = self.plan.operation in ("percent", "per_hundred", "difference", "ratio")
        return self.plan.arguments if is_a_pair else ()

    def _is_for(self, description: str, test: Filter) -> bool:
        """Of two operands, a filter is for the one that has it. A share's part is in its whole."""
        if self.plan.operation == "percent":
            part, whole = self._operands
            clause = question_form.clause_of_the_whole(self.question)
            is_the_wholes = test.said in whole or test.said in clause
            is_the_wholes |= test.is_about_time and not set(
                telling_words(without([test], part))
            ) <= set(telling_words(whole))
            return (description == whole) == is_the_wholes
        for than in re.finditer(" than ", self.question) if self._operands else ():
            halves = self.question[: than.start()], self.question[than.end() :]
            sides = [[each for each in self.filters if each.said in half] for half in halves]
            if all(sides) and len(sides[0] + sides[1]) == len(self.filters):
                return test in sides[self._operands.index(description)]
        having = [each for each in self._operands if test.said in each]
        return not having or description in having

    def _comparing_values(self, view: str, test: Filter) -> str:
        found = self.assign("compared", values_of(view, test.name, numeric=True, unit=test.unit))
        if test.unit:
            unsure = f"The data does not say that these are in {test.unit}."
            self.lines.append(f"assert set({found}['unit']) <= {{{test.unit!r}}}, {unsure!r}")
        rows = self.sql(found, f"SELECT file, line FROM self WHERE {test.condition('value')}")
        return self.assign("kept", f"{view}.lines({rows})")


def values_of(view: str, description: str, *, numeric: bool, unit: str | None = None) -> str:
    options = f", unit={unit!r}" if unit else ", numeric=True" * numeric
    return f"{view}.values({description!r}{options})"
