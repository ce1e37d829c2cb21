"""`about` with a small model, which is trusted only to pick the best of a few by letter.

Asked about one candidate it nearly always says yes, and asked for all that fit it lists at random.
So it picks one at a time, and after the first pick it is offered only that one's close rivals.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from ipyrlm.agent.meaning.judging import Judge
from ipyrlm.core.answer import Failure
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.text import inert, one_line
from ipyrlm.sources.words import STOP_WORDS, parts

_MARGIN = 0.1
"""A rival may be this much less like the description than the first pick was."""
_PAGES_WITH_NO_MATCH = 3
_OF_ONE = 2
"""How many variants of one template a page may have, so that they do not crowd out the rest."""
_TEXT_CHARS = 300
_DENIAL = re.compile(r"\b(?:no\b|not\b|never|cannot|unable|fail|error|false|refus|denied)|n't")
_LETTERS = "ABCDE"
_NONE = "none"
_NUMBERED = re.compile(r"(?<![\w./-])[\w./-]*?\d[\w./-]*")
_RULE = f"Give the letter of the line that means what is wanted, in any words, or else {_NONE}."
_LESSONS = (
    ("a backup finished", ["Starting backup #", "Backup # aborted", "Snapshot # written"], "C"),
    ("storage ran out", ["Write of # failed: no space left", "Mounted disk #"], "A"),
    ("the fan stopped", ["Fan started", "Job # stopped"], _NONE),
    ("mail was sent", ["Message # delivered to #"], "A"),
    ("jobs run by amy", ["Job run by bob", "Job run by amy"], "B"),
)


class SmallJudge(Judge):
    most_calls = 60
    _refusals = 0

    def next_page(self) -> Sequence[int]:
        """Candidates that would be shown alike share a letter."""
        if self._refusals >= (1 if self.chosen else _PAGES_WITH_NO_MATCH):
            return []
        ranked = self._rivals(self.ranking.unread())
        shown, templates = set[str](), Counter[str]()
        for position in ranked:
            line, template = self._lines[position], self.request.candidates[position].template
            if len(shown) < len(_LETTERS) and line not in shown and templates[template] < _OF_ONE:
                shown.add(line)
                templates[template] += bool(template)
        return [position for position in ranked if self._lines[position] in shown]

    async def judge(self, page: Sequence[int]) -> Failure | None:
        [reply] = await self.inquiry.ask("Judging", [self.request_for(page)])
        if isinstance(reply, Failure):
            return reply
        options = dict(zip(_LETTERS, self._options(page), strict=False))
        if (letter := reply.text.strip(" .\n")) not in [*options, _NONE]:
            self.inquiry.reject(reply)
            return Failure("schema", "The model's reply was not one of the letters.")
        picked = [position for position in page if self._lines[position] == options.get(letter)]
        if picked and not self.chosen:
            picked += self._saying_the_same(picked[0])
        self._refusals = 0 if picked else self._refusals + 1
        self.read.update(page, picked)
        self.chosen |= dict.fromkeys(picked, "")
        self.ranking.learn(picked or page, picked)
        return None

    def request_for(self, page: Sequence[int]) -> Request:
        def asking(wanted: str, options: Sequence[str]) -> Message:
            listed = "".join(f"{a}. {line}\n" for a, line in zip(_LETTERS, options, strict=False))
            return Message("user", inert(f"{listed}Wanted: {wanted}"))

        messages = [Message("system", _RULE)]
        for wanted, lines, reply in _LESSONS:
            messages += [asking(wanted, lines), Message("assistant", reply)]
        messages.append(asking(self.request.question, options := self._options(page)))
        grammar = f'root ::= "{_NONE}" | [{_LETTERS[: len(options)]}]'
        return self.inquiry.request(messages, grammar=grammar)

    def _saying_the_same(self, first: int) -> list[int]:
        """If the first has all the description's words, the others that do, and deny no more."""
        wanted, line = _words(self.request.question), self._lines[first]
        if not wanted or not wanted <= _words(line):
            return []
        return [
            position
            for position in self.ranking.unread()
            if (other := self._lines[position]) != line
            and wanted <= _words(other)
            and set(_DENIAL.findall(other.lower())) == set(_DENIAL.findall(line.lower()))
            and self.request.candidates[position].template
            and not re.search(r"\d", self.request.question)  # The 500 may be another value.
        ]

    def _rivals(self, ranked: Sequence[int]) -> Sequence[int]:
        """Those with all the description's words, if the first pick has them, or else the near."""
        if (first := next(iter(self.chosen), None)) is None:
            return ranked
        wanted = _words(self.request.question)
        if wanted and wanted <= _words(self._lines[first]):
            return [position for position in ranked if wanted <= _words(self._lines[position])]
        likeness = self.ranking.likeness()
        return [position for position in ranked if likeness[position] >= likeness[first] - _MARGIN]

    def _options(self, positions: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(self._lines[position] for position in positions))

    @cached_property
    def _lines(self) -> list[str]:
        """In a log's message, numbers and ids only distract, unless the description names them."""
        named = set(re.findall(r"\d+", self.request.question))

        def unless_named(word: re.Match[str]) -> str:
            return word[0] if named.intersection(re.findall(r"\d+", word[0])) else "#"

        return [
            one_line(_NUMBERED.sub(unless_named, c.text) if c.template else c.text, _TEXT_CHARS)
            for c in self.request.candidates
        ]


def _words(text: str) -> set[str]:
    """Not stemmed, because "Receiving" and "Received" are different events."""
    words = set(map(str.lower, [*parts(text), *re.findall(r"\d+", text)]))
    return {word.removesuffix("s") for word in words - STOP_WORDS - {"were"}}
