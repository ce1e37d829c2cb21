"""What code can tell from a question's form, with which to guide and check the plan for it."""

import re
from collections.abc import Collection, Iterator

from ipyrlm.agent.styles.small.plans import STATISTICS
from ipyrlm.sources.meaning.units import SPELT_UNIT
from ipyrlm.sources.words import stems, telling_words

EXCEPTION = re.compile(r"\b(?:except|other than|apart from|excluding|besides)\b", re.IGNORECASE)
NAMING = ("most_common", "least_common", "highest", "lowest", "find")
"""The operations whose result is one thing, which a second step can ask about."""

MONTHS: tuple[str, ...] = ("January", "February", "March", "April", "May", "June", "July", "August")
MONTHS += ("September", "October", "November", "December")

_DATE_IN_WORDS = re.compile(
    rf"\b(?:(?P<before>\d\d?) )?(?P<month>{'|'.join(MONTHS)})"
    r"(?(before)| (?P<after>\d\d?)),? (?P<year>\d{4})\b(?!['\"`”])"
)
_MEASURING = (*STATISTICS, "percentile", "time_between")
_COMPARING = ("percent", "difference", "ratio", "topics")
_HIGHEST = "highest|largest|biggest|greatest|longest|slowest"
_HIGH = f"{_HIGHEST}|most (?:expensive|data|time|memory|money|space|{SPELT_UNIT})"
_LOW = "lowest|smallest|shortest|fastest|cheapest"
_EXTREMES = {
    rf"\b(?:{_HIGH})\b(?! number| count)": ("highest",),
    rf"\b(?:{_LOW})\b(?! number| count)": ("lowest",),
    rf"\b(?:(?<!at )least|fewest|rarest|{_LOW})\b": ("least_common", "lowest"),
    rf"\b(?:(?<!at )most(?! recent)|commonest|{_HIGH})\b": ("most_common", "highest", "topics"),
}
_WHICH = r"\b(?:who|whose|which)\b"
_FORMS = {
    r"\bwhy\b|\broot cause\b|\bwhat(?:'s| is| was)? (?:the )?(?:cause|reason|made)": ("explain",),
    r"\b(?:many|number of|count(?: the)?) (?:different|distinct|unique)\b": ("distinct",),
    r"\bby how many\b|\bhow many (?:more|fewer)\b": ("difference",),
    r"\bwhat (?:percent|share|fraction|proportion)(?!ile)": ("percent", "topics"),
    rf"\bhow (?:long\b|many (?:{SPELT_UNIT})\b)": (*_MEASURING, "distinct"),
    r"\bhow (?:fast|big|large|small|high)\b": (*STATISTICS, "percentile", "find"),
    r"\bhow (?:many|much|often)\b": ("count", "distinct", "count_by", *_MEASURING, *_COMPARING),
    r"^(?:show|list|print)(?: \w+){0,3} (?:lines?|records?|entr(?:y|ies))\b": ("show",),
    r"^(?:\w+ ){0,3}(?:total|average|mean|median) (?!number)\w.* (?:by|per|each) ": tuple(
        STATISTICS
    ),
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
_ASKING = re.compile(
    "many|much|often|long|whose|time|number|total|average|mean|median|different|distinct|first|last"
    "|take|took|consider|find|happen(?:ed)?|occur(?:red)?|logged|reported|recorded|seen"
    f"|{_HIGHEST}|{_LOW}|{SPELT_UNIT}"
)
_PAST = re.compile(r"[a-z]{2,}ed|found|sent|lost|built|held|sold|paid|written")
_THE_WHOLE = re.compile(r"^(?:Of|Among|Out of)\b[^,]*|\bof\b.*?(?= (?:are|were|is|was|c[ao]me) )")
_THE_ONE_THAT = re.compile(r"\w+ the (?:\w+ ){1,2}(?:with|that|who|whose) the .*")
_EACH_IS_ABOUT = r"\b(?i:each|every) \w+ is about "
_OPTIONS = re.compile(
    rf"(?:: |\(|[—–] ?|\b(?:among|between|out of|topics|categories)(?: are)? |{_EACH_IS_ABOUT})"
    r"(?![^:(]*[:(])([^:.?()]+)"
)
_NEGATION = re.compile(rf"\b(?:not|no|non|never|without)\b|n't|{EXCEPTION.pattern}", re.IGNORECASE)
_QUALIFIER = re.compile(
    r"\b(?:or|before|after|since|until|ago|yesterday|today|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?"
    r"|weekends?|folder|neither|outside|thousand|[mb]illion|this (?:hour|week|month|year)"
    r"|(?:than|over|under|at least|at most) "
    r"(?:one|two|three|four|five|ten|half|an? (?:second|minute|hour))"
    r"|directory|(?<!per )(?<!one )(?<!a )second|third|top (?:two|three|five|ten)|\d+(?:[ap]m|k)"
    rf"|(?:last|past|first) (?:\w+ )?(?:minute|hour|day|week|month|year)s?|{'|'.join(MONTHS)})\b"
)
_QUOTATION = re.compile(r"""(?<!\w)(['"`])(.+?)\1(?!\w)|“(.+?)”""")
_NAME_OR_NUMBER = re.compile(
    r"(?<![\w.])(?:\d[\d.,:-]*\d|\d)(?!\w)|\w*[A-Za-z][\w.-]*(?:[\d_]|\w\.\w\w)\w*"
)


def with_dates_in_digits(question: str) -> str:
    """As filters read them: 2026-03-10 for "10 March 2026" and "March 10, 2026"."""

    def in_digits(date: re.Match[str]) -> str:
        month, day = MONTHS.index(date["month"]) + 1, int(date["before"] or date["after"])
        return f"{date['year']}-{month:02}-{day:02}"

    return _DATE_IN_WORDS.sub(in_digits, question)


def in_two_parts(question: str) -> tuple[str, str]:
    """What leads up to the sentence that asks, and that sentence with any remarks after it."""
    sentences = re.split(r"(?<=[.?!]) (?=[A-Z])", question)
    at = max((n for n, each in enumerate(sentences) if each.endswith("?")), default=-1)
    return " ".join(sentences[:at]), " ".join(sentences[at:])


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


def lists_every_topic(question: str) -> bool:
    """As in "Each message is about cards or cash", which leaves no room for another topic."""
    return bool(re.search(_EACH_IS_ABOUT, question))


def asks_which_topic(question: str) -> bool:
    """Whether a question that lists topics asks about them, and not about something else."""
    if not lists_every_topic(question):
        return bool(re.search(r"\b(?:which|what|each|topics|categories)\b", question.lower()))
    asked = re.sub(rf"{_EACH_IS_ABOUT}[^.?]*", "", question).lower()
    return bool(re.search(r"\b(?:about|each|topics?|common(?:est)?|rarest)\b", asked))


def thing_asked_for(question: str) -> str:
    """The word after "which"."""
    found = re.search(r"^(?:\w+ )?which (\w+)", in_two_parts(question)[1], re.IGNORECASE)
    return found[1] if found and telling_words(found[1]) else ""


def whole_in(question: str) -> str:
    """What a share is of, as far as its first plural."""
    share = r"(?:percent(?:age)?|share|fraction|proportion) of (?:all )?(?:the )?"
    found = re.search(rf"{share}((?:[\w-]+ ){{0,2}}?[a-z]+s)\b(?! (?:from|to|the|an?)\b)", question)
    return found[1] if found and all(map(telling_words, found[1].split())) else ""


def clause_of_the_whole(question: str) -> str:
    """What a share is of, with any conditions on it."""
    found = _THE_WHOLE.search(question)
    return found[0] if found else ""


def subject_matter(question: str) -> str:
    """The words that are left without those that ask for a figure."""
    return " ".join(w for w in telling_words(question) if not _ASKING.fullmatch(w))


def verbs_in(question: str) -> list[str]:
    """Those in the past tense that say what happened, in the clause that asks."""
    clause = re.split(r"\?|, (?:incl|such)", question)[0]
    return [word for word in subject_matter(clause).split() if _PAST.fullmatch(word)]


def asks_for_the_extreme_of(question: str, value: str) -> bool:
    """As "What is the highest floor?" does, which is no ranking of floors by something else."""
    asked = rf"^what\b.* (?:highest|lowest|largest|smallest) {re.escape(value.lower())}"
    return bool(re.search(asked, question.lower()))


def unit_in(question: str) -> str | None:
    """The unit that the answer is wanted in."""
    found = re.search(rf"\b(?:in|many) ({SPELT_UNIT})\b", question)
    return found[1] if found else None


def quotations(question: str) -> list[str]:
    return [found[2] or found[3] for found in _QUOTATION.finditer(question)]


def without_quotations(question: str) -> str:
    return _QUOTATION.sub("it", question)


def with_blank_quotations(text: str) -> str:
    """Of the same length."""
    return _QUOTATION.sub(lambda found: "_" * len(found[0]), text)


def grouping_in(question: str) -> str:
    """The words after "by" or "per"."""
    found = re.search(r"\b(?:by|per|each|every) (\w+(?: \w+)?)", question)
    return found[1] if found else ""


def left_out(question: str, heeded: str, names: Collection[str]) -> Iterator[str]:
    """What would change the answer, if the question has it and the `heeded` text has not.

    That is a quotation, a number, an id, one of the data's `names`, or a word of logic or of time.
    """
    heeded, plain = heeded.lower(), without_quotations(question)
    named = [*quotations(question), *_NAME_OR_NUMBER.findall(plain), *names]
    for name in dict.fromkeys([*named, *_QUALIFIER.findall(plain)]):
        forms = {name.lower(), name.lower().replace(",", ""), *stems([name.lower()])}
        if not any(re.search(rf"(?<!\w){re.escape(form)}(?!\d)", heeded) for form in forms):
            yield name
    if (negation := _NEGATION.search(plain)) and not (
        _NEGATION.search(heeded) or re.search(r"\b(?:fail|un\w+(?:ed|ble)\b)", heeded)
    ):
        yield negation[0]


def for_one_part(question: str, part: str) -> str:
    """The question without its "in each file". It is empty if it has no such words."""
    clause = rf"\b(?:(?:in|for|of|on|from) (?:each|every)|per) {re.escape(part)}"
    # Elsewhere, the words may go on, as in "in each file's first hour".
    rest, found = re.subn(rf"(?i)^\s*{clause}[,:]| {clause}(?=[.?]?\s*$)", "", question, count=1)
    return rest.strip() if found else ""
