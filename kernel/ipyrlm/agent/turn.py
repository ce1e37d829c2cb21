"""The `model` and the `repl` that the loop is given: metered, watched by aids, and reported."""

import time
from collections.abc import Callable, Sequence

from ipyrlm.agent.cell_syntax import assigned_names
from ipyrlm.agent.interfaces import Aid, Move, Result, Style
from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.budget.meter import most_input_tokens
from ipyrlm.core.answer import Usage
from ipyrlm.core.cells import DELIBERATE_CHARS, Repl, Variable
from ipyrlm.core.chat import Reply
from ipyrlm.core.events import ROOT, Drafting, StepFinished, StepStarted, StepStatus
from ipyrlm.core.text import clip
from ipyrlm.prompt.transcript import Transcript

CLOSING_TOKENS = 400
_GROWTH_IN_A_TURN = 2_500
"""Tokens that a usual cell, its output and the closing request add to the transcript."""
_SECONDS_BETWEEN_DRAFTS = 0.1
_ERROR_CHARS = 1_500
_ONE_CELL = Usage(tool_calls=1)


class Turns:
    def __init__(
        self,
        task: Task,
        repl: Repl,
        style: Style,
        aids: Sequence[Aid],
        variables: dict[str, Variable],
        postscript: Callable[[], str],
    ) -> None:
        self._postscript = postscript
        self._task = task
        self._repl = repl
        self._style = style
        self._aids = aids
        self._variables = variables
        self.last_output = ""
        self.cells_run = 0
        self._steps_played = task.step

    async def model(self, history: Transcript) -> Reply:
        task = self._task
        task.step = self._steps_played + 1  # A request that is tried again is the same step.
        draft: list[str] = []
        shown = time.monotonic()

        def show_draft(text: str) -> None:
            nonlocal shown
            draft.append(text)
            if text and time.monotonic() - shown > _SECONDS_BETWEEN_DRAFTS:
                shown = time.monotonic()
                move = self._style.read(Reply(text="".join(draft)))
                task.run.emit(
                    Drafting(task=task.id, step=task.step, reason=move.reason, code=move.code)
                )

        reply = await task.complete(
            self._style.shape(task.request(history.messages)),
            show_draft,
            on_attempt=draft.clear,  # A retry writes its reply from the start.
            postscript=self._postscript(),
        )
        history.note_as_sent(reply.postscript)
        task.shared_chars = 0
        self._hold_back_for_closing(history)
        return reply

    async def repl(self, move: Move) -> Result:
        task, emit = self._task, self._task.run.emit
        self._steps_played = task.step
        for aid in self._aids:
            move = await aid.rewrite(move)
        emit(
            StepStarted(
                task=task.id,
                step=task.step,
                reason=move.reason,
                code=move.code,
                replayed=task.replayed,
            )
        )
        result, cells_before = Result(ran=False), self.cells_run
        status: StepStatus = "error"
        try:
            result = await self._play(move)
            status = "error" if result.error else "ok" if result.ran else "not_run"
            for aid in self._aids:
                await aid.after(move, result)
            return result
        finally:
            ran = self.cells_run > cells_before
            emit(
                StepFinished(
                    task=task.id,
                    step=task.step,
                    status=status if ran else "not_run",
                    output=result.output,
                    error=result.error or "",
                    notes=tuple(result.notes),
                    usage=_ONE_CELL if ran else Usage(),
                )
            )

    async def _play(self, move: Move) -> Result:
        for aid in self._aids:
            if objection := await aid.before(move):
                return Result(ran=False, notes=[objection], declined=aid.is_a_gate)
        task = self._task
        await task.account.reserve(Amount.of(_ONE_CELL))
        task.account.settle(Amount.of(_ONE_CELL), _ONE_CELL)
        self.cells_run += 1
        task.history.cells += (move.code,)
        if task.id == ROOT:
            task.run.replays.next_cell()
        cell = await self._repl.run(move.code, task.step)
        self._variables.clear()
        self._variables.update((variable.name, variable) for variable in cell.variables)
        # A REPL runs the model's code, so its word on sizes is not taken.
        result = Result(
            ran=True,
            output=clip(cell.output, DELIBERATE_CHARS),
            handle=cell.handle and cell.handle[:40],
            gist=cell.gist[:400] if task.run.uses("gists") else "",
            ask=cell.ask,
            tasks=cell.tasks,
            skills=cell.skills,
            rejected=cell.rejected,
            error=cell.error and clip(cell.error, _ERROR_CHARS),
            final=None if cell.error else cell.final,
            notes=[move.note] if move.note else [],
            assigned=tuple(filter(None, map(self._variables.get, assigned_names(move.code)))),
        )
        self.last_output = result.output or self.last_output
        return result

    def _hold_back_for_closing(self, history: Transcript) -> None:
        task = self._task
        so_far = most_input_tokens(history.messages, task.counted(history.messages))
        worst = task.voice.meter.at_worst(so_far + _GROWTH_IN_A_TURN, CLOSING_TOKENS)
        task.account.hold_back(Amount.of(worst))
