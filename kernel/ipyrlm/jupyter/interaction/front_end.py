"""The front end that sent one request: where its outputs go, and how its user can be asked."""

import threading
import time
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ipyrlm.jupyter.interaction.cell_view import CellView
    from ipyrlm.jupyter.widgets.prompt import Prompt
    from ipyrlm.jupyter.widgets.run_panel import RunPanel

_SECONDS_TO_LOAD = 6.0
"""For a page to load the script that makes views live."""
_SECONDS_TO_SHOW = 2.0
"""For that script to find a new view."""


class FrontEnd:
    """One is made for each request. Any thread may use it."""

    def __init__(self, kernel: Any, *, is_question: bool = False) -> None:
        self.is_running = True
        self.panel: RunPanel | None = None
        self._kernel = kernel
        self._parent = kernel.get_parent("shell")
        self.takes_input = bool(self._parent.get("content", {}).get("allow_stdin"))
        self._input = kernel.raw_input  # Kept, because it is replaced while a model's cell runs.
        metadata = self._parent.get("metadata") or {}
        self._cell_id: str | None = metadata.get("cellId")
        self.cell_key: str | None = self._cell_id or (metadata.get("colab") or {}).get("cell_id")
        """The same each time that this cell is run, however it has been edited."""
        self.has_a_page = self._cell_id is not None
        """Whether views can be live. Colab, Notebook 6, nbclient and terminals send no `cellId`."""
        self._is_question = is_question
        self._view: CellView | None = None
        self._view_lock = threading.Lock()
        self._prompt: Prompt | None = None
        self._one_prompt_at_a_time = threading.Lock()

    @property
    def view(self) -> "CellView":
        with self._view_lock:
            if self._view is None:
                from ipyrlm.jupyter.interaction.cell_view import CellView

                self._view = CellView(self._kernel, self._parent, is_question=self._is_question)
            return self._view

    def connect(self) -> None:
        """Send the page the script that makes views live."""
        if self.has_a_page:
            from ipyrlm.jupyter.widgets.bridge import connect

            connect(self._kernel).on_new_page = self._catch_up_new_page

    def show_panel(self, panel: "RunPanel") -> None:
        self.connect()
        self.panel = panel
        panel.has_controls = self._hears_buttons()
        # VS Code keeps outputs out of the script's reach, so there the panel is itself a widget.
        as_widget = panel.has_controls and (self._cell_id or "").startswith("vscode")
        panel.display(self.view.publish, self.view.run, as_widget=as_widget)

    def ask(self, prompt: "Prompt", as_text: str) -> str:
        """Show the prompt and wait for a reply. With no controls, `input(as_text)` stands in."""
        with self._one_prompt_at_a_time, self.panel.waiting() if self.panel else nullcontext():
            if (place := self.place_for_prompts()) is None:
                return str(self._input(as_text))
            self._prompt = prompt
            with place.prompting(prompt):
                return prompt.wait()

    def place_for_prompts(self) -> "CellView | RunPanel | None":
        """Under the waiting step if our extension is there, or else in the panel if it is live."""
        if not (self.takes_input and self._hears_buttons()):
            return None
        if self.view.origin is not None:
            self.connect()
            return self.view
        return self.panel if self.panel is not None and self._becomes_live(self.panel) else None

    def withdraw_prompt(self) -> None:
        """Release a thread that the run left behind, and that may still be waiting for a reply."""
        if prompt := self._prompt:
            prompt.stop()

    def finish(self) -> None:
        self.is_running = False
        if self._view is not None:
            self._view.close()

    def _hears_buttons(self) -> bool:
        """Whether a button that is pressed while the cell runs would be heard before it ends."""
        if not self.has_a_page:
            return False
        from ipyrlm.jupyter.widgets.bridge import connect

        return connect(self._kernel).answers_while_busy

    def _becomes_live(self, panel: "RunPanel") -> bool:
        """Wait briefly for a page to report that it shows the panel."""
        from ipyrlm.jupyter.widgets.bridge import connect

        loaded_at = connect(self._kernel).bridge.opened_at + _SECONDS_TO_LOAD
        expected = max(loaded_at, panel.made_at + _SECONDS_TO_SHOW)
        return panel.on_a_page.wait(max(expected - time.monotonic(), 0))

    def _catch_up_new_page(self) -> None:
        """Give a page that was reloaded in mid-run the run so far, and its controls."""
        from ipyrlm.jupyter.widgets.bridge import connect

        if self.is_running:
            connect(self._kernel).reopen()
            self.view.send_recap()
