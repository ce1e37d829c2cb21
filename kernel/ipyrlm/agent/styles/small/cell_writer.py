"""Writes a plan's cell over the public verbs. The question's and the data's text stays text."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.filters import Filter, filters_in, without
from ipyrlm.agent.styles.small.plans import Plan
from ipyrlm.agent.styles.small.selections import Selection, search_for
from ipyrlm.agent.styles.small.subjects import Field, Subject
from ipyrlm.agent.task import Task
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.meaning.code import python_string, sql_string
from ipyrlm.sources.words import telling_words

ALL = "all"

_LINE_WIDTH = 88
_TEMPLATE_CHARS = 110


class NextStep(NamedTuple):
    note: str
    """What the model is told."""
    plans: Sequence[Plan] = ()
    """What it may reply. With none, it plans freely."""
    rows: Sequence[dict[str, Any]] = ()
    """The lines that it chooses among."""
    is_a_doubt: bool = False
    """The note is also a caveat, for whatever that step finds."""


@dataclass
class Finding:
    """What a cell's result means."""

    value: Any
    """None if there is no answer."""
    text: str
    doubts: list[str] = field(default_factory=list)
    next_step: NextStep | None = None
    """One that may find something better."""
    is_evidence: bool = False
    """The next step builds on this one, and does not replace it."""
    column: Field | None = None
    """The column that the value is from."""
    place: tuple[Any, ...] = ()
    """The file and the line, if one line decided it."""
    figure: Any = None
    """The count or the statistic by which the value was chosen."""
    quotes_a_line: bool = False
    has_own_claims: bool = False
    """The claims are a sub-call's, so the first is not this text."""


Reader = Callable[[Any], Finding]
"""Is given what the cell gave to FINAL."""


class Found(NamedTuple):
    """What a first step found, which the second is about."""

    value: str
    field: Field | None
    place: tuple[Any, ...]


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


class CellWriter:
    def __init__(
        self, task: Task, question: str, subject: Subject, plan: Plan, taken: Collection[str]
    ) -> None:
        """`taken` are the user's variables, which the cell must leave alone."""
        self.task, self.question, self.subject, self.plan = task, question, subject, plan
        self.filters = filters_in(question, subject)
        self.heeded: list[str] = []
        """All of the question that the cell acts on."""
        self.found: Found | None = None
        self.others: Sequence[Subject] = ()
        """The question's other sources."""
        self.offered: Sequence[dict[str, Any]] = ()
        """The lines that the last step gave the model to choose among."""
        self.first_cited_line = ""
        """Known once the cell has run."""
        self.lines: list[str] = ["import polars as pl"] if subject.card.kind == "text" else []
        self.doubts: list[str] = []
        self.if_it_fails: NextStep | None = None
        self._selections: dict[str, Selection] = {}
        self._claims: list[str] = []
        self._taken = set(taken)

    def assign(self, name: str, code: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self.lines.append(f"{name} = {code}")
        return name

    def sql(self, holder: str, *clauses: str) -> str:
        if len(query := " ".join(clauses)) + len(holder) < _LINE_WIDTH - 20:
            return f"{holder}.sql({python_string(query)})"
        if re.search(r'"""|\\', query) or not query.isprintable():
            return f"{holder}.sql({query!r})"
        return f'{holder}.sql("""' + "".join(f"\n    {clause}" for clause in clauses) + '\n""")'

    def cite(self, statement: str, evidence: str, *, first: bool = False) -> None:
        """The first claim is the one that the answer's sentence will stand for."""
        # The frame that stands for a string is none of the question's sources.
        if self.subject.card.kind != "text":
            place = 0 if first else len(self._claims)
            self._claims.insert(place, f"claim({statement!r}, {evidence})")

    def finish(self, result: str) -> None:
        claims = f", claims=[{', '.join(self._claims)}]" if self._claims else ""
        if len(result + claims) > _LINE_WIDTH - len("FINAL()") and claims:
            result, claims = f"\n    {result},", f"\n    {claims.removeprefix(', ')},\n"
        self.lines.append(f"FINAL({result}{claims})")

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

    def named(self, name: str, code: str) -> str:
        return code if code.isidentifier() else self.assign(name, code)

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
        options = f", unit={unit!r}" if unit else ", numeric=True" * numeric
        found = self.assign("found", f"{view}.values({description!r}{options})")
        self.cite(f"The lines that have “{description}”", found)
        return Value(found, "self", "value", "any_value(unit)")

    def templates(self, description: str) -> list[str]:
        """Those that `about` chose, once the cell has run."""
        chosen = self.task.sub_calls.templates.get(self.selection(description).meaning, [])
        return list(filter(None, chosen))

    def described(self, description: str, number: int | None = None) -> str:
        """Such as: 12 records of “uploads” (like “Uploaded <*>”) with size > 5."""
        example, noun = "", self.subject.noun
        if templates := self.templates(description):
            more = f" and {counted(len(templates) - 1, 'other wording')}" * (len(templates) > 1)
            example = f" (like “{one_line(templates[0], _TEMPLATE_CHARS)}”{more})"
        said = self.selection(description).in_words(example)
        return (f"{noun}s" if number is None else counted(number, noun)) + said

    @property
    def _operands(self) -> Sequence[str]:
        is_a_pair = self.plan.operation in ("percent", "difference", "ratio")
        return self.plan.arguments if is_a_pair else ()

    def _is_for(self, description: str, test: Filter) -> bool:
        """Of two operands, a filter is for the one that has it. A share's part is in its whole."""
        if self.plan.operation == "percent":
            part, whole = self._operands
            opening = re.match(r"(?:Of|Among|Out of)\b[^,]*", self.question)
            is_the_wholes = test.said in whole or bool(opening and test.said in opening[0])
            is_the_wholes |= test.is_about_time and not set(
                telling_words(without([test], part))
            ) <= set(telling_words(whole))
            return (description == whole) == is_the_wholes
        having = [each for each in self._operands if test.said in each]
        return not having or description in having

    def _comparing_values(self, view: str, test: Filter) -> str:
        options = f"unit={test.unit!r}" if test.unit else "numeric=True"
        found = self.assign("compared", f"{view}.values({test.name!r}, {options})")
        if test.unit:
            unsure = f"The data does not say that these are in {test.unit}."
            self.lines.append(f"assert set({found}['unit']) <= {{{test.unit!r}}}, {unsure!r}")
        rows = self.sql(found, f"SELECT file, line FROM self WHERE {test.condition('value')}")
        return self.assign("kept", f"{view}.lines({rows})")
