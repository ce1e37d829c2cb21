"""Turn a running ipykernel into an RLM kernel. Most of what it needs is imported at first use."""

import builtins
import re
import sys
from typing import Any

from ipyrlm.core.answer import Answer
from ipyrlm.core.effects import GRANTED_FUNCTIONS, functions_of
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.source import Source
from ipyrlm.jupyter.cells.marks import mark_in
from ipyrlm.jupyter.execution.interrupts import shorten_interrupt_tracebacks
from ipyrlm.jupyter.interaction import reruns
from ipyrlm.jupyter.interaction.front_end import FrontEnd
from ipyrlm.jupyter.magics.key_history import forget_typed_keys, without_typed_keys
from ipyrlm.jupyter.magics.question_cell import MAGIC
from ipyrlm.jupyter.notebook import ExecuteReply, Notebook
from ipyrlm.repl import functions
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.rpc.link import link
from ipyrlm.rpc.protocol import PlayModel
from ipyrlm.sources import provenance, time_chart

_MOST_CARDS_PER_CELL = 5
_POSITIONAL = ("store_history", "user_expressions", "allow_stdin")
_USES_PYPLOT = re.compile(r"\b(plt|pyplot|savefig)\b")


def attach(shell: Any) -> None:
    if not hasattr(shell, "kernel"):
        raise UsageError("ipyrlm needs a Jupyter kernel. In a terminal, use `ipyrlm ask`.")
    if not hasattr(shell, "_ipyrlm"):
        _refuse_outdated_imports()
        shell._ipyrlm = Extension(shell)


def _refuse_outdated_imports() -> None:
    """Installing from a cell may upgrade a library that the kernel has already imported."""
    for name in sorted({"duckdb", "polars"} & sys.modules.keys()):
        from importlib.metadata import distributions

        imported = sys.modules[name].__version__
        installed = next((found.version for found in distributions(name=name)), imported)
        if imported.split(".")[:2] != installed.split(".")[:2]:
            raise UsageError(
                f"This kernel imported {name} {imported} before {installed} was installed. "
                "Restart it (in Colab: Runtime › Restart session), and load ipyrlm again."
            )


class Extension:
    """Every hook into ipykernel and IPython."""

    def __init__(self, shell: Any) -> None:
        notebook = self._notebook = Notebook(shell)
        kernel = shell.kernel
        self._complete_python = kernel.do_complete
        self._code_in_cell = ""
        self._has_drawn_a_timeline = False
        self._just_opened: list[Source] = []
        self._named_before: set[int] = set()

        kernel.do_execute, kernel.do_complete = self.do_execute, self.do_complete
        functions.provide(getattr(builtins, "contexts", {}))
        functions.on_open += [notebook.workspace.opened, self._note_opened]
        link.on_event, link.on_turn, link.reporter = notebook.show_event, self._play_model, notebook
        shell.register_magic_function(self._line_magic, "line", "rlm")
        shell.register_magic_function(self._cell_magic, "cell", "rlm")
        provenance.listeners.append(notebook.results.appendleft)
        time_chart.drawers.append(self._draw_timeline)
        shell.events.register("pre_run_cell", self._note_code)
        shell.events.register("post_run_cell", self._show_new_cards)
        shell.events.register("post_run_cell", self._explain_a_missing_effect)
        shell.events.register("post_run_cell", self._forget_typed_keys)
        shorten_interrupt_tracebacks(shell)
        formatter = shell.display_formatter.mimebundle_formatter
        formatter.for_type(Source, self._source_bundle)
        formatter.for_type(Answer, _answer_bundle)
        formatter.for_type_by_name("ipyrlm.sources.meaning.estimate", "Counts", self._counts_bundle)
        formatter.for_type_by_name("polars.dataframe.frame", "DataFrame", self._frame_bundle)
        # A repository's diff shows itself as a patch.
        formatter.for_type_by_name("ipyrlm.sources.repos.printed_results", "Changes", lambda _: {})

    async def do_execute(
        self, code: str, silent: bool, *positional: Any, **named: Any
    ) -> ExecuteReply:
        notebook = self._notebook
        # Early versions of ipykernel 6 pass these by position, and do not pass the metadata.
        request = dict(zip(_POSITIONAL, positional, strict=False)) | named
        metadata = notebook.kernel.get_parent("shell").get("metadata") or {}
        if (reply := reruns.intercept(notebook.shell, code, silent, metadata)) is not None:
            return reply
        is_question = bool(MAGIC.match(code))
        front_end = FrontEnd(notebook.kernel, is_question=is_question)
        if code.strip():  # Front ends send empty cells of their own, which show nothing.
            notebook.front_end = front_end
            link.next_cell()
        if "rlm_open(" in code:
            link.expect_a_question()
        try:
            if is_question:
                from ipyrlm.jupyter.magics.rlm_magic import RlmMagic

                return await RlmMagic(notebook, request).run(code, silent)
            if not silent and code.strip() and not code.lstrip().startswith("%rlm"):
                notebook.workspace.user_ran(without_typed_keys(code))
                notebook.workspace.bind_context_before(code, mark_in(metadata), notebook.say)
            executed: ExecuteReply = await notebook.execute_python(code, silent, **request)
            return executed
        finally:
            notebook.end_cell(front_end)

    def do_complete(self, code: str, cursor_pos: int | None) -> Any:
        from ipyrlm.jupyter.magics.completion import complete

        before = code[:cursor_pos]
        if (found := complete(before, self._notebook)) is None:
            return self._complete_python(code, cursor_pos)
        word, matches = found
        span = {"cursor_start": len(before) - len(word), "cursor_end": len(before)}
        return {"status": "ok", "matches": matches, "metadata": {}, **span}

    def _play_model(self, turn: PlayModel) -> str | None:
        from ipyrlm.jupyter.interaction.human_model import play_model

        return play_model(self._notebook.front_end, turn)

    def _line_magic(self, line: str) -> None:
        """Show the state of the RLM, or run a command: `%rlm help` lists them."""
        from ipyrlm.jupyter.magics.line_magic import run_command

        run_command(self._notebook, line)

    def _cell_magic(self, line: str, cell: str) -> None:
        """Ask a question about the open sources, or those named with @: `%rlm help` has more."""
        raise UsageError("%%rlm must be the first line of a cell. From code, call sub_RLM.")

    def _note_code(self, info: Any) -> None:
        self._code_in_cell = info.raw_cell or ""
        self._has_drawn_a_timeline = False

    def _draw_timeline(self, chart: time_chart.TimeChart, log: Any) -> bool:
        from ipyrlm.jupyter.widgets.pager import title_of

        notebook = self._notebook
        if _USES_PYPLOT.search(self._code_in_cell):  # It may go on to change or save the figure.
            return False
        if Cell.current is not None or not notebook.front_end.has_a_page:
            from ipyrlm.sources.logs.analysis.timeline_plot import plot

            plot(chart, title_of(log), in_any_theme=True)
        else:
            from ipyrlm.jupyter.widgets.timeline import Timeline

            notebook.front_end.connect()
            timeline = Timeline(chart, log, self._code_in_cell, notebook.workspace.all_sources)
            notebook.shell.display_pub.publish(timeline.bundle())
            self._has_drawn_a_timeline = True
        return True

    def _note_opened(self, source: Source) -> None:
        if not self._just_opened:
            self._named_before = set(map(id, self._notebook.workspace.all_sources().values()))
        self._just_opened.append(source)

    def _show_new_cards(self, result: Any) -> None:
        """After a cell of the user's, show a card for each source that it opened."""
        opened, self._just_opened = self._just_opened, []
        if Cell.current is not None or not opened:
            return
        named = {id(source): source for source in self._notebook.workspace.all_sources().values()}
        new = [source for key, source in named.items() if key not in self._named_before]
        # After `errors = rlm_open(path).grep("ERROR")` the user has the view, and not the log.
        kept_only_views = new and not any(id(source) in named for source in opened)
        for source in (new if kept_only_views else opened)[:_MOST_CARDS_PER_CELL]:
            if source is not getattr(result, "result", None):  # IPython shows a cell's result.
                try:
                    self._notebook.cards.show(source)
                except RlmError as error:
                    self._notebook.say(str(error))

    def _forget_typed_keys(self, result: Any) -> None:
        if result is not None:
            forget_typed_keys(self._notebook.shell, result.info.raw_cell)

    def _explain_a_missing_effect(self, result: Any) -> None:
        error, effects = getattr(result, "error_in_exec", None), functions_of(GRANTED_FUNCTIONS)
        if Cell.current is None and isinstance(error, NameError) and error.name in effects:
            self._notebook.say(
                f"Only the model has `{error.name}`, while a question with --allow runs. "
                "To repeat what a step did, ask the question again."
            )

    def _source_bundle(self, source: Source) -> dict[str, Any]:
        if Cell.current is not None:  # Only the text of the model's outputs is shown.
            return {"text/plain": repr(source)}
        if not source._is_view_:
            return self._notebook.cards.bundle(source)
        from ipyrlm.jupyter.widgets.pager import Pager

        self._notebook.front_end.connect()
        return Pager.of_source(source).bundle() | {"text/plain": repr(source)}

    def _frame_bundle(self, frame: Any) -> dict[str, Any] | None:
        """The text is left to Polars."""
        from ipyrlm.jupyter.render.bundles import render
        from ipyrlm.jupyter.render.sanitize import vouch_for

        if not frame.width:
            return None
        html = self._notebook.table(frame, in_a_step=Cell.current is not None).saved_html()
        origin = provenance.provenance_of(frame)
        if self._has_drawn_a_timeline and origin and origin.verb == "timeline":
            # Open, it would push the cell that a drag writes a screen away from the chart.
            html = render("counts", table=html)
        vouch_for(html)
        return {"text/html": html}

    def _counts_bundle(self, counts: Any) -> dict[str, Any] | None:
        if Cell.current is not None or counts._review is None:
            return self._frame_bundle(counts)
        from ipyrlm.jupyter.widgets.estimate_review import EstimateReview

        self._notebook.front_end.connect()
        return EstimateReview(counts, counts._review, self._notebook.between_cells).bundle()


def _answer_bundle(answer: Answer) -> dict[str, Any]:
    from ipyrlm.jupyter.render.bundles import answer_html

    rich = {} if Cell.current else {"text/html": answer_html(answer, str(answer.usage))}
    return {"text/plain": repr(answer), **rich}
