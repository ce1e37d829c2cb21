"""`sub_RLM`: the same agent again, in a worker, on part of the data and part of the budget."""

import asyncio
import json
from functools import partial

from msgspec.structs import replace

from ipyrlm.agent.aids.corrections import ShortAnswer
from ipyrlm.agent.assemble import solve
from ipyrlm.agent.endings import cut_short
from ipyrlm.agent.interfaces import User
from ipyrlm.agent.model_calls import MeteredModel
from ipyrlm.agent.recursion import setup_cell
from ipyrlm.agent.recursion.batches import admit_agents, fan_out, refused_batch, shared_prefix
from ipyrlm.agent.recursion.plain_calls import admit_prompts, ask_once
from ipyrlm.agent.recursion.shares import share_of
from ipyrlm.agent.schemas import check_schema
from ipyrlm.agent.sub_calls import Batch
from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Answer, Failure
from ipyrlm.core.cells import ANSWER_CHARS, Final, Persona, Question
from ipyrlm.core.errors import Blocked, LimitReached, RlmError, UsageError
from ipyrlm.core.events import TaskStarted
from ipyrlm.core.settings import HookEvent
from ipyrlm.core.text import clip, quoted
from ipyrlm.prompt.personas import personas
from ipyrlm.prompt.section_files import head, section
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.rpc.protocol import Child, Spawn
from ipyrlm.sources import identity
from ipyrlm.store.reply_cache import fingerprint

_LEAST_CALLS = 6
_INPUT_TOKENS_IN_A_CALL = 8_000


async def spawn(parent: Task, order: Spawn) -> list[Answer | Failure]:
    if order.schema is not None:
        check_schema(order.schema)
    known = personas() if order.agent else {}
    if order.agent and order.agent not in known:
        raise UsageError(f"There is no agent {order.agent!r}. There are {', '.join(known)}.")
    persona = known.get(order.agent or "")
    # The point of a fork is to reuse its parent's cached prompt, which needs the same model.
    model = parent.model if order.fork else parent.run.model_for("child")
    if persona is not None:
        order = replace(order, stop_when=order.stop_when or persona.stop_when)
        model = await parent.run.open_model(persona.model) if persona.model else model
    return await ChildBatch(parent, order, model, persona).run()


class ChildBatch:
    """The children of one call. With no depth left, each is a plain call instead of an agent."""

    def __init__(
        self, parent: Task, order: Spawn, model: MeteredModel, persona: Persona | None
    ) -> None:
        self._parent = parent
        self._order = order
        self._model = model
        self._persona = persona
        self._guidance = (persona.prompt,) if persona and persona.prompt else ()
        self._inherited = parent.history.messages if order.fork else ()
        self._as_agents = parent.depth > 0
        # Whichever the children share, the question or the data, goes first so that it is cached.
        first = order.children[0]
        self._same_data = all(
            (c.parcels, c.text) == (first.parcels, first.text) for c in order.children
        )
        leading = [c.question if self._as_agents else self._prompt(c) for c in order.children]
        self._shared_chars = 0 if self._as_agents and self._same_data else shared_prefix(leading)

    async def run(self) -> list[Answer | Failure]:
        parent, children = self._parent, self._order.children
        assignments = [_assignment(child) for child in children]
        try:
            self._admit(assignments)
        except LimitReached as limit:
            parent.sub_calls.batches.append(refused_batch(parent.step, assignments, limit))
            raise
        # No item is marked as failed here, because each child's answer says how it ended.
        parent.sub_calls.batches.append(Batch(parent.step, [(hash(a), None) for a in assignments]))
        jobs = [partial(self.run_one, *pair) for pair in zip(children, assignments, strict=True)]
        return await fan_out(self._model, jobs, warm_cache=self._shared_chars > 0)

    async def run_one(self, child: Child, assignment: str, answered: asyncio.Event) -> Answer:
        task = self._start_task(child)
        task.caller.answered = answered
        final = cut_short("blocked", "cancelled", "Cancelled.", child.question)
        try:
            await _hook("before_child", task, question=child.question)
            found = await (self._as_agent if self._as_agents else self._as_call)(task, child)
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
            answer = task.finish(_clipped(final))
            self._parent.sub_calls.add_answer(answer, assignment)
            self._parent.sub_calls.estimates += task.sub_calls.estimates
            self._parent.sub_calls.gaps += task.sub_calls.gaps
        return answer

    def _admit(self, assignments: list[str]) -> None:
        parent = self._parent
        if self._as_agents:
            admit_agents(parent, self._model, assignments)
            return
        # The parent's budget with the children's model, for the estimate alone.
        stand_in = Task(parent.run, parent.id, parent.account, 0, self._model)
        stand_in.caller.shared_chars = self._shared_chars
        prompts = [self._prompt(child) for child in self._order.children]
        admit_prompts(stand_in, prompts, self._order.schema, self._inherited)

    def _start_task(self, child: Child) -> Task:
        parent, order, model = self._parent, self._order, self._model
        one_call = model.meter.at_worst(_INPUT_TOKENS_IN_A_CALL, model.max_output_tokens)
        least = Amount.of(one_call).scaled(_LEAST_CALLS) + Amount(tool_calls=_LEAST_CALLS)
        if not self._as_agents:  # One call on a long text may need more than an equal share.
            least += Amount.of(model.meter.at_worst(2 * len(self._prompt(child).encode()), 0))
        at_once = min(model.lanes, len(order.children))
        task = parent.child(parent.account.carve(at_once, least), model)
        task.persona = self._persona
        task.corpus = parent.corpus.for_child(child.parcels)
        task.run.emit(
            TaskStarted(
                task=task.id,
                kind="agent" if self._as_agents else "query",
                question=child.question,
                share=share_of(child),
                expect=order.expect,
                stop_when=order.stop_when,
                opening=_opening_cell(task, child) if self._as_agents else "",
            )
        )
        return task

    async def _as_agent(self, task: Task, child: Child) -> Final:
        order = self._order
        if self._inherited:
            task.history = Transcript(self._inherited)
            task.history.add("user", section("fork"))
            task.history.add("assistant", "Understood.")
            task.caller.shared_chars = sum(len(message.content) for message in self._inherited)
        elif self._shared_chars:
            task.caller.shared_chars = len(head()) + self._shared_chars
        async with task.run.workers.open(task, child.parcels) as (repl, contents):
            question = Question(
                text=child.question,
                cards=contents.cards,
                variables=contents.variables,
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
                extra_aids=[ShortAnswer()],
                question_first=not self._same_data,
            )
        # A child that was stopped before its first cell has not even a partial result.
        return final if task.history.cells else replace(final, status="blocked")

    async def _as_call(self, task: Task, child: Child) -> Final:
        task.caller.shared_chars = self._shared_chars
        value = await ask_once(
            task, self._prompt(child), self._order.schema, task.caller.answered, self._inherited
        )
        if isinstance(value, Failure):
            raise Blocked(value.reason, value.kind)
        return Final(value=value, text=value if isinstance(value, str) else json.dumps(value))

    def _prompt(self, child: Child) -> str:
        expect = self._order.expect and f"What you are expected to learn: {self._order.expect}"
        asked = [*self._guidance, child.question, expect]
        data = [child.text and quoted(child.text, "context")]
        return "\n\n".join(filter(None, data + asked if self._same_data else asked + data))


async def _hook(event: HookEvent, task: Task, **facts: str) -> None:
    if objection := (await task.run.hooks.fire(event, task=task.id, **facts)).objection:
        raise Blocked(objection, "hook")


def _opening_cell(task: Task, child: Child) -> str:
    code = setup_cell.assignments(child.parcels, task.corpus.citable)
    return setup_cell.opening(replace(task.run.settings, depth=task.depth), code, child.parcels)


def _assignment(child: Child) -> str:
    """A digest that is the same for children that are asked the same about the same data."""
    return fingerprint(child.question, child.text, list(map(identity, child.parcels.values())))


def _clipped(final: Final) -> Final:
    """A child's answer must be short, or it would fill its parent's window."""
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
