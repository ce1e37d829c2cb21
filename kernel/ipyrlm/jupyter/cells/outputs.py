"""Collect a cell's output messages in nbformat's form, cut to a size that a notebook can hold."""

import re
from collections.abc import Callable
from typing import Any

from ipyrlm.core.cells import OUTPUT_CHARS
from ipyrlm.core.text import clip, uncoloured

OUTPUT_MESSAGES = {
    "stream",
    "display_data",
    "update_display_data",
    "execute_result",
    "error",
    "clear_output",
}
INTERRUPTIONS = ("KeyboardInterrupt", "CancelledError")
OnOutput = Callable[[str, dict[str, Any]], None]
"""Takes a message's type and its content."""
_TEXT_KEPT = 5_000
"""Characters of one output. The rest is in its handle: a notebook must not hold the user's data."""
_STREAM_KEPT = OUTPUT_CHARS + 200
"""Longer output has a pager below it, and would only push the next step off the screen."""
_MARKUP_KEPT = 200_000
_OUTPUTS_KEPT = 40
_BINARY = ("image/png", "image/jpeg")
_NOT_IN_NBFORMAT = ("transient", "error_details")  # The second is Colab's.
_LIBRARY_FRAME = re.compile(r"File |(?!\S*(ipykernel_\d|ipython-input))\S+\.py in ")
"""How one begins in a traceback: from IPython 8 on, or in IPython 7."""


class OutputCollector:
    def __init__(self, outputs: list[dict[str, Any]]) -> None:
        self.outputs = outputs
        self._displays: dict[str, dict[str, Any]] = {}
        self._stream_left_out = 0

    def add(self, kind: str, content: dict[str, Any]) -> None:
        if is_interruption(kind, content):  # The step's status says so, without a traceback.
            return
        display_id = (content.get("transient") or {}).get("display_id")
        last = self.outputs[-1] if self.outputs else {}
        if kind == "clear_output":
            self.outputs.clear()
        elif kind == "update_display_data":
            self._displays.get(display_id or "", {})["data"] = _shortened(content["data"])
        elif kind == "stream" and last.get("name") == content["name"]:
            last["text"] = self._join(last["text"], content["text"])
        elif len(self.outputs) < _OUTPUTS_KEPT or kind in ("error", "execute_result"):
            output: dict[str, Any] = {"output_type": kind}
            output |= {k: v for k, v in content.items() if k not in _NOT_IN_NBFORMAT}
            if kind == "stream":
                self._stream_left_out = 0
                output["text"] = self._join("", content["text"])
            elif kind == "error":
                output["evalue"] = clip(content["evalue"], _TEXT_KEPT)
                output["traceback"] = _own_frames(content["traceback"])
            else:
                output["data"] = _shortened(content["data"])
            self.outputs.append(output)
            if display_id:
                self._displays[display_id] = output

    def _join(self, kept: str, more: str) -> str:
        text = kept[:_STREAM_KEPT] + more
        self._stream_left_out += max(len(text) - _STREAM_KEPT, 0)
        if not self._stream_left_out:
            return text
        return f"{text[:_STREAM_KEPT]}\n… and {self._stream_left_out:,} more characters\n"


def is_interruption(kind: str, content: dict[str, Any]) -> bool:
    return kind == "error" and content["ename"] in INTERRUPTIONS


def output_text(output: dict[str, Any]) -> str:
    if output["output_type"] == "error":
        return uncoloured(f"{output['ename']}: {output['evalue']}")
    return uncoloured(output.get("text") or output.get("data", {}).get("text/plain", "")).rstrip()


def _own_frames(traceback: list[str]) -> list[str]:
    """Without libraries' frames, which would push the next step off the screen."""
    own = [part for part in traceback if not _LIBRARY_FRAME.match(uncoloured(part))]
    return [clip(part, _TEXT_KEPT) for part in own]


def _shortened(data: dict[str, Any]) -> dict[str, Any]:
    kept = {
        mime: value
        for mime, value in data.items()
        if mime in _BINARY or len(str(value)) <= _MARKUP_KEPT
    }
    return kept | {"text/plain": clip(str(data.get("text/plain", "")), _TEXT_KEPT)}
