"""One question from the kernel: its place in the conversation, its run, and what is kept of it."""

import asyncio

from msgspec.structs import replace

from ipyrlm.agent.aids import Steering
from ipyrlm.agent.conversation import caveats_of
from ipyrlm.agent.corpus import Corpus
from ipyrlm.agent.endings import cut_short, finish
from ipyrlm.agent.planning import plan_then_solve
from ipyrlm.agent.recall import findings_in
from ipyrlm.agent.run import Task
from ipyrlm.agent.solving import solve
from ipyrlm.agent.support import with_support
from ipyrlm.core.answer import Answer
from ipyrlm.core.cells import Final, Persona, Question
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.events import TaskStarted
from ipyrlm.core.protocol import Ask
from ipyrlm.harness.guidance import project_rules, strategies_in_words
from ipyrlm.harness.kernel_repl import KernelRepl
from ipyrlm.harness.memory import ProjectMemory
from ipyrlm.harness.runs import LiveRun
from ipyrlm.harness.settings import project_folder
from ipyrlm.harness.state import State
from ipyrlm.harness.workers import anchors_within
from ipyrlm.prompt.personas import describe_personas, personas
from ipyrlm.store.playbook import Playbook

_NOT_THE_STRATEGYS_DOING = ("interrupted", "plan")


async def answer_question(
    state: State, ask: Ask, live: LiveRun, root: Task, kernel: KernelRepl, steering: list[str]
) -> Answer:
    settings, conversation = root.run.settings, state.conversation
    if settings.plan and root.voice.info.small:
        raise UsageError("A small model cannot write a plan. Name a stronger one with --model.")
    root.corpus = Corpus(
        anchors_within(ask.question.anchors, state.readable),
        anchors_within(ask.question.other_anchors, state.readable),
    )
    question = await _begin(state, ask, live, root)

    async def attempt(asked: Question, persona: Persona | None) -> Final:
        root.persona, aids = persona, [Steering(steering)]
        return await solve(root, kernel, asked, kernel, variables=conversation.variables, aids=aids)

    final = cut_short("blocked", "error", "The run failed.", question.text)
    try:
        solving = (
            plan_then_solve(question, kernel, attempt) if settings.plan else attempt(question, None)
        )
        final = await solving
        if settings.check_support and not root.run.stopped:
            final = await with_support(root, final)
    except RlmError as error:
        final = cut_short("blocked", "error", str(error), question.text)
        raise
    finally:
        await live.wind_up()
        answer = finish(root, final)
    _keep(state, question, answer, live, root)
    return answer


async def _begin(state: State, ask: Ask, live: LiveRun, root: Task) -> Question:
    conversation, run = state.conversation, root.run
    if conversation.restart_for(root.voice.info, ask.key):
        live.say("The model has changed, so this question starts a new conversation.")
    if conversation.starts_with(ask.key):
        conversation.standing = await asyncio.to_thread(_standing, state, ask, live, root)
    memories, guidance = conversation.standing
    question = replace(ask.question, conditions=("root",), memories=memories, guidance=guidance)
    question = conversation.begin(ask.key, question)
    conversation.variables = {variable.name: variable for variable in ask.question.variables}
    history = root.history = conversation.history
    run.emit(
        TaskStarted(
            task=root.id,
            kind="agent",
            question=question.text,
            earlier_cells=history.cells,
            earlier_caveats=history.caveats,
        )
    )
    return question


def _standing(
    state: State, ask: Ask, live: LiveRun, root: Task
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The memories and the guidance, which are fixed for the length of a conversation."""
    run, conversation = root.run, state.conversation
    conversation.strategies = []
    if root.voice.info.small:  # It has no use for them.
        return (), ()
    memories = ProjectMemory(state.folder).offer(root.corpus, live)
    guidance = [describe_personas(personas())]
    if run.uses("agents_md"):
        guidance += project_rules(project_folder(state.folder), root.corpus.citable, live)
    if run.settings.playbook:
        conversation.strategies = Playbook().choose(ask.question.text)
    return memories, (*guidance, *strategies_in_words(conversation.strategies, live))


def _keep(state: State, question: Question, answer: Answer, live: LiveRun, root: Task) -> None:
    root.history.caveats += caveats_of(answer)
    state.last_findings = findings_in(question.text, answer, root.corpus.citable)
    if root.run.settings.remember:
        live.say(ProjectMemory(state.folder).save(state.last_findings))
    used = state.conversation.strategies
    if used and answer.usage.model_calls and answer.stop_reason not in _NOT_THE_STRATEGYS_DOING:
        Playbook().mark(used, helpful=answer.status == "complete")
