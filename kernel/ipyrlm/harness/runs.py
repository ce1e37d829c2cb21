"""The life of one run: its model, account, deadline and journal, and how it is stopped."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from ipyrlm.agent.run import Replays, Run, Task, Workers
from ipyrlm.budget.deadline import Deadline
from ipyrlm.budget.meter import Meter
from ipyrlm.core.errors import LimitReached, RlmError
from ipyrlm.core.events import ROOT, Emit, Event, Notice, Progress, RunStarted
from ipyrlm.core.tree import CallTree
from ipyrlm.harness.channel import cancel_and_wait
from ipyrlm.harness.state import State
from ipyrlm.prompt.masking import Masker
from ipyrlm.store.journal import Journal

T = TypeVar("T")
_METERED = ("max_cost", "token_budget", "max_calls", "max_tool_calls", "timeout")


class LiveRun:
    def __init__(self, state: State, workers: Workers, show: Emit) -> None:
        self.root: Task | None = None
        self._state = state
        self._workers = workers
        self._show = show
        self._tree = CallTree()
        self._journal: Journal | None = None
        self._stopped: tuple[str, str] | None = None
        self._main: asyncio.Task[Any] | None = None
        self._calls: set[asyncio.Task[Any]] = set()

    async def carry_out(
        self, options: Mapping[str, str], work: Callable[[Task], Awaitable[T]]
    ) -> T:
        async def main() -> T:
            self.root = await self._open(options)
            with self.root.run.deadline:
                return await work(self.root)

        self._main = asyncio.create_task(main())
        try:
            result: T = await self._main
            return result
        except asyncio.CancelledError:
            raise self._why_stopped() from None
        finally:
            masker = self.root and self.root.run.masker
            if masker and masker.secrets:
                count = len(masker.secrets)
                self._emit(Notice(text=f"Masked before sending: {count:,} likely secret(s)."))
            if self._journal:
                self._journal.close()

    async def on_behalf(self, work: Callable[[Task], Awaitable[T]]) -> T:
        """Do a root cell's call, so that it is charged to this run and ends with it."""
        if self._stopped or self.root is None:
            raise self._why_stopped()
        call = asyncio.ensure_future(work(self.root))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            return await call
        except asyncio.CancelledError:
            raise self._why_stopped() from None

    async def wind_up(self) -> None:
        """Cancel calls that a cell left running in a thread, so that the usage is final."""
        self._stopped = self._stopped or ("final", "The run has ended.")
        await cancel_and_wait(list(self._calls))

    def stop(self, reason: str, why: str) -> None:
        if self._stopped is None and self._main is not None:
            self._stopped = reason, why
            if self.root:
                self.root.run.stopped = self._stopped
            for task in (self._main, *self._calls):
                task.cancel()

    def say(self, text: str) -> None:
        self._show(Notice(text=text))

    def progress(self, label: str, done: int, total: int) -> None:
        self._show(Progress(label=label, done=done, total=total))

    def _emit(self, event: Event) -> None:
        self._tree.apply(event)
        if self._journal:
            self._journal.append(event)
        self._show(event)

    def _why_stopped(self) -> RlmError:
        reason, why = self._stopped or ("", "The call was cancelled.")
        return LimitReached(why, reason) if reason == "timeout" else RlmError(why)

    async def _open(self, options: Mapping[str, str]) -> Task:
        state = self._state
        resolved = state.resolve(options)
        settings = resolved.settings
        choice = await state.models.choose(resolved, state.environment, self)
        state.lifetime_limit = settings.lifetime_cost
        state.last_tree = self._tree
        self._journal = Journal(state.models.keys)
        late = f"Reached the deadline of {settings.timeout:g} s. Raise it with --timeout."
        # A script may be edited between runs, and costs nothing to run again.
        cache = None if choice.info.scripted else state.replies
        run = Run(
            settings=settings,
            model=choice.info,
            model_problem=choice.problem,
            meter=Meter(
                choice.model,
                choice.price,
                min(settings.concurrency, choice.info.parallel or 1 << 30),
            ),
            replays=Replays(cache, choice.identity, settings.fresh),
            deadline=Deadline(settings.timeout, lambda: self.stop("timeout", late)),
            emit=self._emit,
            workers=self._workers,
            keys=state.models.keys,
            masker=Masker(settings.mask_patterns) if choice.info.hosted else None,
        )
        limits = {name: getattr(settings, name) for name in _METERED}
        self._emit(RunStarted(model=choice.info, limits=limits))
        return Task(run, ROOT, state.lifetime.for_run(settings), settings.depth)
