"""Give an agent an answer even when it is cut short: by a limit, a full window or the user."""

import asyncio
import re

from msgspec.structs import replace

from ipyrlm.agent.loop import Agent
from ipyrlm.agent.reasoning import without_reasoning
from ipyrlm.agent.task import Task
from ipyrlm.agent.turn import CLOSING_TOKENS, Turns
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Status
from ipyrlm.core.cells import Final, Question
from ipyrlm.core.errors import Blocked, LimitReached, ModelError, RlmError
from ipyrlm.core.events import ROOT
from ipyrlm.core.settings import without_how_to_raise
from ipyrlm.core.text import clip, one_line
from ipyrlm.prompt.section_files import section
from ipyrlm.prompt.transcript import Transcript

_OPEN = re.compile(r"^\W*Open:\W*(.+)$", re.MULTILINE)
_CODE = re.compile(r"```|<repl>|<tool_call>|FINAL\(")


async def run_to_the_end(task: Task, agent: Agent, question: Question, turns: Turns) -> Final:
    try:
        task.history.question = question.text
        task.history.preamble = agent.style.introduce(question, Transcript())
        try:
            return await agent.solve(question)
        except LimitReached as limit:
            return await _sum_up(task, question, limit, turns)
    except Blocked as blocked:
        return cut_short("blocked", blocked.reason, str(blocked), question.text)
    except ModelError as error:
        if error.fault != "overflow":
            raise
        why = f"{error} Start a new conversation with `%rlm reset`."
        return cut_short("partial", "window", why, question.text, _last_output(turns))
    except asyncio.CancelledError:
        if task.run.stopped is None or task.id != ROOT:
            raise
        return cut_short("partial", *task.run.stopped, question.text, _last_output(turns))
    finally:
        task.account.hold_back(Amount())
        task.history.end_turn("(The run was stopped here.)")


def cut_short(status: Status, reason: str, why: str, question: str, found: str = "") -> Final:
    """An answer that says why the work stopped, and lists the question as still open."""
    return Final(
        value=None,
        text=f"{why}\n\n{found}".strip(),
        status=status,
        stop_reason=reason,
        unresolved=(one_line(question, 300),),
    )


async def _sum_up(task: Task, question: Question, limit: LimitReached, turns: Turns) -> Final:
    """The closing call: spend the held-back budget on asking what was found and what is open."""
    found, still_open = _last_output(turns), []
    # A small model would make findings up.
    if turns.cells_run and not task.model.info.small:
        task.account.hold_back(Amount())
        task.history.end_turn("(Stopped by a limit.)")
        task.history.add("user", section("closing").format(why=without_how_to_raise(str(limit))))
        request = task.caller.request(task.history.messages)
        request = replace(request, max_output_tokens=CLOSING_TOKENS)
        try:
            reply = await task.caller.complete(request, step=task.step)
            said = without_reasoning(reply.text, request.messages).strip()
        except RlmError:
            said = ""
        if said and not _CODE.search(said):
            task.history.add("assistant", said)
            found, still_open = _OPEN.sub("", said).strip(), _OPEN.findall(said)
    final = cut_short("partial", limit.limit, str(limit), question.text, found)
    return replace(final, unresolved=tuple(still_open) or final.unresolved)


def _last_output(turns: Turns) -> str:
    return f"The last output was:\n{clip(turns.last_output, 500)}" if turns.last_output else ""
