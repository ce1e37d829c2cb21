"""The run panel: the call tree as it grows, meters against the limits, and the controls."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ipyrlm.core import events
from ipyrlm.core.call_tree import CallTree, Node
from ipyrlm.core.events import ROOT
from ipyrlm.jupyter.cells.outputs import OnOutput
from ipyrlm.jupyter.render.bundles import RUNNING, VERSION, Bundle, render
from ipyrlm.jupyter.render.number_format import duration, price, short, tokens
from ipyrlm.jupyter.widgets.live import LiveView
from ipyrlm.jupyter.widgets.prompt import Prompt, deliver
from ipyrlm.jupyter.widgets.tree_limits import TreeDrawing

_SECONDS_BETWEEN_DRAWINGS = 0.2
_SECONDS_BETWEEN_OUTPUTS = 1.0
_SHARE_OF_A_CORE = 0.15
"""The most time that drawing may take: a large tree is drawn less often."""
_TEXT_ROWS = 30
_WIDGET = "application/vnd.jupyter.widget-view+json"


@dataclass(frozen=True)
class Controls:
    stop: Callable[[], object]
    steer: Callable[[str], object] | None = None


@dataclass(frozen=True)
class _Meter:
    name: str
    used: str
    limit: str
    fraction: float


class RunPanel(LiveView):
    sheet = "run prompt"

    def __init__(self, tree: CallTree, controls: Controls, folder: Path) -> None:
        super().__init__()
        self.tree = tree
        self.run: events.RunStarted | None = None
        self.note = ""
        self.has_controls = True
        """False where the kernel would not hear them until the run had ended."""
        self._controls = controls
        self.folder = folder
        self._lock = threading.RLock()
        self._opened: dict[str, bool] = {}
        self._changed = False
        self._stopping = False
        self._unread_messages: list[str] = []
        self._prompt: Prompt | None = None
        self._waiting_since: float | None = None
        self._seconds_waited = 0.0
        self._ended = threading.Event()
        self._publish: OnOutput | None = None
        self._run_id = ""
        self._widget: Any = None

    def apply(self, event: events.Event) -> None:
        with self._lock:
            if isinstance(event, events.RunStarted):
                self.run = event
            elif isinstance(event, events.StepFinished) and event.task == ROOT:
                told = "\n".join(event.notes)
                self._unread_messages = [text for text in self._unread_messages if text not in told]
            self.tree.apply(event, self._clock())
            self._changed = True

    def display(self, publish: OnOutput, run_id: str, *, as_widget: bool) -> None:
        self._publish, self._run_id = publish, run_id
        if as_widget:
            from ipyrlm.jupyter.widgets.bridge import Bridge

            self._widget = Bridge(self)
        self._output("display_data")
        threading.Thread(target=self._keep_current, daemon=True).start()

    def freeze(self) -> None:
        """Draw the panel for the last time, as the notebook will save it."""
        with self._lock:
            if self._ended.is_set():
                return
            self._ended.set()
            self.tree.abandon(self._clock())
            widget, self._widget = self._widget, None
            self._output("update_display_data")
            self._publish = None
        if widget is not None:
            self._send = None
            widget.close()
        self.redraw()  # For a page that was reloaded in mid-run, which gets no output updates.

    @contextmanager
    def prompting(self, prompt: Prompt) -> Iterator[None]:
        self._prompt = prompt
        try:
            self.redraw()
            yield
        finally:
            self._prompt, self._changed = None, True

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Stop the panel's clock, as the deadline's is stopped while the user is asked."""
        self._waiting_since, self._changed = time.monotonic(), True
        try:
            yield
        finally:
            with self._lock:
                self._seconds_waited = time.monotonic() - self._clock()
                self._waiting_since, self._changed = None, True

    def act(self, action: str, value: str) -> None:
        running = not self._ended.is_set()
        if action in ("open", "close"):
            self._fold(value, action == "open")
        elif action == "notebook":
            self._open_as_notebook(value)
        elif action == "stop" and running:
            self._stopping = True
            self._controls.stop()
        elif action == "steer" and running and self._controls.steer and value.strip():
            with self._lock:
                self._unread_messages.append(value.strip())
            self._controls.steer(value.strip())
        else:
            deliver(action, value)

    def can_be_live(self) -> bool:
        return self.has_controls or self._ended.is_set()

    def text(self) -> str:
        with self._lock:
            table = self.tree.table(_TEXT_ROWS) if self.tree.nodes else "Starting"
            return "\n".join(filter(None, [table, self.tree.waiting]))

    def html(self, *, live: bool) -> str:
        with self._lock:
            root, ended, now = self.tree.root, self._ended.is_set(), self._clock()
            state = self._state(root)
            return render(
                "run",
                drawing=TreeDrawing(
                    live=live, opened=self._opened, detailed=ended, waiting=state == "waiting"
                ),
                root=root,
                now=now,
                model=_model_and_recording(self.run) if self.run else "",
                state=state,
                waiting_for=self.tree.waiting,
                meters=self._meters(root, now) if root else [],
                controls=self._controls if live and not ended else None,
                lacks_controls=not self.can_be_live(),
                played_by_a_person=bool(self.run and self.run.model.human),
                prompt=self._prompt if live else None,
                messages=self._unread_messages,
                ended=ended,
                note=self.note,
            )

    def _fold(self, key: str, is_open: bool) -> None:
        # A child folds itself when it ends. Pin its ancestors open, since the user is reading it.
        task = key.split()[0]
        while task:
            self._opened[task], task = True, task.rpartition(".")[0]
        self._opened[key] = is_open

    def _clock(self) -> float:
        return (self._waiting_since or time.monotonic()) - self._seconds_waited

    def _state(self, root: Node | None) -> str:
        if self._ended.is_set() or (root and root.answer is not None):
            answer = root.answer if root else None
            stopped = answer is not None and answer.stop_reason == "interrupted"
            return "stopped" if stopped or root is None else root.status
        if self._stopping:
            return "stopping"
        if self._waiting_since:
            return "waiting"
        return "running" if root else "starting"

    def _meters(self, root: Node, now: float) -> list[_Meter]:
        used, limits = root.total, self.run.limits if self.run else {}
        readings: list[tuple[str, str, float | None, Callable[[float], str]]] = [
            ("Cost", "max_cost", used.cost, price),
            ("Tokens", "token_budget", tokens(used), short),
            ("Calls", "max_calls", used.model_calls, short),
            ("Time", "timeout", root.seconds(now), duration),
        ]
        return [
            _Meter(name, show(value), show(limit), min(value / limit, 1) if limit else 0)
            for name, setting, value, show in readings
            if value is not None and (limit := limits.get(setting)) is not None
        ]

    def _keep_current(self) -> None:
        """Events only mark the panel as changed, so no number of them can flood the page."""
        pause, drawn = _SECONDS_BETWEEN_DRAWINGS, time.monotonic()
        while not self._ended.wait(pause):
            began = time.monotonic()
            is_due, live = began - drawn >= _SECONDS_BETWEEN_OUTPUTS, self.on_a_page.is_set()
            # A live view is drawn even with no change, so that its clock runs.
            needs_redraw = live and (self._changed or is_due)
            needs_new_output = not live and not self._widget and self._changed and is_due
            if needs_redraw or needs_new_output:
                self._changed, drawn = False, began
                if live:
                    self.redraw()
                else:
                    self._output("update_display_data")
                pause = max(
                    (time.monotonic() - began) / _SHARE_OF_A_CORE, _SECONDS_BETWEEN_DRAWINGS
                )

    def _output(self, kind: str) -> None:
        with self._lock:
            if self._publish is None:
                return
            data: Bundle = self.bundle()
            if not self._ended.is_set():  # Lets the extension remove the panel if the kernel dies.
                data[RUNNING] = {"version": VERSION, "run": self._run_id}
            if self._widget is not None:
                model = self._widget.model_id
                data[_WIDGET] = {"version_major": 2, "version_minor": 1, "model_id": model}
            content = {"data": data, "metadata": {}, "transient": {"display_id": self.id}}
            self._publish(kind, content)

    def _open_as_notebook(self, task: str) -> None:
        from ipyrlm.jupyter.cells.export import child_notebook, save_child

        with self._lock:
            content = child_notebook(self.tree, task, self.id)
        try:
            name = save_child(content, self.folder, task)
        except OSError:
            self.send(notebook={"name": f"child-{task}.ipynb", "content": content})
        else:
            self.note = f"Saved {task} as {name}, beside this notebook."
            self.send(notebook={"name": name})


def _model_and_recording(run: events.RunStarted) -> str:
    return run.model.label + f" · recorded in {run.recording}" * bool(run.recording)
