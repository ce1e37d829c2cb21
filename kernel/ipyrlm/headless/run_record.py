"""A driven kernel's outputs: the latest of each is kept, and printed as it comes."""

import sys
from typing import Any

import msgspec

from ipyrlm.core.answer import Answer
from ipyrlm.core.text import printable
from ipyrlm.headless.kernel_client import Message
from ipyrlm.headless.stderr import ProgressPrinter, say
from ipyrlm.jupyter.render import bundles
from ipyrlm.jupyter.render.citations import evidence_text

_ENDED = ("ok", "error", "not_run")


class RunRecord:
    """Unless it is `verbose`, it prints only notices, progress, and steps that await approval."""

    def __init__(self, *, verbose: bool) -> None:
        self.cards: list[dict[str, Any]] = []
        self.steps: dict[int, dict[str, Any]] = {}
        self.answer_data: dict[str, Any] | None = None
        self.answer: Answer | None = None
        self._verbose = verbose
        self._printer = ProgressPrinter()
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
            status, before = step["status"], self.steps.get(step["step"], {}).get("status")
            self.steps[step["step"]] = step
            if status != before and (status == "waiting" or (self._verbose and status in _ENDED)):
                say(data["text/plain"] + "\n")
        elif ending := data.get(bundles.ANSWER):
            self.answer_data, self.answer = ending, msgspec.convert(ending["answer"], Answer)
            if self._verbose:
                say("\n".join(filter(None, [evidence_text(self.answer), ending["footer"]])))
        elif progress := data.get(bundles.PROGRESS):
            self._show_progress(progress, data["text/plain"])
        elif notice := notice_in(message):
            say(notice + "\n")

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
        else:
            self._printer.progress(progress["label"], progress["done"], progress["total"], text)


def notice_in(message: Message) -> str:
    data = message["content"].get("data", {})
    notice = data.get(bundles.NOTICE) or data.get(bundles.WAITING)
    return str(notice["text"]) if notice else ""
