"""Keep a conversation inside the model's window. Compaction loses the cache, so it is rare."""

from collections.abc import Mapping

from ipyrlm.agent.aids.limits import POSTSCRIPT_CHARS
from ipyrlm.agent.caveats import open_points
from ipyrlm.agent.interfaces import AskModel
from ipyrlm.agent.role_calls import consult
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import Variable
from ipyrlm.core.chat import Message, Reply
from ipyrlm.core.errors import ModelError
from ipyrlm.core.events import ROOT, Compacted
from ipyrlm.core.text import clip, quoted
from ipyrlm.prompt import compaction
from ipyrlm.prompt.compaction import Messages, size
from ipyrlm.prompt.compose import describe_variables
from ipyrlm.prompt.section_files import section
from ipyrlm.prompt.transcript import Transcript

WARN_AT = 0.7
_ENOUGH = 0.6
"""The share of the window that compaction must get under, so that the next one is far off."""
_SUMMARY_TOKENS = 400
_OVERFLOW_RETRIES = 2
_LONGEST_CONVERSATION = 200_000
"""In tokens, unless a window is set. Each turn pays for all of it, and past this often double."""


class Compaction:
    """Wraps the loop's model, and shortens the transcript when it is too long to send."""

    def __init__(self, task: Task, model: AskModel, variables: Mapping[str, Variable]) -> None:
        self._task = task
        self._model = model
        self._variables = variables
        self._tokens = task.model.info.window
        self._limit = "model's window"
        entry = task.run.settings.entry_for(task.model.info.name)
        is_set = task.run.settings.window or (entry and entry.window)
        if self._tokens > _LONGEST_CONVERSATION and not is_set:
            self._tokens = _LONGEST_CONVERSATION
            self._limit = f"default allowance of {self._tokens:,} tokens for a conversation"
        self._warned = task.id != ROOT  # The user can do nothing about a child's window.

    async def __call__(self, history: Transcript) -> Reply:
        used = (size(history.messages) + POSTSCRIPT_CHARS) / self._task.caller.chars_per_token
        if used > self._tokens - self._task.model.max_output_tokens:
            await self._compact(history, f"{self._limit} is nearly full")
        elif used > self._tokens * WARN_AT and not self._warned:
            self._warned = True
            share = f"{used / self._tokens:.0%}"
            self._task.run.notify(f"The {self._limit} is {share} full. `%rlm compact` makes room.")
        for _ in range(_OVERFLOW_RETRIES):
            try:
                return await self._model(history)
            except ModelError as error:
                if error.fault != "overflow":
                    raise
                # The window is smaller than was thought, or the text denser.
                self._tokens = int(size(history.messages) / self._task.caller.chars_per_token)
                self._limit = "model's window"
                if not await self._compact(history, "window overflowed"):
                    raise
        return await self._model(history)

    async def _compact(self, history: Transcript, why: str) -> bool:
        task = self._task
        said = await task.run.hooks.fire("before_compaction", task=task.id)
        if said.objection:
            self._task.run.notify(f"The conversation was not compacted. {said.objection}")
            return False
        room = int(self._tokens * _ENOUGH * task.caller.chars_per_token)
        state = describe_state(history, self._variables, open_points(task.sub_calls))
        how, shorter = without_a_model(history, state, room)
        if size(shorter) > room:
            how = "earlier turns were summarised"
            shorter = compaction.restarted(history, await self._summary(history), state, room)
        if size(shorter) >= size(history.messages):
            return False
        history.restart(shorter)
        if task.id == ROOT:
            journal_compaction(task)
            self._task.run.notify(f"The {why}, so the conversation was compacted: {how}.")
        return True

    async def _summary(self, history: Transcript) -> str:
        task = self._task
        summariser = task.run.model_for("summariser").info
        window = summariser.window
        if summariser == task.model.info:
            window = min(window, self._tokens)
        short = compaction.outline(history, _SUMMARY_TOKENS * 3)
        if summariser.small:  # It would make findings up.
            return short
        record = quoted(compaction.outline(history, min(window * 2, 200_000)), "record")
        prompt = Message("user", f"{record}\n\n{section('summarise')}")
        return await consult(task, "summariser", (prompt,), _SUMMARY_TOKENS) or short


def journal_compaction(root: Task) -> None:
    history = root.history
    if history.messages != history.record:
        root.run.emit(Compacted(task=root.id, messages=history.messages, record=history.record))


def without_a_model(history: Transcript, state: str, room: int) -> tuple[str, Messages]:
    """Shorten a history with no model call, as gently as `room` allows, and say how it was done."""
    shorter = compaction.with_old_outputs_as_handles(history)
    if size(shorter) <= room:
        return "old outputs became handles", shorter
    pruned = compaction.restarted(history, compaction.outline(history), state, 1 << 60)
    return "earlier turns were pruned to a line each", pruned


def describe_state(
    history: Transcript, variables: Mapping[str, Variable], doubts: list[str]
) -> str:
    """The caveats and the live variables. A summary might lose them, so the harness lists them."""
    parts = []
    if caveats := list(dict.fromkeys([*history.caveats, *doubts])):
        listed = "\n".join(clip(caveat, 400) for caveat in caveats)
        parts.append(f"Caveats that still stand:\n{quoted(listed, 'caveats')}")
    if live := describe_variables(variables.values()):
        parts.append(f"Live variables: {live}")
    return "\n\n".join(parts)
