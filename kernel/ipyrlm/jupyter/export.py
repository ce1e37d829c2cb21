"""A finished run as a notebook that runs again with no root model."""

import re
from pathlib import Path
from typing import Any

import nbformat
from nbformat import v4

from ipyrlm.jupyter.bundles import VERSION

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
        v4.new_markdown_cell(f"**Question**\n\n{_verbatim(question)}"),
        v4.new_code_cell(opening, outputs=shown, execution_count=1),
        *(_step_cell(step) for step in steps if step["source"]),
    ]
    if answer is not None:
        cells.append(v4.new_markdown_cell(_answer_text(answer["answer"], answer["footer"])))
    return v4.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})


def save(notebook: Any, path: Path) -> None:
    path.write_text(nbformat.writes(notebook), encoding="utf-8")


def _step_cell(step: dict[str, Any]) -> Any:
    metadata = {"ipyrlm": {"version": VERSION, "step": step["step"], "reason": step["reason"]}}
    if step["status"] not in ("ok", "error"):
        # It was declined or refused, so Run All must not be the way that it gets to run.
        why = " ".join(step["notes"]) or "The run ended first."
        text = f"**Not run**\n\n{_verbatim(why)}\n\n{_verbatim(step['source'])}"
        return v4.new_markdown_cell(text, metadata=metadata)
    tags = ["rlm-step"]
    if any(output.get("ename") == "KeyboardInterrupt" for output in step["outputs"]):
        tags += ["rlm-failed", "skip-execution"]  # It may never end.
    elif step["status"] == "error":
        tags += ["rlm-failed", "raises-exception"]
    return v4.new_code_cell(
        step["source"],
        execution_count=step["execution_count"],
        outputs=[nbformat.from_dict(output) for output in step["outputs"]],
        metadata=metadata | {"tags": tags},
    )


def _answer_text(answer: dict[str, Any], footer: str) -> str:
    title = "Answer" if answer["status"] == "complete" else f"Answer ({answer['status']})"
    text = "\n".join([answer["text"], *(f"Open: {question}" for question in answer["unresolved"])])
    return f"**{title}**\n\n{_verbatim(text)}\n\n{_verbatim(footer)}"


def _verbatim(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
