"""`llm_query`: a cell's plain calls to a model, with no REPL behind them."""

import asyncio
import json
from functools import partial
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.recursion.batches import admit_calls, fan_out, refused_batch, shared_prefix
from ipyrlm.agent.schemas import check_schema, read_json
from ipyrlm.agent.sub_calls import Batch
from ipyrlm.agent.task import Task
from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import INLINE_CHARS, STOPPED, Final
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.core.errors import LimitReached, UsageError
from ipyrlm.core.events import TaskStarted
from ipyrlm.core.settings import Role
from ipyrlm.core.text import clip, one_line
from ipyrlm.rpc.protocol import Query

_CHARS_PER_TOKEN = 3


async def answer_queries(parent: Task, query: Query, role: Role = "child") -> list[Any]:
    """A value or a `Failure` for each prompt. The whole batch is one node of the call tree."""
    if query.schema is not None:
        check_schema(query.schema)
    prompts, step = query.prompts, parent.step
    task = parent.child(parent.account.tally(), parent.run.model_for(role))
    task.caller.shared_chars = shared = shared_prefix(prompts)
    task.run.emit(TaskStarted(task=task.id, kind="query", question=_title(prompts)))
    final = replace(STOPPED, text="Cancelled.")
    try:
        admit_prompts(task, prompts, query.schema)
        jobs = [partial(ask_once, task, prompt, query.schema) for prompt in prompts]
        results = await fan_out(task.model, jobs, warm_cache=shared > 0)
        final = _summary(results)
        failures = (result if isinstance(result, Failure) else None for result in results)
        items = list(zip(map(hash, prompts), failures, strict=True))
        parent.sub_calls.batches.append(Batch(step, items))
        return results
    except LimitReached as limit:
        parent.sub_calls.batches.append(refused_batch(step, prompts, limit))
        final = replace(final, text=str(limit), stop_reason=limit.limit)
        raise
    finally:
        task.finish(final)


def admit_prompts(
    task: Task,
    prompts: list[str],
    schema: dict[str, Any] | None,
    inherited: tuple[Message, ...] = (),
) -> None:
    """Raise `LimitReached` if they cannot fit. One that is too long to send costs nothing."""

    def request_for(prompt: str) -> Request:
        return replace(task.caller.request(_messages(prompt, schema, inherited)), schema=schema)

    admit_calls(
        task, [prompt for prompt in prompts if len(prompt) <= longest_prompt(task)], request_for
    )


async def ask_once(
    task: Task,
    prompt: str,
    schema: dict[str, Any] | None,
    answered: asyncio.Event,
    inherited: tuple[Message, ...] = (),
) -> Any:
    """The reply's value, or a `Failure`. A reply that does not fit the schema goes back once.

    `inherited` is the parent's conversation, for a call that was forked from it.
    """
    if len(prompt) > (room := longest_prompt(task)):
        raise UsageError(
            f"The prompt has {len(prompt):,} characters, and one call takes {room:,}. "
            "Narrow the data, or split it with .chunks(max_chars) and use llm_query_batched."
        )
    messages, sent_back = _messages(prompt, schema, inherited), False
    while True:
        request = replace(task.caller.request(messages), schema=schema)
        reply = await task.caller.complete(request, lambda _: answered.set())
        if (failure := _why_unusable(reply, request)) is not None:
            break
        value, problem = (reply.text, None) if schema is None else read_json(reply.text, schema)
        if problem is None:
            return value
        if sent_back:
            failure = Failure("schema", f"The reply did not fit: {problem}")
            break
        repair = f"That does not fit the schema: {problem}. Reply with only the corrected JSON."
        messages += (Message("assistant", reply.text), Message("user", repair))
        sent_back = True
    task.run.replays.discard(reply)
    return failure


def longest_prompt(task: Task) -> int:
    """In characters."""
    tokens = task.model.info.window - task.model.max_output_tokens
    return min(INLINE_CHARS, tokens * _CHARS_PER_TOKEN)


def _messages(
    prompt: str, schema: dict[str, Any] | None, inherited: tuple[Message, ...]
) -> tuple[Message, ...]:
    if schema is not None:
        shown = json.dumps(schema, ensure_ascii=False)
        prompt += f"\n\nReply with only a JSON value that fits this JSON Schema: {shown}"
    if inherited:
        prompt = f"Answer this in plain words, with no cell: none will run.\n\n{prompt}"
    return (*inherited, Message("user", prompt))


def _why_unusable(reply: Reply, request: Request) -> Failure | None:
    if reply.finish == "length":
        why = f"The reply was cut off at {request.max_output_tokens:,} tokens. Ask for less."
    elif reply.finish == "refused" or not reply.text.strip():
        why = "The model refused, or replied with nothing."
    else:
        return None
    began = f" It began: “{one_line(reply.text, 120)}”" if reply.text.strip() else ""
    return Failure("model", why + began)


def _title(prompts: list[str]) -> str:
    """The batch's name in the call tree: its first prompt, less any data that precedes it."""
    count = f"{len(prompts):,} queries: " if len(prompts) > 1 else ""
    after_the_data = prompts[0].rstrip().rpartition("</data>")[2][:1_000]
    return count + one_line(after_the_data or prompts[0], 200)


def _summary(results: list[Any]) -> Final:
    if failures := [result for result in results if isinstance(result, Failure)]:
        return Final(
            value=None,
            text=f"{len(failures):,} of {len(results):,} failed. {failures[0].reason}",
            status="blocked" if len(failures) == len(results) else "partial",
            stop_reason=failures[0].limit or failures[0].kind,
        )
    text = clip(str(results[0]), 1_000) if len(results) == 1 else f"{len(results):,} replies."
    return Final(value=None, text=text)
