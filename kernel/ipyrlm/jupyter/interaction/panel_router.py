"""Which panel each event belongs to: one for a question, or one for a cell's own `sub_RLM`s."""

import _thread
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ipyrlm.core import events
from ipyrlm.core.call_tree import CallTree
from ipyrlm.core.events import ROOT
from ipyrlm.jupyter.interaction.front_end import FrontEnd
from ipyrlm.jupyter.widgets.run_panel import Controls, RunPanel

_RUNS_KEPT = 10
_OVERLAP = "Calls from several threads overlapped, so the rest of this cell's are not shown."


class PanelRouter:
    def __init__(self, folder: Path) -> None:
        self.recent: deque[RunPanel] = deque(maxlen=_RUNS_KEPT)
        self._folder = folder
        self._lock = threading.RLock()
        self._question: RunPanel | None = None
        self._last_question: RunPanel | None = None
        self._own: _OwnCalls | None = None

    def begin_question(self, front_end: FrontEnd, controls: Controls) -> RunPanel:
        with self._lock:
            before = self._last_question and self._last_question.tree.root
            tree = CallTree(before.calls[-1].request if before and before.calls else ())
            panel = self._question = self._last_question = self._show(front_end, tree, controls)
            if self._own is not None:
                self._own.close()
            self._own = None
            return panel

    def end_question(self) -> None:
        with self._lock:
            panel, self._question = self._question, None
        if panel is not None:
            panel.freeze()

    def end_cell(self) -> None:
        with self._lock:
            if self._own is not None and self._own.end_cell():
                self._own = None

    def apply(self, event: events.Event, front_end: FrontEnd) -> None:
        with self._lock:
            if self._question is not None:
                self._question.apply(event)
                return
            if self._own is None and isinstance(event, events.RunStarted):
                self._own = _OwnCalls(
                    front_end, lambda controls: self._show(front_end, CallTree(), controls)
                )
            if self._own is not None and self._own.apply(event):
                self._own = None

    def _show(self, front_end: FrontEnd, tree: CallTree, controls: Controls) -> RunPanel:
        panel = RunPanel(tree, controls, self._folder)
        self.recent.append(panel)
        front_end.show_panel(panel)
        return panel


class _OwnCalls:
    """The calls that the user's own cell makes, outside any question.

    Each is a run of its own, but they share one panel, which appears when the first agent starts.
    """

    def __init__(self, front_end: FrontEnd, show: Callable[[Controls], RunPanel]) -> None:
        self._front_end = front_end
        self._show = show
        self._panel: RunPanel | None = None
        self._first_events: list[events.Event] = []
        self._running = 0
        self._is_shown = False
        self._overlapped = False
        self._earlier_children = 0

    def apply(self, event: events.Event) -> bool:
        """Returns True once the cell and all of its runs have ended."""
        match event:
            case events.RunStarted():
                self._running += 1
                self._overlapped |= self._running > 1  # Their events cannot be told apart.
                self._first_events, self._is_shown = [event], False
            case events.TaskStarted(task=task) if task == ROOT:
                self._first_events.append(event)
            case events.TaskFinished(task=task) if task == ROOT:
                self._running -= 1
            case events.TaskStarted(kind="agent") if not (self._is_shown or self._overlapped):
                self._open()
        if self._panel is not None and self._overlapped:
            self._panel.note = _OVERLAP
        elif self._panel is not None and self._is_shown:
            self._panel.apply(self._renumbered(event))
        return not self._front_end.is_running and self.end_cell()

    def end_cell(self) -> bool:
        """Close the panel, unless a run goes on in a thread. Returns whether it was closed."""
        if self._running <= 0:
            self.close()
        return self._running <= 0

    def close(self) -> None:
        if self._panel is not None:
            self._panel.freeze()

    def _open(self) -> None:
        self._is_shown = True
        if self._panel is None:
            self._panel = self._show(Controls(self._interrupt))
            for event in self._first_events:
                self._panel.apply(event)
            return
        root = self._panel.tree.nodes[ROOT]
        root.answer, root.ended, self._earlier_children = None, None, len(root.children)
        if self._panel.run is not None:  # Limits hold for each run, not for their sum.
            self._panel.run = replace(self._panel.run, limits={})

    def _renumbered(self, event: events.Event) -> events.Event:
        """Each run numbers its children from 1, so shift them past those of the earlier runs."""
        root, *path = getattr(event, "task", ROOT).split(".")
        if not path:
            return event
        path[0] = str(int(path[0]) + self._earlier_children)
        return replace(event, task=".".join([root, *path]))

    def _interrupt(self) -> None:
        if self._front_end.is_running:
            _thread.interrupt_main()
