"""What is published: data under a MIME type of ours, with HTML and text beside it."""

import textwrap
from functools import cache
from typing import Any

import msgspec

from ipyrlm.core.answer import Answer
from ipyrlm.core.source import Source
from ipyrlm.core.text import uncoloured
from ipyrlm.jupyter.steps import Step

STEP = "application/vnd.ipyrlm.step+json"
ANSWER = "application/vnd.ipyrlm.answer+json"
PROGRESS = "application/vnd.ipyrlm.progress+json"
NOTICE = "application/vnd.ipyrlm.notice+json"
VERSION = 1
Bundle = dict[str, Any]

_STATUS = {
    "writing": "writing",
    "waiting": "waiting for approval",
    "running": "running",
    "ok": "",
    "error": "failed",
    "not_run": "not run",
}


def source_bundle(source: Source) -> Bundle:
    return {"text/html": _html("card", card=source._card_()), "text/plain": repr(source)}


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
    }
    marks = " · ".join(filter(None, [_STATUS[step.status], "replayed" * step.replayed]))
    shown = [(output_text(o), o.get("data", {}).get("image/png")) for o in step.outputs]
    title = f"Step {step.number}{f' ({marks})' if marks else ''}: {step.reason}".rstrip(": ")
    lines = [title, textwrap.indent(step.code, "  │ ", lambda _: True)]
    lines += [textwrap.indent(text, "  ") for text, _ in shown]
    lines += [f"  ({note})" for note in step.notes]
    return {
        STEP: data,
        "text/html": _html("step", step=step, marks=marks, outputs=shown),
        "text/plain": "\n".join(filter(None, lines)),
    }


def answer_bundle(answer: Answer, footer: str, run: str) -> Bundle:
    data = {"version": VERSION, "run": run, "answer": msgspec.to_builtins(answer), "footer": footer}
    return {
        ANSWER: data,
        "text/html": _html("answer", answer=answer, footer=footer),
        "text/plain": f"{answer}\n({footer})",
    }


def note_bundle(text: str) -> Bundle:
    return {"text/html": _html("note", text=text, fraction=None), "text/plain": text}


def notice_bundle(text: str) -> Bundle:
    return {NOTICE: {"version": VERSION, "text": text}, **note_bundle(text)}


def progress_bundle(label: str, done: int, total: int) -> Bundle:
    fraction = done / total if total else 1.0
    text = f"{label}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
    return {
        PROGRESS: {"version": VERSION, "label": label, "done": done, "total": total},
        "text/html": _html("note", text=text, fraction=fraction),
        "text/plain": text,
    }


def output_text(output: dict[str, Any]) -> str:
    if output["output_type"] == "error":
        return uncoloured(f"{output['ename']}: {output['evalue']}")
    return uncoloured(output.get("text") or output.get("data", {}).get("text/plain", "")).rstrip()


def _html(template: str, **values: object) -> str:
    return str(_templates().get_template(f"{template}.html").render(values))


@cache
def _templates() -> Any:
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("ipyrlm.jupyter"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
