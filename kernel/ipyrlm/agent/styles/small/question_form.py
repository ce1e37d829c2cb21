"""What code can tell from a question's form, with which to guide and check the plan for it."""

import re
from collections.abc import Collection, Iterator

from ipyrlm.agent.styles.small.plans import STATISTICS
from ipyrlm.sources.meaning.units import SPELT_UNIT
from ipyrlm.sources.words import stems, telling_words

EXCEPTION = re.compile(r"\b(?:except|other than|apart from|excluding|besides)\b", re.IGNORECASE)
NAMING = ("most_common", "least_common", "highest", "lowest", "find")
"""The operations whose result is one thing, which a second step can ask about."""

_MEASURING = (*STATISTICS, "percentile", "time_between")
_COMPARING = ("percent", "difference", "ratio", "topics")
_HIGH = "highest|largest|biggest|greatest|longest|slowest|most expensive"
_LOW = "lowest|smallest|shortest|fastest|cheapest"
_EXTREMES = {
    rf"\b(?:{_HIGH})\b(?! number| count)": ("highest",),
    rf"\b(?:{_LOW})\b(?! number| count)": ("lowest",),
    rf"\b(?:(?<!at )least|fewest|rarest|{_LOW})\b": ("least_common", "lowest"),
    rf"\b(?:(?<!at )most(?! recent)|commonest|{_HIGH})\b": ("most_common", "highest", "topics"),
}
_WHICH = r"\b(?:who|which)\b"
_FORMS = {
    r"\bwhy\b|\broot cause\b|\bwhat(?:'s| is| was)? (?:the )?(?:cause|reason|made)": ("explain",),
    r"\b(?:many|number of|count(?: the)?) (?:different|distinct|unique)\b": ("distinct",),
    r"\bby how many\b|\bhow many (?:more|fewer)\b": ("difference",),
    r"\bwhat (?:percent|share|fraction|proportion)": ("percent", "topics"),
    rf"\bhow (?:long\b|many (?:{SPELT_UNIT})\b)": (*_MEASURING, "distinct"),
    r"\bhow (?:many|much|often)\b": ("count", "distinct", "count_by", *_MEASURING, *_COMPARING),
    r"^(?:show|list|print)(?: \w+){0,3} (?:lines?|records?|entr(?:y|ies))\b": ("show",),
    r"^when\b|\bwhat time\b": ("first_time", "last_time", "most_common", "least_common"),
    **{rf"^(?:\w+ )?{_WHICH}.*{form}": names for form, names in _EXTREMES.items()},
    rf"^(?:[\w ]+,|\w+)? ?{_WHICH}": (
        *NAMING,
        "count_by",
        "difference",
        "topics",
        "show",
        "explain",
    ),
}
_THE_ONE_THAT = re.compile(r"\w+ the (?:\w+ ){1,2}(?:with|that|who|whose) the .*")
_OPTIONS = re.compile(
    r"(?:: |\(|[—–] ?|\b(?:among|between|out of|topics|categories) )(?![^:(]*[:(])([^:.?()]+)"
)
_QUOTATION = re.compile(r"""(?<!\w)(['"`])(.+?)\1(?!\w)|“(.+?)”""")
_NAME_OR_NUMBER = re.compile(r"(?<![\w.])(?:\d[\d.,:-]*\d|\d)(?!\w)|\w*[A-Za-z][\w.-]*[\d_]\w*")


def in_two_parts(question: str) -> tuple[str, str]:
    """All but the last sentence, and the last."""
    *before, last = re.split(r"(?<=[.?!]) (?=[A-Z])", question)
    return " ".join(before), last


def fitting_operations(question: str, known: Collection[str]) -> list[str]:
    """Those whose result has the type that is asked for. Children can be asked anything."""
    asked = in_two_parts(without_quotations(question))[1].lower()
    fitting = next((names for form, names in _FORMS.items() if re.search(form, asked)), known)
    fitting = (*fitting, "each") if re.search(r"\b(?:each|every|per)\b", asked) else fitting
    return [name for name in known if name in fitting]


def first_steps(question: str) -> list[str]:
    """The operations that could find what the question then asks about, if it has such a part."""
    before, last = in_two_parts(without_quotations(question))
    if clause := not before and not re.match(_WHICH, last.lower()) and _THE_ONE_THAT.search(last):
        before = clause[0]
    extreme = next((n for form, n in _EXTREMES.items() if re.search(form, before)), ())
    if not extreme and re.match(r"(?:Take|Find|Consider|Look)\b", before):
        return list(NAMING)
    return [name for name in extreme if name in NAMING]


def options_in(question: str) -> list[str]:
    """The items of a list to choose from, such as "…: cards, cash or transfers?"."""
    found = _OPTIONS.search(question)
    items = re.split(r",? (?:or|and) |, ?|; ?", found[1]) if found else []
    return [item.strip(" '\"`“”") for item in items] if items[1:] else []


def thing_asked_for(question: str) -> str:
    """The word after "which"."""
    found = re.search(r"^(?:\w+ )?which (\w+)", in_two_parts(question)[1], re.IGNORECASE)
    return found[1] if found and telling_words(found[1]) else ""


def unit_in(question: str) -> str | None:
    """The unit that the answer is wanted in."""
    found = re.search(rf"\b(?:in|many) ({SPELT_UNIT})\b", question)
    return found[1] if found else None


def quotations(question: str) -> list[str]:
    return [found[2] or found[3] for found in _QUOTATION.finditer(question)]


def without_quotations(question: str) -> str:
    return _QUOTATION.sub("it", question)


def left_out(question: str, heeded: str, values: Collection[str]) -> Iterator[str]:
    """The question's quotations, numbers, ids and known `values` that the `heeded` text lacks."""
    heeded = heeded.lower()
    named = [*quotations(question), *_NAME_OR_NUMBER.findall(question), *values]
    for name in dict.fromkeys(named):
        forms = {name.lower(), name.lower().replace(",", ""), *stems([name.lower()])}
        if not any(re.search(rf"(?<!\w){re.escape(form)}(?!\d)", heeded) for form in forms):
            yield name
    if (exception := EXCEPTION.search(question)) and not EXCEPTION.search(heeded):
        yield exception[0]
