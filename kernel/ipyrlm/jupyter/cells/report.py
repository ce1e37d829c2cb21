"""An answer as one page to send to someone: with its evidence, plots and working steps."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from ipyrlm import __version__
from ipyrlm.core.answer import Answer
from ipyrlm.core.call_tree import Step
from ipyrlm.jupyter.cells.step_bundle import step_bundle
from ipyrlm.jupyter.render.bundles import answer_html, render, stylesheet

_IMAGES = ("image/png", "image/jpeg")
_MOST_CLAIMS_UNFOLDED = 8
_TAGS = (
    "style div span p br hr pre code small b strong i em mark ul ol li dl dt dd details summary "
    "table caption colgroup col thead tbody tfoot tr th td img"
)
_ATTRIBUTES = "class style title colspan rowspan open alt src role tabindex aria-label"


def report_page(
    question: str, titles: Iterable[str], steps: Iterable[dict[str, Any]], answer: dict[str, Any]
) -> bytes:
    """`titles` name the sources. `steps` and `answer` are the data of their bundles."""
    steps = [step for step in steps if step["source"]]
    worked = [step for step in steps if step["status"] == "ok" and not step["interrupted"]]
    result = msgspec.convert(answer["answer"], Answer)
    plots = [(step["reason"], plot) for step in worked for plot in map(_plot, step["outputs"])]
    shown = answer_html(result, answer["footer"], [(why, plot) for why, plot in plots if plot])
    if len(result.claims) <= _MOST_CLAIMS_UNFOLDED:
        shown = shown.replace('<details class="rlm-claim"', '<details open class="rlm-claim"')
    page = render(
        "report",
        question=question,
        titles=list(titles),
        written=datetime.now().astimezone(),
        version=__version__,
        sheet=stylesheet("report"),
        answer=shown,
        steps=[_step(step, number) for number, step in enumerate(worked, 1)],
        left_out=len(steps) - len(worked),
    )
    return page.encode(errors="replace")


def _plot(output: dict[str, Any]) -> str | None:
    data = output.get("data", {})
    if html := data.get("text/html"):
        return _passive(html) if html.startswith("<img") else None  # An SVG comes so.
    mime = next((mime for mime in _IMAGES if mime in data), None)
    return mime and _passive(f'<img alt="A plot" src="data:{mime};base64,{data[mime]}">')


def _step(data: dict[str, Any], number: int) -> str:
    """Without its plots, which stand by the answer, and without what was said to the model."""
    outputs = [out for out in data["outputs"] if not _plot(out) and not _is_a_handles_pager(out)]
    step = Step(number, data["reason"], data["source"], "ok", outputs=outputs)
    html = _passive(step_bundle(step, data["run"], None)["text/html"])
    return re.sub(r" The rest is not in this notebook[^<]*</div>", "</div>", html)


def _is_a_handles_pager(output: dict[str, Any]) -> bool:
    """With no kernel behind it, it has nothing to show."""
    return str(output.get("data", {}).get("text/plain")).startswith("(var_handle")


def _passive(html: str) -> str:
    """The kernel has cleaned each output, but it runs the model's code and so is not relied on."""
    import nh3

    return nh3.clean(
        html.encode(errors="replace").decode(),
        tags=set(_TAGS.split()),
        clean_content_tags={"script", "button"},
        attributes={"*": set(_ATTRIBUTES.split())},
        url_schemes={"data"},
        url_relative="deny",
    )
