"""One `%%rlm` cell: put the question to the harness, and run what it sends until it answers."""

import os
import time
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from queue import Empty
from typing import Any

import msgspec

from ipyrlm.core.answer import Answer, Usage
from ipyrlm.core.cells import CellResult
from ipyrlm.core.errors import RlmError, detail_of
from ipyrlm.core.events import ROOT
from ipyrlm.core.text import one_line
from ipyrlm.jupyter.cells.outputs import INTERRUPTIONS
from ipyrlm.jupyter.execution.interrupts import interruptible
from ipyrlm.jupyter.execution.output_tap import tapped
from ipyrlm.jupyter.interaction import dialogue, reruns
from ipyrlm.jupyter.magics.question_cell import read_question
from ipyrlm.jupyter.notebook import ExecuteReply, Notebook
from ipyrlm.jupyter.widgets.pager import Pager
from ipyrlm.jupyter.widgets.run_panel import Controls, RunPanel
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.repl.effect_functions import lent
from ipyrlm.repl.handles import handles
from ipyrlm.rpc.link import IN_RUN, link
from ipyrlm.rpc.pipe import POLL_SECONDS, Frame, Pipe
from ipyrlm.rpc.protocol import (
    APPROVE,
    APPROVE_THE_REST,
    DECLINE,
    Approve,
    Ask,
    RunCell,
    Steer,
    Stop,
    Verdict,
)

_SECONDS_TO_ACKNOWLEDGE = 0.5
"""How long to wait after a stop. A harness that is loading a model may not answer for a while."""
_STOPPED = {"status": "error", "ename": "KeyboardInterrupt", "evalue": "", "traceback": []}
"""An error reply, so that Run All halts. No traceback is shown: the answer says what happened."""
_VERDICTS: dict[str, Verdict] = {APPROVE: "yes", APPROVE_THE_REST: "all", DECLINE: "no"}


class RlmMagic:
    def __init__(self, notebook: Notebook, request: dict[str, Any]) -> None:
        self._notebook = notebook
        self._shell = notebook.shell
        self._front_end = notebook.front_end
        self._view = notebook.front_end.view
        self._protected: dict[str, Any] = {}
        self._request = request
        self._stopped_at: float | None = None

    async def run(self, code: str, silent: bool) -> ExecuteReply:
        reply = await self._enter_in_history(code, silent)
        reruns.remember(self._view)
        try:
            answer = await self._ask(code)
        except KeyboardInterrupt:
            self._view.close()
            self._view.say("Stopped.")
            return reply | _STOPPED
        except Exception as error:
            return reply | self._fail(error)
        # Halt Run All, or it would run the last run's steps as if they were this run's.
        halts = answer.stop_reason == "interrupted" or self._view.kept_earlier_cells
        return reply | _STOPPED if halts else reply

    async def _enter_in_history(self, code: str, silent: bool) -> ExecuteReply:
        """The question takes an execution count like any cell, before the model's cells do."""
        transformers = self._shell.input_transformers_cleanup
        transformers.insert(0, lambda lines: ["pass\n"])
        try:
            reply: ExecuteReply = await self._notebook.execute_python(code, silent, **self._request)
            return reply
        finally:
            del transformers[0]

    async def _ask(self, code: str) -> Answer:
        cell, workspace = read_question(code), self._notebook.workspace
        pipe = link.pipe  # The harness starts while the cards are made.
        for name in cell.mentions:
            if name not in workspace.namespace:
                self._view.say(f"There is no variable `{name}`, so @{name} is only text.")
        self._protected = workspace.variables_to_protect()
        parts = workspace.context_for(cell.mentions)
        question = workspace.question(cell.text, parts)
        key = self._front_end.cell_key or cell.text
        ask = Ask(question=question, key=key, options=cell.options)
        with workspace.model_working(), link.confining_threads_to_the_run():
            with self._panel(pipe, parts) as panel:
                answer = await self._serve(pipe, ask, panel)
            if cell.keep_as:
                workspace.namespace[cell.keep_as] = answer
        if answer.status == "complete":
            reruns.supersede(self._view)
        self._view.answer(answer)
        return answer

    @contextmanager
    def _panel(self, pipe: Pipe, parts: dict[str, Any]) -> Iterator[RunPanel]:
        notebook = self._notebook

        def stop() -> None:
            if link.is_asking_person:  # Only an interrupt closes the prompt.
                interrupt_main()
            else:
                self._stop(pipe)

        controls = Controls(stop, lambda text: pipe.tell(Steer(text=text)))
        try:
            panel = notebook.panels.begin_question(self._front_end, controls)
            self._view.tree = panel.tree
            yield panel
        finally:
            self._front_end.withdraw_prompt()
            notebook.panels.end_question()
        notebook.cards.count_what_was_seen(parts.values(), panel.tree)

    async def _serve(self, pipe: Pipe, ask: Ask, panel: RunPanel) -> Answer:
        ending: list[Frame] = []

        def on_end(frame: Frame) -> None:
            ending.append(frame)
            link.calls.put(Frame())  # An empty frame, to wake `_serve_one`.

        link.on_choice = partial(dialogue.choose, self._front_end)
        pipe.start_call(ask, on_end)
        try:
            while not (ending or self._has_waited_enough()):
                try:
                    await self._serve_one(pipe)
                except KeyboardInterrupt:
                    self._stop(pipe)
                    link.refuse_what_is_owed()
        finally:
            if not ending:
                link.walk_away(ending)
        if self._stopped_at is not None and (not ending or ending[0].error):
            return _interrupted(ask, panel)
        answer: Answer = ending[0].result(Answer)
        return answer

    async def _serve_one(self, pipe: Pipe) -> None:
        try:
            frame = link.calls.get(timeout=POLL_SECONDS)
        except Empty:
            frame = Frame()
        if frame.call is not None and frame.call in pipe.owed:
            pipe.reply(frame.call, await self._carry_out(pipe, frame.body))
            if self._stopped_at:  # Restart the wait: the harness was held up by the cell.
                self._stopped_at = time.monotonic()
        else:
            link.serve_turn()

    def _stop(self, pipe: Pipe) -> None:
        self._stopped_at = self._stopped_at or time.monotonic()
        pipe.tell(Stop())

    def _has_waited_enough(self) -> bool:
        since = self._stopped_at
        return since is not None and time.monotonic() - since > _SECONDS_TO_ACKNOWLEDGE

    async def _carry_out(self, pipe: Pipe, body: object) -> object:
        order = msgspec.convert(body, RunCell | Approve)
        if isinstance(order, Approve):
            return self._approve(pipe, order)
        return await self._run_cell(pipe, order)

    def _approve(self, pipe: Pipe, order: Approve) -> Verdict:
        self._view.awaiting_approval(order.step)
        if (reply := dialogue.approve(self._front_end, order)) is None:
            return "nobody"
        if reply not in _VERDICTS:  # A refusal, with its reason.
            pipe.tell(Steer(text=reply))
        return _VERDICTS.get(reply, "no")

    async def _run_cell(self, pipe: Pipe, order: RunCell) -> CellResult:
        shell = self._shell
        reruns.supersede(self._view)
        on_output = self._view.running(order.step, shell.execution_count)
        automagic, shell.automagic = shell.automagic, False  # Or `rm -f` would run as a magic.
        shell.ask_exit = lambda: None  # The model's `exit()` must not end the user's kernel.
        shell.kernel.raw_input = partial(dialogue.read, self._front_end)
        os.environ[IN_RUN] = "1"
        try:
            with (
                Cell(order.code, order.output_chars) as cell,
                tapped(shell, cell, on_output),
                interruptible(shell, lambda: pipe.tell(Stop())),
                lent(order.functions, order.folder),
            ):
                reply = await self._notebook.execute_python(
                    order.code, False, allow_stdin=self._request.get("allow_stdin", False)
                )
        finally:
            shell.automagic = automagic
            del shell.ask_exit, shell.kernel.raw_input
            os.environ.pop(IN_RUN, None)
            self._notebook.workspace.back_up_lost(self._protected, order.step, self._view.say)
        outcome, error = shell.last_execution_result, None
        if reply["status"] != "ok":
            error = outcome.error_before_exec or outcome.error_in_exec or RlmError(reply["evalue"])
        if reply.get("ename") in INTERRUPTIONS:
            pipe.tell(Stop())
        result = cell.result(shell.user_ns, error)
        if result.handle is not None:
            pager = Pager.of_handle(handles.find(result.handle), folded=True)
            on_output("display_data", {"data": pager.bundle(), "metadata": {}})
        return result

    def _fail(self, error: Exception) -> dict[str, Any]:
        self._view.close()
        name = type(error).__name__
        if isinstance(error, RlmError):
            lines = [f"{name}: {error}" if str(error) else name]
        else:
            lines = self._shell.InteractiveTB.structured_traceback(
                type(error), error, error.__traceback__
            )
        content = {"ename": name, "evalue": str(error), "traceback": lines}
        self._view.publish("error", content)
        return {"status": "error", **content, "detail": detail_of(error)}


def _interrupted(ask: Ask, panel: RunPanel) -> Answer:
    """Stands in for an answer that the harness did not send in time."""
    root = panel.tree.root
    return Answer(
        task_id=ROOT,
        status="partial",
        stop_reason="interrupted",
        text="Interrupted.",
        unresolved=[one_line(ask.question.text, 300)],
        usage=root.total if root else Usage(),
    )
