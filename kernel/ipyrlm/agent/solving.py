"""Put an agent together for one task, and turn however it ends into an `Answer`."""

import asyncio
import re
from collections.abc import Sequence

from msgspec.structs import replace

from ipyrlm.agent.aids import FitsSchema, Habits, NeedsCode, RealAnswer
from ipyrlm.agent.approval import Approval, AskUser
from ipyrlm.agent.delegation import Disagreements, with_caveats
from ipyrlm.agent.evidence import CheckedReferences
from ipyrlm.agent.loop import Agent
from ipyrlm.agent.moves import Aid
from ipyrlm.agent.run import Task
from ipyrlm.agent.styles import choose_style
from ipyrlm.agent.turns import CLOSING_TOKENS, Turns
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Answer, Status
from ipyrlm.core.cells import Final, Question, Repl, Variable
from ipyrlm.core.errors import Blocked, LimitReached, ModelError, RlmError
from ipyrlm.core.events import ROOT, TaskFinished
from ipyrlm.core.text import clip, one_line
from ipyrlm.prompt.compose import section

_OPEN = re.compile(r"^\W*Open:\W*(.+)$", re.MULTILINE)
_CODE = re.compile(r"```|<repl>|<tool_call>|FINAL\(")


async def solve(
    task: Task,
    repl: Repl,
    question: Question,
    ask_user: AskUser,
    *,
    live: Sequence[Variable] | None = None,
    aids: Sequence[Aid] = (),
    question_first: bool = False,
) -> Final:
    """Run the loop. A limit or a stop gives a partial answer; a model that fails raises.

    `live` is what the REPL holds now, where that differs from what the question lists.
    """
    variables = {variable.name: variable for variable in live or question.variables}
    style = choose_style(task, question, variables, question_first)
    all_aids = [
        NeedsCode(),
        Habits(question.cards),
        *style.aids(),
        *_approval(task, repl, variables, ask_user),
        RealAnswer() if question.schema is None else FitsSchema(question.schema),
        Disagreements(task.reports),
        *aids,
        CheckedReferences(task),
    ]
    turns = Turns(task, repl, style, all_aids, variables)
    agent = Agent(turns.model, turns.repl, style, task.history, task.run.settings.max_turns)
    task.history.question = question.text
    return with_caveats(await _to_an_end(task, agent, question, turns), task.reports)


async def _to_an_end(task: Task, agent: Agent, question: Question, turns: Turns) -> Final:
    try:
        try:
            return await agent.solve(question)
        except LimitReached as limit:
            return await _close(task, question, limit, turns)
    except Blocked as blocked:
        return cut_short("blocked", blocked.reason, str(blocked), question.text)
    except ModelError as error:
        if error.fault != "overflow":
            raise
        why = f"{error} Start a new conversation with `%rlm reset`."
        return cut_short("partial", "window", why, question.text, _last_seen(turns))
    except asyncio.CancelledError:
        if task.run.stopped is None or task.id != ROOT:
            raise
        return cut_short("partial", *task.run.stopped, question.text, _last_seen(turns))
    finally:
        task.account.hold_back(Amount())
        task.history.end_turn("(The run was stopped here.)")


def cut_short(status: Status, reason: str, why: str, question: str, found: str = "") -> Final:
    return Final(
        value=None,
        text=f"{why}\n\n{found}".strip(),
        status=status,
        stop_reason=reason,
        unresolved=(one_line(question, 300),),
    )


def finish(task: Task, final: Final) -> Answer:
    answer = Answer(
        task_id=task.id,
        status=final.status,
        stop_reason=final.stop_reason,
        value=final.value,
        text=final.text,
        corpus_revision=task.corpus.revision,
        unresolved=list(final.unresolved),
        claims=list(final.claims),
        usage=task.account.usage,
    )
    task.run.emit(TaskFinished(task=task.id, answer=answer))
    return answer


def _approval(task: Task, repl: Repl, variables: dict[str, Variable], ask: AskUser) -> list[Aid]:
    level = task.run.settings.approve
    if task.id != ROOT:
        # Whatever the level, a child without confinement is held to the allow-list.
        return [] if repl.confined else [Approval(variables, ask)]
    if level == "manual":
        return [Approval(variables, ask, every_cell=True)]
    return [] if level == "auto" or repl.confined else [Approval(variables, ask)]


async def _close(task: Task, question: Question, limit: LimitReached, turns: Turns) -> Final:
    """Spend what was held back on asking the model what it has found, and what is still open."""
    found, still_open = _last_seen(turns), []
    # A small model would make findings up.
    if turns.cells_run and not task.run.model.small:
        task.account.hold_back(Amount())
        task.history.end_turn("(Stopped by a limit.)")
        task.history.add("user", section("closing").format(why=limit))
        request = replace(task.request(task.history.messages), max_output_tokens=CLOSING_TOKENS)
        try:
            said = (await task.complete(request)).text.strip()
        except RlmError:
            said = ""
        if said and not _CODE.search(said):
            task.history.add("assistant", said)
            found, still_open = _OPEN.sub("", said).strip(), _OPEN.findall(said)
    final = cut_short("partial", limit.limit, str(limit), question.text, found)
    return replace(final, unresolved=tuple(still_open) or final.unresolved)


def _last_seen(turns: Turns) -> str:
    return f"The last output was:\n{clip(turns.last_output, 500)}" if turns.last_output else ""
