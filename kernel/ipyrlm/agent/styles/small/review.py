"""Judge what a small model's query found: accept it, have it try again, or admit to no answer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.styles.small import answer_wording, english, grammar, mismatches
from ipyrlm.agent.styles.small.mentions import Mentions
from ipyrlm.agent.styles.small.query_cell import Sighting, sightings
from ipyrlm.agent.styles.small.query_shapes import with_the_same_filter
from ipyrlm.agent.styles.small.select_parser import Select
from ipyrlm.core.cells import Final
from ipyrlm.core.settings import QueryPiece
from ipyrlm.core.text import inert, one_line

TRIES = 5
Uses = Callable[[QueryPiece], bool]
_STRONGER = "Name a stronger model with `%rlm model` or --model."


@dataclass(frozen=True)
class QueryAttempt:
    query: Select
    mentions: Mentions
    looked_up: tuple[str, ...]
    most_rows: int
    caveats: tuple[str, ...]


@dataclass
class SoFar:
    """What the tries so far have taught, shared by the style and its review."""

    attempts: dict[str, QueryAttempt] = field(default_factory=dict)
    """By the code of each one's cell."""
    loose: bool = False
    """Whether to match phrases loosely, which is tried once an exact match has found nothing."""
    repair: str | None = None
    """A grammar for the next try, in which only the faulty part of the last is left open."""


class Review(Aid):
    def __init__(self, so_far: SoFar, uses: Uses, schema: dict[str, Any] | None) -> None:
        self._so_far = so_far
        self._uses = uses
        self._schema = schema
        self._tries = 0
        self._said: set[str] = set()
        self._best: Final | None = None
        self._faults_of_best = (True, 0)

    async def after(self, move: Move, result: StepResult) -> None:
        self._tries += 1
        self._so_far.repair = None
        attempt = self._so_far.attempts.get(move.code)
        if result.final is None:
            why = one_line(result.cell.error or " ".join(result.notes), 200)
            if self._tries >= TRIES or not self._is_new(why):
                result.final = self._best or _miss(f"The model wrote no query that ran. {why}")
        elif attempt is not None:
            seen = sightings(result.cell.output, attempt.looked_up)
            value = result.final.value
            final = _with_claims(self._judged(attempt, value, seen), result.final, attempt)
            self._keep_if_best(final, len(_ignored(attempt, seen)))
            if self._tries < TRIES and (advice := self._advice(attempt, value, seen)):
                result.withdraw(advice)
            else:
                result.final = self._best
        if result.final and result.final.value is None and self._schema is not None:
            result.final = replace(result.final, status="blocked")

    def _keep_if_best(self, final: Final, words_ignored: int) -> None:
        faults = (final.value is None, words_ignored)
        if self._best is None or faults < self._faults_of_best or final.status == "complete":
            self._best, self._faults_of_best = final, faults

    def _advice(self, attempt: QueryAttempt, value: Any, seen: list[Sighting]) -> str | None:
        """What to tell the model, if there is something that it has not been told yet."""
        if mismatches.beyond_one_query(attempt.query, attempt.mentions):
            return None
        misplaced = mismatches.search_missed(attempt.query, attempt.mentions)
        empty = answer_wording.is_nothing(value) and _guesses(attempt) and not misplaced
        repairs = self._for_nothing(attempt, seen) if empty else self._for_doubts(attempt, seen)
        for advice, rules in repairs:
            if self._is_new(advice):
                self._so_far.repair = rules
                return advice
        return None

    def _for_nothing(
        self, attempt: QueryAttempt, seen: list[Sighting]
    ) -> Iterator[tuple[str, str]]:
        query, mentions = attempt.query, attempt.mentions
        guesses = _listed(_guesses(attempt))
        if self._uses("phrases") and not self._so_far.loose:
            self._so_far.loose = True
            rules = grammar.for_other_filters(query, mentions, mentions.content)
            yield f"No row has {guesses} as written. Try again.", rules
        if mentions.table.is_code and not query.phrases and "defines" in query.where:
            rules = grammar.for_another_search(query, mentions, mentions.table.columns["message"])
            if not mismatches.named_in(mentions, "defines"):
                yield f"Nothing defines {guesses}. Search the text.", rules
        if seen:
            rules = grammar.for_other_filters(query, mentions, seen[0].words)
            yield f"No row has all of those words. {_example(seen[0])}", rules
        # A count of everything is no answer to a question about something that is not there.
        elif self._uses("lookup") and (query.order or query.group or _only_vague(attempt)):
            rules = grammar.for_other_filters(query, mentions, ())
            yield f"No row has {guesses} in any form. Leave that out.", rules

    def _for_doubts(self, attempt: QueryAttempt, seen: list[Sighting]) -> Iterator[tuple[str, str]]:
        query, mentions = attempt.query, attempt.mentions
        if self._uses("doubts"):
            yield from _reminders(query, mentions)
        if seen and (missed := [w for w in _narrowing(attempt, seen) if w in seen[0].words]):
            rules = grammar.for_other_filters(query, mentions, seen[0].words)
            yield f"The query leaves out {_listed(missed)}. {_example(seen[0])}", rules

    def _judged(self, attempt: QueryAttempt, value: Any, seen: list[Sighting]) -> Final:
        caveats = list(attempt.caveats)
        if self._uses("doubts") and (
            words := mismatches.beyond_one_query(attempt.query, attempt.mentions)
        ):
            why = f"A small model writes one plain query, which cannot answer {_listed(words)}."
            return _miss(why, _STRONGER)
        if answer_wording.is_nothing(value) and (guesses := _guesses(attempt)):
            return _miss(f"No row matches {_listed(guesses)}; the data may word it otherwise.")
        if value is None or value == []:
            return _miss("The query found no rows.")
        if self._uses("doubts"):
            caveats += _doubts(attempt, value, seen)
        return Final(
            value=value if self._schema is None else answer_wording.fitted(value, self._schema),
            text=answer_wording.in_words(value),
            status="partial" if caveats else "complete",
            stop_reason="doubt" if caveats else "final",
            unresolved=tuple(caveats),
        )

    def _is_new(self, remark: str) -> bool:
        new = remark not in self._said
        self._said.add(remark)
        return new


def _with_claims(final: Final, of_the_cell: Final, attempt: QueryAttempt) -> Final:
    """Keep the cell's claim, with the answer's text. Only a log's or a repository's rows cite."""
    if final.value is None or attempt.mentions.table.card.kind not in ("log", "repo"):
        return final
    claims = (replace(claim, statement=final.text) for claim in of_the_cell.assertions)
    return replace(final, assertions=tuple(claims))


def _reminders(query: Select, mentions: Mentions) -> Iterator[tuple[str, str]]:
    unused = mismatches.unused(query, mentions)
    if unused.literals and (more := grammar.for_one_more_filter(query, unused)):
        yield f"The query leaves out {_listed(unused.literals)}.", more
    if column := mismatches.search_missed(query, mentions):
        rules = grammar.for_another_search(query, mentions, column)
        yield f"The question is about '{column.name}'.", rules
    if faults := mismatches.of_shape(query, mentions):
        shapes = with_the_same_filter(query, mentions)
        if sound := [other for other in shapes if not mismatches.of_shape(other, mentions)]:
            yield f"That does not fit {_listed(faults)}.", grammar.for_any_of(sound)


def _guesses(attempt: QueryAttempt) -> list[str]:
    """The query's literals that may be worded differently in the data."""
    mentions = attempt.mentions
    known = {*mentions.quotes, *mentions.moments}
    known |= {value.value for value in mentions.values if not value.column.takes_words}
    return [text for text in attempt.query.literals if text not in known]


def _only_vague(attempt: QueryAttempt) -> bool:
    return all(map(english.is_vague, attempt.mentions.content))


def _leftovers(attempt: QueryAttempt, seen: list[Sighting]) -> list[set[str]]:
    """For each kind of line found, the question's words that it has but the query did not seek."""
    left = set(mismatches.unsearched(attempt.query, attempt.mentions))
    searched = set(attempt.looked_up) - left
    found = [left & set(s.words) for s in seen if searched <= set(s.words)]
    return found if searched else [*found, set()]


def _narrowing(attempt: QueryAttempt, seen: list[Sighting]) -> list[str]:
    """Unsearched words that some of the lines found have, and others do not."""
    found = _leftovers(attempt, seen)
    return [w for w in attempt.looked_up if 0 < sum(w in words for words in found) < len(found)]


def _ignored(attempt: QueryAttempt, seen: list[Sighting]) -> list[str]:
    """The words of the question that the query takes no account of."""
    query, mentions = attempt.query, attempt.mentions
    found = _leftovers(attempt, seen)
    # A word that every line found has anyway changes nothing.
    implied = set.intersection(*found) if found else set()
    words = [word for word in mismatches.words_missed(query, mentions) if word not in implied]
    if not query.conditions and not query.group and mentions.table.has_lines:
        words += mismatches.unsearched(query, mentions)
    words += _narrowing(attempt, seen)
    words += [word for word in mismatches.unused(query, mentions).literals if word not in implied]
    words += mismatches.columns_missed(query, mentions) + mismatches.cues_missed(query, mentions)
    return list(dict.fromkeys(words))


def _doubts(attempt: QueryAttempt, value: Any, seen: list[Sighting]) -> Iterator[str]:
    query = attempt.query
    if ignored := _ignored(attempt, seen):
        yield f"The query takes no account of {_listed(ignored)}."
    if column := mismatches.search_missed(query, attempt.mentions):
        yield f"The query does not search `{column.name}`."
    if reused := mismatches.numbers_reused(query, attempt.mentions):
        yield f"The query compares with {_listed(reused)} more often than the question does."
    if mismatches.counts_unasked(query, attempt.mentions):
        yield "The query counts different values, which the question does not ask for."
    for column in dict.fromkeys(mismatches.columns_used(query, attempt.mentions)):
        compared = f"DISTINCT {column.name}" in query.select or query.group == column.name
        if compared and len(column.values) == 1 and attempt.mentions.table.card.kind == "log":
            yield f"`{column.name}` hardly varies in this log, so it may not be what you mean."
        if column.guessed:
            yield f"Only lines that say '{column.name}' just before the value were read."
    if isinstance(value, list) and len(value) == attempt.most_rows:
        yield f"These are only the first {attempt.most_rows} rows."


def _example(sighting: Sighting) -> str:
    return f"Lines with {_listed(sighting.words)} look like: {inert(sighting.example)}"


def _listed(words: Sequence[str]) -> str:
    return inert(one_line(", ".join(f"'{word}'" for word in words), 100))


def _miss(why: str, advice: str = "Use the data's own words, or name a stronger model.") -> Final:
    return Final(
        value=None,
        text=why,
        status="partial",
        stop_reason="no_answer",
        unresolved=(advice,),
    )
