"""A finished run as a notebook that runs again with no root model."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import nbformat
from nbformat import v4

from ipyrlm.agent.cell_syntax import assigned_names, names_in
from ipyrlm.jupyter.cells.cell_format import answer_cell, step_cell
from ipyrlm.jupyter.cells.steps import output_text
from ipyrlm.jupyter.render.safe_markdown import literal, verbatim

_KERNEL = {"name": "rlm", "display_name": "Python (RLM)", "language": "python"}


def run_as_notebook(
    question: str,
    opening: str,
    cards: list[dict[str, Any]],
    steps: list[dict[str, Any]],
    answer: dict[str, Any] | None,
    lent: Collection[str] = (),
) -> Any:
    """`steps` and `answer` are the data of their bundles. Only the run had the `lent` functions."""
    shown = [v4.new_output("display_data", data=card) for card in cards]
    cells = [
        v4.new_markdown_cell(f"**Question**\n\n{verbatim(question)}"),
        v4.new_code_cell(opening, outputs=shown, execution_count=1),
        *_step_cells(steps, set(lent)),
    ]
    if answer is not None:
        cells.append(nbformat.from_dict(answer_cell(answer)))
    return v4.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})


def save(notebook: Any, path: Path) -> None:
    path.write_text(nbformat.writes(notebook), encoding="utf-8")


def _step_cells(steps: list[dict[str, Any]], missing: set[str]) -> Iterator[Any]:
    """A step that acted becomes a record, as does each that needs what such a step made."""
    for step in (step for step in steps if step["source"]):
        cell, code = step_cell(step), step["source"]
        if cell["cell_type"] != "code":
            yield nbformat.from_dict(cell)
        elif needed := missing & names_in(code):
            missing.update(assigned_names(code))
            yield v4.new_markdown_cell(_as_a_record(step, min(needed)))
        else:
            ran = {"execution_count": step["execution_count"], "outputs": step["outputs"]}
            yield nbformat.from_dict(cell | ran)


def _as_a_record(step: dict[str, Any], needed: str) -> str:
    why = f"It needs <code>{literal(needed)}</code>, which only the model's own run had."
    blocks = [f"**Ran once.** <small>{why}</small>", verbatim(step["source"], "python")]
    output = "".join(map(output_text, step["outputs"])).rstrip()
    return "\n\n".join([*blocks, verbatim(output)] if output else blocks)
