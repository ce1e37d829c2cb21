"""One trial is one run of the product's own harness, with its ledger, deadline and journal."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import get_args

from ipyrlm.agent.assemble import solve
from ipyrlm.agent.endings import cut_short
from ipyrlm.agent.evidence.checker import Corpus
from ipyrlm.agent.interfaces import User
from ipyrlm.agent.replays import Replays
from ipyrlm.agent.schemas import misfit
from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Account
from ipyrlm.core.answer import Answer
from ipyrlm.core.cells import Final, Persona, Question
from ipyrlm.core.errors import Blocked, LimitReached, ModelError
from ipyrlm.core.events import ROOT, Event, ModelCalled, TaskStarted
from ipyrlm.core.progress import Reporter
from ipyrlm.core.settings import Role
from ipyrlm.core.text import one_line
from ipyrlm.evals import baselines, scoring
from ipyrlm.evals.prepared_task import PreparedTask
from ipyrlm.evals.results import Strategy, Trial
from ipyrlm.evals.tasks import Plan
from ipyrlm.harness.model_choice import Choice, model_name
from ipyrlm.harness.runs import LiveRun
from ipyrlm.harness.state import State
from ipyrlm.harness.workers import WorkerPool
from ipyrlm.prompt.masking import Masker

_LIMITS = ("token_budget", "max_cost", "max_calls", "timeout")
_NO_SUB_CALLS = (
    "llm_query, sub_RLM, about, values, label, estimate and summarise are switched off for this "
    "question. Use code."
)


async def _rlm(task: Task, prepared: PreparedTask, sub_calls: bool = True) -> Final:
    """The root works in a confined REPL of its own, so that no trial sees another's variables."""
    task.persona = Persona(name="agent") if sub_calls else Persona(name="agent", functions=())
    async with task.run.workers.open(task, prepared.parcels) as (repl, contents):
        question = Question(
            text=prepared.problem.question,
            schema=prepared.problem.schema,
            cards=contents.cards,
            variables=contents.variables,
            direction="" if sub_calls else _NO_SUB_CALLS,
        )
        return await solve(task, repl, question, User())


_STRATEGIES: dict[Strategy, Callable[[Task, PreparedTask], Awaitable[Final]]] = {
    "one_call": baselines.one_call,
    "retrieval": baselines.retrieval,
    "batches": baselines.batches,
    "rlm_flat": partial(_rlm, sub_calls=False),
    "rlm": _rlm,
}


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
            "recording": "",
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

    async def run(self, strategy: Strategy, prepared: PreparedTask, repeat: int) -> Trial:
        sub_calls = 0

        def count(event: Event) -> None:
            nonlocal sub_calls
            sub_calls += isinstance(event, ModelCalled) and event.task != ROOT

        # The user agreed to the whole comparison's cost, in place of a kernel's lifetime limit.
        self._state.lifetime = Account.for_lifetime()
        live = LiveRun(self._state, self._workers, count)
        trial = asyncio.ensure_future(
            live.carry_out(self._options, lambda root: _attempt(root, strategy, prepared))
        )
        try:
            answer, seconds = await asyncio.shield(trial)
        except asyncio.CancelledError:
            live.stop("interrupted", "Interrupted.")
            await asyncio.gather(trial, return_exceptions=True)
            raise
        problem = prepared.problem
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


async def _attempt(root: Task, strategy: Strategy, prepared: PreparedTask) -> tuple[Answer, float]:
    """A provider's outage is not the strategy's fault, so it raises and the trial is not scored."""
    question, run = prepared.problem.question, root.run
    run.replays = Replays(None, fresh=True)
    root.corpus = Corpus(tuple(part.anchor for part in prepared.parcels.values() if part.anchor))
    run.emit(TaskStarted(task=root.id, kind="agent", question=question, expect=strategy))
    started = time.monotonic()
    try:
        final = await _STRATEGIES[strategy](root, prepared)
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
    return root.finish(final), time.monotonic() - started
