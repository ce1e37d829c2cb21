"""What `ipyrlm mcp` offers another agent, and the words in which the agent gets each result."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

import msgspec

from ipyrlm.core.cells import MOST_OUTPUT_CHARS, CellResult, Question
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.settings import without_how_to_raise
from ipyrlm.core.text import clip, one_line, quoted
from ipyrlm.headless.data import Data
from ipyrlm.headless.kernel_client import Message
from ipyrlm.headless.lasting_session import LastingSession
from ipyrlm.headless.run_record import notice_in
from ipyrlm.headless.session import raise_if_failed
from ipyrlm.jupyter.execution import driven
from ipyrlm.jupyter.render import bundles
from ipyrlm.prompt.compose import guides_to
from ipyrlm.prompt.masking import Masker
from ipyrlm.prompt.section_files import section
from ipyrlm.store.settings_layers import resolve

MOST_CHARS_READ = 20_000
ANSWER_VARIABLE = "last_answer"
_MOST_IMAGES = 3
_MOST_NOTICES = 10
_READING_ONLY: dict[str, Any] = {"grants": (), "allow": (), "approve": "reads", "plan": False}
"""The agent may read only the paths given, whatever the user allows in their own notebooks."""
_OTHER_FILES = ("agents_md", "skills")


@dataclass
class Call:
    """One call of a tool, with what the kernel showed along the way."""

    on_progress: Callable[[str], None]
    stop: Event = field(default_factory=Event)
    images: list[str] = field(default_factory=list)
    """PNG, in base 64."""
    notices: list[str] = field(default_factory=list)
    answer: str = ""

    def on_output(self, message: Message) -> None:
        data = message["content"].get("data", {})
        if notice := notice_in(message):
            self.on_progress(notice)
            if bundles.NOTICE in data and len(self.notices) < _MOST_NOTICES:
                self.notices.append(notice)
        elif step := data.get(bundles.STEP):
            self.on_progress(f"Step {step['step']}: {step['status']}")
        elif bundles.PROGRESS in data:
            self.on_progress(data["text/plain"])
        elif bundles.ANSWER in data:
            self.answer = data["text/plain"]
        elif "image/png" in data and len(self.images) < _MOST_IMAGES:
            self.images.append(data["image/png"])


class AgentTools:
    """Each tool returns text, or raises an `RlmError` whose message is for the agent."""

    def __init__(self, data: Data, given: Mapping[str, Any]) -> None:
        self.settings = settings = resolve(Path.cwd(), os.environ, ("an option", given)).settings
        fixed = {**given, **_READING_ONLY, "off": (*settings.off, *_OTHER_FILES)}
        self._session = LastingSession(data, fixed, settings.lifetime_cost)
        self._masker = Masker(settings.mask_patterns)
        self.close = self._session.close

    def cards(self, call: Call) -> str:
        with self._session.turn(call, math.inf, reopen=True):
            cards = self._session.cards
        guides = guides_to(Question(text="", cards=cards))
        shown = (f"`{name}`:\n{quoted(card.describe(), 'card')}" for name, card in cards.items())
        return "\n\n".join([*shown, section("mcp_server"), *guides])

    def run_cell(self, call: Call, code: str) -> str:
        room = self.settings.output_chars or MOST_OUTPUT_CHARS
        cell = msgspec.convert(self._in_kernel(call, driven.run_cell, code, room), CellResult)
        final = clip(cell.final.text, room) if cell.final else ""
        output = "\n".join(filter(None, [cell.output, final]))
        parts = [quoted(output, "output")] if output else []
        if cell.is_cut:
            parts.append(f"The output was cut. read_handle has it all, as {cell.handle}.")
        parts += [note for note in (*cell.gaps, *cell.estimates) if note not in output]
        if str(cell.error).startswith("KeyboardInterrupt"):
            limit = f"A cell may run for {self.settings.timeout:g} s. The variables are kept."
            raise RlmError("\n".join([*parts, str(cell.error), limit]))
        if cell.error:
            raise RlmError("\n".join([*parts, cell.error]))
        return "\n".join(parts) or "The cell ran, and printed nothing."

    def read_handle(self, call: Call, handle: str, start: int, length: int) -> str:
        text, total = self._in_kernel(call, driven.read_handle, handle, start, length)
        start = start if start >= 0 else max(total + start, 0)
        return f"{quoted(text, 'output')}\nCharacters {start} to {start + len(text)} of {total}."

    def ask(self, call: Call, question: str) -> str:
        if not question.strip():
            raise UsageError("The question is empty.")
        # The harness keeps this deadline itself, and leaves a model's download out of it.
        with self._session.turn(call, math.inf, reopen=True) as session:
            reply = session.ask(question, call.on_output, keep_as=ANSWER_VARIABLE)
            if not call.answer:
                raise_if_failed(reply)
        return quoted(clip(call.answer, MOST_OUTPUT_CHARS), "answer")

    def as_sent(self, call: Call, text: str) -> str:
        """The agent is likely a hosted model, so it gets no secret that one of ours would not."""
        notes = (f"Note: {one_line(notice, 600)}" for notice in call.notices)
        return self._masker.mask(without_how_to_raise("\n".join([text, *notes])))

    def _in_kernel(self, call: Call, function: Callable[..., object], *arguments: Any) -> Any:
        with self._session.turn(call, self.settings.timeout) as session:
            return session.call(function, call.on_output, *arguments)
