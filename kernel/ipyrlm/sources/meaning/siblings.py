"""Templates that differ in one word. A value with few forms, such as a queue, splits one so."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

_WORD = re.compile(r"[\w/](?:[\w./@-]*\w)?")
_OUTCOME = re.compile(r"\w+(?:ed|ing)|ok|done|sent|lost|success|failure|error", re.IGNORECASE)
_MOST_WORDS = 60
_MOST_TEMPLATES = 2_000
_FEW = 3


def differing_words(templates: Sequence[str]) -> list[set[str]]:
    """For each template, the words in which alone another differs from it, but for outcomes."""
    return [
        {word for word, forms in own if _is_a_name(word, forms) or _is_a_value(word, forms)}
        for own in _forms(templates)
    ]


def names_in(templates: Sequence[str]) -> set[str]:
    """Those of the differing words that say who or where, and not what happened."""
    return {word for own in _forms(templates) for word, forms in own if _is_a_name(word, forms)}


def without(names: set[str], text: str, instead: str) -> str:
    return _WORD.sub(lambda word: instead if word[0] in names else word[0], text)


def _is_a_name(word: str, forms: Collection[str]) -> bool:
    if re.search("[./@]", word):
        return len(forms) > 1
    outcomes = sum(bool(_OUTCOME.fullmatch(form)) for form in islice(forms, _MOST_WORDS))
    return len(forms) > max(_FEW, _FEW * outcomes)


def _is_a_value(word: str, forms: Collection[str]) -> bool:
    return len(forms) > 1 and not word.endswith(("ed", "ing"))


def _forms(templates: Sequence[str]) -> list[list[tuple[str, list[str]]]]:
    """Each template's words, with all that fill their places. The commonest must come first."""
    fillers = defaultdict[int, list[str]](list)
    found: list[list[tuple[str, list[str]]]] = [[] for _ in templates]
    for own, template in zip(found, templates[:_MOST_TEMPLATES], strict=False):
        for word in islice(_WORD.finditer(template), _MOST_WORDS):
            forms = fillers[hash((template[: word.start()], template[word.end() :]))]
            forms.append(word[0])
            own.append((word[0], forms))
    return found
