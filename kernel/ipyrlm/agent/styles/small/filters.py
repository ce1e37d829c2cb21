"""A question's ranges of time and of numbers. Code reads these, as a small model garbles them."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from ipyrlm.agent.styles.small.question_form import without_quotations
from ipyrlm.agent.styles.small.subjects import Field, Subject
from ipyrlm.sources.meaning.code import sql_string
from ipyrlm.sources.meaning.units import SPELT_UNIT, quantity_in
from ipyrlm.sources.words import telling_words

_CLOCK = r"\d\d?:\d\d(?::\d\d)?"
_DATE = r"\d{4}-(?:0[1-9]|1[0-2])-\d\d"
_MOMENT = rf"(?:{_DATE}(?:[ T]{_CLOCK})?|{_CLOCK})(?![\d:]| ?[ap]\.?m\b)"
_NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?"
_OPERATORS = {
    ">=": r"at least|no (?:less|fewer) than|>=",
    "<=": r"at most|no more than|<=",
    ">": r"over|above|exceed\w*|(?:more|longer|larger|bigger|greater|higher|slower) than|>",
    "<": r"under|below|(?:less|fewer|shorter|smaller|lower|faster) than|<",
}
_TIMES = re.compile(
    rf"\b(?:(?:between|from) (?P<start>{_MOMENT}) (?:and|(?:up )?to|until|till) (?P<end>{_MOMENT})"
    rf"|(?:after|since|from) (?P<since>{_MOMENT})|(?:before|until|up to) (?P<until>{_MOMENT})"
    rf"|on (?P<day>{_DATE}))",
    re.IGNORECASE,
)
_AMOUNTS = re.compile(
    rf"(?<!\w)(?P<operator>{'|'.join(_OPERATORS.values())}) ?(?:[a-z ]{{1,20}}\()?[$€£]?"
    rf"(?P<number>{_NUMBER})(?![\d:-])(?: ?(?P<unit>{SPELT_UNIT}|s)\b)?",
    re.IGNORECASE,
)
_WORDS_BEFORE = 3


class Filter(NamedTuple):
    name: str
    operator: str
    value: str
    field: Field | None
    """None if the value is inside the messages."""
    unit: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, [self.name, self.operator, self.value, self.unit]))

    @property
    def is_about_time(self) -> bool:
        return bool(self.field and self.field.is_time)

    @property
    def needs_values(self) -> bool:
        """Whether `values` must find the number, or convert it."""
        return self.field is None or len({self.unit, self.field.unit} - {None}) > 1

    def condition(self, column: str) -> str:
        if not self.is_about_time:
            return f"{column} {self.operator} {self.value}"
        cast = "::TIME" if re.fullmatch(_CLOCK, self.value) else ""
        return f"{column}{cast} {self.operator} {sql_string(self.value)}"


def filters_in(question: str, subject: Subject) -> list[Filter]:
    text, found = without_quotations(question), []
    for times in _TIMES.finditer(text) if subject.time else ():
        start, end = (
            times["start"] or times["since"] or times["day"],
            times["end"] or times["until"],
        )
        if times["day"]:
            first = date.fromisoformat(f"{times['day'][:8]}01")
            end = str(first + timedelta(days=int(times["day"][8:])))
        limits = ((">=", start), ("<", end))
        found += [Filter("time", sign, at, subject.time) for sign, at in limits if at]
    for amount in _AMOUNTS.finditer(text):
        said, unit = amount["operator"], amount["unit"]
        sign = next(s for s, form in _OPERATORS.items() if re.fullmatch(form, said, re.IGNORECASE))
        after = telling_words(" ".join(text[amount.end() :].split()[:1]))
        near = [*after, *telling_words(text[: amount.start()])[::-1][:_WORDS_BEFORE]]
        fields = (field for field in map(subject.field, near) if field and field.is_number)
        field = next(fields, None)
        name = field.name if field else quantity_in(unit) or next(iter(near), "value")
        found.append(Filter(name, sign, amount["number"].replace(",", ""), field, unit))
    return found


def without_filters(description: str) -> str:
    return re.sub(_MOMENT, " ", _AMOUNTS.sub(" ", _TIMES.sub(" ", description)))
