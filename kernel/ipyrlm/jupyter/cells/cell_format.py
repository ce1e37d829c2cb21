"""Steps and answers as notebook cells. This is a stored format, described in docs/cells.md.

The extension and `export` both take their cells from here, in nbformat's form and without outputs.
"""

import re
from typing import Any

import msgspec

from ipyrlm.core.answer import Answer
from ipyrlm.core.call_tree import Step
from ipyrlm.jupyter.cells.marks import KEY
from ipyrlm.jupyter.render.citations import ShownClaim, caveat, shown_claims
from ipyrlm.jupyter.render.safe_markdown import formatted, is_data, literal, verbatim

FORMAT = 1
NotebookCell = dict[str, Any]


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
    if status == "not_run":
        # As Markdown, the code cannot be run by any front end, even one that ignores tags.
        return _cell("markdown", _not_run(step), run, mark | {"code": step.code})
    cell = _cell("code", step.code, run, mark)
    tags = cell["metadata"]["tags"] = ["rlm-step"]
    if status in ("error", "interrupted"):
        tags += ["rlm-failed", "raises-exception"]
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
    if answer.claims:
        blocks += ["**Evidence**", *map(_claim, shown_claims(answer))]
    small_print = (literal(line) for line in (caveat(answer), data["footer"]) if line)
    blocks.append(f"<small>{'<br>'.join(small_print)}</small>")
    source = "\n\n".join(filter(None, blocks))
    return _cell("markdown", source, data["run"], {"step": "answer", "status": answer.status})


def _claim(claim: ShownClaim) -> str:
    """Jupyter, nbconvert and GitHub all keep `details`, so a citation opens with no kernel."""
    about = [f"<code>{literal(claim.places)}</code>"] if claim.places else []
    about += [f"<b>{v}</b>" if tone in ("error", "partial") else v for v, tone in claim.verdicts]
    summary = f"{literal(claim.statement)}<br><small>{' · '.join(about)}</small>"
    blocks = [f"<details><summary>{summary}</summary>"]
    for passage in claim.passages:
        against = "<b>Against:</b> " if passage.against else ""
        title = f"{against}<code>{literal(passage.title)}</code>"
        problem = f" <b>is not valid:</b> {literal(passage.problem)}" if passage.problem else ""
        blocks.append(f"<small>{title}{problem}</small>")
        if passage.rows:
            blocks.append(verbatim(passage.text))
    if claim.more:
        blocks.append(f"<small>{claim.more}</small>")
    if claim.code:
        blocks.append(f"<small>Made by task {literal(claim.made_by)}, with this code</small>")
        blocks.append(verbatim(claim.code, "python"))
    return "\n\n".join([*blocks, "</details>"])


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
    told = f"Told to the model: {' '.join(step.notes)}" if step.notes else ""
    why = f"<small>{literal(told or 'The run ended first.')}</small>"
    if not step.code:
        return f"**No code.** {why}"
    return f"**Not run.** {why}\n\n{verbatim(step.code, 'python')}"
