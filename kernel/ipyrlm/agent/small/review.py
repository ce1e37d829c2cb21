"""Decides what a result is worth: an answer, a reason to try again, or an admitted miss."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.moves import Aid, Move, Result
from ipyrlm.agent.small import answers, doubts, english
from ipyrlm.agent.small.cells import Sighting, sightings
from ipyrlm.agent.small.mentions import Mentions
from ipyrlm.agent.small.pieces import Pieces
from ipyrlm.agent.small.query import Query
from ipyrlm.agent.small.rewriting import MOST_ROWS
from ipyrlm.core.cells import Final
from ipyrlm.core.text import inert, one_line

TRIES = 4


@dataclass(frozen=True)
class Attempt:
    query: Query
    mentions: Mentions
    looked_up: tuple[str, ...]
    caveats: tuple[str, ...] = ()


@dataclass
class Progress:
    """What the tries so far have taught, shared by the style and its review."""

    attempts: dict[str, Attempt] = field(default_factory=dict)
    """By their cells."""
    loose: bool = False
    repair: tuple[Attempt, Sequence[str]] | None = None
    """A query of which only the WHERE needs another try, and the words to try with."""


class Review(Aid):
    def __init__(self, progress: Progress, pieces: Pieces, schema: dict[str, Any] | None) -> None:
        self._progress = progress
        self._pieces = pieces
        self._schema = schema
        self._tries = 0
        self._said: set[str] = set()
        self._best: Final | None = None

    async def after(self, move: Move, result: Result) -> None:
        self._tries += 1
        self._progress.repair = None
        attempt = self._progress.attempts.get(move.code)
        if result.final is None:
            why = one_line(result.error or " ".join(result.notes), 200)
            if self._tries >= TRIES or not self._is_new(why):
                result.final = self._best or _miss(f"The model wrote no query that ran. {why}")
        elif attempt is not None:
            seen = sightings(result.output, attempt.looked_up)
            value = result.final.value
            final = self._judged(attempt, value, seen)
            if not answers.is_nothing(value) or self._best is None:
                self._best = final
            if self._tries < TRIES and (advice := self._advice(attempt, value, seen)):
                result.withdraw(advice)
            else:
                result.final = self._best
        if result.final and result.final.value is None and self._schema is not None:
            result.final = replace(result.final, status="blocked")

    def _advice(self, attempt: Attempt, value: Any, seen: list[Sighting]) -> str | None:
        query, mentions, progress = attempt.query, attempt.mentions, self._progress
        best = seen[0] if seen else Sighting((), 0, "")
        example = f"Lines with {_listed(best.words)} look like: {inert(best.example)}"
        left = doubts.unsearched(query, mentions)
        if answers.is_nothing(value) and _guesses(attempt):
            if self._pieces.phrases and not progress.loose:
                progress.loose, progress.repair = True, (attempt, mentions.content)
                return f"No row has {_listed(_guesses(attempt))} as written. Try again."
            if seen and self._is_new(example):
                progress.repair = attempt, best.words
                return f"No row has all of those words. {example}"
        elif (missed := [word for word in best.words if word in left]) and self._is_new(example):
            # If every line that the query found has these words too, they change nothing.
            wanted = set(attempt.looked_up) - set(left)
            if not wanted or (wanted <= set(best.words) and _has_others(seen, wanted, missed)):
                progress.repair = attempt, best.words
                return f"The query leaves out {_listed(missed)}. {example}"
        return None

    def _judged(self, attempt: Attempt, value: Any, seen: list[Sighting]) -> Final:
        caveats = list(attempt.caveats)
        if answers.is_nothing(value) and (guesses := _guesses(attempt)):
            return _miss(f"No row matches {_listed(guesses)}; the data may word it otherwise.")
        if value is None or value == []:
            return _miss("The query found no rows.")
        if self._pieces.doubts:
            caveats += _doubts(attempt, value, seen)
        return Final(
            value=value if self._schema is None else answers.fitted(value, self._schema),
            text=answers.in_words(value),
            status="partial" if caveats else "complete",
            stop_reason="doubt" if caveats else "final",
            unresolved=tuple(caveats),
        )

    def _is_new(self, remark: str) -> bool:
        new = remark not in self._said
        self._said.add(remark)
        return new


def _guesses(attempt: Attempt) -> list[str]:
    """What the query looks for without knowing that the data words it so."""
    mentions = attempt.mentions
    known = {*mentions.quotes, *mentions.moments, *(value.value for value in mentions.values)}
    return [text for text in attempt.query.literals if text not in known]


def _has_others(seen: list[Sighting], wanted: set[str], missed: list[str]) -> bool:
    return any(wanted <= set(s.words) and not set(missed) <= set(s.words) for s in seen)


def _doubts(attempt: Attempt, value: Any, seen: list[Sighting]) -> list[str]:
    query, mentions = attempt.query, attempt.mentions
    left = doubts.unsearched(query, mentions)
    wanted = set(attempt.looked_up) - set(left)
    matching = [set(s.words) for s in seen if wanted and wanted <= set(s.words)]
    implied = set.intersection(*matching) if matching else set()
    narrowing = [word for word in left if any(word in words for words in matching)]
    ignored = [*doubts.ignored(query, mentions), *narrowing]
    if not query.conditions and not query.group:
        ignored += filter(english.is_vague, left)
    found = []
    if ignored := [word for word in dict.fromkeys(ignored) if word not in implied]:
        found.append(f"The query takes no account of {_listed(ignored)}.")
    for column in dict.fromkeys(doubts.columns_used(query, mentions)):
        if column.guessed:
            found.append(f"Only lines that say '{column.name}' before the value were counted.")
    if isinstance(value, list) and len(value) == MOST_ROWS != query.limit:
        found.append(f"These are only the first {MOST_ROWS} rows.")
    return found


def _listed(words: Sequence[str]) -> str:
    return inert(one_line(", ".join(f"'{word}'" for word in words), 100))


def _miss(why: str) -> Final:
    return Final(
        value=None,
        text=why,
        status="partial",
        stop_reason="no_answer",
        unresolved=("Use the data's own words, or name a stronger model.",),
    )
