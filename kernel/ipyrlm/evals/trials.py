"""One trial is one run of the product's own harness, with its ledger, deadline and journal."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import get_args

from ipyrlm.agent.endings import cut_short, finish
from ipyrlm.agent.evidence.checker import Corpus
from ipyrlm.agent.replays import Replays
from ipyrlm.agent.schemas import misfit
from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Account
from ipyrlm.core.answer import Answer
from ipyrlm.core.cells import Final
from ipyrlm.core.errors import Blocked, LimitReached, ModelError
from ipyrlm.core.events import ROOT, Event, ModelCalled, TaskStarted
from ipyrlm.core.progress import Reporter
from ipyrlm.core.settings import Role
from ipyrlm.core.text import one_line
from ipyrlm.evals import baselines, recursive, scoring
from ipyrlm.evals.prepared_task import Bench
from ipyrlm.evals.results import Strategy, Trial
from ipyrlm.evals.tasks import Plan
from ipyrlm.harness.model_choice import Choice, model_name
from ipyrlm.harness.runs import LiveRun
from ipyrlm.harness.state import State
from ipyrlm.harness.workers import WorkerPool
from ipyrlm.prompt.masking import Masker

_STRATEGIES: dict[Strategy, Callable[[Task, Bench], Awaitable[Final]]] = {
    "one_call": baselines.one_call,
    "retrieval": baselines.retrieval,
    "batches": baselines.batches,
    "rlm_flat": recursive.rlm_flat,
    "rlm": recursive.rlm,
}
_LIMITS = ("token_budget", "max_cost", "max_calls", "timeout")


class Harness:
    """It runs in this process, so that an embedded model is loaded once for all the trials."""

    def __init__(self, plan: Plan, given: Mapping[str, str], scratch: Path) -> None:
        self._state = State(None)
        self._workers = WorkerPool(scratch)
        own = self._state.resolve(given).settings
        roles = {f"{role}_model": model_name(own) for role in get_args(Role) if role != "root"}
        self._options = {
            **roles,
            **{name: str(getattr(plan, name)) for name in _LIMITS},
            "model": model_name(own),
            "depth": str(max(own.depth, 1)),
            "approve": "reads",
            "lifetime_cost": str(plan.max_cost),
        }
        self.settings = self._state.resolve(self._options).settings

    async def prepare(self, reporter: Reporter) -> Choice:
        state = self._state
        choice = await state.models.choose(
            state.resolve(self._options), state.environment, reporter
        )
        if choice.problem:
            raise choice.problem
        # These import their libraries at first use, which no trial should be timed for.
        misfit({}, {})
        if choice.info.hosted:
            Masker(()).mask("password = warm-up")
        return choice

    async def close(self) -> None:
        await self._state.models.close_local_models_but(())

    async def run(self, strategy: Strategy, bench: Bench, repeat: int) -> Trial:
        sub_calls = 0

        def count(event: Event) -> None:
            nonlocal sub_calls
            sub_calls += isinstance(event, ModelCalled) and event.task != ROOT

        # The user agreed to the whole comparison's cost, in place of a kernel's lifetime limit.
        self._state.lifetime = Account.for_lifetime()
        live = LiveRun(self._state, self._workers, count)
        trial = asyncio.ensure_future(
            live.carry_out(self._options, lambda root: _attempt(root, strategy, bench))
        )
        try:
            answer, seconds = await asyncio.shield(trial)
        except asyncio.CancelledError:
            live.stop("interrupted", "Interrupted.")
            await asyncio.gather(trial, return_exceptions=True)
            raise
        problem = bench.problem
        references = [reference for claim in answer.claims for reference in claim.references]
        return Trial(
            task=problem.id,
            kind=problem.kind,
            strategy=strategy,
            repeat=repeat,
            outcome=scoring.outcome(problem, answer),
            status=answer.status,
            stop_reason=answer.stop_reason,
            value=answer.value if len(answer.text) <= 2_000 else None,
            text=one_line(str(answer), 300),
            coverage=scoring.coverage(problem, answer),
            references=len(references),
            invalid_references=sum(not reference.reference_ok for reference in references),
            contradictions=scoring.contradictions(answer),
            sub_calls=sub_calls,
            usage=answer.usage,
            seconds=round(seconds, 3),
        )


async def _attempt(root: Task, strategy: Strategy, bench: Bench) -> tuple[Answer, float]:
    """A provider that is down is no strategy's doing: that raises, and the trial is run again."""
    question, run = bench.problem.question, root.run
    run.replays = Replays(None, fresh=True)
    root.corpus = Corpus(tuple(part.anchor for part in bench.parcels.values() if part.anchor))
    run.emit(TaskStarted(task=root.id, kind="agent", question=question, expect=strategy))
    started = time.monotonic()
    try:
        final = await _STRATEGIES[strategy](root, bench)
    except LimitReached as limit:
        final = cut_short("partial", limit.limit, str(limit), question)
    except Blocked as blocked:
        final = cut_short("blocked", blocked.reason, str(blocked), question)
    except ModelError as error:
        if not error.is_about_content:
            raise
        reason = "window" if error.fault == "overflow" else error.fault
        final = cut_short("blocked", reason, str(error), question)
    except asyncio.CancelledError:
        if run.stopped is None:
            raise
        final = cut_short("partial", *run.stopped, question)
    if run.outage:
        raise run.outage
    return finish(root, final), time.monotonic() - started
