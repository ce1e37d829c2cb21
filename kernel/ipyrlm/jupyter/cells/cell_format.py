"""Steps and answers as notebook cells. docs/topics/stored-formats.md describes the format.

The extension and `export` both take their cells from here, in nbformat's form and without outputs.
"""

import re
from typing import Any

import msgspec

from ipyrlm.core.answer import Answer
from ipyrlm.core.call_tree import Step
from ipyrlm.jupyter.cells.marks import KEY
from ipyrlm.jupyter.render.citations import NOT_VALID, ShownClaim, caveat, shown_claims
from ipyrlm.jupyter.render.remarks import remark, was_declined
from ipyrlm.jupyter.render.safe_markdown import formatted, in_html, is_data, literal, verbatim

FORMAT = 1
NotebookCell = dict[str, Any]
_TONES = {"error": "<strong>{}</strong>", "partial": "<b>{}</b>"}


def step_cell(step: Step, run: str) -> NotebookCell:
    status = _status(step)
    mark = {
        "step": step.number,
        "status": status,
        "reason": step.reason,
        "notes": list(step.notes),
        "replayed": step.replayed,
        "context": list(step.context),
    }
    if said := remark(step):
        mark["remark"] = said
    if declined := was_declined(step):
        mark["declined"] = True
    if status == "not_run":
        # As Markdown, the code cannot be run by any front end, even one that ignores tags.
        return _cell("markdown", _not_run(step), run, mark | {"code": step.code})
    cell = _cell("code", step.code, run, mark)
    tags = cell["metadata"]["tags"] = ["rlm-step"]
    if status in ("error", "interrupted"):
        tags += ["raises-exception"] if declined else ["rlm-failed", "raises-exception"]
    if status not in ("ok", "error"):
        tags.append("skip-execution")  # It was not approved, or it may never end.
    return cell


def answer_cell(data: dict[str, Any]) -> NotebookCell:
    """`data` is that of the answer's bundle."""
    answer = msgspec.convert(data["answer"], Answer)
    title = "Answer" if answer.status == "complete" else f"Answer ({answer.status})"
    text = answer.text
    blocks = [f"**{title}**", verbatim(text) if is_data(text) else formatted(text)]
    if answer.unresolved:
        blocks += ["**Still open**", "\n".join(f"- {literal(q)}" for q in answer.unresolved)]
    shown = shown_claims(answer)
    if shown.claims:
        blocks.append("**Evidence**")
    blocks += [_claim(claim, numbered=len(shown.claims) > 1) for claim in shown.claims]
    blocks += [
        _fold(f"<small>{c.title}</small>", [verbatim(c.code, "python")]) for c in shown.codes
    ]
    small_print = filter(None, [caveat(answer), literal(data["footer"], alone=True)])
    blocks.append(f"<small>{'<br>'.join(small_print)}</small>")
    source = "\n\n".join(filter(None, blocks))
    return _cell("markdown", source, data["run"], {"step": "answer", "status": answer.status})


def _claim(claim: ShownClaim, *, numbered: bool) -> str:
    about = [f"<code>{in_html(claim.places)}</code>"] if claim.places else []
    about += [_TONES.get(tone, "{}").format(in_html(verdict)) for verdict, tone in claim.verdicts]
    statement = f"{claim.number}. " * numbered + in_html(claim.statement, alone=True)
    blocks = []
    for passage in claim.passages:
        title = f"<code>{literal(passage.title)}</code>"
        if passage.problem:
            why = literal(passage.problem) + (". What is there:" if passage.rows else ".")
            title = f"<strong>{NOT_VALID} Not valid</strong> <del>{title}</del>: {why}"
        elif passage.against:
            title = f"<b>Against:</b> {title}"
        blocks.append(f"<small>{title}</small>")
        if passage.rows:
            blocks.append(verbatim(passage.text))
    if claim.more or not blocks:
        blocks.append(f"<small>{claim.more or 'There are no lines to show.'}</small>")
    return _fold(f"{statement}<br><small>{' · '.join(about)}</small>", blocks)


def _fold(summary: str, blocks: list[str]) -> str:
    """Jupyter, nbconvert and GitHub all keep `details`, so it opens with no kernel."""
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"])


def _cell(kind: str, source: str, run: str, mark: dict[str, Any]) -> NotebookCell:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{run}-{mark['step']}")[-64:]
    # The mark repeats the id: a copy of the cell gets a new one, and so is known to be a copy.
    mark = {"version": FORMAT, "id": name, "run": run, **mark, "written": source}
    return {"id": name, "cell_type": kind, "source": source, "metadata": {KEY: mark}}


def _status(step: Step) -> str:
    if step.status == "running" and step.execution_count is None:
        return "writing"  # It has not passed approval yet.
    return "interrupted" if step.interrupted else step.status


def _not_run(step: Step) -> str:
    why = remark(step) if step.notes else "The run ended first."
    title = "**Not run.**" if step.code else "**No code.**"
    blocks = [f"{title} <small>{literal(why, alone=True)}</small>" if why else title]
    return "\n\n".join([*blocks, verbatim(step.code, "python")] if step.code else blocks)
