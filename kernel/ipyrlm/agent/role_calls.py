"""Ask another role's model on an agent's behalf: a thinker, a critic or a summariser."""

from msgspec.structs import replace

from ipyrlm.agent.interfaces import AskModel
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import STOPPED, Final
from ipyrlm.core.chat import Message, Reply
from ipyrlm.core.errors import ModelError
from ipyrlm.core.events import ROOT, TaskStarted
from ipyrlm.core.settings import Role
from ipyrlm.core.text import one_line, quoted
from ipyrlm.prompt.section_files import section
from ipyrlm.prompt.transcript import Transcript

_THOUGHT_TOKENS = 500


async def consult(task: Task, role: Role, messages: tuple[Message, ...], tokens: int) -> str:
    """One call, as its own node of the call tree. If the model fails, the reply is empty."""
    helper = task.child(task.account.tally(), task.run.model_for(role))
    task.run.emit(TaskStarted(task=helper.id, kind="query", question=f"The {role}"))
    final = STOPPED
    try:
        request = helper.caller.request(messages)
        request = replace(request, max_output_tokens=min(tokens, request.max_output_tokens))
        final = Final(value=None, text=(await helper.caller.complete(request)).text.strip())
        return final.text
    except ModelError as error:
        final = replace(final, text=str(error), stop_reason="error")
        task.run.notify(f"The {role} failed, and the run goes on without it. {error}")
        return ""
    finally:
        helper.finish(final)


class ThinkFirst:
    """Wraps the loop's model, and puts a thinker's thought into the transcript before it replies.

    `low` thinks once, `medium` before every turn, and `high` also has each thought criticised.
    """

    def __init__(self, task: Task, model: AskModel) -> None:
        self._task = task
        self._model = model
        self._level = task.run.settings.think_first
        self._thought = False

    async def __call__(self, history: Transcript) -> Reply:
        if self._level != "low" or not self._thought:
            self._thought = True
            await self._think(history)
        return await self._model(history)

    async def _think(self, history: Transcript) -> None:
        # Only the last message differs, so a thinker on the same model is served from cache.
        *before, last = history.messages
        asked = (*before, Message("user", f"{last.content}\n\n{section('think')}"))
        if not (thought := await self._ask("thinker", asked)):
            return
        go_on = "Now write the cell."
        if self._level == "high":
            asked += (Message("assistant", thought), Message("user", section("criticise")))
            if critique := await self._ask("critic", asked):
                go_on = f"{quoted(critique, 'critic')}\n{go_on}"
        history.add("assistant", thought)
        history.add("user", go_on)

    async def _ask(self, role: Role, messages: tuple[Message, ...]) -> str:
        said = await consult(self._task, role, messages, _THOUGHT_TOKENS)
        if said and self._task.id == ROOT:
            self._task.run.notify(f"The {role}: {one_line(said, 600)}")
        return said
