"""What words alone tell of whether a candidate fits a description. No model is asked here."""

import re
from collections.abc import Collection
from functools import cached_property

from ipyrlm.core.matching import ANY_OUTCOME, Candidate
from ipyrlm.sources.meaning.siblings import without
from ipyrlm.sources.own_words import Wording, in_words, singular
from ipyrlm.sources.words import telling_words

_MOST = 0.6
_NUMBERED = re.compile(r"(?<![\w./-])[\w./-]*?\d[\w./:-]*")
_COMPOUND = re.compile(r"(?<!\S)\S*[/-]\S*")
_PACKAGE = re.compile(r"\b(?:\w+\.){2,}(?=[A-Z])")
_SAYS_NOTHING_MORE = re.compile(
    r"(?:attempt|occurrence|instance|case)s?|flagged|reported|recorded|occurred|happened|seen"
)


class Description(Wording):
    def __init__(self, text: str) -> None:
        self.takes_any_outcome = text.endswith(ANY_OUTCOME)
        super().__init__(text := text.removesuffix(ANY_OUTCOME))
        words = telling_words(text)
        self.wanted = words[:-1] if words[1:] and _SAYS_NOTHING_MORE.fullmatch(words[-1]) else words
        self.is_negated = self.negates(self.wanted)
        self.numbers = set(re.findall(r"\d+", text))
        self.capitals = re.findall(r"\b[A-Z]{4,}\b", text)


class Reading:
    """One candidate, read beside the description."""

    def __init__(self, candidate: Candidate, description: Description, names: set[str]) -> None:
        """`names` are words that do not tell one event from another."""
        self._candidate, self._description, self._names = candidate, description, names
        self.wording = Wording(in_words(candidate.text))
        self.own_words = tuple(map(self.wording.word_for, description.wanted))
        """For each word of the description, or None."""
        self.shared = [word for word in self.own_words if word]

    @property
    def has_every_word(self) -> bool:
        return bool(self.shared) and all(self.own_words)

    @property
    def has_the_phrase(self) -> bool:
        # A negation is in none of the telling words, so only the model can heed it.
        if not self.has_every_word or self.contradicts or self._description.is_negated:
            return False
        return self.wording.has_phrase(self._description.wanted)

    @cached_property
    def contradicts(self) -> bool:
        if self._description.takes_any_outcome:
            return False
        if self._description.is_negated:
            return not self.wording.tells_of_failure
        # "Could not log in" is a failed login, but "did not fail" is not.
        is_a_failure = self._description.tells_of_failure
        words = [word for word in self.shared if not is_a_failure or Wording(word).tells_of_failure]
        return self.wording.negates(words)

    @cached_property
    def fails(self) -> bool:
        """A failed login is not a login. But "errors" are those of any wording."""
        if self._description.takes_any_outcome:
            return False
        fails = self.wording.fails_at(self.shared) if self.shared else self.wording.tells_of_failure
        return fails or self._description.tells_of_failure

    @cached_property
    def kind(self) -> object:
        """Candidates of one kind say the same, as far as the description goes."""
        message = without(self._names, self.shown, "#")
        return self.own_words, self._outcome if self.has_every_word else message

    @cached_property
    def template(self) -> Wording:
        return Wording(without(self._names, self._candidate.template or self._candidate.text, "#"))

    @cached_property
    def shown(self) -> str:
        """In a log's message, numbers and ids only distract, unless the description names them."""

        def unless_named(word: re.Match[str]) -> str:
            start = word[0].partition("/")[0].lower()  # As in HTTP/1.1.
            is_named = self._description.numbers & {*re.findall(r"\d+", word[0])}
            return word[0] if is_named or start in self._description.wanted else "#"

        text, is_a_message = self._candidate.text, self._candidate.template
        return (
            _NUMBERED.sub(unless_named, _PACKAGE.sub("", in_words(text))) if is_a_message else text
        )

    def is_like(self, other: "Reading", words: Collection[str]) -> bool:
        """Whether it has these words of the other's, in the same forms and with the same outcome.

        A word of the other's template must be in its own: the "open" of a host's name will not do.
        """
        return self._outcome == other._outcome and all(
            self.wording.word_for(word) == singular(word)
            and (self.template.has(word) or not other.template.has(word))
            for word in words
        )

    def has_by_chance(self, word: str) -> bool:
        """As "access" is in the path /bin/RandomAccess."""
        if self.template.has(word):
            return False
        plain = _COMPOUND.sub(" ", self._candidate.text)
        meant = next(w for w in self._description.wanted if self.wording.word_for(w) == word)
        is_whole = re.search(rf"\b{re.escape(singular(meant))}s?\b", self.wording.text)
        return not (is_whole or Wording(in_words(plain)).word_for(word))

    def resembles(self, other: "Reading") -> bool:
        """Whether most words of the shorter template are in the longer."""
        own, others = (set(telling_words(" ".join(r.template.words))) for r in (self, other))
        return len(own & others) > _MOST * min(len(own), len(others))

    @property
    def _outcome(self) -> tuple[bool, bool]:
        return self.fails, self.contradicts
