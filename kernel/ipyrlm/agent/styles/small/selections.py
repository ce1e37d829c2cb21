"""A description of lines, taken apart into what code can match exactly and what needs `about`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.filters import Filter, without_filters
from ipyrlm.agent.styles.small.subjects import Field, Subject
from ipyrlm.sources.meaning.code import is_among, python_string, regex_for
from ipyrlm.sources.words import telling_words

ID = re.compile(r"(?<![\w.-])(?:\d+(?:\.\d+){3}|(?=[\w.-]*\d)[A-Za-z][\w.-]+\w)(?![\w-]|\.\w)")
"""An address, or a name with a digit in it."""


@dataclass(frozen=True)
class Selection:
    subject: Subject
    filters: Sequence[Filter]
    phrases: Sequence[str]
    names: Sequence[str]
    """Each is sought as a whole word."""
    values: dict[Field, list[str]]
    meaning: str
    """The rest, if it says anything."""
    excepted: "Selection | None"

    @classmethod
    def of(
        cls, description: str, subject: Subject, question: str, filters: Sequence[Filter] = ()
    ) -> "Selection":
        rest, *others = question_form.EXCEPTION.split(description, maxsplit=1)
        # The model may have dropped the user's quotation marks.
        asked = [
            each for each in question_form.quotations(question) if each.lower() in rest.lower()
        ]
        for phrase in (phrases := asked or question_form.quotations(rest)):
            rest = re.sub(rf"""(?i)['"`]?{re.escape(phrase)}['"`]?""", " ", rest)
        rest, values = without_filters(rest), dict[Field, list[str]]()
        for words, (field, value) in subject.values_in(rest).items():
            values.setdefault(field, []).append(value)
            rest = rest.replace(words, " ")
        compared = {each.field for each in filters if each.field}
        kept = [
            w for w in rest.split() if not (subject.says_nothing(w) or subject.field(w) in compared)
        ]
        names = ID.findall(" ".join(kept))
        if subject.card.kind == "table" and not subject.has_prose:
            names = [w for w in kept if telling_words(w) and not (w.isalpha() and w.islower())]
        rest = " ".join(word for word in kept if word.strip(",;:") not in names)
        excepted = cls.of(others[0], subject, question) if others else None
        return cls(
            subject, filters, phrases, names, values, rest * bool(telling_words(rest)), excepted
        )

    @property
    def needs_a_model(self) -> bool:
        """A table with no sentences has nothing for `about` to read."""
        return bool(self.meaning) and (self.subject.card.kind != "table" or self.subject.has_prose)

    @property
    def doubts(self) -> list[str]:
        # One word is taken for what a row is.
        ignored = [] if self.needs_a_model else telling_words(self.meaning)
        return [f"No column or value is known for “{' '.join(ignored)}”."] if ignored[1:] else []

    def exact_calls(self) -> str:
        """The chain of calls for all that needs no model."""
        is_log, calls = self.subject.is_log, []
        conditions = [is_among(field.sql, values) for field, values in self.values.items()]
        for each in self.filters:
            if each.is_about_time and is_log:
                calls.append(f".between({'end=' * (each.operator == '<')}{each.value!r})")
            elif each.field and not each.needs_values:
                conditions.append(each.condition(each.field.sql))
        searches = [f".grep({phrase!r}, literal=True)" for phrase in self.phrases]
        for name in self.names:
            searches.append(f".grep({python_string(_whole(name))}, ignore_case=True)")
        calls += [search + ".records()" * is_log for search in searches]
        if conditions:
            calls.append(f".where({python_string(' AND '.join(conditions))})")
        return "".join(calls)

    def calls(self) -> str:
        calls = self.exact_calls() + f".about({self.meaning!r})" * self.needs_a_model
        if (other := self.excepted) is None:
            return calls
        for field, values in other.values.items():
            calls += f".where({python_string(f'({is_among(field.sql, values)}) IS NOT TRUE')})"
        for text in (*(f"`{each}`" for each in (*other.phrases, *other.names)), other.meaning):
            calls += f".about({f'except {text}'!r})" if text else ""
        return calls

    def in_words(self, example: str = "") -> str:
        """What follows "12 records". It is empty for all of them."""
        tests = [f"{field.name} {' or '.join(values)}" for field, values in self.values.items()]
        tests += [*(f"“{each}”" for each in (*self.phrases, *self.names)), *map(str, self.filters)]
        said = f" of “{self.meaning}”{example}" * self.needs_a_model
        said += f" with {' and '.join(tests)}" * bool(tests)
        return said + (f", except those{self.excepted.in_words()}" if self.excepted else "")


def _whole(name: str) -> str:
    edges = (r"\b" * bool(re.match(r"\w", end)) for end in (name[0], name[-1]))
    return regex_for(name).join(edges)
