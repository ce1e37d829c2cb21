"""However a task ends, it ends in an `Answer`."""

import re

from msgspec.structs import replace

from ipyrlm.agent.task import Task
from ipyrlm.agent.turn import CLOSING_TOKENS, Turns
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Answer, Status
from ipyrlm.core.cells import Final, Question
from ipyrlm.core.errors import LimitReached, RlmError
from ipyrlm.core.events import TaskFinished
from ipyrlm.core.settings import without_how_to_raise
from ipyrlm.core.text import clip, one_line
from ipyrlm.prompt.section_files import section

_OPEN = re.compile(r"^\W*Open:\W*(.+)$", re.MULTILINE)
_CODE = re.compile(r"```|<repl>|<tool_call>|FINAL\(")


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


async def sum_up(task: Task, question: Question, limit: LimitReached, turns: Turns) -> Final:
    """Spend what was held back on asking the model what it has found, and what is still open."""
    found, still_open = last_seen(turns), []
    # A small model would make findings up.
    if turns.cells_run and not task.voice.info.small:
        task.account.hold_back(Amount())
        task.history.end_turn("(Stopped by a limit.)")
        task.history.add("user", section("closing").format(why=without_how_to_raise(str(limit))))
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


def last_seen(turns: Turns) -> str:
    return f"The last output was:\n{clip(turns.last_output, 500)}" if turns.last_output else ""
