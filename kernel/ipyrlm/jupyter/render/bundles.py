"""The MIME bundles that the kernel publishes: data under a type of ours, plus HTML and text."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ipyrlm.core.answer import Answer
from ipyrlm.core.text import printable
from ipyrlm.jupyter.render.citations import caveat, evidence_text, shown_claims
from ipyrlm.jupyter.render.sanitize import as_html

STEP = "application/vnd.ipyrlm.step+json"
ANSWER = "application/vnd.ipyrlm.answer+json"
RECAP = "application/vnd.ipyrlm.recap+json"
PROMPT = "application/vnd.ipyrlm.prompt+json"
RUNNING = "application/vnd.ipyrlm.running+json"
PROGRESS = "application/vnd.ipyrlm.progress+json"
NOTICE = "application/vnd.ipyrlm.notice+json"
WAITING = "application/vnd.ipyrlm.waiting+json"
VERSION = 1
Bundle = dict[str, Any]
_FOLDER = Path(__file__).parents[1]


def answer_data(answer: Answer, footer: str, run: str) -> dict[str, Any]:
    return {"version": VERSION, "run": run, "answer": msgspec.to_builtins(answer), "footer": footer}


def answer_bundle(answer: Answer, footer: str, run: str) -> Bundle:
    data = answer_data(answer, footer, run)
    text = "\n".join(filter(None, [printable(str(answer)), evidence_text(answer), f"({footer})"]))
    return {ANSWER: data, "text/html": answer_html(answer, footer), "text/plain": text}


def answer_html(answer: Answer, footer: str, plots: Sequence[tuple[str, str]] = ()) -> str:
    """Each plot is a caption, and the HTML of an image."""
    evidence = {"plots": plots, "claims": shown_claims(answer), "caveat": caveat(answer)}
    html = render("answer", answer=answer, text=as_html(answer.text), footer=footer, **evidence)
    return styled(html, "answer")


def note_bundle(text: str) -> Bundle:
    """A line of grey text, for a notebook only."""
    return {"text/html": render("note", text=text, fraction=None), "text/plain": text}


def notice_bundle(text: str) -> Bundle:
    """A note that `ipyrlm ask` prints too."""
    return {NOTICE: {"version": VERSION, "text": text}, **note_bundle(text)}


def waiting_bundle(text: str) -> Bundle:
    return {WAITING: {"version": VERSION, "text": text}}


def progress_bundle(label: str, done: int, total: int) -> Bundle:
    fraction = done / total if total else 1.0
    megabytes = f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
    text = f"{label}: {megabytes if total >= 1e6 else f'{fraction:.0%}'}"
    return {
        PROGRESS: {"version": VERSION, "label": label, "done": done, "total": total},
        "text/html": render("note", text=text, fraction=fraction),
        "text/plain": text,
    }


def render(template: str, **values: object) -> str:
    return str(_templates().get_template(f"{template}.html").render(values))


def styled(html: str, sheet: str, attributes: str = "") -> str:
    """Wrap HTML with its stylesheet. It must still read well where a front end strips styles."""
    view = f'<div class="rlm mathjax_ignore tex2jax_ignore">{html}</div>'
    # JupyterLab shows a folded output as its first line.
    return f"<!-- {sheet} -->\n<div {attributes}><style>{stylesheet(sheet)}</style>{view}</div>"


@cache
def stylesheet(name: str) -> str:
    """`name` may list several sheets, separated by spaces."""
    sheets = (_FOLDER / "templates" / f"{sheet}.css" for sheet in ("base", *name.split()))
    return " ".join(word for sheet in sheets for word in sheet.read_text("utf-8").split())


@cache
def _templates() -> Any:
    import jinja2

    from ipyrlm.jupyter.render.number_format import FILTERS

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ipyrlm.jupyter"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(FILTERS)
    return environment
