"""One of the model's steps, as a notebook cell: its code, its outputs and how it went."""

import textwrap
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

from pygments.lexers.python import PythonLexer
from pygments.token import Token

from ipyrlm.core.cells import OUTPUT_CHARS
from ipyrlm.core.text import clip, uncoloured
from ipyrlm.jupyter.cells.cell_format import step_cell
from ipyrlm.jupyter.render.bundles import STEP, VERSION, Bundle, render

INTERRUPTIONS = ("KeyboardInterrupt", "CancelledError")
_TEXT_KEPT = 5_000
"""Characters of one output. The rest is in its handle: a notebook must not hold the corpus."""
_STREAM_KEPT = OUTPUT_CHARS + 200
"""Longer output has a pager below it, and would only push the next step off the screen."""
_MARKUP_KEPT = 200_000
_OUTPUTS_KEPT = 40
_BINARY = ("image/png", "image/jpeg")
_COLOURS = {
    Token.Keyword: "var(--jp-mirror-editor-keyword-color, #2e8b3d)",
    Token.Operator.Word: "var(--jp-mirror-editor-keyword-color, #2e8b3d)",
    Token.String: "var(--jp-mirror-editor-string-color, #d1493f)",
    Token.Number: "var(--jp-mirror-editor-number-color, #2e8b3d)",
    Token.Comment: "var(--jp-mirror-editor-comment-color, #5b8c8c)",
}
_STATUS = {
    "writing": "writing",
    "waiting": "waiting for approval",
    "running": "running",
    "ok": "",
    "error": "failed",
    "not_run": "not run",
}


@dataclass
class Step:
    number: int
    reason: str = ""
    code: str = ""
    status: Literal["writing", "waiting", "running", "ok", "error", "not_run"] = "writing"
    execution_count: int | None = None
    outputs: list[dict[str, Any]] = field(default_factory=list)
    """In nbformat's form. Their HTML is shown as it is: the tap has made the model's harmless."""
    notes: tuple[str, ...] = ()
    replayed: bool = False
    interrupted: bool = False
    context: tuple[str, ...] = ()
    """The variables that its question is about."""
    _displays: dict[str, dict[str, Any]] = field(default_factory=dict)
    _stream_left_out: int = 0

    def add_output(self, kind: str, content: dict[str, Any]) -> None:
        display_id = (content.get("transient") or {}).get("display_id")
        last = self.outputs[-1] if self.outputs else {}
        if kind == "clear_output":
            self.outputs.clear()
        elif kind == "error" and content["ename"] in INTERRUPTIONS:
            self.interrupted = True
        elif kind == "update_display_data":
            self._displays.get(display_id or "", {})["data"] = _shortened(content["data"])
        elif kind == "stream" and last.get("name") == content["name"]:
            last["text"] = self._join(last["text"], content["text"])
        elif len(self.outputs) < _OUTPUTS_KEPT or kind in ("error", "execute_result"):
            output = {"output_type": kind} | {k: v for k, v in content.items() if k != "transient"}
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


def step_bundle(step: Step, run: str) -> Bundle:
    data = {
        "version": VERSION,
        "run": run,
        "step": step.number,
        "reason": step.reason,
        "source": step.code,
        "status": step.status,
        "execution_count": step.execution_count,
        "outputs": step.outputs,
        "notes": list(step.notes),
        "replayed": step.replayed,
        "interrupted": step.interrupted,
        "context": list(step.context),
    }
    status = "interrupted" if step.interrupted else _STATUS[step.status]
    marks = " · ".join(filter(None, [status, "replayed" * step.replayed]))
    title = f"Step {step.number}{f' ({marks})' if marks else ''}: {step.reason}".rstrip(": ")
    lines = [title, textwrap.indent(step.code, "  │ ", lambda _: True)]
    lines += [textwrap.indent(output_text(output), "  ") for output in step.outputs]
    lines += [f"  ({note})" for note in step.notes]
    html = render("step", step=step, marks=marks, code=_coloured(step.code), text_of=output_text)
    return {
        STEP: data | {"cell": step_cell(data)},
        "text/html": html,
        "text/plain": "\n".join(filter(None, lines)),
    }


def output_text(output: dict[str, Any]) -> str:
    if output["output_type"] == "error":
        return uncoloured(f"{output['ename']}: {output['evalue']}")
    return uncoloured(output.get("text") or output.get("data", {}).get("text/plain", "")).rstrip()


def _coloured(code: str) -> list[tuple[str, str]]:
    """Pieces of the code, each with its colour in the editor's theme."""

    def colour(token: tuple[Any, str]) -> str:
        return next((value for kind, value in _COLOURS.items() if token[0] in kind), "")

    pieces = groupby(PythonLexer(ensurenl=False, stripnl=False).get_tokens(code), colour)
    return [("".join(text for _, text in tokens), value) for value, tokens in pieces]


def _own_frames(traceback: list[str]) -> list[str]:
    """A library's frames would push the next step off the screen. Running the cell shows them."""
    own = [part for part in traceback if not uncoloured(part).startswith("File ")]
    return [clip(part, _TEXT_KEPT) for part in own]


def _shortened(data: dict[str, Any]) -> dict[str, Any]:
    kept = {
        mime: value
        for mime, value in data.items()
        if mime in _BINARY or len(str(value)) <= _MARKUP_KEPT
    }
    return kept | {"text/plain": clip(str(data.get("text/plain", "")), _TEXT_KEPT)}
