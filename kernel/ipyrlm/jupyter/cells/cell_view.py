"""The outputs of one of the user's cells, kept up to date from the harness's events."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ipyrlm.core import events
from ipyrlm.core.answer import Answer, Usage
from ipyrlm.core.events import ROOT
from ipyrlm.jupyter.cells import reruns
from ipyrlm.jupyter.cells.cell_format import answer_cell
from ipyrlm.jupyter.cells.steps import Step, step_bundle
from ipyrlm.jupyter.execution.output_tap import OUTPUTS, OnOutput
from ipyrlm.jupyter.magics.question_cell import MAGIC
from ipyrlm.jupyter.render import bundles
from ipyrlm.jupyter.widgets.prompt import Prompt
from ipyrlm.repl.contexts import given

_SECONDS_BETWEEN_UPDATES = 0.1
"""Jupyter's server drops messages above a thousand a second."""
_NOTHING_REPLACED = "No step ran, so the earlier cells of this question are kept."


class CellView:
    """Safe to use from any thread: each message names its parent itself."""

    def __init__(self, kernel: Any, parent: dict[str, Any]) -> None:
        self._kernel = kernel
        self._parent = parent
        self.run = str(parent["header"]["msg_id"])
        self.closed_at = 0.0
        metadata, source = parent.get("metadata") or {}, parent["content"].get("code", "")
        self.origin: dict[str, Any] | None = metadata.get(reruns.ORIGIN)
        """The notebook and the page that asked, if the extension is there to say."""
        self.place = reruns.Place(reruns.notebook_of(metadata), metadata.get("cellId"))
        cell_id = self.place.cell
        question: dict[str, Any] = {"id": cell_id, "source": source, "origin": self.origin}
        self._question = question if cell_id else None
        self._has_earlier_cells = bool(reruns.mark_in(metadata).get("placed"))
        self._prompt: Prompt | None = None
        self._execution_count = kernel.shell.execution_count
        self._own = Step(0)
        """The outputs that stay under the question when the steps become cells."""
        self._answer: dict[str, Any] | None = None
        self._users_own_run = False
        self._lock = threading.RLock()
        self._steps: dict[int, Step] = {}
        self._shown: set[str] = set()
        self._stale: dict[str, Callable[[], bundles.Bundle]] = {}
        self._timer: threading.Timer | None = None
        self._model = ""
        self._usage = Usage()
        self._replayed = 0
        self._wait = ""
        self._started = time.monotonic()

    def show(self, event: events.Event) -> None:
        with self._lock:
            match event:
                case events.RunStarted():
                    self._model = event.model.label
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
                case events.Drafting(task=task) if task == ROOT:
                    self._change(event.step, reason=event.reason, code=event.code)
                case events.StepStarted(task=task) if task == ROOT:
                    fields = {"reason": event.reason, "code": event.code}
                    self._change(event.step, status="running", replayed=event.replayed, **fields)
                case events.StepFinished(task=task) if task == ROOT:
                    self._change(event.step, status=event.status, notes=event.notes)
                    self._flush()

    def awaiting_approval(self, number: int) -> None:
        with self._lock:
            self._change(number, status="waiting")
            self._flush()

    def running(self, number: int, execution_count: int) -> OnOutput:
        def on_output(kind: str, content: dict[str, Any]) -> None:
            with self._lock:
                self._steps[number].add_output(kind, content)
                self._change(number)

        with self._lock:
            reruns.supersede(self)
            self._change(number, status="running", execution_count=execution_count)
        return on_output

    def execution_count_of(self, number: int) -> int | None:
        """None unless that step has run."""
        return self._steps[number].execution_count if number in self._steps else None

    @contextmanager
    def prompting(self, prompt: Prompt) -> Iterator[None]:
        """The extension shows it. It is no output, so clearing those does not remove it."""
        try:
            self._send_prompt(prompt)
            yield
        finally:
            self._send_prompt(None)

    def answer(self, answer: Answer) -> None:
        with self._lock:
            footer = f"{self._summary()} · {time.monotonic() - self._started:.1f} s"
            self.close()
            bundle = bundles.answer_bundle(answer, footer, self.run)
            data = bundle[bundles.ANSWER]
            data.update(question=self._question, cell=answer_cell(data))
            if answer.status == "complete":
                reruns.supersede(self)
            elif self._has_earlier_cells and not any(map(self.execution_count_of, self._steps)):
                data["question"] = None  # It stays an output of the question.
            self._answer = data if data["question"] else None
            self._update("answer", lambda: bundle)
            if self.kept_earlier_cells:
                self.say(_NOTHING_REPLACED)

    @property
    def kept_earlier_cells(self) -> bool:
        """Once there is an answer."""
        return self._question is not None and self._answer is None

    def say(self, text: str) -> None:
        self.publish("display_data", {"data": bundles.notice_bundle(text), "metadata": {}})

    def progress(self, label: str, done: int, total: int) -> None:
        self._update(f"progress {label}", partial(bundles.progress_bundle, label, done, total))

    def close(self) -> None:
        with self._lock:
            for step in self._steps.values():
                if step.status in ("writing", "waiting", "running"):
                    ran = step.execution_count is not None
                    self._change(step.number, status="error" if ran else "not_run")
            self._flush()
            self.closed_at = time.time()

    def recap(self) -> dict[str, Any]:
        """The whole run, for a page that missed some of it."""
        with self._lock:
            steps = [self._step_bundle(step)[bundles.STEP] for step in self._steps.values()]
            return {
                "run": self.run,
                "question": self._question,
                "execution_count": self._execution_count,
                "outputs": self._own.outputs,
                "parts": [*steps, self._answer] if self._answer else steps,
            }

    def send_recap(self) -> None:
        """As an update to an output that does not exist, which only the extension notices."""
        with self._lock:
            if self._question and MAGIC.match(self._question["source"]):
                recap = self.recap() | {"version": bundles.VERSION, "execution_count": None}
                self._send("update_display_data", "recap", {bundles.RECAP: recap})
            if self._prompt is not None:
                self._send_prompt(self._prompt)

    def publish(self, kind: str, content: dict[str, Any]) -> None:
        data = content.get("data", {})
        part = data.get(bundles.STEP) or data.get(bundles.ANSWER) or {}
        if kind in OUTPUTS and self._question and not part.get("question"):
            self._own.add_output(kind, content)
        self._kernel.session.send(self._kernel.iopub_socket, kind, content, parent=self._parent)

    def _summary(self) -> str:
        replayed = f" · {self._replayed:,} replayed for free" if self._replayed else ""
        return f"{self._model} · {self._usage}{replayed}"

    def _status(self) -> bundles.Bundle:
        return bundles.note_bundle(self._wait or self._summary())

    def _show_wait(self, text: str) -> None:
        self._wait = text
        if not MAGIC.match(self._parent["content"].get("code", "")):
            self._update("status", self._status)
            return
        # A page has it in the run panel. This updates no output, and is for the terminal.
        self._shown.add("waiting")
        self._update("waiting", partial(bundles.waiting_bundle, text))

    def _change(self, number: int, **fields: Any) -> None:
        step = self._steps.setdefault(number, Step(number, context=tuple(given.parts)))
        vars(step).update(fields)
        self._update(f"step {number}", partial(self._step_bundle, step))

    def _step_bundle(self, step: Step) -> bundles.Bundle:
        bundle = step_bundle(step, self.run)
        bundle[bundles.STEP]["question"] = self._question
        return bundle

    def _send_prompt(self, prompt: Prompt | None) -> None:
        with self._lock:
            self._prompt = prompt
            html = prompt and bundles.styled(prompt.html(with_stop=True), "prompt")
            data = {"version": bundles.VERSION, "run": self.run, "question": self._question}
            self._flush()
            self._send("update_display_data", "prompt", {bundles.PROMPT: data | {"html": html}})

    def _update(self, name: str, bundle: Callable[[], bundles.Bundle]) -> None:
        """An output appears at once, to keep its place; changes to it are gathered."""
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
