"""The state that lasts as long as the kernel, which the magics and the extension share."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import UsageError
from ipyrlm.jupyter.execution.workspace import Workspace
from ipyrlm.jupyter.interaction.front_end import FrontEnd
from ipyrlm.sources.provenance import Result

if TYPE_CHECKING:
    from ipyrlm.core.events import Event
    from ipyrlm.jupyter.interaction.panel_router import PanelRouter
    from ipyrlm.jupyter.widgets.cards import SourceCards
    from ipyrlm.jupyter.widgets.frame_table import FrameTable

ExecuteReply = dict[str, Any]


class Notebook:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.kernel = shell.kernel
        self.workspace = Workspace(shell.user_ns)
        self.execute_python = self.kernel.do_execute
        """ipykernel's own method, from before the extension replaced it."""
        self.front_end = FrontEnd(self.kernel)
        """That of the running cell or, between cells, of the last one."""
        self.results: deque[Result] = deque(maxlen=8)
        """The newest first. A frame that is displayed may have been cut from one of them."""
        self._folder = Path.cwd()
        self._panels: PanelRouter | None = None
        self._view_that_calls: Callable[[Event], None] | None = None
        self._lock = threading.Lock()

    @property
    def panels(self) -> "PanelRouter":
        with self._lock:
            if self._panels is None:
                from ipyrlm.jupyter.interaction.panel_router import PanelRouter

                self._panels = PanelRouter(self._folder)
            return self._panels

    @cached_property
    def cards(self) -> "SourceCards":
        from ipyrlm.jupyter.widgets.cards import SourceCards

        return SourceCards()

    def table(self, frame: Any, *, in_a_step: bool = False) -> "FrameTable":
        from ipyrlm.jupyter.widgets.frame_table import FrameTable
        from ipyrlm.sources.row_lines import RowLines

        sources = list(self.workspace.all_sources().values())
        self.front_end.connect()
        return FrameTable(frame, RowLines(frame, list(self.results), sources), brief=in_a_step)

    @contextmanager
    def between_cells(self, on_event: Callable[["Event"], None]) -> Iterator[None]:
        """Let a view call a model. Its run belongs to no cell, so the events go to the view."""
        if self.front_end.is_running or self._view_that_calls is not None:
            raise UsageError("The kernel is busy. Try again when it has finished.")
        self._view_that_calls = on_event
        try:
            yield
        finally:
            self._view_that_calls = None

    def show_event(self, event: "Event") -> None:
        front_end = self.front_end
        if (on_event := self._view_that_calls) is not None and not front_end.is_running:
            on_event(event)
            return
        self.panels.apply(event, front_end)  # First, because the view draws from the panel's tree.
        front_end.view.show(event)

    def end_cell(self, front_end: FrontEnd) -> None:
        front_end.finish()
        if self._panels is not None:
            self._panels.end_cell()

    def say(self, text: str) -> None:
        self.front_end.view.say(text)

    def progress(self, label: str, done: int, total: int) -> None:
        from ipyrlm.jupyter.widgets.live import THREAD_PREFIX

        # A search in a pager belongs to no cell, so its progress is not shown under one.
        if not threading.current_thread().name.startswith(THREAD_PREFIX):
            self.front_end.view.progress(label, done, total)
