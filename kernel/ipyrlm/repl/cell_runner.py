"""What a kernel and a worker have in common when they run one of the model's cells."""

import re
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from inspect import getattr_static
from typing import Any, ClassVar

from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import EXTRA_FOR_READING, OUTPUT_CHARS, CellResult, Final, UserQuestion
from ipyrlm.core.errors import RlmError
from ipyrlm.core.folders import scratch_folder
from ipyrlm.core.settings import without_how_to_raise
from ipyrlm.core.text import clip, uncoloured
from ipyrlm.repl.assignments import assignments
from ipyrlm.repl.contexts import given
from ipyrlm.repl.excerpts import excerpt
from ipyrlm.repl.handles import gist, handles
from ipyrlm.repl.listings import Listing
from ipyrlm.repl.namespace import describe_namespace
from ipyrlm.repl.printing import as_listings
from ipyrlm.sources import gaps

MAX_OUTPUT_CHARS = 16 << 20
_CHANGEABLE = re.compile(r" at 0x[0-9a-fA-F]+(?=[>:;])|(?<=which is more than is left) \([^()]*\)")
"""Text that is removed because it would differ in a replay.

It is a memory address, or the limit that refused a batch: the model is told what is left anyway.
"""
_READS_A_FILE = re.compile(r"\.(?:read|source)\(\s*[^\s\d)-]")
_LISTINGS_KEPT = 40


class Cell:
    """A running cell: its output, and what it has given to `FINAL`, `ask_user` and the like."""

    current: ClassVar["Cell | None"] = None

    def __init__(self, code: str, output_chars: int = OUTPUT_CHARS) -> None:
        self.code = code
        self.final: Final | None = None
        self.ask: UserQuestion | None = None
        self.tasks: dict[str, bool] | None = None
        self.skills: tuple[tuple[str, str], ...] = ()
        self.rejected: list[Failure] = []
        self.reads_deliberately = bool(_READS_A_FILE.search(code))
        """A cell that reads a handle or a file on purpose may show more output."""
        self._output_chars = output_chars
        self._listings: deque[Listing] = deque(maxlen=_LISTINGS_KEPT)
        self._on_exit = ExitStack()
        self._gaps: list[str] = []
        self._parts: list[str] = []
        self._size = 0

    def __enter__(self) -> "Cell":
        Cell.current = self
        gaps.listeners.append(self._gaps.append)
        self._on_exit.enter_context(as_listings(self._listings.append))
        return self

    def __exit__(self, *_: object) -> None:
        Cell.current = None
        gaps.listeners.remove(self._gaps.append)
        self._on_exit.close()

    def write(self, text: str) -> int:
        if self._size < MAX_OUTPUT_CHARS:
            self._parts.append(text[: MAX_OUTPUT_CHARS - self._size])
        self._size += len(text)
        return len(text)

    def flush(self) -> None:
        pass

    def isatty(self) -> bool:
        return False

    def result(self, namespace: Mapping[str, Any], error: BaseException | None) -> CellResult:
        assignments.note_cell(self.code, namespace, failed=error is not None)
        output = uncoloured("".join(self._parts)).rstrip()
        if self._size > MAX_OUTPUT_CHARS:
            output += f"\n… and {self._size - MAX_OUTPUT_CHARS:,} more characters, not kept"
        output = without_how_to_raise(_CHANGEABLE.sub("", output))
        extra = EXTRA_FOR_READING if self.reads_deliberately else 0
        room = self._output_chars + extra
        handle = handles.keep(output).name if len(output) > OUTPUT_CHARS + extra else None
        is_cut = len(output) > room
        return CellResult(
            output=excerpt(output, self._listings, room, handle) if handle and is_cut else output,
            handle=handle,
            is_cut=is_cut,
            error=None if error is None else _repeatable(self._explain(error)),
            # A listing's heading says what it is.
            gist=gist(output) if is_cut and not self._listings else "",
            final=self.final,
            ask=self.ask,
            tasks=self.tasks,
            skills=self.skills,
            rejected=tuple(self.rejected),
            estimates=_estimates_named(self.code, namespace),
            gaps=tuple(dict.fromkeys(self._gaps)),
            cited=tuple(given.cited) if self.final else (),
            variables=describe_namespace(namespace),
        )

    def _explain(self, error: BaseException) -> str:
        """The exception and the cell's own line: a library's frames only distract a model."""
        name = "Error" if type(error) is RlmError else type(error).__name__
        summary = clip(uncoloured(f"{name}: {error}").removesuffix(": "), 1_200)
        lines, trace = self.code.split("\n"), error.__traceback__
        cell_names = "<module>", "<cell line: "  # The second is IPython 7's.
        while trace is not None and not trace.tb_frame.f_code.co_name.startswith(cell_names):
            trace = trace.tb_next
        if trace is None or not 0 < trace.tb_lineno <= len(lines):
            return summary
        return f"{summary}\non line {trace.tb_lineno}: {lines[trace.tb_lineno - 1].strip()[:160]}"


def _estimates_named(code: str, namespace: Mapping[str, Any]) -> tuple[str, ...]:
    values = (namespace[name] for name in re.findall(r"\w+", code) if name in namespace)
    # Statically, so that none of a user's own `__getattr__` runs.
    notes = (getattr_static(value, "_estimate_", None) for value in values)
    return tuple(sorted({note for note in notes if isinstance(note, str) and note}))


def _repeatable(error: str) -> str:
    """The error without the parts that would differ in a replay."""
    scratch = scratch_folder()
    error = error.replace(str(scratch), "(scratch)") if scratch else error
    return without_how_to_raise(_CHANGEABLE.sub("", error))
