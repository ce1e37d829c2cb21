"""A line's own words for those of a description, by which lines that say the same are found."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from http.client import responses

from ipyrlm.sources.words import parts, stems, telling_words

_NEGATION = r"\b(?:no|not|never|cannot|unable to|failed to)\b|n't"
_FAILURE = rf"{_NEGATION}|\b(?:un)?(?:fail|error|exception|false|refus|reject|denied|abnormal)\w*"


class Wording:
    """The words of a line, or of a description. Names such as `deleteBlock` are taken apart."""

    def __init__(self, text: str) -> None:
        self.text = text.lower()
        self.words = [word.lower() for word in parts(text)]

    @cached_property
    def tells_of_failure(self) -> bool:
        return bool(re.search(_FAILURE, self.text))

    def word_for(self, wanted: str) -> str | None:
        """Its own form, since "Receiving" and "Received" are different events. Plurals are not."""
        if re.fullmatch(r"[a-z]+(?:-[a-z]+)+", wanted):
            joined = singular(wanted).replace("-", "[-_ ]?")
            return singular(wanted) if re.search(rf"\b{joined}s?\b", self.text) else None
        if not (wanted.isascii() and wanted.isalpha()):
            whole = rf"(?<!\w)(?<!\d\.){re.escape(wanted)}(?!\w|\.\d)"
            return wanted if re.search(whole, self.text) else None
        if self.has(wanted) or re.search(rf"\b{wanted}s?\b", self.text):
            return singular(wanted)
        [stem] = stems([wanted])
        related = (form for own, form in self._by_stem.items() if _have_one_root(stem, own))
        form = self._by_stem.get(stem) or next(related, None)
        return form and singular(form)

    def has(self, word: str) -> bool:
        return singular(word) in self._singulars

    def has_phrase(self, words: Sequence[str]) -> bool:
        """These words in this order, with only little words between them."""
        text = re.sub(r"(?<=[a-z])/(?=\d)", " ", self.text)  # As in HTTP/1.1.
        own = "".join(f" {singular(word)}" for word in telling_words(text))
        return "".join(f" {singular(word)}" for word in words) + " " in own + " "

    def negates(self, words: Iterable[str]) -> bool:
        """Whether it says "not", or the like, just before one of these."""
        listed = "|".join(map(re.escape, words))
        return bool(re.search(rf"(?:{_NEGATION})\W+(?:\w+\W+)?(?:{listed or '$^'})", self.text))

    def fails_at(self, words: Iterable[str]) -> bool:
        """Whether a word of failure is close beside one of these, as in "login failed"."""
        own, gap = f"(?:{'|'.join(map(re.escape, words)) or '$^'})", r"\W+(?:\w+\W+)?"
        return bool(re.search(rf"(?:{_FAILURE}){gap}{own}|{own}\w*{gap}(?:{_FAILURE})", self.text))

    @cached_property
    def _singulars(self) -> set[str]:
        return set(map(singular, self.words))

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        return dict(reversed(list(zip(stems(self.words), self.words, strict=True))))


def in_words(text: str) -> str:
    """With the meaning of an HTTP status after its number, which a small model does not know."""

    def explained(found: re.Match[str]) -> str:
        kind = {"4": " client error", "5": " server error"}.get(found[1][0], "")
        return f"{found[0]} ({responses.get(int(found[1]), '')}{kind})"

    return re.sub(r"\bstatus=([1-5]\d\d)\b", explained, text)


def _have_one_root(one: str, other: str) -> bool:
    """The stems of "verified" and "verification" differ. Among short ones that means little."""
    short, long = sorted((one, other), key=len)
    return long.startswith(short) and (len(short) > 4 or short in ("auth", "fail", "init"))


def without_plural(noun: str) -> str:
    """Unlike `singular`, this gives a word: "class" for "classes"."""
    return re.sub("(?<=ss)es$|(?<!s)s$", "", noun)


def singular(word: str) -> str:
    """Roughly. It need only be the same for a word and its plural, and for its own result."""
    return word.rstrip("s") or word
