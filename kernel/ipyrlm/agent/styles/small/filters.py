"""A question's ranges of time and of numbers. Code reads these, as a small model garbles them."""

import re
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import islice, takewhile
from typing import NamedTuple

from ipyrlm.agent.styles.small.question_form import MONTHS, without_quotations
from ipyrlm.agent.styles.small.subjects import Field, Subject
from ipyrlm.core.errors import UsageError
from ipyrlm.sources.meaning.code import sql_string
from ipyrlm.sources.meaning.units import SPELT_UNIT, quantity_in
from ipyrlm.sources.words import telling_words

_CLOCK = r"\d\d?:\d\d(?::\d\d)?"
_DATE = r"\d{4}-\d\d-\d\d"
_MOMENT = rf"(?:{_DATE}(?:[ T]{_CLOCK})?|{_CLOCK})(?![\d:]| ?[ap]\.?m\b)"
_TIMES = re.compile(
    rf"\b(?:(?:between|from) (?P<start>{_MOMENT}) (?:and|(?:up )?to|until|till) (?P<end>{_MOMENT})"
    rf"|(?P<side>after|since|from|before|until|up to|on|at) (?P<moment>{_MOMENT})"
    rf"|in (?P<month>{'|'.join(MONTHS)})\b)",
    re.IGNORECASE,
)
_NUMBER = r"[$€£]?(-?\d+(?:,\d{3})*(?:\.\d+)?)"
_UNIT = rf"(?: ?({SPELT_UNIT}|s))?(?![\w:-]|[.,]\d)"
_BEFORE_A_NUMBER = {
    "=": r"exactly",
    ">=": r"at least|no (?:less|fewer) than|>=",
    "<=": r"at most|no more than|<=",
    ">": r"over|above|exceed\w*|(?:more|longer|larger|bigger|greater|higher|slower) than|>",
    "<": r"under|below|(?:less|fewer|shorter|smaller|lower|faster) than|<",
}
_AMOUNTS: dict[tuple[str, ...], str] = {
    (">=", "<="): rf"\bbetween {_NUMBER} and {_NUMBER}{_UNIT}",
    (">=", ""): rf"(?<![\w.]){_NUMBER}{_UNIT} or (?:more|above|over|higher|longer)\b",
    ("<=", ""): rf"(?<![\w.]){_NUMBER}{_UNIT} or (?:less|fewer|below|under|lower)\b",
    **{
        (sign,): rf"(?<!\w)(?:{words}) ?(?:[a-z ]{{1,20}}\()?{_NUMBER}{_UNIT}"
        for sign, words in _BEFORE_A_NUMBER.items()
    },
}
"""By the operator for each of a pattern's numbers. Its last group is the unit."""
_WORDS_BEFORE = 4
_MONEY = ("price", "amount", "cost", "total", "revenue", "fee", "salary")


class Filter(NamedTuple):
    said: str
    """The question's words for it."""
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
        if self.operator == "in":
            return f"monthname({column}) = {sql_string(self.value)}"
        cast = "::TIME" if re.fullmatch(_CLOCK, self.value) else ""
        return f"{column}{cast} {self.operator} {sql_string(self.value)}"


def filters_in(question: str, subject: Subject) -> list[Filter]:
    text, found = without_quotations(question), []
    if field := subject.time_named_in(text):
        for times in _TIMES.finditer(text):
            found += [Filter(times[0], field.name, *limit, field) for limit in _limits(times)]
    for signs, pattern in _AMOUNTS.items():
        while amount := re.search(pattern, text, re.IGNORECASE):
            *numbers, unit = amount.groups()
            before, after = text[: amount.start()], text[amount.end() :]
            # In "store 7 over 100", the store has its own number.
            preceding = takewhile(lambda word: not word.isdigit(), re.findall(r"\w+", before)[::-1])
            near = [*after.split()[:1], *islice(preceding, _WORDS_BEFORE)]
            if re.search("[$€£]", amount[0]) and any(map(subject.field, _MONEY)):
                near = [*before.split()[-1:], *(word for word in near if word in _MONEY), *_MONEY]
            field = next((f for f in map(subject.field, near) if f and f.is_number), None)
            name = quantity_in(unit) or next(iter(telling_words(" ".join(near))), "value")
            for sign, number in zip(signs, numbers, strict=False):
                value = number.replace(",", "")
                found.append(
                    Filter(amount[0], field.name if field else name, sign, value, field, unit)
                )
            text = f"{before}|{after}"
    return found


def without(filters: list[Filter], description: str) -> str:
    """The model copies a filter's words, or some of them, into its description."""
    for pattern in (_TIMES.pattern, *_AMOUNTS.values()) if filters else ():
        description = re.sub(pattern, " ", description, flags=re.IGNORECASE)
    said = {word for each in filters for word in each.said.lower().split()}
    return " ".join(word for word in description.split() if word.lower().strip(",") not in said)


def _limits(times: re.Match[str]) -> Iterator[tuple[str, str]]:
    if times["month"]:
        yield "in", times["month"].title()
    elif times["start"]:
        if times["start"].zfill(5) > times["end"].zfill(5) and "-" not in times[0]:
            raise UsageError("A range of times cannot pass midnight. Give the dates too.")
        yield ">=", times["start"]
        yield "<", _past(times["end"], days_only=True)
    elif (side := times["side"].lower()) in ("on", "at"):
        yield ">=", times["moment"]
        yield "<", _past(times["moment"])
    elif side in ("after", "until", "up to"):
        yield ">=" if side == "after" else "<", _past(times["moment"], days_only=True)
    else:
        yield "<" if side == "before" else ">=", times["moment"]


def _past(moment: str, *, days_only: bool = False) -> str:
    """Where the day, the minute or the second that is named ends."""
    day, _, clock = moment.replace("T", " ").rpartition(" ")
    try:
        if ":" not in clock:
            return str(date.fromisoformat(clock) + timedelta(days=1))
        if days_only:
            return moment
        hour, minute, *second = map(int, clock.split(":"))
        past = hour * 3600 + minute * 60 + (second[0] + 1 if second else 60)
        end = time(past // 3600, past // 60 % 60, past % 60) if past < 86_400 else time.max
    except (ValueError, OverflowError):
        raise UsageError(f"{moment} is not a time that can be compared with.") from None
    return f"{day} {end}".strip()
