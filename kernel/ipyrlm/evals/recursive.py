"""The RLM itself. Its root works in a confined REPL of its own, so no trial sees another's."""

from msgspec.structs import replace

from ipyrlm.agent.assemble import solve
from ipyrlm.agent.interfaces import User
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import Final, Persona
from ipyrlm.evals.prepared_task import Bench

_NO_SUB_CALLS = "llm_query, sub_RLM and label are switched off for this question. Use code."


async def rlm(task: Task, bench: Bench) -> Final:
    return await _solve(task, bench, Persona(name="agent"), "")


async def rlm_flat(task: Task, bench: Bench) -> Final:
    return await _solve(task, bench, Persona(name="agent", functions=()), _NO_SUB_CALLS)


async def _solve(task: Task, bench: Bench, persona: Persona, direction: str) -> Final:
    """A persona's answer is not put to the user's hooks, and a baseline's is not either."""
    task.persona, problem = persona, bench.problem
    async with task.run.workers.open(task, bench.parcels) as (repl, holding):
        asked = replace(holding, text=problem.question, schema=problem.schema, direction=direction)
        return await solve(task, repl, asked, User())
