"""The outputs of one of the user's cells, kept up to date from the harness's events."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ipyrlm.core import events
from ipyrlm.core.answer import Answer, Usage
from ipyrlm.core.events import ROOT
from ipyrlm.jupyter import bundles
from ipyrlm.jupyter.steps import Step, step_bundle
from ipyrlm.jupyter.tap import OnOutput

_SECONDS_BETWEEN_UPDATES = 0.1
"""Jupyter's server drops messages above a thousand a second."""


class CellView:
    """Safe to use from any thread: each message names its parent itself."""

    def __init__(self, kernel: Any, parent: dict[str, Any]) -> None:
        self._kernel = kernel
        self._parent = parent
        self._run = str(parent["header"]["msg_id"])
        self._lock = threading.RLock()
        self._steps: dict[int, Step] = {}
        self._shown: set[str] = set()
        self._stale: dict[str, Callable[[], bundles.Bundle]] = {}
        self._timer: threading.Timer | None = None
        self._model = ""
        self._usage = Usage()
        self._replayed = 0
        self._started = time.monotonic()

    def show(self, event: events.Event) -> None:
        with self._lock:
            match event:
                case events.RunStarted():
                    self._model = event.model.label
                    self._update("status", self._status)
                case events.ModelCalled():
                    self._usage += event.usage
                    self._replayed += event.replayed
                    self._update("status", self._status)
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
            self._change(number, status="running", execution_count=execution_count)
        return on_output

    def answer(self, answer: Answer) -> None:
        with self._lock:
            footer = f"{self._summary()} · {time.monotonic() - self._started:.1f} s"
            self._update("status", lambda: {"text/plain": ""})
            self.close()
            self._update("answer", partial(bundles.answer_bundle, answer, footer, self._run))

    def say(self, text: str) -> None:
        self.publish("display_data", {"data": bundles.notice_bundle(text), "metadata": {}})

    def progress(self, label: str, done: int, total: int) -> None:
        self._update(f"progress {label}", partial(bundles.progress_bundle, label, done, total))

    def close(self) -> None:
        with self._lock:
            for step in self._steps.values():
                if step.status == "writing":
                    self._change(step.number, status="not_run")
            self._flush()

    def publish(self, kind: str, content: dict[str, Any]) -> None:
        self._kernel.session.send(self._kernel.iopub_socket, kind, content, parent=self._parent)

    def _summary(self) -> str:
        replayed = f" · {self._replayed:,} replayed for free" if self._replayed else ""
        return f"{self._model} · {self._usage}{replayed}"

    def _status(self) -> bundles.Bundle:
        return bundles.note_bundle(self._summary())

    def _change(self, number: int, **fields: Any) -> None:
        step = self._steps.setdefault(number, Step(number))
        vars(step).update(fields)
        self._update(f"step {number}", partial(step_bundle, step, self._run))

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
        transient = {"display_id": f"{self._run} {name}"}
        self.publish(kind, {"data": bundle, "metadata": {}, "transient": transient})
