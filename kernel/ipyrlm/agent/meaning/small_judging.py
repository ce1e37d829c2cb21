"""`about` with a small model, which is trusted only to pick the best of a few by letter.

Asked about one candidate it nearly always says yes, and asked for all that fit it lists at random.
So it picks one. Code puts the description into that line's own words, takes every line that has
those, and doubts the match if a word is left over or the ranking had another favourite.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from ipyrlm.agent.meaning.judging import Judge
from ipyrlm.agent.meaning.picking import LETTERS, NONE, request_to_pick
from ipyrlm.agent.meaning.readings import Description, Reading
from ipyrlm.agent.meaning.rewording import rewordings, synonyms
from ipyrlm.core.answer import Failure
from ipyrlm.core.chat import Request
from ipyrlm.core.errors import ModelError
from ipyrlm.core.text import one_line
from ipyrlm.sources.meaning.siblings import names_in
from ipyrlm.sources.own_words import Wording, singular

_MARGIN = 0.1
"""Two candidates whose scores are nearer than this are about equally likely."""
_WEIGHT_OF_WORDS = 0.2
_WEIGHT_OF_COUNT = 0.04
"""For each power of ten: people ask about what a log often says."""
_RARE = 5
_PAGES_WITH_NO_MATCH = 2
_TEXT_CHARS = 130


class SmallJudge(Judge):
    most_calls = 60
    compares_numbers = False
    _refusals = 0
    _rewordings: Sequence[Description] = ()
    _first: Reading | None = None
    """The model's first pick."""
    _favourite: Reading | None = None
    """The ranking's, at the start."""
    _was_refused = False
    _unsaid: Sequence[str] = ()
    """The words of the description for which that line has none."""

    def settle_by_words(self) -> bool:
        """The lines that have the very phrase, unless more have its words in another order."""
        if not self.inquiry.task.run.uses("phrases"):
            return False
        with_the_words = Counter[bool]()
        for reading, count in zip(self._readings, self.request.counts, strict=False):
            with_the_words[reading.has_the_phrase] += count * reading.has_every_word
        if with_the_words[True] >= with_the_words[False]:
            found = [n for n, each in enumerate(self._readings) if each.has_the_phrase]
            # The state FOLLOWING is not the word in "following the leader".
            for word in self._description.capitals:
                found = [n for n in found if word in self.request.candidates[n].text] or found
            self.chosen |= dict.fromkeys(found, "")
        return bool(self.chosen)

    async def improve_ranking(self) -> None:
        is_said = any(each.has_every_word and not each.contradicts for each in self._readings)
        if not self._is_a_log or is_said or not self.inquiry.task.run.uses("lookup"):
            return
        if wordings := await rewordings(self.inquiry, self.request.question):
            self._rewordings = list(map(Description, wordings))
            await self.ranking.add_wordings(self.inquiry, wordings)

    @property
    def may_have_missed_some(self) -> bool:
        """In a log, code has compared every template with the one that the model picked."""
        return not self._is_a_log and super().may_have_missed_some

    @property
    def page_size(self) -> int:
        return 1

    def next_page(self) -> Sequence[int]:
        """A template's variants come last, so that they do not crowd out the other templates."""
        if self._refusals >= (1 if self.chosen else _PAGES_WITH_NO_MATCH):
            return []
        ranked = self._rivals(sorted(self.ranking.unread(), key=self._scores.__getitem__)[::-1])
        firsts: dict[object, int] = {}
        for position in ranked:
            candidate, reading = self.request.candidates[position], self._readings[position]
            firsts.setdefault((candidate.template or position, reading.own_words), position)
        in_turn = dict.fromkeys(self._readings[n].kind for n in (*firsts.values(), *ranked))
        kinds = set(list(in_turn)[: len(LETTERS)])
        return [position for position in ranked if self._readings[position].kind in kinds]

    async def judge(self, page: Sequence[int]) -> Failure | None:
        [reply] = await self.inquiry.ask("Judging", [self.request_for(page)])
        if isinstance(reply, Failure):
            return reply
        options = dict(zip(LETTERS, self._options(page), strict=False))
        if (letter := reply.text.strip(" .\n")) not in [*options, NONE]:
            self.inquiry.reject(reply)
            return Failure("schema", "The model's reply was not one of the letters.")
        self._favourite = self._favourite or options["A"]
        if letter == NONE:
            pick = self._despite_refusals(page, self._favourite)
        else:
            pick = self._better(options[letter], options["A"])
        picked = await self._saying_the_same(pick) if pick else []
        self._refusals = 0 if picked else self._refusals + 1
        self.read.update(page, picked)
        self.chosen |= dict.fromkeys(picked, "")
        self.ranking.learn(picked or page, picked)
        return None

    def request_for(self, page: Sequence[int]) -> Request:
        lines = [one_line(reading.shown, _TEXT_CHARS) for reading in self._options(page)]
        return request_to_pick(self.inquiry, self.request.question, lines)

    def doubts(self) -> list[str]:
        wanted = repr(one_line(self.request.question, 100))
        if not self.chosen:
            return [f"Nothing was found about {wanted}. The data may word it otherwise."]
        doubts = [f"Only one side of {wanted} may have been found."] if " or " in wanted else []
        if self._first is None:
            return doubts
        if self._was_refused:
            doubts.append(f"No line plainly fits {wanted}, so the nearest were taken.")
        elif self._unsaid:
            words = ", ".join(map(repr, self._unsaid))
            doubts.append(f"The match for {wanted} is weak: the lines have no word for {words}.")
        if self._first.contradicts:
            doubts.append(f"The lines chosen for {wanted} may say the opposite.")
        if rival := self._other_reading(self._first):
            line = one_line(rival.shown, _TEXT_CHARS)
            doubts.append(f"Lines like {line!r} may fit {wanted} too, and were left out.")
        return doubts

    def _despite_refusals(self, page: Sequence[int], favourite: Reading) -> Reading | None:
        """The model refuses too readily what it has itself just said in other words."""
        is_last = self._refusals + 1 == _PAGES_WITH_NO_MATCH or {*page} >= {*self.ranking.unread()}
        if self.chosen or not (is_last and self._is_reworded(favourite)):
            return None
        self._was_refused = True
        return favourite

    def _is_reworded(self, reading: Reading) -> bool:
        """Whether it has a word of the model's own rewordings that the first pick lacks."""
        words = {word for each in self._rewordings for word in each.wanted}
        words -= {
            *("failed", "error"),
            *self._description.wanted,
            *(filter(self._first.wording.word_for, words) if self._first else ()),
        }
        return any(map(reading.template.word_for, words))

    def _has_a_rewording(self, position: int) -> bool:
        """In full, or by two words that the description lacks."""
        reading = self._readings[position]
        for rewording in self._rewordings if self._is_reworded(reading) else ():
            own = set(filter(reading.template.word_for, rewording.wanted))
            if own == {*rewording.wanted} or len(own - {*self._description.wanted}) > 1:
                return True
        return False

    def _better(self, pick: Reading, favourite: Reading) -> Reading:
        """The ranking's favourite wins if it has the pick's words and more, and is not rare."""
        fixed = set(filter(favourite.template.word_for, favourite.shared))
        has_more = len(favourite.shared) > 1 and {*favourite.shared} > {*pick.shared}
        has_more &= favourite.has_every_word or bool(fixed - {*pick.shared})
        is_usual = self._counts[favourite.kind] * _RARE >= self._counts[pick.kind]
        wins = self._first is None and has_more and is_usual and not favourite.contradicts
        return favourite if wins and favourite.fails == pick.fails else pick

    def _other_reading(self, first: Reading) -> Reading | None:
        """The ranking's favourite, or else a line that only the model told from its pick."""
        ranked = sorted(self._scores, key=self._scores.__getitem__)[::-1]
        if ranked[0] not in self.chosen:
            return self._readings[ranked[0]]
        left_out = (self._readings[position] for position in ranked if position not in self.chosen)
        alike = (each for each in left_out if each.own_words == first.own_words)
        return next(alike, None) if first.shared else None

    async def _saying_the_same(self, pick: Reading) -> list[int]:
        wanted = self._description.wanted
        lacking = [word for word, own in zip(wanted, pick.own_words, strict=True) if own is None]
        spare = [word for word in Wording(pick.shown).words if singular(word) not in pick.shared]
        instead: dict[str, str] = {}
        with suppress(ModelError):
            instead = await synonyms(self.inquiry, lacking, spare)
        unsaid = [word for word in lacking if word not in instead]
        if self._first is None:
            self._first, self._unsaid = pick, unsaid
        elif not self._is_a_log and {*unsaid} - {*self._unsaid}:
            return []  # Offered a rival, the model takes it too readily.
        shared = {word for word in pick.shared if not (lacking and pick.has_by_chance(word))}
        needed = {*shared, *instead.values()}
        # With little to go by, only the same message will do.
        if not (shared and pick is self._first) or (unsaid[1:] and not self._is_a_log):
            needed.update(pick.template.words)
        ways = [needed] if needed else []
        for rewording in self._rewordings:
            if (
                all(words := [pick.template.word_for(word) for word in rewording.wanted])
                and words[1:]
            ):
                ways.append({*shared, *filter(None, words)})
        ways = ways if self.inquiry.task.run.uses("phrases") else []

        def says_the_same(other: Reading) -> bool:
            # "Session expired, timeout exceeded" is not "Session opened with a timeout of 9 s".
            is_close = not (lacking and self._is_a_log) or other.resembles(pick)
            return other.kind == pick.kind or (
                is_close and any(other.is_like(pick, words) for words in ways)
            )

        return [position for position, other in enumerate(self._readings) if says_the_same(other)]

    def _rivals(self, ranked: Sequence[int]) -> Sequence[int]:
        """After a pick, other wordings of the event. In a log, a rewording must speak for each."""
        if (first := self._first) is None:
            return ranked
        alike = (n for n in ranked if self._readings[n].is_like(first, first.shared))
        if self._is_a_log:
            return [position for position in alike if self._has_a_rewording(position)]
        least = self._scores[self._readings.index(first)] - _MARGIN
        return [position for position in alike if first.shared or self._scores[position] >= least]

    def _options(self, page: Sequence[int]) -> list[Reading]:
        """The likeliest of each kind."""
        options: dict[object, Reading] = {}
        for position in page:
            options.setdefault(self._readings[position].kind, self._readings[position])
        return list(options.values())

    @property
    def _is_a_log(self) -> bool:
        return bool(self.request.candidates[0].template)

    @cached_property
    def _description(self) -> Description:
        return Description(self.request.question)

    @cached_property
    def _readings(self) -> list[Reading]:
        candidates = self.request.candidates
        names = names_in(list(dict.fromkeys(each.template for each in candidates)))
        return [Reading(candidate, self._description, names) for candidate in candidates]

    @cached_property
    def _counts(self) -> Counter[object]:
        counts = Counter[object]()
        for reading, count in zip(self._readings, self.request.counts, strict=False):
            counts[reading.kind] += count
        return counts

    @cached_property
    def _scores(self) -> dict[int, float]:
        # Words for a success, such as "logged in", lie near those for its failure.
        failures = sum(each.tells_of_failure for each in self._rewordings)
        is_a_success = self._rewordings and not (failures or self._description.tells_of_failure)

        def by_words(reading: Reading) -> float:
            is_opposite = reading.contradicts or bool(is_a_success and reading.fails)
            is_as_bad = failures > 1 and reading.wording.tells_of_failure
            return len(reading.shared) / max(len(reading.own_words), 1) - is_opposite + is_as_bad

        return {
            position: likeness
            + _WEIGHT_OF_WORDS * by_words(self._readings[position])
            + _WEIGHT_OF_COUNT * math.log10(self._counts[self._readings[position].kind] or 1)
            for position, likeness in self.ranking.likeness().items()
        }
