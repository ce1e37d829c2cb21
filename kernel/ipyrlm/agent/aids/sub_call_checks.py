"""Tell a parent about its sub-calls: which failed, which left points open, and which disagree."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from ipyrlm.agent.caveats import leaves_something_open, names_to_settle, stop_reason_in_brackets
from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.sub_calls import Batch, FailedStep, SubCalls
from ipyrlm.agent.task import Task
from ipyrlm.core.answer import Answer
from ipyrlm.core.evidence import Claim, Evidence
from ipyrlm.core.text import inert, one_line, quoted

_NEGATION = re.compile(r"not|no|never|none|cannot|without|\w+n['’]t")
_FILLER = {"a", "an", "any", "the", "do", "does", "did", "is", "are", "was", "were", "has", "have"}
_MOST_SHOWN = 8
_MOST_COMPARED = 200
_SHORT_ANSWER = 40


class FailedCalls(Aid):
    """Counts a step's failed calls, so that no answer can leave them out and pass as complete."""

    def __init__(self, task: Task) -> None:
        self._task = task

    async def after(self, move: Move, result: StepResult) -> None:
        task, sub_calls, rejected = self._task, self._task.sub_calls, result.cell.rejected
        made = [batch for batch in sub_calls.batches if batch.step == task.step]
        succeeded = sum(failure is None for batch in made for _, failure in batch.items)
        raises = all(batch.raises_on_failure for batch in made)
        if result.cell.error and len(made) <= 1 and raises and succeeded <= len(rejected) <= 1:
            # The cell's only request raised the error that the model sees, and gave no results.
            sub_calls.batches = [batch for batch in sub_calls.batches if batch not in made]
            return
        if rejected:
            sub_calls.batches.append(Batch(task.step, [(None, failure) for failure in rejected]))
        if not task.model.info.small:
            result.notes += [_advice(f) for f in sub_calls.failed_steps() if f.step == task.step]


def _advice(failed: FailedStep) -> str:
    cause = failed.cause
    # A limit's own message has figures, which differ once it is raised and would end the replay.
    why = f"The limit {cause.limit} was reached." if cause.limit else one_line(cause.reason, 200)
    again = "" if cause.limit else "send those prompts again, or "
    return (
        f"{failed.headline}. {inert(why)} The answer will be partial unless you {again}cover them "
        f'another way and give FINAL settled={{"{failed.name}": claim(statement, evidence)}}.'
    )


class EarlierEstimates(Aid):
    """An answer also owns up to an estimate that an earlier question, or the user, made."""

    def __init__(self, task: Task) -> None:
        self._task = task

    async def after(self, move: Move, result: StepResult) -> None:
        self._task.sub_calls.estimates += result.cell.estimates
        self._task.sub_calls.gaps += result.cell.gaps


class OpenPoints(Aid):
    """Says which children left something open, and checks the names in FINAL's `settled`."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._told: set[str] = set()

    async def after(self, move: Move, result: StepResult) -> None:
        sub_calls = self._task.sub_calls
        children = sub_calls.standing_answers()
        new = [a for a in children if leaves_something_open(a) and a.task_id not in self._told]
        self._told.update(answer.task_id for answer in new)
        if new and not self._task.model.info.small:
            named = one_line(", ".join(a.task_id + stop_reason_in_brackets(a) for a in new), 200)
            result.notes.append(
                f"{len(new):,} of {len(children):,} children left something open: {named}. The "
                "answer will say so, unless you settle it yourself and give FINAL "
                f'settled={{"{new[0].task_id}": claim(statement, evidence)}}.'
            )
        if result.final is None:
            return
        valid = names_to_settle(sub_calls)
        if unknown := result.final.settled.keys() - valid:
            names = one_line(", ".join(map(repr, valid)), 600) or "none"
            result.withdraw(
                f"Nothing named {one_line(min(unknown), 100)!r} is open. Call FINAL again. "
                f"The names that can be settled:\n{quoted(names, 'children')}"
            )


class Disagreements(Aid):
    """Says where children seem to contradict one another, once for each contradiction."""

    def __init__(self, sub_calls: SubCalls) -> None:
        self._sub_calls = sub_calls
        self._answers_seen = 0
        self._told: set[str] = set()

    async def after(self, move: Move, result: StepResult) -> None:
        answers = self._sub_calls.answers
        if len(answers) == self._answers_seen:
            return
        self._answers_seen = len(answers)
        found = [*_conflicting_answers(self._sub_calls), *conflicting_claims(answers)]
        new = [conflict for conflict in found if conflict not in self._told]
        self._told.update(new)
        if new:
            listed = quoted("\n".join(new[:_MOST_SHOWN]), "children")
            result.withdraw(
                f"Children may contradict one another:\n{listed}\n"
                "Settle that from the data, or list it in `unresolved`."
            )


def conflicting_claims(answers: Sequence[Answer]) -> Iterator[str]:
    """Pairs of claims where one negates the other, or cites its evidence as counterevidence."""
    claims = [claim for answer in _comparable(answers) for claim in answer.claims]
    parsed = [(c, *_stems_and_negation(c.statement)) for c in claims[-_MOST_COMPARED:]]
    for (x, x_stems, x_negated), (y, y_stems, y_negated) in combinations(parsed, 2):
        opposite = x_stems == y_stems and x_negated != y_negated
        if x.made_by != y.made_by and (opposite or _undermines(x, y) or _undermines(y, x)):
            yield f"{x.made_by} says {x.statement!r}, but {y.made_by} says {y.statement!r}."


def _conflicting_answers(sub_calls: SubCalls) -> Iterator[str]:
    for a, b in combinations(_comparable(sub_calls.answers), 2):
        same_assignment = sub_calls.assignments[a.task_id] == sub_calls.assignments[b.task_id]
        # Two sentences may differ and still agree; two figures or two names cannot.
        short = max(len(a.text), len(b.text)) <= _SHORT_ANSWER or not isinstance(a.value, str)
        if same_assignment and short and _words(a.text) != _words(b.text):
            said = f"{one_line(a.text, 150)!r} and {one_line(b.text, 150)!r}"
            yield f"{a.task_id} and {b.task_id} gave {said} for the same question and data."


def _comparable(answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.value is not None][-_MOST_COMPARED:]


def _words(text: str) -> list[str]:
    return re.findall(r"[\w'’]+", text.lower())


def _stems_and_negation(statement: str) -> tuple[list[str], bool]:
    """A statement's meaningful words, and whether it has an odd number of negations."""
    words = _words(statement)
    kept = [word for word in words if not _NEGATION.fullmatch(word)]
    stems = [word.removesuffix("s") for word in kept if word not in _FILLER]
    return stems, (len(words) - len(kept)) % 2 == 1


def _undermines(one: Claim, other: Claim) -> bool:
    return any(_overlap(a, b) for a in one.counterevidence for b in other.evidence)


def _overlap(a: Evidence, b: Evidence) -> bool:
    return (
        a.document_id == b.document_id and a.start_line <= b.end_line and b.start_line <= a.end_line
    )
