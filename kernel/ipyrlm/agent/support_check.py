"""`--check-support`: a second call judges whether each claim's cited lines really support it."""

import asyncio
from typing import get_args

from msgspec.structs import replace

from ipyrlm.agent.evidence.checker import Checker
from ipyrlm.agent.recursion.plain_calls import answer_queries
from ipyrlm.agent.task import Task
from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import Final
from ipyrlm.core.evidence import Claim, Evidence, Support, is_only_a_number
from ipyrlm.core.text import clip, quoted
from ipyrlm.prompt.section_files import section
from ipyrlm.rpc.protocol import Query

_SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"enum": list(get_args(Support))}},
    "required": ["verdict"],
    "additionalProperties": False,
}


async def with_support(task: Task, final: Final) -> Final:
    claims = list(final.claims)
    cited = [n for n, claim in enumerate(claims) if any(e.reference_ok for e in claim.evidence)]
    cited = [n for n in cited if not is_only_a_number(claims[n])]
    if not cited:
        return final
    checker, room = Checker(task.corpus), min(task.run.model_for("critic").info.window, 20_000)
    prompts = await asyncio.to_thread(lambda: [_prompt(checker, claims[n], room) for n in cited])
    unresolved, status = list(final.unresolved), final.status
    replies = await answer_queries(task, Query(prompts=prompts, schema=_SCHEMA), "critic")
    for number, reply in zip(cited, replies, strict=True):
        statement = claims[number].statement
        if isinstance(reply, Failure):
            unresolved.append(f"Support was not checked for: {statement} ({reply.reason})")
            continue
        claims[number] = replace(claims[number], support=reply["verdict"])
        if claims[number].support == "contradicted":
            unresolved.append(f"A second call found that the cited lines contradict: {statement}")
            status = "partial" if status == "complete" else status
    reason = final.stop_reason if status == final.status else "contradicted"
    return replace(
        final, claims=tuple(claims), unresolved=tuple(unresolved), status=status, stop_reason=reason
    )


def _prompt(checker: Checker, claim: Claim, room: int) -> str:
    def shown(evidence: Evidence) -> str:
        return f"{evidence!r}\n{clip(checker.text(evidence), room // len(claim.references))}"

    lines = "\n\n".join(shown(e) for e in claim.references if e.reference_ok)
    return "\n\n".join(
        [quoted(lines, "cited lines"), section("support"), quoted(claim.statement, "claim")]
    )
