"""English words as search terms, and a BM25 index of texts by them."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import bm25s  # type: ignore[import-untyped]
import numpy as np
import Stemmer  # type: ignore[import-not-found]

if TYPE_CHECKING:
    from numpy.typing import NDArray

STOP_WORDS = frozenset(bm25s.stopwords.STOPWORDS_EN)

RECORD_NOUNS = r"logs?|lines?|messages?|records?|entry|entries|events?|rows?"

_FUNCTION_WORDS = frozenset(bm25s.stopwords.STOPWORDS_EN_PLUS) | {
    *("could", "would", "cannot", "ever", "times", "keeps", "kept"),
    *("someone", "something", "anyone", "anything"),
}
_WORD = re.compile(r"\w+")
_WORD_OR_ID = re.compile(r"\w+(?:[-.:/@']\w+)*")
_ENDING_OF_A_NAME = re.compile(r"(?<=\b\d{3})s\b|(?<=\w)['’]s\b")
"""As in "the 404s" and "Ana's"."""
_PART_OF_A_NAME = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")


class WordIndex:
    def __init__(self, texts: Iterable[str]) -> None:
        self._index = bm25s.BM25()
        self._index.index([terms(text) or ["_"] for text in texts], show_progress=False)

    def scores(self, query: str) -> "NDArray[np.float32]":
        """For each text, and 0 if it shares no word with the query."""
        return np.asarray(self._index.get_scores(terms(query) or ["?"]))


def terms(text: str) -> list[str]:
    """A name counts whole and by its parts, so that `check_tenant` is found by "tenant"."""
    words = _WORD.findall(text)
    names = (word for word in words if "_" in word or not word[1:].islower())
    words += [part for name in names if (own := parts(name)) != [name] for part in own]
    return stems(word for word in map(str.lower, words) if word not in STOP_WORDS)


def telling_words(text: str) -> list[str]:
    """In lower case, less those that every record fits. An id such as 10.0.0.1 is one word."""
    words = _WORD_OR_ID.findall(_ENDING_OF_A_NAME.sub("", text.lower()))
    return [w for w in words if w not in _FUNCTION_WORDS and not re.fullmatch(RECORD_NOUNS, w)]


def parts(text: str) -> list[str]:
    """The words of a text, with names such as `checkTenant` taken apart and numbers left out."""
    return _PART_OF_A_NAME.findall(text)


def stems(words: Iterable[str]) -> list[str]:
    # A stemmer is cheap to make, and threads must not share one.
    return list(Stemmer.Stemmer("english", 0).stemWords(list(words)))
