"""One question from the kernel: its place in the conversation, its run, and what is kept of it."""

import asyncio

from msgspec.structs import replace

from ipyrlm.agent.aids.corrections import Steering
from ipyrlm.agent.aids.user_hooks import AnswerHooks, Skills
from ipyrlm.agent.assemble import solve
from ipyrlm.agent.endings import cut_short
from ipyrlm.agent.evidence.recall import findings_in
from ipyrlm.agent.history.conversation import caveats_of
from ipyrlm.agent.history.window import journal_compaction
from ipyrlm.agent.planning import plan_then_solve
from ipyrlm.agent.support_check import with_support
from ipyrlm.agent.task import Task
from ipyrlm.core.answer import Answer
from ipyrlm.core.cells import Final, Persona, Question
from ipyrlm.core.effects import functions_of
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.events import TaskStarted
from ipyrlm.harness.cell_calls import anchors_within
from ipyrlm.harness.guidance import choose_guidance, mcp_in_words
from ipyrlm.harness.kernel_repl import KernelRepl
from ipyrlm.harness.project_memory import ProjectMemory
from ipyrlm.harness.runs import LiveRun
from ipyrlm.harness.state import State
from ipyrlm.rpc.protocol import Ask
from ipyrlm.sandbox import output_folder
from ipyrlm.store.playbook import Playbook

_NOT_SCORED = ("interrupted", "plan")
"""Stop reasons that say nothing about whether the playbook's strategies helped."""


async def answer_question(
    state: State, ask: Ask, live: LiveRun, root: Task, kernel: KernelRepl, steering: list[str]
) -> Answer:
    if not root.run.uses("conversation"):
        await state.new_conversation(live.say)
    settings, conversation = root.run.settings, state.conversation
    if root.model.info.small and (settings.plan or settings.allow):
        what = "write a plan" if settings.plan else "use --allow"
        cure = "Use --profile capable" if settings.profile else "Name a stronger one with --model"
        raise UsageError(f"A small model cannot {what}. {cure}.")
    root.corpus = replace(
        root.corpus,
        anchors=anchors_within(ask.question.anchors, state.readable),
        others=anchors_within(ask.question.other_anchors, state.readable),
    )
    question = await _begin(state, ask, live, root)
    answer_hooks = AnswerHooks(root)

    async def attempt(asked: Question, persona: Persona | None) -> Final:
        root.persona, kernel.functions = persona, functions_of(asked.granted)
        if conversation.skills:
            kernel.functions += ("load_skill",)
        return await solve(
            root,
            repl=kernel,
            question=asked,
            user=kernel,
            variables=conversation.variables,
            extra_aids=[Steering(steering), Skills(conversation.skills, asked)],
            answer_hooks=answer_hooks if persona is None else None,  # A plan is not the answer.
        )

    final = cut_short("blocked", "error", "The run failed.", question.text)
    # The history is still empty at a later question if a hook blocked the earlier ones.
    first = len(conversation) == 1 or not root.history.messages
    try:
        if objection := await _objection(root, question, first=first):
            final = cut_short("blocked", "hook", objection, question.text)
        elif settings.plan:
            final = await plan_then_solve(question, kernel, attempt)
        else:
            final = await attempt(question, None)
        if settings.check_support and not root.run.stopped:
            final = await with_support(root, final)
    except RlmError as error:
        final = cut_short("blocked", "error", str(error), question.text)
        raise
    finally:
        await live.wind_up()
        await _tell_the_hooks(root, final, answer_hooks)
        answer = root.finish(final)
    _keep(state, question, answer, live, root)
    return answer


async def _objection(root: Task, question: Question, *, first: bool) -> str | None:
    hooks, root.history.question = root.run.hooks, question.text
    if first and (objection := (await hooks.fire("conversation_start")).objection):
        return objection
    return (await hooks.fire("question", question=question.text)).objection


async def _tell_the_hooks(root: Task, final: Final, answer_hooks: AnswerHooks) -> None:
    """Report an ending that they have not seen, such as a limit. It is too late to object."""
    if not answer_hooks.accepted and final.stop_reason != "interrupted":
        if final.status == "blocked":
            await root.run.hooks.fire("failure", task=root.id, error=final.text)
        await answer_hooks.fire(final)


async def _begin(state: State, ask: Ask, live: LiveRun, root: Task) -> Question:
    conversation, run = state.conversation, root.run
    if conversation.restart_for(root.model.info, ask.key):
        live.say("The model has changed, so this question starts a new conversation.")
    if conversation.starts_with(ask.key):
        await asyncio.to_thread(
            choose_guidance, conversation, ask.question.text, root, state.folder, live
        )
    question = replace(
        ask.question,
        conditions=("root",),
        memories=conversation.memories,
        guidance=(*conversation.guidance, *mcp_in_words(run.settings)),
        granted=run.settings.allow,
        output_folder=str(output_folder() or ""),
    )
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
    journal_compaction(root)
    return question


def _keep(state: State, question: Question, answer: Answer, live: LiveRun, root: Task) -> None:
    if answer.stop_reason != "hook":  # The model never hears of a question that was blocked.
        root.history.caveats += caveats_of(answer)
    state.last_findings = findings_in(question.text, answer, root.corpus.citable)
    if root.run.settings.remember:
        live.say(ProjectMemory(state.folder).save(state.last_findings))
    used = state.conversation.strategies
    if used and answer.usage.model_calls and answer.stop_reason not in _NOT_SCORED:
        Playbook().mark(used, helpful=answer.status == "complete")
