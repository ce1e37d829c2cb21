"""Turn a running ipykernel into an RLM kernel. It stays light: the rest loads at first use."""

import builtins
import os
import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipyrlm.core.answer import Answer
from ipyrlm.core.effects import GRANTED_FUNCTIONS, functions_of
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.source import Source
from ipyrlm.jupyter.cells import reruns
from ipyrlm.jupyter.execution.tracebacks import shorten_interrupts
from ipyrlm.jupyter.execution.workspace import Workspace
from ipyrlm.jupyter.front_end import FrontEnd
from ipyrlm.jupyter.magics import context_binding
from ipyrlm.jupyter.magics.key_history import forget_typed_keys, without_typed_keys
from ipyrlm.jupyter.magics.question_cell import MAGIC
from ipyrlm.repl import functions, uses
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.rpc.link import link
from ipyrlm.rpc.protocol import PlayModel

if TYPE_CHECKING:
    from ipyrlm.core.events import Event
    from ipyrlm.jupyter.cells.cell_view import CellView
    from ipyrlm.jupyter.widgets.panel_router import Runs
    from ipyrlm.jupyter.widgets.source_views import SourceViews

ExecuteReply = dict[str, Any]
_CARDS_FOR_A_CELL = 5


def attach(shell: Any) -> None:
    if not hasattr(shell, "kernel"):
        raise UsageError("ipyrlm needs a Jupyter kernel. In a terminal, use `ipyrlm ask`.")
    if not hasattr(shell, "_ipyrlm"):
        shell._ipyrlm = Notebook(shell)


class Notebook:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.kernel = shell.kernel
        self.workspace = Workspace(shell.user_ns)
        self.execute_python = self.kernel.do_execute
        self.front_end = FrontEnd(self.kernel, _cell_now_running(self.kernel))
        """Of the cell that is running or, between cells, of the last."""
        self._complete_python = self.kernel.do_complete
        self._folder = Path.cwd()
        self._runs: Runs | None = None
        self._lock = threading.Lock()
        self._just_opened: list[Source] = []
        self._named_before: set[int] = set()

        self.kernel.do_execute, self.kernel.do_complete = self.do_execute, self.do_complete
        functions.provide(getattr(builtins, "contexts", {}))
        functions.on_open += [self.workspace.opened, self._note_opened]
        link.on_event, link.on_turn, link.reporter = self._on_event, self._play_model, self
        uses.names_a_server.append(_names_a_language_server)
        shell.register_magic_function(self._line_magic, "line", "rlm")
        shell.register_magic_function(self._cell_magic, "cell", "rlm")
        shell.events.register("post_run_cell", self._show_new_cards)
        shell.events.register("post_run_cell", self._explain_a_missing_effect)
        shell.events.register("post_run_cell", self._forget_typed_keys)
        shorten_interrupts(shell)
        formatter = shell.display_formatter.mimebundle_formatter
        formatter.for_type(Source, self._source_bundle)
        formatter.for_type(Answer, _answer_bundle)

    @property
    def view(self) -> "CellView":
        """Where the events of the cell that is now running are shown."""
        return self.front_end.view

    @property
    def runs(self) -> "Runs":
        with self._lock:
            if self._runs is None:
                from ipyrlm.jupyter.widgets.panel_router import Runs

                self._runs = Runs(self._folder)
            return self._runs

    @cached_property
    def source_views(self) -> "SourceViews":
        from ipyrlm.jupyter.widgets.source_views import SourceViews

        return SourceViews()

    async def do_execute(self, code: str, silent: bool, **request: Any) -> ExecuteReply:
        if (reply := await reruns.intercept(self, code, silent, request)) is not None:
            return reply
        front_end = FrontEnd(self.kernel, request.get("cell_id"))
        if code.strip():  # Front ends send empty cells of their own, which show nothing.
            self.front_end = front_end
            link.next_cell()
        if "rlm_open(" in code:
            link.expect_a_question()
        try:
            if MAGIC.match(code):
                from ipyrlm.jupyter.magics.rlm_magic import Asking

                return await Asking(self, request).run(code, silent)
            if not silent and code.strip() and not code.lstrip().startswith("%rlm"):
                self.workspace.user_ran(without_typed_keys(code))
                mark = reruns.mark_in(request.get("cell_meta") or {})
                context_binding.bind_before(self.workspace, code, mark, self.say)
            executed: ExecuteReply = await self.execute_python(code, silent, **request)
            return executed
        finally:
            front_end.finish()
            if self._runs is not None:
                self._runs.end_cell()

    def do_complete(self, code: str, cursor_pos: int | None) -> Any:
        from ipyrlm.jupyter.magics.completion import complete

        before = code[:cursor_pos]
        if (found := complete(before, self)) is None:
            return self._complete_python(code, cursor_pos)
        word, matches = found
        span = {"cursor_start": len(before) - len(word), "cursor_end": len(before)}
        return {"status": "ok", "matches": matches, "metadata": {}, **span}

    def say(self, text: str) -> None:
        self.view.say(text)

    def progress(self, label: str, done: int, total: int) -> None:
        from ipyrlm.jupyter.widgets.live import THREADS

        if not threading.current_thread().name.startswith(THREADS):  # A pager is no cell's work.
            self.view.progress(label, done, total)

    def _on_event(self, event: "Event") -> None:
        front_end = self.front_end
        self.runs.apply(event, front_end)
        front_end.view.show(event)

    def _play_model(self, turn: PlayModel) -> str | None:
        from ipyrlm.jupyter.magics.human_model import play_model

        return play_model(self.front_end, turn)

    def _line_magic(self, line: str) -> None:
        """Show the state of the RLM, or run a command: `%rlm help` lists them."""
        from ipyrlm.jupyter.magics.line_magic import run_command

        run_command(self, line)

    def _cell_magic(self, line: str, cell: str) -> None:
        """Ask a question about the open sources, or those named with @: `%rlm help` has more."""
        raise UsageError("%%rlm must be the first line of a cell. From code, call sub_RLM.")

    def _note_opened(self, source: Source) -> None:
        if not self._just_opened:
            self._named_before = set(map(id, self.workspace.all_sources().values()))
        self._just_opened.append(source)

    def _show_new_cards(self, result: Any) -> None:
        opened, self._just_opened = self._just_opened, []
        if Cell.current is not None or not opened:
            return
        named = {id(source): source for source in self.workspace.all_sources().values()}
        new = [source for key, source in named.items() if key not in self._named_before]
        # After `errors = rlm_open(path).grep("ERROR")` the user has the view, and not the log.
        kept_only_views = new and not any(id(source) in named for source in opened)
        for source in (new if kept_only_views else opened)[:_CARDS_FOR_A_CELL]:
            if source is not getattr(result, "result", None):
                try:
                    self.source_views.show_card(source)
                except RlmError as error:
                    self.say(str(error))

    def _forget_typed_keys(self, result: Any) -> None:
        if result is not None:
            forget_typed_keys(self.shell, result.info.raw_cell)

    def _explain_a_missing_effect(self, result: Any) -> None:
        error, effects = getattr(result, "error_in_exec", None), functions_of(GRANTED_FUNCTIONS)
        if Cell.current is None and isinstance(error, NameError) and error.name in effects:
            self.say(
                f"Only the model has `{error.name}`, while a question with --allow runs. "
                "To repeat what a step did, ask the question again."
            )

    def _source_bundle(self, source: Source) -> dict[str, Any]:
        if Cell.current is not None:  # Only the text of the model's outputs is shown.
            return {"text/plain": repr(source)}
        return self.source_views.bundle(source, self.front_end)


def _answer_bundle(answer: Answer) -> dict[str, Any]:
    from ipyrlm.jupyter.render.bundles import answer_html

    rich = {} if Cell.current else {"text/html": answer_html(answer, str(answer.usage))}
    return {"text/plain": repr(answer), **rich}


def _names_a_language_server() -> bool:
    from ipyrlm.harness.settings_layers import resolve

    return bool(resolve(Path.cwd(), os.environ).settings.language_servers)


def _cell_now_running(kernel: Any) -> str | None:
    """Under `%load_ext`, the extension is attached in the middle of a cell."""
    cell_id: str | None = (kernel.get_parent("shell").get("metadata") or {}).get("cellId")
    return cell_id
