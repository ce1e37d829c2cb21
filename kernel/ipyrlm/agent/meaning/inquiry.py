"""The model calls of one verb: a node of the call tree, which says what it will cost."""

import asyncio
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from ipyrlm.agent.recursion.batches import Job, fan_out, shared_prefix
from ipyrlm.agent.recursion.plain_calls import longest_prompt
from ipyrlm.agent.replays import Recording
from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.budget.meter import CountedPrefix
from ipyrlm.core.answer import Failure, Usage, dollars
from ipyrlm.core.chat import Message, Request, Tokens
from ipyrlm.core.progress import progress
from ipyrlm.core.text import counted

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_USUAL_CHARS_IN_A_TOKEN = 4
T = TypeVar("T")


class Inquiry:
    def __init__(self, parent: Task) -> None:
        self.parent = parent
        """The agent whose cell called the verb."""
        self.task = parent.child(parent.account.tally(), parent.run.model_for("child"))
        self.model = self.task.model.info
        self.longest_prompt = longest_prompt(self.task)
        """In characters."""
        self.left_out: Failure | None = None
        """Set if the verb's result lacks something. The parent's answer is then partial."""
        self.doubts: list[str] = []

    @property
    def problem(self) -> str:
        return " ".join([*self.doubts, *([] if self.left_out is None else [self.left_out.reason])])

    def request(self, messages: Sequence[Message], **fields: Any) -> Request:
        """`fields` are those of `Request`, such as `schema` or `grammar`."""
        return replace(self.task.caller.request(tuple(messages)), temperature=0, **fields)

    def expected_usage(self, requests: Sequence[Request], reply_tokens: int) -> Usage:
        """About what these will cost, if each reply has `reply_tokens`. Replays are free."""
        meter, total = self.task.model.meter, Usage()
        for request in requests:
            if not self.task.caller.would_replay(request):
                chars = sum(len(message.content) for message in request.messages)
                tokens = Tokens(input=chars // _USUAL_CHARS_IN_A_TOKEN, output=reply_tokens)
                total += meter.usage_of(request, CountedPrefix(), tokens)
        return total

    def admit(self, usage: Usage) -> None:
        """Raise `LimitReached` if the work surely cannot fit. Its real size may be a bit less."""
        least = Amount.of(usage).scaled(0.75).at_least(Amount(calls=usage.model_calls))
        self.task.account.admit(least)

    def announce(self, work: str, usage: Usage, more: str = "") -> None:
        """Tell the user what `work`, such as "Labelling 200 texts", is about to cost."""
        if usage.model_calls:
            tokens = usage.input_tokens + usage.output_tokens
            cost = f"about {int(float(f'{tokens:.2g}')):,} tokens, {dollars(usage.cost)}"
            price = f"{counted(usage.model_calls, 'call')} to {self.model.label}, {cost}"
        else:
            price = "no new calls"
        self.say(f"{work}: {price}. {more}".strip())

    def say(self, text: str) -> None:
        self.task.run.notify(text)

    async def ask(self, work: str, requests: Sequence[Request]) -> list[Recording | Failure]:
        """Make these calls at once, under a progress bar named `work`.

        A request that was answered before is replayed, unless its reply has been given to `reject`.
        """
        shared = shared_prefix(["".join(m.content for m in r.messages) for r in requests])

        async def call(request: Request, answered: asyncio.Event) -> Recording:
            request = replace(request, shared_chars=shared)
            return await self.task.caller.complete(
                request, lambda _: answered.set(), sampling=False
            )

        jobs = [partial(call, request) for request in requests]
        return await self.run_all(work, jobs, warm_cache=shared > 0)

    async def run_all(
        self, work: str, jobs: Sequence[Job[T]], *, warm_cache: bool = False
    ) -> list[T | Failure]:
        """`fan_out`, under a progress bar named `work`."""
        done = count(1)

        async def counting(job: Job[T], answered: asyncio.Event) -> T:
            try:
                return await job(answered)
            finally:
                advance(next(done))

        with progress(self.task.run.reporter, work, len(jobs)) as advance:
            all_counting = [partial(counting, job) for job in jobs]
            return await fan_out(self.task.model, all_counting, warm_cache=warm_cache)

    def reject(self, reply: Recording) -> None:
        self.task.run.replays.discard(reply)

    async def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """A unit vector for each text. It raises `ModelError` if that model cannot be fetched."""
        run = self.task.run
        return await run.embed(texts, run.reporter)

    def doubt(self, sentence: str) -> None:
        """Make the parent's answer partial, for this reason."""
        self.doubts.append(sentence)
        self.parent.sub_calls.doubts.append(sentence)

    def note_estimate(self, sentence: str) -> None:
        """Have the answer of the parent, and of each agent above it, say this."""
        self.parent.sub_calls.estimates.append(sentence)
