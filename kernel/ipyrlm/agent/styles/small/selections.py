"""A description of lines, taken apart into what code can match exactly and what needs `about`."""

import re
from dataclasses import dataclass, field

from ipyrlm.agent.styles.small import filters as ranges
from ipyrlm.agent.styles.small import question_form
from ipyrlm.agent.styles.small.filters import Filter
from ipyrlm.agent.styles.small.subjects import Field, Subject
from ipyrlm.sources.meaning.code import is_among, python_string, regex_for
from ipyrlm.sources.meaning.log_terms import LEVEL_WORD
from ipyrlm.sources.words import stems, telling_words

ID = re.compile(r"(?<![\w.-])(?:\d+(?:\.\d+){3}|(?=[\w.-]*\d)[A-Za-z][\w.-]+\w)(?![\w-]|\.\w)")
"""An address, or a name with a digit in it."""

_NOT = re.compile(
    r"(?:\b(?:not|no|non|without)\b|n't)[ -](?:(?:contain|hav|mention|includ|say)\w* )?",
    re.IGNORECASE,
)


@dataclass
class Selection:
    subject: Subject
    filters: list[Filter] = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """Each is sought as a whole word."""
    values: dict[Field, list[str]] = field(default_factory=dict)
    meaning: str = ""
    """The rest, if it says anything."""
    is_either: bool = False
    """Whether one of the phrases and names is enough."""
    excepted: "Selection | None" = None
    heeded: list[str] = field(default_factory=list)
    """The description's words that the calls act on."""

    @classmethod
    def of(cls, description: str, subject: Subject, filters: list[Filter]) -> "Selection":
        chosen = cls(subject, filters, heeded=[each.said for each in filters])
        description = ranges.without(filters, description)
        for form in (question_form.EXCEPTION, _NOT):
            if found := form.search(question_form.with_blank_quotations(description)):
                tail, rest = description[found.end() :], ""
                if form is _NOT:
                    tail, rest = _first_condition(tail, subject)
                other = cls.of(tail, subject, [])
                # "Could not connect" is an event of its own, which `about` will find.
                if not other.is_everything and (form is not _NOT or other._is_exact):
                    chosen.excepted, description = other, f"{description[: found.start()]} {rest}"
                    chosen.heeded += [found[0], "not", *other.heeded]
                    break
        chosen._take_apart(description)
        return chosen

    @property
    def is_everything(self) -> bool:
        return not (self.phrases or self.names or self.values or self.meaning or self.excepted)

    @property
    def needs_a_model(self) -> bool:
        """A table with no sentences has nothing for `about` to read."""
        return bool(self.meaning) and (self.subject.card.kind != "table" or self.subject.has_prose)

    @property
    def unknown_words(self) -> list[str]:
        """In a table. Each narrows the rows only if some row has it."""
        asked = stems(telling_words(self.subject.question))
        words = [] if self.needs_a_model else telling_words(self.meaning)
        return [word for word, stem in zip(words, stems(words), strict=True) if stem in asked]

    def exact_calls(self) -> str:
        """The chain of calls for all that needs no model."""
        is_log, calls = self.subject.is_log, []
        conditions = [is_among(column.sql, values) for column, values in self.values.items()]
        for each in self.filters:
            if each.is_about_time and is_log and each.operator != "in":
                calls.append(f".between({'end=' * (each.operator == '<')}{each.value!r})")
            elif each.field and not each.needs_values:
                conditions.append(each.condition(each.field.sql))
        searches = [f".grep({phrase!r}, literal=True)" for phrase in self.phrases]
        searches += map(search_for, self.names)
        if self.is_either:
            either = "|".join([*map(regex_for, self.phrases), *map(_whole, self.names)])
            searches = [f".grep({python_string(either)})"]
        calls += [search + ".records()" * is_log for search in searches]
        if conditions:
            calls.append(f".where({python_string(' AND '.join(conditions))})")
        return "".join(calls)

    def calls(self) -> str:
        calls = self.exact_calls() + f".about({self.meaning!r})" * self.needs_a_model
        if (other := self.excepted) is None:
            return calls
        for column, values in other.values.items():
            calls += f".where({python_string(f'({is_among(column.sql, values)}) IS NOT TRUE')})"
        for text in (*(f"`{each}`" for each in (*other.phrases, *other.names)), other.meaning):
            calls += f".about({f'except {text}'!r})" if text else ""
        return calls

    def in_words(self, example: str = "") -> str:
        """What follows "12 records". It is empty for all of them."""
        tests = [f"{column.name} {' or '.join(values)}" for column, values in self.values.items()]
        sought = [f"“{each}”" for each in (*self.phrases, *self.names)]
        tests += [" or ".join(sought)] if self.is_either else sought
        said = f" of “{self.meaning}”{example}" * self.needs_a_model
        if tests := [*tests, *map(str, self.filters)]:
            said += f" with {' and '.join(tests)}"
        return said + (f", except those{self.excepted.in_words()}" if self.excepted else "")

    @property
    def _is_exact(self) -> bool:
        words = telling_words(self.meaning)
        return not words or (
            self.subject.is_log and all(re.fullmatch(LEVEL_WORD, word) for word in words)
        )

    def _take_apart(self, description: str) -> None:
        subject, rest = self.subject, description
        # The model may have dropped the user's quotation marks.
        asked = question_form.quotations(subject.question)
        self.phrases = [each for each in asked if each.lower() in rest.lower()]
        self.phrases = self.phrases or question_form.quotations(rest)
        for phrase in self.phrases:
            rest = re.sub(rf"""(?i)['"`]?{re.escape(phrase)}['"`]?""", " ", rest)
        for words, (column, value) in subject.values_in(rest).items():
            self.values.setdefault(column, []).append(value)
            self.heeded += [words, column.name]
            rest = rest.replace(words, " ")
        compared = {each.field for each in self.filters if each.field}
        kept = [word for word in rest.split() if subject.field(word) not in compared]
        kept = [word for word in kept if not subject.says_nothing(word)]
        self.names = ID.findall(" ".join(kept))
        if subject.card.kind == "table" and not subject.has_prose:
            self.names += [w for w in kept if w.istitle() and telling_words(w) and w.isalpha()]
        rest = " ".join(word for word in kept if word.strip(",;:") not in self.names)
        self.meaning = rest if telling_words(rest) else ""
        self.is_either = " or " in description and len(self.phrases + self.names) > 1
        self.heeded += [*self.phrases, *self.names, *(column.name for column in compared)]
        self.heeded += [self.meaning] if self.needs_a_model else self.unknown_words
        if self.is_either or any(values[1:] for values in self.values.values()):
            self.heeded.append("or")


def _first_condition(text: str, subject: Subject) -> tuple[str, str]:
    """And the rest. What is "not returned in North" is in North."""
    places = sorted((text.find(words), c.name) for words, (c, _) in subject.values_in(text).items())
    at = next((place for place, column in places if column != places[0][1]), len(text))
    return text[:at], text[at:]


def search_for(name: str) -> str:
    return f".grep({python_string(_whole(name))}, ignore_case=True)"


def _whole(name: str) -> str:
    edges = (r"\b" * bool(re.match(r"\w", end)) for end in (name[0], name[-1]))
    return regex_for(name).join(edges)
