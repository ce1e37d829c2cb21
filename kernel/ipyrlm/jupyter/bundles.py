"""What is published: data under a MIME type of ours, with HTML and text beside it."""

from functools import cache
from typing import Any

import msgspec

from ipyrlm.core.answer import Answer
from ipyrlm.core.source import Source

STEP = "application/vnd.ipyrlm.step+json"
ANSWER = "application/vnd.ipyrlm.answer+json"
PROGRESS = "application/vnd.ipyrlm.progress+json"
NOTICE = "application/vnd.ipyrlm.notice+json"
VERSION = 1
Bundle = dict[str, Any]


def source_bundle(source: Source) -> Bundle:
    return {"text/html": render("card", card=source._card_()), "text/plain": repr(source)}


def answer_bundle(answer: Answer, footer: str, run: str) -> Bundle:
    data = {"version": VERSION, "run": run, "answer": msgspec.to_builtins(answer), "footer": footer}
    return {
        ANSWER: data,
        "text/html": render("answer", answer=answer, footer=footer),
        "text/plain": f"{answer}\n({footer})",
    }


def note_bundle(text: str) -> Bundle:
    return {"text/html": render("note", text=text, fraction=None), "text/plain": text}


def notice_bundle(text: str) -> Bundle:
    return {NOTICE: {"version": VERSION, "text": text}, **note_bundle(text)}


def progress_bundle(label: str, done: int, total: int) -> Bundle:
    fraction = done / total if total else 1.0
    text = f"{label}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
    return {
        PROGRESS: {"version": VERSION, "label": label, "done": done, "total": total},
        "text/html": render("note", text=text, fraction=fraction),
        "text/plain": text,
    }


def render(template: str, **values: object) -> str:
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
