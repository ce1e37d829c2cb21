"""`ipyrlm ask`: one question through a real kernel. Steps go to stderr, the answer to stdout."""

import json
import os
import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from ipyrlm import sandbox
from ipyrlm.cli import output_folder
from ipyrlm.cli.kernel_client import Message, running_kernel
from ipyrlm.cli.opening_cell import is_url, locate, openings
from ipyrlm.cli.piped_input import piped_input
from ipyrlm.cli.revisions import Pinned, pinned
from ipyrlm.cli.terminal import EXIT_INCOMPLETE, EXIT_INTERRUPTED, exit_cleanly_when_killed, say
from ipyrlm.core.answer import Answer
from ipyrlm.core.effects import functions_of
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.settings import OPTIONS, Settings
from ipyrlm.core.text import printable
from ipyrlm.jupyter.cells.destination import HTML, destination
from ipyrlm.jupyter.render import bundles
from ipyrlm.jupyter.render.citations import evidence_text
from ipyrlm.sources import cache_paths
from ipyrlm.sources.repos.git.recognition import paths_to_grant
from ipyrlm.store.settings_layers import resolve

_PRINTED_STATUSES = ("waiting", "ok", "error", "not_run")


def ask(options: Namespace) -> int:
    if not options.question.strip():
        raise UsageError("The question is empty.")
    given = {name: value for name in OPTIONS if (value := getattr(options, name)) is not None}
    settings = resolve(Path.cwd(), os.environ, ("an option", given)).settings
    out = None if options.out is None else output_folder.prepared(options.out)
    notebook = options.notebook and destination("--notebook", options.notebook, ".ipynb")
    report = options.report and destination("--report", options.report, *HTML)
    # Options are passed in the environment, which the harness reads before the kernel is confined.
    environment = {f"IPYRLM_{name.upper()}": value for name, value in given.items()}
    environment[sandbox.OUTPUT_FOLDER] = str(out or "")

    exit_cleanly_when_killed()
    with piped_input(notebook, out) as piped:
        locations = locate(piped.files_for(options.paths))
        revs = pinned(locations, options.rev, options.kind)
        sources, printer = openings(locations, revs, options.kind), _RunPrinter()
        with (
            output_folder.watched(out, locations) if out else nullcontext(),
            running_kernel(*_kernel_for(locations, revs), environment) as kernel,
        ):
            reply = kernel.execute("\n".join(sources.values()), printer.keep_card)
            if reply["status"] == "ok":
                reply = kernel.execute(f"%%rlm\n{options.question}", printer.show)
            printer.end_bar()
            if printer.answer is not None:  # Printed first, in case a file cannot be saved.
                data = printer.answer["answer"]
                answer = msgspec.convert(data, Answer)
                text = json.dumps(data, indent=2) if options.json else printable(str(answer))
                print(text, flush=True)
        if notebook and (printer.answer or printer.steps):
            _save_notebook(notebook, options.question, sources, settings, printer)
            piped.keep()

    if printer.answer is None:
        _raise_if_failed(reply)
        raise RlmError("The kernel gave no answer.")
    if report:
        from ipyrlm.jupyter.cells.report import report_page

        titles = [Path(urlsplit(each).path if is_url(each) else each).name for each in locations]
        steps = printer.steps.values()
        report.write_bytes(report_page(options.question, titles, steps, printer.answer))
        say(f"The report is in {report}")
    if answer.stop_reason == "interrupted":
        return EXIT_INTERRUPTED
    return 0 if answer.status == "complete" else EXIT_INCOMPLETE


def _save_notebook(
    path: Path, question: str, sources: dict[str, str], settings: Settings, run: "_RunPrinter"
) -> None:
    import nbformat

    from ipyrlm.agent.recursion import setup_cell
    from ipyrlm.jupyter.cells.export import run_as_notebook

    setup = setup_cell.opening(settings, "\n".join(sources.values()), sources)
    lent = (*functions_of(settings.allow), "load_skill")
    steps = list(run.steps.values())
    notebook = run_as_notebook(question, setup, run.cards, steps, run.answer, lent)
    path.write_text(nbformat.writes(notebook), encoding="utf-8")


def _kernel_for(locations: list[str], revs: Pinned) -> tuple[str, list[str]]:
    """The kernel's name and its arguments: a confined one wherever that is possible."""
    reason = "a URL needs the network" if any(map(is_url, locations)) else sandbox.unavailable()
    if reason:
        say(f"The kernel is not confined ({reason}), so cells need approval.")
        return "rlm", []
    more = cache_paths([Path(location) for location in locations])
    for location in locations:
        more += paths_to_grant(Path(location), at_a_commit=location in revs)
    return "rlm-confined", ["--grant", *locations, *map(str, more)]


def _raise_if_failed(reply: dict[str, Any]) -> None:
    if reply["status"] == "ok":
        return
    if reply["ename"] == "KeyboardInterrupt":
        raise KeyboardInterrupt
    raise (UsageError if reply["ename"] == "UsageError" else RlmError)(printable(reply["evalue"]))


class _RunPrinter:
    """Prints the kernel's bundles as they come, and keeps the latest of each to save them."""

    def __init__(self) -> None:
        self.cards: list[dict[str, Any]] = []
        self.steps: dict[int, dict[str, Any]] = {}
        self.answer: dict[str, Any] | None = None
        self._tenths: dict[str, int] = {}
        self._is_in_a_bar = False

    def keep_card(self, message: Message) -> None:
        data = message["content"].get("data", {})
        if bundles.PROGRESS in data:
            self.show(message)
        elif data:
            self.cards.append(data)

    def show(self, message: Message) -> None:
        data = message["content"].get("data", {})
        if data and bundles.PROGRESS not in data:
            self.end_bar()
        if step := data.get(bundles.STEP):
            before = self.steps.get(step["step"], {}).get("status")
            self.steps[step["step"]] = step
            if step["status"] in _PRINTED_STATUSES and step["status"] != before:
                say(data["text/plain"] + "\n")
        elif bundles.ANSWER in data:
            self.answer = data[bundles.ANSWER]
            if evidence := evidence_text(msgspec.convert(self.answer["answer"], Answer)):
                say(evidence)
            say(self.answer["footer"])
        elif progress := data.get(bundles.PROGRESS):
            self._show_progress(progress, data["text/plain"])
        elif (notice := data.get(bundles.NOTICE) or data.get(bundles.WAITING)) and notice["text"]:
            say(notice["text"] + "\n")

    def end_bar(self) -> None:
        if self._is_in_a_bar:
            self._is_in_a_bar = False
            print(file=sys.stderr)

    def _show_progress(self, progress: dict[str, Any], text: str) -> None:
        fraction = progress["done"] / progress["total"] if progress["total"] else 1
        if sys.stderr.isatty():
            bar = ("█" * int(fraction * 24)).ljust(24, "░")
            print(f"\r{bar} {printable(text)}", end="", file=sys.stderr, flush=True)
            self._is_in_a_bar = True
            if fraction >= 1:
                self.end_bar()
        elif self._tenths.get(progress["label"]) != int(fraction * 10):
            self._tenths[progress["label"]] = int(fraction * 10)
            say(text)
