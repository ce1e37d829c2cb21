"""Put an agent together for one task: the loop, its style and its aids."""

from collections.abc import Iterator, Sequence
from functools import partial

from ipyrlm.agent.aids.approval import Approval
from ipyrlm.agent.aids.corrections import (
    CheckedReferences,
    CommonMistakes,
    FitsSchema,
    NeedsCode,
    RealAnswer,
)
from ipyrlm.agent.aids.limits import Limits, reach_in_words
from ipyrlm.agent.aids.reminders import AskUser, Reminders, TaskList
from ipyrlm.agent.aids.repeats import ErrorAdvice, Repeats
from ipyrlm.agent.aids.sub_call_checks import (
    Disagreements,
    EarlierEstimates,
    FailedCalls,
    OpenPoints,
)
from ipyrlm.agent.aids.user_hooks import AnswerHooks, CellHooks
from ipyrlm.agent.caveats import with_caveats
from ipyrlm.agent.endings import run_to_the_end
from ipyrlm.agent.history.window import Compaction
from ipyrlm.agent.interfaces import Aid, AskModel, Style, User
from ipyrlm.agent.loop import Agent
from ipyrlm.agent.role_calls import ThinkFirst
from ipyrlm.agent.styles.python import PythonStyle
from ipyrlm.agent.task import Task
from ipyrlm.agent.turn import Turns
from ipyrlm.core.cells import Final, Question, Repl, Variable
from ipyrlm.core.events import ROOT


async def solve(
    task: Task,
    repl: Repl,
    question: Question,
    user: User,
    *,
    variables: dict[str, Variable] | None = None,
    extra_aids: Sequence[Aid] = (),
    answer_hooks: AnswerHooks | None = None,
    question_first: bool = False,
) -> Final:
    """Answer a question. A limit or a stop gives a partial answer; a model that fails raises.

    `variables` describes what the REPL holds, and is updated after each cell. `question_first`
    puts the question before the data in the prompt.
    """
    run = task.run
    if variables is None:
        variables = {variable.name: variable for variable in question.variables}
    max_turns = run.settings.max_turns
    if task.persona and task.persona.max_turns:
        max_turns = min(max_turns, task.persona.max_turns)

    style = _style(task, question, variables, question_first)
    gates = _approval_gates(task, repl, question, variables, user)
    reach = reach_in_words(
        is_root=task.id == ROOT,
        confined=repl.confined,
        needs_approval=bool(gates),
        has_output=bool(question.output_folder),
    )
    limits = Limits(task, max_turns, reach)
    task.address_checks = [gate.check_address for gate in gates]
    aids = list(_aids(task, question, user, style, limits, gates, extra_aids, answer_hooks))
    turns = Turns(task, repl, style, aids, variables, limits.postscript)

    ask_model: AskModel = turns.ask_model
    if run.uses("compaction"):
        ask_model = Compaction(task, ask_model, variables)
    if run.settings.think_first != "off" and not task.model.info.small:
        ask_model = ThinkFirst(task, ask_model)  # Outermost, so that its thoughts are measured.

    agent = Agent(ask_model, turns.play, style, task.history, max_turns)
    return with_caveats(await run_to_the_end(task, agent, question, turns), task.sub_calls)


def _aids(
    task: Task,
    question: Question,
    user: User,
    style: Style,
    limits: Limits,
    gates: Sequence[Aid],
    extra_aids: Sequence[Aid],
    answer_hooks: AnswerHooks | None,
) -> Iterator[Aid]:
    """The aids, in the order in which they are called both before a cell and after it.

    Before, the first objection stops the cell and later aids are not asked. After, all are called,
    but an answer that one withdraws is gone for the rest. Their notes reach the model in this
    order too, so to change it is to change requests, which then no longer replay.
    """
    uses = task.run.uses
    advised = not task.model.info.small  # A small model gets simpler feedback from its style.

    # It reopens an answer that the model itself gave up on, before others can mark one partial.
    yield limits
    # The `before` of every later aid may assume that there is a cell.
    yield NeedsCode()
    # If the user's hook objects, that is the objection that the model hears.
    yield CellHooks(task)
    yield CommonMistakes(question.cards)
    # A small model's style writes the answer, which must exist before it is checked.
    yield from style.aids()
    yield RealAnswer() if question.schema is None else FitsSchema(question.schema)
    if advised and uses("repeats"):
        yield Repeats(task, user)
    if advised and uses("reminders"):
        yield Reminders(task, question)
    # The last to object, so that the user is asked only about a cell that would then run.
    yield from gates

    # The rest act only after the cell.
    if advised and uses("advice"):
        yield ErrorAdvice()
    if uses("tasks"):
        yield TaskList(question.tasks)
    yield AskUser(user)
    # It completes the record of this step's failures, from which OpenPoints takes valid names.
    yield FailedCalls(task)
    yield EarlierEstimates(task)
    yield Disagreements(task.sub_calls)
    yield OpenPoints(task)
    yield from extra_aids
    # It reads files and objects only once, so it waits for an answer that otherwise stands.
    yield CheckedReferences(task)
    # The user's hooks see only an answer that has passed every check, with its claims checked.
    if answer_hooks is not None:
        yield answer_hooks


def _style(
    task: Task, question: Question, variables: dict[str, Variable], question_first: bool
) -> Style:
    if not task.model.info.small:
        return PythonStyle(variables, question_first=question_first)
    from ipyrlm.agent.styles.small.plain_style import PlainStyle
    from ipyrlm.agent.styles.small.style import PlanStyle

    return PlanStyle(task, question, variables) if question.cards else PlainStyle(question)


def _approval_gates(
    task: Task, repl: Repl, question: Question, variables: dict[str, Variable], user: User
) -> list[Approval]:
    is_root = task.id == ROOT
    level = task.run.settings.approve if is_root else "reads"
    users_names = variables.keys() - question.model_made if is_root else set()
    gate = partial(Approval, variables, users_names=users_names, context=list(question.cards))
    gates: list[Approval] = []
    # Whatever the level, these are held to the allow-list, with no one to ask for an exception.
    if (task.persona and task.persona.reads_only) or (not is_root and not repl.confined):
        gates.append(gate(User()))
    if level == "manual":
        gates.append(gate(user, every_cell=True))
    elif level == "reads" and not repl.confined and not gates:
        gates.append(gate(user))
    return gates
