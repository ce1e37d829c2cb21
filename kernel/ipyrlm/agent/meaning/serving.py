"""Serve a verb's request, and record for the parent whether anything was left out."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from ipyrlm.agent.meaning.estimating import estimate
from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.labelling import label
from ipyrlm.agent.meaning.matching import match
from ipyrlm.agent.meaning.pointing import point_at_value
from ipyrlm.agent.meaning.summarising import summarise
from ipyrlm.agent.recursion.batches import as_failure
from ipyrlm.agent.sub_calls import Batch
from ipyrlm.agent.task import Task
from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import STOPPED, Final
from ipyrlm.core.errors import RlmError
from ipyrlm.core.events import TaskStarted
from ipyrlm.core.meaning import VerbRequest
from ipyrlm.core.text import one_line

_WORK: dict[str, Callable[[Inquiry, Any], Awaitable[object]]] = {
    "about": match,
    "values": point_at_value,
    "label": label,
    "estimate": estimate,
    "summarise": summarise,
}


async def serve_verb(parent: Task, request: VerbRequest) -> object:
    inquiry, step = Inquiry(parent), parent.step
    title = f"{request.verb}: {one_line(request.question, 200)}"
    parent.run.emit(TaskStarted(task=inquiry.task.id, kind="query", question=title))
    final, result = replace(STOPPED, text="Cancelled."), None
    try:
        result = await _WORK[request.verb](inquiry, request)
        if request.caveat:
            inquiry.note_estimate(request.caveat)
        final = result if isinstance(result, Final) else _ending(inquiry.left_out)
    except RlmError as error:
        inquiry.left_out = as_failure(error)
        final = replace(_ending(inquiry.left_out), status="blocked")
        raise
    finally:
        # One item for the whole verb, so that calling it again with success makes up for it.
        item = hash(msgspec.json.encode(request)), inquiry.left_out
        parent.sub_calls.batches.append(Batch(step, [item], gave_a_result=result is not None))
        answer = inquiry.task.finish(final)
    if not isinstance(result, Final):
        return result
    # As with a child's answer, the parent can then pass its claims on and cannot hide its caveats.
    # Those already name any limit. With no value it is not compared with other answers, from which
    # it may well differ: it tells of its own view alone.
    parent.sub_calls.add_answer(replace(answer, value=None, stop_reason="final"), str(item[0]))
    return answer


def _ending(left_out: Failure | None) -> Final:
    if left_out is None:
        return Final(value=None, text="Done.")
    reason = left_out.limit or left_out.kind
    return Final(value=None, text=left_out.reason, status="partial", stop_reason=reason)
