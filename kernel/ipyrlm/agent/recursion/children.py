"""Recursion: the same agent, in a worker, on part of the data and part of the budget."""

import asyncio
import json
from bisect import insort
from functools import partial

from msgspec.structs import replace

from ipyrlm.agent.aids.corrections import ShortAnswer
from ipyrlm.agent.assemble import solve
from ipyrlm.agent.endings import cut_short, finish
from ipyrlm.agent.interfaces import User
from ipyrlm.agent.recursion import setup_cell
from ipyrlm.agent.recursion.admission import admit_agents, refused
from ipyrlm.agent.recursion.fan_out import fan_out, shared_prefix
from ipyrlm.agent.recursion.plain_calls import admit_prompts, ask_once
from ipyrlm.agent.schemas import check_schema
from ipyrlm.agent.task import Batch, Report, Task, Voice
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.cells import ANSWER_CHARS, Final, Persona, Question
from ipyrlm.core.errors import Blocked, LimitReached, RlmError, UsageError
from ipyrlm.core.events import TaskStarted
from ipyrlm.core.settings import HookEvent
from ipyrlm.core.text import clip, quoted
from ipyrlm.prompt.personas import personas
from ipyrlm.prompt.section_files import head, section
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.rpc.protocol import Child, Outcome, Spawn
from ipyrlm.sources import identity
from ipyrlm.store.reply_cache import fingerprint

_FLOOR_CALLS = 6
_FLOOR_INPUT_TOKENS = 8_000


async def spawn(parent: Task, order: Spawn) -> list[Outcome]:
    if order.schema is not None:
        check_schema(order.schema)
    known = personas() if order.agent else {}
    if order.agent and order.agent not in known:
        raise UsageError(f"There is no agent {order.agent!r}. There are {', '.join(known)}.")
    persona = known.get(order.agent or "")
    # A fork is worth having for its parent's cache, which only the same model has.
    voice = parent.voice if order.fork else parent.run.voice("child")
    if persona is not None:
        order = replace(order, stop_when=order.stop_when or persona.stop_when)
        voice = await parent.run.open_voice(persona.model) if persona.model else voice
    brood = _Brood(parent, order, voice, persona)
    assignments = [_assignment(child) for child in order.children]
    try:
        brood.admit(assignments)
    except LimitReached as limit:
        parent.batches.append(refused(parent.step, map(hash, assignments), limit))
        raise
    # How each child ends is in the parent's reports.
    parent.batches.append(Batch(parent.step, [(hash(a), None) for a in assignments]))
    jobs = [partial(brood.raise_one, child) for child in order.children]
    return await fan_out(voice, jobs, prime=brood.shared > 0)


class _Brood:
    """The children of one call."""

    def __init__(self, parent: Task, order: Spawn, voice: Voice, persona: Persona | None) -> None:
        self._voice = voice
        self._persona = persona
        self._guidance = (persona.prompt,) if persona and persona.prompt else ()
        self._parent = parent
        self._order = order
        self._inherited = parent.history.messages if order.fork else ()
        self._as_agents = parent.depth > 0
        self._lanes = min(voice.lanes, len(order.children))
        # Whichever the children have in common, the question or the data, is put first.
        first = order.children[0]
        self._same_data = all(
            (c.parcels, c.text) == (first.parcels, first.text) for c in order.children
        )
        leading = [c.question if self._as_agents else self._prompt(c) for c in order.children]
        self.shared = 0 if self._as_agents and self._same_data else shared_prefix(leading)

    def admit(self, assignments: list[str]) -> None:
        parent, children = self._parent, self._order.children
        if not self._as_agents:
            caller = Task(parent.run, parent.id, parent.account, 0, self._voice)
            caller.shared_chars = self.shared
            prompts = [self._prompt(child) for child in children]
            admit_prompts(caller, prompts, self._order.schema, self._inherited)
        else:
            admit_agents(parent, self._voice, assignments)

    async def raise_one(self, child: Child, answered: asyncio.Event) -> Outcome:
        order, run, voice = self._order, self._parent.run, self._voice
        one_call = voice.meter.at_worst(_FLOOR_INPUT_TOKENS, voice.max_output_tokens)
        floor = Amount.of(one_call).scaled(_FLOOR_CALLS) + Amount(tool_calls=_FLOOR_CALLS)
        if not self._as_agents:  # One call on a long text needs more than a share.
            floor += Amount.of(voice.meter.at_worst(2 * len(self._prompt(child).encode()), 0))
        task = self._parent.child(self._parent.account.carve(self._lanes, floor), voice)
        task.persona = self._persona
        task.answered = answered
        task.corpus = self._parent.corpus.for_child(child.parcels)
        run.emit(
            TaskStarted(
                task=task.id,
                kind="agent" if self._as_agents else "query",
                question=child.question,
                expect=order.expect,
                stop_when=order.stop_when,
                opening=_opening(task, child) if self._as_agents else "",
            )
        )
        final = cut_short("blocked", "cancelled", "Cancelled.", child.question)
        try:
            await _hook("before_child", task, question=child.question)
            found = await (self._agent(task, child) if self._as_agents else self._call(task, child))
            await _hook(
                "after_child", task, question=child.question, status=found.status, text=found.text
            )
            final = found
        except Blocked as blocked:
            final = cut_short("blocked", blocked.reason, str(blocked), child.question)
        except LimitReached as limit:
            final = cut_short("blocked", limit.limit, str(limit), child.question)
        except RlmError as error:
            final = cut_short("blocked", "error", str(error), child.question)
            raise
        finally:
            answer = finish(task, _capped(final))
            insort(self._parent.reports, Report(_assignment(child), answer), key=_order_asked)
        return Outcome(answer=answer)

    async def _agent(self, task: Task, child: Child) -> Final:
        order = self._order
        if self._inherited:
            task.history = Transcript(self._inherited)
            task.history.add("user", section("fork"))
            task.history.add("assistant", "Understood.")
            task.shared_chars = sum(len(message.content) for message in self._inherited)
        elif self.shared:
            task.shared_chars = len(head()) + self.shared
        async with task.run.workers.open(task, child.parcels) as (repl, holding):
            question = Question(
                cards=holding.cards,
                variables=holding.variables,
                text=child.question,
                guidance=self._guidance,
                schema=order.schema,
                expect=order.expect,
                stop_when=order.stop_when,
            )
            final = await solve(
                task,
                repl,
                question,
                User(),
                aids=[ShortAnswer()],
                question_first=not self._same_data,
            )
        # One that a limit stopped before its first cell has no result, not even a part of one.
        return final if task.history.cells else replace(final, status="blocked")

    async def _call(self, task: Task, child: Child) -> Final:
        task.shared_chars = self.shared
        outcome = await ask_once(
            task, self._prompt(child), self._order.schema, task.answered, self._inherited
        )
        if outcome.failure is not None:
            raise Blocked(outcome.failure.reason, outcome.failure.kind)
        value = outcome.value
        return Final(value=value, text=value if isinstance(value, str) else json.dumps(value))

    def _prompt(self, child: Child) -> str:
        expect = self._order.expect and f"What you are expected to learn: {self._order.expect}"
        task = [*self._guidance, child.question, expect]
        data = [child.text and quoted(child.text, "context")]
        return "\n\n".join(filter(None, data + task if self._same_data else task + data))


async def _hook(event: HookEvent, task: Task, **facts: str) -> None:
    if objection := (await task.run.hooks.fire(event, task=task.id, **facts)).objection:
        raise Blocked(objection, "hook")


def _order_asked(report: Report) -> int:
    return int(report.answer.task_id.rpartition(".")[2])


def _opening(task: Task, child: Child) -> str:
    code = setup_cell.assignments(child.parcels, task.corpus.citable)
    return setup_cell.opening(replace(task.run.settings, depth=task.depth), code, child.parcels)


def _assignment(child: Child) -> str:
    """The same for children that are asked the same question about the same data."""
    return fingerprint(child.question, child.text, list(map(identity, child.parcels.values())))


def _capped(final: Final) -> Final:
    """A child must not refill its parent's window."""
    unresolved = tuple(clip(question, 500) for question in final.unresolved[:20])
    if final.size <= ANSWER_CHARS:
        return replace(final, unresolved=unresolved)
    text = clip(final.text, ANSWER_CHARS)
    return replace(
        final,
        value=text if isinstance(final.value, str) else None,
        text=text,
        status="blocked" if final.status == "blocked" else "partial",
        stop_reason="answer_size",
        unresolved=(*unresolved, f"The answer was cut to {ANSWER_CHARS:,} characters."),
    )
