"""Turn a running ipykernel into an RLM kernel. It stays light: the rest loads at first use."""

import builtins
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Source
from ipyrlm.jupyter.question import MAGIC
from ipyrlm.jupyter.workspace import Workspace
from ipyrlm.repl import functions
from ipyrlm.repl.cell import Cell
from ipyrlm.repl.link import link

if TYPE_CHECKING:
    from ipyrlm.core.events import Event
    from ipyrlm.jupyter.view import CellView

ExecuteReply = dict[str, Any]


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
        self._view: CellView | None = None
        self._just_opened: list[Source] = []

        self.kernel.do_execute = self.do_execute
        functions.provide(getattr(builtins, "contexts", {}))
        functions.on_open += [self.workspace.opened, self._just_opened.append]
        link.on_event, link.reporter = self._on_event, self
        shell.register_magic_function(self._line_magic, "line", "rlm")
        shell.register_magic_function(self._cell_magic, "cell", "rlm")
        shell.events.register("post_run_cell", self._show_new_cards)
        shell.display_formatter.mimebundle_formatter.for_type(Source, _source_bundle)

    @property
    def view(self) -> "CellView":
        """Where the events of the cell that is now running are shown."""
        if self._view is None:
            from ipyrlm.jupyter.view import CellView

            self._view = CellView(self.kernel, self.kernel.get_parent("shell"))
        return self._view

    async def do_execute(self, code: str, silent: bool, **request: Any) -> ExecuteReply:
        try:
            if MAGIC.match(code):
                from ipyrlm.jupyter.asking import Asking

                return await Asking(self, request).run(code, silent)
            if not silent and code.strip() and not code.lstrip().startswith("%rlm"):
                self.workspace.user_ran(code)
            reply: ExecuteReply = await self.execute_python(code, silent, **request)
            return reply
        finally:
            view, self._view = self._view, None
            if view is not None:
                view.close()

    def say(self, text: str) -> None:
        self.view.say(text)

    def progress(self, label: str, done: int, total: int) -> None:
        self.view.progress(label, done, total)

    def _on_event(self, event: "Event") -> None:
        self.view.show(event)

    def _line_magic(self, line: str) -> None:
        """Show the state of the RLM, or run a command: `%rlm help` lists them."""
        from ipyrlm.jupyter.commands import run_command

        run_command(self, line)

    def _cell_magic(self, line: str, cell: str) -> None:
        """Ask a question about the open sources, or those named with @: `%rlm help` has more."""
        raise UsageError("%%rlm must be the first line of a cell. From code, call sub_RLM.")

    def _show_new_cards(self, result: Any) -> None:
        from IPython.display import display

        for source in self._just_opened[:5]:
            if Cell.current is None and source is not getattr(result, "result", None):
                display(source)
        self._just_opened.clear()


def _source_bundle(source: Source) -> dict[str, Any]:
    from ipyrlm.jupyter.bundles import source_bundle

    return source_bundle(source)
