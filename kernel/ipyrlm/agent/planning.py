"""`--plan`: the agent, with only reading functions, first writes a plan for the user to approve."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.interfaces import User
from ipyrlm.core.cells import Final, Persona, Question
from ipyrlm.core.text import inert
from ipyrlm.prompt.section_files import section

PLANNER = Persona(name="planner", functions=(), reads_only=True)
_PARTS = ("goal", "context", "sources", "outputs", "steps", "verification", "risks")
_LISTS = ("sources", "steps", "risks")
_SCHEMA = {
    "type": "object",
    "properties": {
        part: {"type": "array", "items": {"type": "string"}}
        if part in _LISTS
        else {"type": "string"}
        for part in _PARTS
    },
    "required": list(_PARTS),
}
_APPROVE, _CANCEL = "Approve", "Cancel"

Solve = Callable[[Question, Persona | None], Awaitable[Final]]


async def plan_then_solve(question: Question, user: User, solve: Solve) -> Final:
    asked = replace(question, schema=_SCHEMA, direction=section("planner"), granted=())
    later = replace(question, user_cells=(), gone=())
    while True:
        final = await solve(asked, PLANNER)
        if final.status != "complete":
            return final
        plan = _in_words(final.value)
        reply = await user.choose(f"{plan}\n\nOr type what to change.", (_APPROVE, _CANCEL))
        if reply == _APPROVE:
            break
        if reply in (None, _CANCEL):
            why = "No one could approve the plan." if reply is None else "The plan was cancelled."
            return replace(
                final, text=plan, status="partial", stop_reason="plan", unresolved=(why,)
            )
        change = f"{section('planner')}\nThe user sends the plan back, and says: {reply}"
        asked = replace(asked, user_cells=(), gone=(), direction=change)
    # The plan is repeated in the direction, because compaction keeps that.
    go = (
        "The user approved the plan, and the planning mode is over. Carry it out, and mark each "
        f'step done by its number, as in task_list({{"1": True}}).\n{inert(plan)}'
    )
    return await solve(replace(later, direction=go, tasks=tuple(final.value["steps"])), None)


def _in_words(plan: dict[str, Any]) -> str:
    lines = []
    for part in _PARTS:
        if part == "steps":
            lines += ["Steps:", *(f"  {n}. {step}" for n, step in enumerate(plan[part], start=1))]
        else:
            text = "; ".join(plan[part]) if part in _LISTS else plan[part]
            lines.append(f"{part.title()}: {text}")
    return "\n".join(lines)
