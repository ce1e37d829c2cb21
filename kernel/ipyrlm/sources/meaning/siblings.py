"""Templates that differ in one word. A value with few forms, such as a queue, splits one so."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

_WORD = re.compile(r"[\w/](?:[\w./@-]*\w)?")
_MOST_WORDS = 60
_MOST_TEMPLATES = 2_000
_FEW_OUTCOMES = 3


def differing_words(templates: Sequence[str]) -> list[set[str]]:
    """For each template, the words in which alone another differs from it, but for verbs."""
    return [
        {word for word, forms in own.items() if _is_a_name(word, forms) or _is_a_value(word, forms)}
        for own in _forms(templates)
    ]


def names_in(templates: Sequence[str]) -> set[str]:
    """Those of the differing words that say who or where, and not what happened."""
    return {word for own in _forms(templates) for word in own if _is_a_name(word, own[word])}


def without(names: set[str], text: str, instead: str) -> str:
    return _WORD.sub(lambda word: instead if word[0] in names else word[0], text)


def _is_a_name(word: str, forms: int) -> bool:
    is_a_path = bool(re.search("[./@]", word))
    return forms > (1 if is_a_path else _FEW_OUTCOMES)


def _is_a_value(word: str, forms: int) -> bool:
    return forms > 1 and not word.endswith(("ed", "ing"))


def _forms(templates: Sequence[str]) -> list[dict[str, int]]:
    """For each word of each template, how many words fill its place. Rare templates come last."""
    gaps = [
        {
            hash((template[: word.start()], template[word.end() :])): word[0]
            for word in islice(_WORD.finditer(template), _MOST_WORDS * (n < _MOST_TEMPLATES))
        }
        for n, template in enumerate(templates)
    ]
    filled = Counter(gap for own in gaps for gap in own)
    return [{word: filled[gap] for gap, word in own.items()} for own in gaps]
