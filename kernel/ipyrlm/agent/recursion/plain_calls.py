"""Plain model calls from a cell."""

import asyncio
import json
from functools import partial
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.endings import finish
from ipyrlm.agent.recursion.admission import admit, refused
from ipyrlm.agent.recursion.fan_out import fan_out, shared_prefix
from ipyrlm.agent.schemas import check_schema, read_json
from ipyrlm.agent.task import Batch, Task
from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import INLINE_CHARS, Final
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.core.errors import LimitReached, UsageError
from ipyrlm.core.events import TaskStarted
from ipyrlm.core.settings import Role
from ipyrlm.core.text import clip, one_line
from ipyrlm.rpc.protocol import Outcome, Query

_CHARS_PER_TOKEN = 3


async def answer_queries(parent: Task, query: Query, role: Role = "child") -> list[Outcome]:
    """A batch is one node of the call tree, however many prompts it has."""
    if query.schema is not None:
        check_schema(query.schema)
    prompts, step = query.prompts, parent.step
    task = parent.child(parent.account.tally(), parent.run.voice(role))
    task.shared_chars = shared_prefix(prompts)
    title = f"{len(prompts):,} queries: " if len(prompts) > 1 else ""
    ending = one_line(prompts[0].rstrip().rpartition("</data>")[2][:1_000] or prompts[0], 200)
    task.run.emit(TaskStarted(task=task.id, kind="query", question=title + ending))
    final = Final(value=None, text="Cancelled.", status="blocked", stop_reason="cancelled")
    try:
        admit_prompts(task, prompts, query.schema)
        jobs = [partial(ask_once, task, prompt, query.schema) for prompt in prompts]
        outcomes = await fan_out(task.voice, jobs, prime=task.shared_chars > 0)
        final = _summary(outcomes)
        items = zip(map(hash, prompts), (outcome.failure for outcome in outcomes), strict=True)
        parent.batches.append(Batch(step, list(items)))
        return outcomes
    except LimitReached as limit:
        parent.batches.append(refused(step, map(hash, prompts), limit))
        final = replace(final, text=str(limit), stop_reason=limit.limit)
        raise
    finally:
        finish(task, final)


def admit_prompts(
    task: Task,
    prompts: list[str],
    schema: dict[str, Any] | None,
    inherited: tuple[Message, ...] = (),
) -> None:
    def request_for(prompt: str) -> Request:
        return replace(task.request(_opening(prompt, schema, inherited)), schema=schema)

    admit(task, [prompt for prompt in prompts if len(prompt) <= _room(task)], request_for)


async def ask_once(
    task: Task,
    prompt: str,
    schema: dict[str, Any] | None,
    answered: asyncio.Event,
    inherited: tuple[Message, ...] = (),
) -> Outcome:
    """One completion, and one more if the first does not fit the schema."""
    if len(prompt) > (room := _room(task)):
        raise UsageError(
            f"The prompt has {len(prompt):,} characters, and one call takes {room:,}. "
            "Narrow the data, or split it with .chunks(max_chars) and use llm_query_batched."
        )
    messages = _opening(prompt, schema, inherited)
    while True:
        request = replace(task.request(messages), schema=schema)
        reply = await task.complete(request, lambda _: answered.set())
        if (failure := _unusable(reply, request)) is not None:
            break
        value, problem = (reply.text, None) if schema is None else read_json(reply.text, schema)
        if problem is None:
            return Outcome(value=value)
        if len(messages) > len(inherited) + 1:
            failure = Failure("schema", f"The reply did not fit: {problem}")
            break
        repair = f"That does not fit the schema: {problem}. Reply with only the corrected JSON."
        messages += (Message("assistant", reply.text), Message("user", repair))
    task.run.replays.pass_over(reply)
    return Outcome(failure=failure)


def _room(task: Task) -> int:
    tokens = task.voice.info.window - task.voice.max_output_tokens
    return min(INLINE_CHARS, tokens * _CHARS_PER_TOKEN)


def _opening(
    prompt: str, schema: dict[str, Any] | None, inherited: tuple[Message, ...]
) -> tuple[Message, ...]:
    if schema is not None:
        shown = json.dumps(schema, ensure_ascii=False)
        prompt += f"\n\nReply with only a JSON value that fits this JSON Schema: {shown}"
    if inherited:
        prompt = f"Answer this in plain words, with no cell: none will run.\n\n{prompt}"
    return (*inherited, Message("user", prompt))


def _unusable(reply: Reply, request: Request) -> Failure | None:
    if reply.finish == "length":
        why = f"The reply was cut off at {request.max_output_tokens:,} tokens. Ask for less."
    elif reply.finish == "refused" or not reply.text.strip():
        why = "The model refused, or replied with nothing."
    else:
        return None
    began = f" It began: “{one_line(reply.text, 120)}”" if reply.text.strip() else ""
    return Failure("model", why + began)


def _summary(outcomes: list[Outcome]) -> Final:
    failures = [outcome.failure for outcome in outcomes if outcome.failure is not None]
    if failures:
        return Final(
            value=None,
            text=f"{len(failures):,} of {len(outcomes):,} failed. {failures[0].reason}",
            status="blocked" if len(failures) == len(outcomes) else "partial",
            stop_reason=failures[0].limit or failures[0].kind,
        )
    only = clip(str(outcomes[0].value), 1_000)
    return Final(value=None, text=only if len(outcomes) == 1 else f"{len(outcomes):,} replies.")
