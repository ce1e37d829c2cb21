"""Running a batch: refuse it whole if it cannot fit the limits, or else run its items at once."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from ipyrlm.agent.model_calls import MeteredModel
from ipyrlm.agent.replays import Recording
from ipyrlm.agent.sub_calls import Batch
from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Failure
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.errors import LimitReached, ModelError, RlmError
from ipyrlm.prompt.section_files import head

_MOST_CHARS_IN_A_TOKEN = 5
"""Prose has about four and logs fewer, so only what surely does not fit is refused."""
_WORTH_CACHING = 4_096
"""In characters. Providers cache nothing under about a thousand tokens."""
_STAGGER_SECONDS = 0.002
"""Replies that arrive together are read in turns, so each would wait for all the others."""

T = TypeVar("T")
Job = Callable[[asyncio.Event], Awaitable[T]]
"""One item of a batch. It sets the event when the provider begins to answer it."""


def admit_calls(task: Task, prompts: Sequence[str], request_for: Callable[[str], Request]) -> None:
    """Raise `LimitReached` if `task` cannot afford these calls even with the shortest replies."""
    if len(prompts) < 2 or task.account.has_room_for(_least_cost(task, prompts)):
        return
    replays = task.run.replays
    keys = replays.preview_keys(task.model.digest(request_for(prompt)) for prompt in prompts)
    unrecorded = {key for key in keys if replays.get(key) is None}
    if unrecorded:  # A replay is never refused.
        charged = [
            prompt
            for prompt, key in zip(prompts, keys, strict=True)
            if key in unrecorded or replays.counts_toward_limits(key)
        ]
        task.account.admit(_least_cost(task, charged))


def admit_agents(parent: Task, model: MeteredModel, assignments: Sequence[str]) -> None:
    """Raise `LimitReached` unless `parent` can afford a call and a cell for each child.

    Children's requests are not known in advance. So an empty reply is recorded for the batch as a
    whole, which shows a later run that it is a replay and must not be refused.
    """
    replays = parent.run.replays
    batch = Request(messages=tuple(Message("user", a) for a in assignments), max_output_tokens=0)
    if len(assignments) > 1 and replays.get(key := replays.key(model.digest(batch))) is None:
        tokens = len(head()) // _MOST_CHARS_IN_A_TOKEN
        each = Amount.of(model.meter.at_best(tokens, tokens)) + Amount(tool_calls=1)
        parent.account.admit(each.scaled(len(assignments)))
        replays.put(key, Recording(text=""))


def refused_batch(step: int, prompts: Iterable[str], limit: LimitReached) -> Batch:
    failure = as_failure(limit)
    return Batch(step, [(hash(prompt), failure) for prompt in prompts], refused=True)


def shared_prefix(texts: Sequence[str]) -> int:
    """The length of the texts' common prefix, or 0 if that is too short to be cached."""
    shared = len(os.path.commonprefix(list(texts))) if len(texts) > 1 else 0  # noqa: RUF071
    return shared if shared >= _WORTH_CACHING else 0


async def fan_out(
    model: MeteredModel, jobs: Sequence[Job[T]], *, warm_cache: bool
) -> list[T | Failure]:
    """Run the jobs at once, and return their results in order. One failure stops no other job.

    With `warm_cache`, the first jobs run alone, until the provider has cached their shared prefix.
    """
    going_ahead = model.info.cache_primers if warm_cache else 0
    free_lanes = asyncio.Semaphore(model.lanes)

    async def attempt(job: Job[T], answered: asyncio.Event) -> T | Failure:
        try:
            return await job(answered)
        except RlmError as error:
            return as_failure(error)
        finally:
            answered.set()
            free_lanes.release()

    running = []
    async with asyncio.TaskGroup() as group:
        for index, job in enumerate(jobs):
            await free_lanes.acquire()
            answered = asyncio.Event()
            running.append(group.create_task(attempt(job, answered)))
            if index < going_ahead:
                await answered.wait()
            elif index + 1 < min(model.lanes, len(jobs)):
                await asyncio.sleep(_STAGGER_SECONDS)
    return [task.result() for task in running]


def as_failure(error: RlmError) -> Failure:
    if isinstance(error, LimitReached):
        return Failure("limit", str(error), error.limit)
    return Failure("model" if isinstance(error, ModelError) else "input", str(error))


def _least_cost(task: Task, prompts: Sequence[str]) -> Amount:
    average = sum(map(len, prompts)) // len(prompts) // _MOST_CHARS_IN_A_TOKEN
    cached = min(task.caller.shared_chars // _MOST_CHARS_IN_A_TOKEN, average)
    return Amount.of(task.model.meter.at_best(average, cached)).scaled(len(prompts))
