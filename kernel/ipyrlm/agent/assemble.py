"""Put an agent together for one task: the loop, and all that plugs into it."""

import asyncio
from collections.abc import Iterator, Sequence

from ipyrlm.agent.aids.approval import Approval
from ipyrlm.agent.aids.corrections import FitsSchema, Habits, NeedsCode, RealAnswer
from ipyrlm.agent.aids.limits import Limits
from ipyrlm.agent.aids.reminders import Questions, Reminders, TaskList
from ipyrlm.agent.aids.repeats import ErrorAdvice, Repeats
from ipyrlm.agent.aids.user_hooks import AnswerHooks, CellHooks
from ipyrlm.agent.endings import cut_short, last_seen, sum_up
from ipyrlm.agent.evidence.references import CheckedReferences
from ipyrlm.agent.history.window import ModelTurn, Window
from ipyrlm.agent.interfaces import Aid, User
from ipyrlm.agent.loop import Agent
from ipyrlm.agent.recursion.caveats import Settling, with_caveats
from ipyrlm.agent.recursion.child_reports import Disagreements
from ipyrlm.agent.recursion.failed_calls import FailedCalls
from ipyrlm.agent.role_calls import Thinking
from ipyrlm.agent.styles.choice import choose_style
from ipyrlm.agent.task import Task
from ipyrlm.agent.turn import Turns
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.cells import Final, Question, Repl, Variable
from ipyrlm.core.errors import Blocked, LimitReached, ModelError
from ipyrlm.core.events import ROOT
from ipyrlm.prompt.transcript import Transcript


async def solve(
    task: Task,
    repl: Repl,
    question: Question,
    user: User,
    *,
    variables: dict[str, Variable] | None = None,
    aids: Sequence[Aid] = (),
    question_first: bool = False,
) -> Final:
    """Run the loop. A limit or a stop gives a partial answer; a model that fails raises.

    `variables` is what the REPL really holds, and is kept up to date.
    """
    run = task.run
    if variables is None:
        variables = {variable.name: variable for variable in question.variables}
    style = choose_style(task, question, variables, question_first)
    max_turns = run.settings.max_turns
    max_turns = min(max_turns, (task.persona and task.persona.max_turns) or max_turns)
    limits = Limits(task, max_turns)
    gates = _approval(task, repl, question, variables, user)
    task.address_checks = [gate.check_address for gate in gates]
    all_aids = [
        limits,
        NeedsCode(),
        CellHooks(task),
        Habits(question.cards),
        *style.aids(),
        RealAnswer() if question.schema is None else FitsSchema(question.schema),
        *_on_course(task, question, user, gates),
        Questions(user),
        FailedCalls(task),
        Disagreements(task.reports),
        Settling(task),
        *aids,
        CheckedReferences(task),
        *([AnswerHooks(task)] if task.id == ROOT and task.persona is None else []),
    ]
    turns = Turns(task, repl, style, all_aids, variables, limits.postscript)
    model: ModelTurn = turns.model
    if run.uses("compaction"):
        model = Window(task, model, variables)
    if run.settings.think_first != "off" and not task.voice.info.small:
        model = Thinking(task, model)
    agent = Agent(model, turns.repl, style, task.history, max_turns)
    return with_caveats(await _to_an_end(task, agent, question, turns), task)


def _on_course(task: Task, question: Question, user: User, gates: Sequence[Aid]) -> Iterator[Aid]:
    # A small model's style has feedback of its own, in terms that it can use.
    advised = not task.voice.info.small
    if advised and task.run.uses("repeats"):
        yield Repeats(task, user)
    if advised and task.run.uses("reminders"):
        yield Reminders(task, question)
    yield from gates
    if advised and task.run.uses("advice"):
        yield ErrorAdvice()
    if task.run.uses("tasks"):
        yield TaskList(question.tasks)


def _approval(
    task: Task, repl: Repl, question: Question, variables: dict[str, Variable], user: User
) -> list[Approval]:
    level = task.run.settings.approve if task.id == ROOT else "reads"
    users = variables.keys() - question.model_made if task.id == ROOT else set()
    gates: list[Approval] = []
    # Whatever the level, a child without confinement is held to the allow-list.
    if (task.persona and task.persona.reads_only) or (task.id != ROOT and not repl.confined):
        gates.append(Approval(variables, User(), users))
    if level == "manual":
        gates.append(Approval(variables, user, users, every_cell=True))
    elif level == "reads" and not repl.confined and not gates:
        gates.append(Approval(variables, user, users))
    return gates


async def _to_an_end(task: Task, agent: Agent, question: Question, turns: Turns) -> Final:
    try:
        task.history.question = question.text
        task.history.preamble = agent.style.introduce(question, Transcript())
        try:
            return await agent.solve(question)
        except LimitReached as limit:
            return await sum_up(task, question, limit, turns)
    except Blocked as blocked:
        return cut_short("blocked", blocked.reason, str(blocked), question.text)
    except ModelError as error:
        if error.fault != "overflow":
            raise
        why = f"{error} Start a new conversation with `%rlm reset`."
        return cut_short("partial", "window", why, question.text, last_seen(turns))
    except asyncio.CancelledError:
        if task.run.stopped is None or task.id != ROOT:
            raise
        return cut_short("partial", *task.run.stopped, question.text, last_seen(turns))
    finally:
        task.account.hold_back(Amount())
        task.history.end_turn("(The run was stopped here.)")
