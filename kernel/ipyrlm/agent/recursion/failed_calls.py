"""Count the plain calls that failed, so that no answer leaves them out and passes as complete."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ipyrlm.agent.interfaces import Aid, Move, Result
from ipyrlm.agent.task import Batch, Task
from ipyrlm.core.answer import Failure
from ipyrlm.core.text import counted, inert, one_line


@dataclass(frozen=True)
class Shortfall:
    """The calls of one step that failed, and were not made again."""

    step: int
    failures: list[Failure]
    out_of: int | None

    @property
    def name(self) -> str:
        return f"step {self.step}"

    @property
    def cause(self) -> Failure:
        """A limit before any other, because the user can raise it."""
        return next((failure for failure in self.failures if failure.limit), self.failures[0])

    @property
    def headline(self) -> str:
        failed = len(self.failures)
        calls = f"{failed:,} of {counted(self.out_of, 'call')}" if self.out_of else None
        return f"{calls or counted(failed, 'call')} failed in {self.name}"


def shortfalls(batches: Sequence[Batch]) -> list[Shortfall]:
    """A prompt that was sent again has the outcome of the last time."""
    failed: defaultdict[int, list[Failure]] = defaultdict(list)
    sent_later: set[int] = set()
    for batch in reversed(batches):
        failed[batch.step][:0] = [
            f for p, f in batch.items if f is not None and p not in sent_later
        ]
        sent_later.update(prompt for prompt, _ in batch.items if prompt is not None)
    sent = Counter(batch.step for batch in batches for _ in batch.items)
    # What a cell itself rejected may or may not have been sent, so such a step has no sure total.
    unsure = {batch.step for batch in batches for prompt, _ in batch.items if prompt is None}
    return [
        Shortfall(step, failures, None if step in unsure else sent[step])
        for step, failures in sorted(failed.items())
        if failures
    ]


class FailedCalls(Aid):
    def __init__(self, task: Task) -> None:
        self._task = task

    async def after(self, move: Move, result: Result) -> None:
        task = self._task
        made = [batch for batch in task.batches if batch.step == task.step]
        succeeded = sum(failure is None for batch in made for _, failure in batch.items)
        raises = all(batch.refused or len(batch.items) == 1 for batch in made)
        if result.error and len(made) <= 1 and raises and succeeded <= len(result.rejected) <= 1:
            # Its one request raised an error in plain sight, and left nothing to go on with.
            task.batches = [batch for batch in task.batches if batch not in made]
            return
        if result.rejected:
            task.batches.append(Batch(task.step, [(None, failure) for failure in result.rejected]))
        for short in () if task.voice.info.small else shortfalls(task.batches):
            if short.step == task.step:
                result.notes.append(_for_the_model(short))


def _for_the_model(short: Shortfall) -> str:
    cause = short.cause
    # A limit's own message has figures, which differ once it is raised and would end the replay.
    why = f"The limit {cause.limit} was reached." if cause.limit else one_line(cause.reason, 200)
    again = "" if cause.limit else "send those prompts again, or "
    return (
        f"{short.headline}. {inert(why)} The answer will be partial unless you {again}cover them "
        f'another way and give FINAL settled={{"{short.name}": claim(statement, evidence)}}.'
    )
