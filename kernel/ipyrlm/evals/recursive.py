"""The RLM itself. Its root works in a confined REPL of its own, so no trial sees another's."""

from msgspec.structs import replace

from ipyrlm.agent.moves import User
from ipyrlm.agent.run import Task
from ipyrlm.agent.solving import solve
from ipyrlm.core.cells import Final, Persona
from ipyrlm.evals.bench import Bench

_ALONE = Persona(name="agent", functions=())
_NO_SUB_CALLS = "llm_query, sub_RLM and label are switched off for this question. Use code."


async def rlm(task: Task, bench: Bench, direction: str = "") -> Final:
    problem = bench.problem
    async with task.run.workers.open(task, bench.cargo) as (repl, holding):
        question = replace(
            holding, text=problem.question, schema=problem.schema, direction=direction
        )
        return await solve(task, repl, question, User())


async def rlm_flat(task: Task, bench: Bench) -> Final:
    task.persona = _ALONE
    return await rlm(task, bench, _NO_SUB_CALLS)
