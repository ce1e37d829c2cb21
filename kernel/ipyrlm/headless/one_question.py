"""One question in a kernel of its own, and the files that it leaves."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ipyrlm.core.answer import Answer
from ipyrlm.core.effects import functions_of
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.source import Card
from ipyrlm.headless import output_folder
from ipyrlm.headless.data import Data
from ipyrlm.headless.run_record import RunRecord
from ipyrlm.headless.session import raise_if_failed, session, why_unconfined
from ipyrlm.headless.stderr import is_interactive, say
from ipyrlm.jupyter.cells.destination import HTML, destination
from ipyrlm.store.settings_layers import checked, resolve


def _say_what_is_left_out(cards: Iterable[Card]) -> None:
    """A notebook's user would see it on the card."""
    for card in cards:
        for note in card.assumptions:
            if note.startswith("Left out"):
                say(f"{card.title}: {note}")


class OneQuestion:
    """Making one checks all that it can, so that a mistake is found before anything is spent."""

    def __init__(
        self,
        text: str,
        given: Mapping[str, Any],
        *,
        out: str | None,
        notebook: str | None,
        report: str | None,
    ) -> None:
        if not text.strip():
            raise UsageError("The question is empty.")
        self._text = text
        self._given = {name: checked(name, value, "an option") for name, value in given.items()}
        self._settings = resolve(Path.cwd(), os.environ, ("an option", self._given)).settings
        self.out = None if out is None else output_folder.prepared(out)
        self.notebook = destination("--notebook", notebook, ".ipynb") if notebook else None
        self._report = destination("--report", report, *HTML) if report else None
        self.has_saved_a_notebook = False

    def answer(
        self, data: Data, *, verbose: bool, on_answer: Callable[[Answer], None] = lambda _: None
    ) -> Answer:
        """`on_answer` has the answer at once, in case a file then cannot be saved."""
        if reason := why_unconfined(data):
            say(f"The kernel is not confined ({reason}), so cells need approval.")
        record = RunRecord(verbose=verbose)
        with (
            output_folder.watched(self.out, [*data.locations]) if self.out else nullcontext(),
            session(data, self._given, self.out) as kernel,
        ):
            try:
                _say_what_is_left_out(kernel.open_data(record.keep_card).values())
                reply = kernel.ask(self._text, record.show, may_prompt=is_interactive())
            finally:
                record.end_bar()
            if (answer := record.answer) is not None:
                on_answer(answer)
        if self.notebook and (record.answer_data or record.steps):
            self._save_notebook(self.notebook, data, record)
        if answer is None:
            raise_if_failed(reply)
            raise RlmError("The kernel gave no answer.")
        if self._report:
            self._save_report(self._report, data, record)
        return answer

    def _save_notebook(self, path: Path, data: Data, record: RunRecord) -> None:
        import nbformat

        from ipyrlm.agent.recursion import setup_cell
        from ipyrlm.jupyter.cells.export import run_as_notebook

        assignments = [data.opening_cell, setup_cell.assignments(data.parcels, ())]
        setup = setup_cell.opening(self._settings, "\n".join(filter(None, assignments)), data.names)
        lent = (*functions_of(self._settings.allow), "load_skill")
        steps = list(record.steps.values())
        notebook = run_as_notebook(self._text, setup, record.cards, steps, record.answer_data, lent)
        path.write_text(nbformat.writes(notebook), encoding="utf-8")
        self.has_saved_a_notebook = True

    def _save_report(self, path: Path, data: Data, record: RunRecord) -> None:
        from ipyrlm.jupyter.cells.report import report_page

        assert record.answer_data is not None
        steps = record.steps.values()
        path.write_bytes(report_page(self._text, data.titles, steps, record.answer_data))
        say(f"The report is in {path}")
