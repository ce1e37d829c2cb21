"""One step of the loop, from top to bottom: `ask_model` gets a reply, and `play` runs its cell."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ipyrlm.agent.cell_syntax import assigned_names
from ipyrlm.agent.interfaces import Aid, Move, StepResult, Style
from ipyrlm.agent.task import ONE_TOOL_CALL, Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.budget.meter import most_input_tokens
from ipyrlm.core.answer import Usage
from ipyrlm.core.cells import EXTRA_FOR_READING, OUTPUT_CHARS, CellResult, Repl, Variable
from ipyrlm.core.chat import Reply
from ipyrlm.core.events import ROOT, Drafting, StepFinished, StepStarted
from ipyrlm.core.text import clip
from ipyrlm.prompt.transcript import Transcript

CLOSING_TOKENS = 400
"""The longest reply to the closing call, in which an agent that hit a limit sums up."""
_GROWTH_IN_A_TURN = 2_500
"""Tokens that a usual cell, a short output and the closing request add to the transcript."""
_SECONDS_BETWEEN_DRAFTS = 0.1
_ERROR_CHARS = 1_500


class Turns:
    """The `model` and the `repl` that the loop is given."""

    def __init__(
        self,
        task: Task,
        repl: Repl,
        style: Style,
        aids: Sequence[Aid],
        variables: dict[str, Variable],
        postscript: Callable[[], str],
    ) -> None:
        self.last_output = ""
        self.cells_run = 0
        self._task = task
        self._repl = repl
        self._style = style
        self._aids = aids
        self._variables = variables
        self._postscript = postscript
        self._steps_played = task.step

    async def ask_model(self, history: Transcript) -> Reply:
        task = self._task
        task.step = self._steps_played + 1  # A request that is tried again is the same step.
        request = self._style.adapt(task.caller.request(history.messages))
        draft = _Draft(task, self._style)
        reply = await task.caller.complete(
            request,
            draft.add,
            on_attempt=draft.clear,
            step=task.step,
            postscript=self._postscript(),
        )
        history.note_as_sent(reply.postscript)
        task.caller.shared_chars = 0  # Siblings share a prefix only in their first requests.
        self._hold_back_for_closing(history)
        return reply

    async def play(self, move: Move) -> StepResult:
        self._steps_played = self._task.step
        for aid in self._aids:
            move = await aid.rewrite(move)
        self._emit_started(move)
        result = StepResult()
        try:
            for aid in self._aids:
                if objection := await aid.before(move):
                    result.notes, result.declined = [objection], aid.is_a_gate
                    break
            else:
                await self._run_cell(move, result)
            for aid in self._aids:
                await aid.after(move, result)
            return result
        finally:
            self._emit_finished(result)

    async def _run_cell(self, move: Move, result: StepResult) -> None:
        task = self._task
        await task.charge_tool_call()
        self.cells_run += 1
        task.history.cells += (move.code,)
        if task.id == ROOT:
            task.run.replays.next_cell()

        result.status = "error"  # This stands if the run is stopped while the cell runs.
        cell = result.cell = self._clipped(await self._repl.run(move.code, task.step))
        if not cell.error:
            result.status, result.final = "ok", cell.final
        if move.note:
            result.notes.append(move.note)

        variables = self._variables
        variables.clear()
        variables.update((variable.name, variable) for variable in cell.variables)
        result.assigned = tuple(variables[n] for n in assigned_names(move.code) if n in variables)
        self.last_output = cell.output or self.last_output

    def _clipped(self, cell: CellResult) -> CellResult:
        """The REPL runs the model's code, so it is not trusted to keep its report short."""
        return replace(
            cell,
            output=clip(cell.output, self._task.output_chars + EXTRA_FOR_READING),
            handle=cell.handle and cell.handle[:40],
            gist=cell.gist[:400] if self._task.run.uses("gists") else "",
            error=cell.error and clip(cell.error, _ERROR_CHARS),
        )

    def _emit_started(self, move: Move) -> None:
        task = self._task
        task.run.emit(
            StepStarted(
                task=task.id,
                step=task.step,
                reason=move.reason,
                code=move.code,
                replayed=task.caller.last_was_replayed,
            )
        )

    def _emit_finished(self, result: StepResult) -> None:
        task = self._task
        task.run.emit(
            StepFinished(
                task=task.id,
                step=task.step,
                status=result.status,
                output=result.cell.output,
                error=result.cell.error or "",
                notes=tuple(result.notes),
                usage=ONE_TOOL_CALL if result.ran else Usage(),
            )
        )

    def _hold_back_for_closing(self, history: Transcript) -> None:
        """Keep enough of the budget for the closing call."""
        task = self._task
        so_far = most_input_tokens(history.messages, task.caller.counted(history.messages))
        growth = _GROWTH_IN_A_TURN + task.output_chars - OUTPUT_CHARS
        cap = task.model.output_cap(CLOSING_TOKENS, task.run.settings.thinking)
        worst = task.model.meter.at_worst(so_far + growth, cap)
        task.account.hold_back(Amount.of(worst))


class _Draft:
    """Shows a reply while it streams in."""

    def __init__(self, task: Task, style: Style) -> None:
        self._task = task
        self._style = style
        self._pieces: list[str] = []
        self._shown_at = time.monotonic()

    def add(self, text: str) -> None:
        self._pieces.append(text)
        if text and time.monotonic() - self._shown_at > _SECONDS_BETWEEN_DRAFTS:
            self._shown_at = time.monotonic()
            task, move = self._task, self._style.read(Reply(text="".join(self._pieces)))
            task.run.emit(
                Drafting(task=task.id, step=task.step, reason=move.reason, code=move.code)
            )

    def clear(self) -> None:
        """A retry writes its reply from the start."""
        self._pieces.clear()
