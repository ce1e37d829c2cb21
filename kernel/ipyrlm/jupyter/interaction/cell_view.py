"""The outputs of one of the user's cells, kept up to date from the harness's events."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from ipyrlm.core import events
from ipyrlm.core.answer import Answer, Usage
from ipyrlm.core.call_tree import UNFINISHED, CallTree, Step
from ipyrlm.core.events import ROOT
from ipyrlm.jupyter.cells.cell_format import answer_cell
from ipyrlm.jupyter.cells.marks import ORIGIN, mark_in
from ipyrlm.jupyter.cells.outputs import OUTPUT_MESSAGES, OnOutput, OutputCollector, is_interruption
from ipyrlm.jupyter.cells.step_bundle import step_bundle, step_data
from ipyrlm.jupyter.render import bundles
from ipyrlm.jupyter.render.number_format import duration
from ipyrlm.jupyter.render.remarks import refusal
from ipyrlm.jupyter.widgets.prompt import Prompt
from ipyrlm.repl.contexts import given

_SECONDS_BETWEEN_UPDATES = 0.1
"""Jupyter's server drops messages above a thousand a second."""
_NOTHING_REPLACED = "No step ran, so the earlier cells of this question are kept."


class CellView:
    """Any thread may use it, because each message that it sends names its own parent."""

    def __init__(self, kernel: Any, parent: dict[str, Any], *, is_question: bool) -> None:
        self._kernel = kernel
        self._parent = parent
        self._is_question = is_question
        self.run = str(parent["header"]["msg_id"])
        self.closed_at = 0.0
        self.tree = CallTree()
        """The run whose root's steps are shown. A question sets it to its panel's tree."""
        metadata, source = parent.get("metadata") or {}, parent["content"].get("code", "")
        self.origin: dict[str, Any] | None = metadata.get(ORIGIN)
        """The notebook and the page that asked. None without our extension."""
        self.cell_id: str | None = metadata.get("cellId")
        question: dict[str, Any] = {"id": self.cell_id, "source": source, "origin": self.origin}
        self._question = question if self.cell_id else None
        self._has_earlier_cells = bool(mark_in(metadata).get("placed"))
        self._prompt: Prompt | None = None
        self._execution_count = kernel.shell.execution_count
        self._own_outputs = OutputCollector([])
        """The outputs that stay under the question when the steps become cells."""
        self._answer: dict[str, Any] | None = None
        self._users_own_run = False
        self._lock = threading.RLock()
        self._steps: dict[int, Step] = {}
        """The root's steps that have been drawn."""
        self._shown: set[str] = set()
        self._stale: dict[str, Callable[[], bundles.Bundle]] = {}
        """How to redraw each output that has changed since it was last sent."""
        self._timer: threading.Timer | None = None
        self._model = ""
        self._usage = Usage()
        self._replayed = 0
        self._recording = ""
        self._waiting_for = ""

    def show(self, event: events.Event) -> None:
        """Redraw what an event has changed, once the tree has taken it in."""
        with self._lock:
            match event:
                case events.RunStarted():
                    self._model, self._recording = event.model.label, event.recording
                case events.TaskStarted(task=task, kind="user") if task == ROOT:
                    self._users_own_run = True  # A question has the run panel instead.
                    self._update("status", self._status)
                case events.ModelCalled():
                    self._usage += event.usage
                    self._replayed += event.replayed
                    if self._users_own_run:
                        self._update("status", self._status)
                case events.Waiting():
                    self._show_wait(event.text)
                case events.Notice():
                    self.say(event.text)
                case events.Progress():
                    self.progress(event.label, event.done, event.total)
                case events.Drafting() | events.StepStarted() | events.StepFinished():
                    if event.task == ROOT and self.tree.root is not None:
                        self._draw(self._step(event.step))
                        if isinstance(event, events.StepFinished):
                            self._flush()

    def awaiting_approval(self, number: int) -> None:
        with self._lock:
            step = self._step(number)
            step.status = "waiting"
            self._draw(step)
            self._flush()

    def running(self, number: int, execution_count: int) -> OnOutput:
        """Mark a step as running, and return the function that takes its outputs."""
        with self._lock:
            step = self._step(number)
            step.status, step.execution_count = "running", execution_count
            self._draw(step)
        collector = OutputCollector(step.outputs)

        def on_output(kind: str, content: dict[str, Any]) -> None:
            with self._lock:
                step.interrupted |= is_interruption(kind, content)
                if not _is_a_refusal(kind, content):  # The step's remark says so.
                    collector.add(kind, content)
                self._draw(step)

        return on_output

    def execution_count_of(self, number: int) -> int | None:
        """None unless that step has run."""
        return self._steps[number].execution_count if number in self._steps else None

    @contextmanager
    def prompting(self, prompt: Prompt) -> Iterator[None]:
        """The extension shows the prompt. It is not an output, so Clear Outputs leaves it."""
        try:
            self._send_prompt(prompt)
            yield
        finally:
            self._send_prompt(None)

    def answer(self, answer: Answer) -> None:
        with self._lock:
            root = self.tree.root
            took = f" · {duration(root.ended - root.started)}" if root and root.ended else ""
            footer = self._summary() + took
            self.close()
            bundle = bundles.answer_bundle(answer, footer, self.run)
            data = bundle[bundles.ANSWER]
            data.update(question=self._question, cell=answer_cell(data))
            ran_a_step = any(step.execution_count for step in self._steps.values())
            if answer.status != "complete" and self._has_earlier_cells and not ran_a_step:
                data["question"] = None  # So the answer stays an output, and replaces no cells.
            self._answer = data if data["question"] else None
            self._update("answer", lambda: bundle)
            if self.kept_earlier_cells:
                self.say(_NOTHING_REPLACED)

    @property
    def kept_earlier_cells(self) -> bool:
        """Whether the answer left the cells of the question's last run in place."""
        return self._question is not None and self._answer is None

    def say(self, text: str) -> None:
        self.publish("display_data", {"data": bundles.notice_bundle(text), "metadata": {}})

    def progress(self, label: str, done: int, total: int) -> None:
        self._update(f"progress {label}", partial(bundles.progress_bundle, label, done, total))

    def close(self) -> None:
        with self._lock:
            for step in self._steps.values():
                if step.status in UNFINISHED:
                    step.status = "not_run" if step.execution_count is None else "error"
                    self._draw(step)
            self._flush()
            self.closed_at = time.time()
            # A closed view is kept for `recap`, and must not keep the run's requests in memory.
            self.tree = CallTree()
            self._steps = {n: replace(s, calls=[], children=[]) for n, s in self._steps.items()}

    def recap(self) -> dict[str, Any]:
        """The whole run, for a page that missed some of it."""
        with self._lock:
            asked = {"question": self._question}
            steps = [step_data(step, self.run) | asked for step in self._steps.values()]
            return {
                "run": self.run,
                "question": self._question,
                "execution_count": self._execution_count,
                "outputs": self._own_outputs.outputs,
                "parts": [*steps, self._answer] if self._answer else steps,
            }

    def send_recap(self) -> None:
        """Send it as an update to an output that does not exist, so only the extension sees it."""
        with self._lock:
            if self._question and self._is_question:
                recap = self.recap() | {"version": bundles.VERSION, "execution_count": None}
                self._send("update_display_data", "recap", {bundles.RECAP: recap})
            if self._prompt is not None:
                self._send_prompt(self._prompt)

    def publish(self, kind: str, content: dict[str, Any]) -> None:
        if kind != "update_display_data":
            self._flush()  # In a terminal, an update that was overtaken would print out of order.
        data = content.get("data", {})
        part = data.get(bundles.STEP) or data.get(bundles.ANSWER) or {}
        if kind in OUTPUT_MESSAGES and self._question and not part.get("question"):
            self._own_outputs.add(kind, content)
        self._kernel.session.send(self._kernel.iopub_socket, kind, content, parent=self._parent)

    def _summary(self) -> str:
        how = f"from the recording {self._recording}" if self._recording else "for free"
        replayed = f" · {self._replayed:,} replayed {how}" if self._replayed else ""
        return f"{self._model} · {self._usage}{replayed}"

    def _status(self) -> bundles.Bundle:
        return bundles.note_bundle(self._waiting_for or self._summary())

    def _show_wait(self, text: str) -> None:
        self._waiting_for = text
        if not self._is_question:
            self._update("status", self._status)
            return
        # A notebook shows this in the run panel. For `ipyrlm ask`, send it as an update to an
        # output that does not exist, which a notebook ignores.
        self._shown.add("waiting")
        self._update("waiting", partial(bundles.waiting_bundle, text))

    def _step(self, number: int) -> Step:
        if number not in self._steps:
            assert self.tree.root is not None
            step = self._steps[number] = self.tree.root.step(number)
            step.context = tuple(given.parts)
        return self._steps[number]

    def _draw(self, step: Step) -> None:
        self._update(f"step {step.number}", partial(step_bundle, step, self.run, self._question))

    def _send_prompt(self, prompt: Prompt | None) -> None:
        with self._lock:
            self._prompt = prompt
            html = prompt and bundles.styled(prompt.html(with_stop=True), "prompt")
            data = {"version": bundles.VERSION, "run": self.run, "question": self._question}
            self._flush()
            self._send("update_display_data", "prompt", {bundles.PROMPT: data | {"html": html}})

    def _update(self, name: str, bundle: Callable[[], bundles.Bundle]) -> None:
        """A new output is sent at once, to keep its place in the order. Updates are batched."""
        with self._lock:
            if name not in self._shown:
                self._shown.add(name)
                self._send("display_data", name, bundle())
                return
            self._stale[name] = bundle
            if self._timer is None:
                self._timer = threading.Timer(_SECONDS_BETWEEN_UPDATES, self._flush)
                self._timer.daemon = True
                self._timer.start()

    def _flush(self) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            stale, self._stale, self._timer = self._stale, {}, None
            for name, bundle in stale.items():
                self._send("update_display_data", name, bundle())

    def _send(self, kind: str, name: str, bundle: bundles.Bundle) -> None:
        transient = {"display_id": f"{self.run} {name}"}
        self.publish(kind, {"data": bundle, "metadata": {}, "transient": transient})


def _is_a_refusal(kind: str, content: dict[str, Any]) -> bool:
    return kind == "error" and content["ename"] == "Refused" and bool(refusal(content["evalue"]))
