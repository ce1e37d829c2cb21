"""Where one request came from, and so where its outputs go. Any thread may use it."""

import threading
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ipyrlm.jupyter.cells.cell_view import CellView
    from ipyrlm.jupyter.prompter import Prompter
    from ipyrlm.jupyter.widgets.live import LiveView

_SECONDS_TO_LOAD = 6.0
_SECONDS_TO_SHOW = 2.0


class FrontEnd:
    def __init__(self, kernel: Any, cell_id: str | None) -> None:
        self.is_running = True
        self.isolates_outputs = (cell_id or "").startswith("vscode")
        """Its outputs are out of reach of a widget's script, which must have one of its own."""
        self._kernel = kernel
        self._parent = kernel.get_parent("shell")
        self.takes_input = bool(self._parent.get("content", {}).get("allow_stdin"))
        self._has_a_page = cell_id is not None  # nbclient and terminals name no cell.
        self._view: CellView | None = None
        self._prompter: Prompter | None = None
        self._lock = threading.Lock()

    @property
    def view(self) -> "CellView":
        with self._lock:
            if self._view is None:
                from ipyrlm.jupyter.cells.cell_view import CellView

                self._view = CellView(self._kernel, self._parent)
            return self._view

    @property
    def prompter(self) -> "Prompter":
        with self._lock:
            if self._prompter is None:
                from ipyrlm.jupyter.prompter import Prompter

                self._prompter = Prompter(self._kernel, self)
            return self._prompter

    def connect(self) -> None:
        """Let the page bring views to life."""
        if self._has_a_page:
            from ipyrlm.jupyter.widgets.bridge import connect

            connect(self._kernel).on_new_page = self._welcome_back

    def shows(self, view: "LiveView") -> bool:
        """Whether the view is alive on a page, given a moment for that."""
        if not self._has_a_page:
            return False
        from ipyrlm.jupyter.widgets.bridge import connect

        loaded_at = connect(self._kernel).bridge.opened_at + _SECONDS_TO_LOAD
        expected = max(loaded_at, view.made_at + _SECONDS_TO_SHOW)
        return view.on_a_page.wait(max(expected - time.monotonic(), 0))

    def shows_prompts(self) -> bool:
        """Whether the extension is there to show a prompt, and a reply would be heard."""
        if self.view.origin is None or getattr(self._kernel, "shell_channel_thread", None) is None:
            return False
        self.connect()
        return True

    def finish(self) -> None:
        self.is_running = False
        if self._view is not None:
            self._view.close()

    def _welcome_back(self) -> None:
        """Give a page that was reloaded in mid-run the run so far, and its controls."""
        from ipyrlm.jupyter.widgets.bridge import connect

        if self.is_running:
            connect(self._kernel).reopen()
            self.view.send_recap()
