"""Run many tasks at once, in a way that lets the provider's cache serve the text they share."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence

from ipyrlm.agent.task import Voice
from ipyrlm.core.answer import Failure
from ipyrlm.core.errors import LimitReached, ModelError, RlmError
from ipyrlm.rpc.protocol import Outcome

_WORTH_CACHING = 4_096
"""Characters. Providers cache nothing under about a thousand tokens."""
_STAGGER_SECONDS = 0.002
"""Replies that come together are read in turns, and so each lane would wait for all the others."""

Job = Callable[[asyncio.Event], Awaitable[Outcome]]
"""One item of a batch. It sets the event when the provider begins to answer it."""


def shared_prefix(texts: Sequence[str]) -> int:
    shared = len(os.path.commonprefix(list(texts))) if len(texts) > 1 else 0  # noqa: RUF071
    return shared if shared >= _WORTH_CACHING else 0


async def fan_out(voice: Voice, jobs: Sequence[Job], *, prime: bool) -> list[Outcome]:
    """Results in order. One job's failure is its own: the others go on."""
    primers = voice.info.cache_primers if prime else 0
    free_lanes = asyncio.Semaphore(voice.lanes)

    async def attempt(job: Job, answered: asyncio.Event) -> Outcome:
        try:
            return await job(answered)
        except RlmError as error:
            return Outcome(failure=as_failure(error))
        finally:
            answered.set()
            free_lanes.release()

    running = []
    async with asyncio.TaskGroup() as group:
        for index, job in enumerate(jobs):
            await free_lanes.acquire()
            answered = asyncio.Event()
            running.append(group.create_task(attempt(job, answered)))
            if index < primers:
                await answered.wait()
            elif index + 1 < min(voice.lanes, len(jobs)):
                await asyncio.sleep(_STAGGER_SECONDS)
    return [task.result() for task in running]


def as_failure(error: RlmError) -> Failure:
    if isinstance(error, LimitReached):
        return Failure("limit", str(error), error.limit)
    return Failure("model" if isinstance(error, ModelError) else "input", str(error))
