"""A finished run as a notebook that runs again with no root model."""

from pathlib import Path
from typing import Any

import nbformat
from nbformat import v4

from ipyrlm.jupyter.cells import answer_cell, step_cell
from ipyrlm.jupyter.prose import verbatim

_KERNEL = {"name": "rlm", "display_name": "Python (RLM)", "language": "python"}


def run_as_notebook(
    question: str,
    opening: str,
    cards: list[dict[str, Any]],
    steps: list[dict[str, Any]],
    answer: dict[str, Any] | None,
) -> Any:
    """`steps` and `answer` are the data of their bundles."""
    shown = [v4.new_output("display_data", data=card) for card in cards]
    cells = [
        v4.new_markdown_cell(f"**Question**\n\n{verbatim(question)}"),
        v4.new_code_cell(opening, outputs=shown, execution_count=1),
        *(_with_outputs(step) for step in steps if step["source"]),
    ]
    if answer is not None:
        cells.append(nbformat.from_dict(answer_cell(answer)))
    return v4.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})


def save(notebook: Any, path: Path) -> None:
    path.write_text(nbformat.writes(notebook), encoding="utf-8")


def _with_outputs(step: dict[str, Any]) -> Any:
    cell = step_cell(step)
    if cell["cell_type"] == "code":
        cell |= {"execution_count": step["execution_count"], "outputs": step["outputs"]}
    return nbformat.from_dict(cell)
