"""The harness's own record of an agent's sub-calls: what its children answered, and what failed."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ipyrlm.core.answer import Answer, Failure
from ipyrlm.core.text import counted


@dataclass(frozen=True, eq=False)
class Batch:
    """The plain calls, or the children, that a cell asked for at once."""

    step: int
    items: Sequence[tuple[int | None, Failure | None]]
    """The hash of each prompt, if the harness saw it, and why it failed, if it did."""
    refused: bool = False
    """It could not fit in the limits, so none of it was sent."""
    gave_a_result: bool = False
    """A verb returned what it had, so a failure here is not an error that the cell raised."""

    @property
    def raises_on_failure(self) -> bool:
        return self.refused or (len(self.items) == 1 and not self.gave_a_result)


@dataclass(frozen=True)
class FailedStep:
    """The calls of one step that failed, and were not made again."""

    step: int
    failures: list[Failure]
    out_of: int | None
    """How many calls the step made, if that is known."""

    @property
    def name(self) -> str:
        return f"step {self.step}"

    @property
    def cause(self) -> Failure:
        """The failure to report. A limit is preferred, because the user can raise it."""
        return next((failure for failure in self.failures if failure.limit), self.failures[0])

    @property
    def headline(self) -> str:
        failed = len(self.failures)
        calls = f"{failed:,} of {counted(self.out_of, 'call')}" if self.out_of else None
        return f"{calls or counted(failed, 'call')} failed in {self.name}"


@dataclass
class SubCalls:
    """A cell only gets copies of these results, so it can neither hide nor change them."""

    batches: list[Batch] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    """The children's, in the order in which they were asked, so that a replay has the same."""
    assignments: dict[str, str] = field(default_factory=dict)
    """By each child's id, a digest of the question and the data that it was given."""
    estimates: list[str] = field(default_factory=list)
    """A sentence about each estimate that this agent, or one below it, has made."""
    gaps: list[str] = field(default_factory=list)
    """What the results of its cells, or of those below it, were said to lack."""
    doubts: list[str] = field(default_factory=list)
    """Why lines or values that a small model chose may be the wrong ones."""
    templates: dict[str, list[str]] = field(default_factory=dict)
    """Those that `about` chose, by its description, the commonest first."""

    def add_answer(self, answer: Answer, assignment: str) -> None:
        self.assignments[answer.task_id] = assignment
        insort(self.answers, answer, key=lambda each: int(each.task_id.rpartition(".")[2]))

    def standing_answers(self) -> list[Answer]:
        """All but the incomplete answers whose assignment another child completed."""
        assignments = self.assignments
        done = {assignments[a.task_id] for a in self.answers if a.status == "complete"}
        return [
            a for a in self.answers if a.status == "complete" or assignments[a.task_id] not in done
        ]

    def failed_steps(self) -> list[FailedStep]:
        """For a prompt that was sent in several batches, only the last result counts."""
        batches = self.batches
        failed: defaultdict[int, list[Failure]] = defaultdict(list)
        sent_later: set[int] = set()
        for batch in reversed(batches):
            failures = [f for p, f in batch.items if f is not None and p not in sent_later]
            failed[batch.step] = failures + failed[batch.step]
            sent_later.update(prompt for prompt, _ in batch.items if prompt is not None)
        sent = Counter(batch.step for batch in batches for _ in batch.items)
        # An item that the REPL itself rejected may or may not have been sent: the total is unknown.
        unknown = {batch.step for batch in batches for prompt, _ in batch.items if prompt is None}
        return [
            FailedStep(step, failures, None if step in unknown else sent[step])
            for step, failures in sorted(failed.items())
            if failures
        ]
