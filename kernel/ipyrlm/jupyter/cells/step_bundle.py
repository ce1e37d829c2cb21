"""One of the model's steps as a MIME bundle: data for the extension, and HTML and text."""

import textwrap
from itertools import groupby
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Token

from ipyrlm.core.call_tree import Step
from ipyrlm.jupyter.cells.cell_format import step_cell
from ipyrlm.jupyter.cells.outputs import output_text
from ipyrlm.jupyter.render.bundles import STEP, VERSION, Bundle, render
from ipyrlm.jupyter.render.remarks import remark, was_declined

_COLOURS = {
    Token.Keyword: "var(--jp-mirror-editor-keyword-color, #2e8b3d)",
    Token.Operator.Word: "var(--jp-mirror-editor-keyword-color, #2e8b3d)",
    Token.String: "var(--jp-mirror-editor-string-color, #d1493f)",
    Token.Number: "var(--jp-mirror-editor-number-color, #2e8b3d)",
    Token.Comment: "var(--jp-mirror-editor-comment-color, #5b8c8c)",
}
_STATUS_WORDS = {
    "writing": "writing",
    "waiting": "waiting for approval",
    "running": "running",
    "ok": "",
    "error": "failed",
    "interrupted": "interrupted",
    "declined": "declined",
    "not_run": "not run",
}


def step_data(step: Step, run: str) -> dict[str, Any]:
    """What the extension and `ipyrlm ask` read. This is a stored format."""
    return {
        "version": VERSION,
        "run": run,
        "step": step.number,
        "reason": step.reason,
        "source": step.code,
        "status": step.status,
        "execution_count": step.execution_count,
        "outputs": step.outputs,
        "notes": list(step.notes),
        "remark": remark(step),
        "declined": was_declined(step),
        "replayed": step.replayed,
        "interrupted": step.interrupted,
        "context": list(step.context),
        "cell": step_cell(step, run),
    }


def step_bundle(step: Step, run: str, question: dict[str, Any] | None) -> Bundle:
    """`question` tells the extension under which cell the step belongs."""
    outcome: str = "interrupted" if step.interrupted else step.status
    outcome, said = "declined" if was_declined(step) else outcome, remark(step)
    marks = " · ".join(filter(None, [_STATUS_WORDS[outcome], "replayed" if step.replayed else ""]))
    title = f"Step {step.number}{f' ({marks})' if marks else ''}: {step.reason}".rstrip(": ")
    lines = [title, textwrap.indent(step.code, "  │ ", lambda _: True)]
    lines += [textwrap.indent(output_text(output), "  ") for output in step.outputs]
    lines.append(said and f"  ({said})")
    shown = {"outcome": outcome, "marks": marks, "remark": said, "code": _coloured(step.code)}
    html = render("step", step=step, text_of=output_text, **shown)
    return {
        STEP: step_data(step, run) | {"question": question},
        "text/html": html,
        "text/plain": "\n".join(filter(None, lines)),
    }


def _coloured(code: str) -> list[tuple[str, str]]:
    """Pieces of the code, each with its colour in the editor's theme."""

    def colour(token: tuple[Any, str]) -> str:
        return next((value for kind, value in _COLOURS.items() if token[0] in kind), "")

    pieces = groupby(PythonLexer(ensurenl=False, stripnl=False).get_tokens(code), colour)
    return [("".join(text for _, text in tokens), value) for value, tokens in pieces]
