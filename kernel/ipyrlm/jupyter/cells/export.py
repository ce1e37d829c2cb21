"""A run, or one child's part of it, as a notebook that runs again without the root model."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import nbformat
from nbformat import v4

from ipyrlm.agent.cell_syntax import assigned_names, names_in
from ipyrlm.core.call_tree import CallTree, Step
from ipyrlm.core.errors import UsageError
from ipyrlm.jupyter.cells.cell_format import answer_cell
from ipyrlm.jupyter.cells.outputs import OutputCollector, output_text
from ipyrlm.jupyter.cells.step_bundle import step_data
from ipyrlm.jupyter.render.bundles import answer_data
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
    """`steps` and `answer` are the data of their bundles.

    `lent` names the functions that the run had and a notebook lacks, such as those that edit files.
    """
    shown = [v4.new_output("display_data", data=card) for card in cards]
    cells = [
        v4.new_markdown_cell(f"**Question**\n\n{verbatim(question)}"),
        v4.new_code_cell(opening, outputs=shown, execution_count=1),
        *_step_cells(steps, set(lent)),
    ]
    if answer is not None:
        cells.append(nbformat.from_dict(answer_cell(answer)))
    return v4.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})


def child_notebook(tree: CallTree, task: str, run: str) -> str:
    node = tree.nodes.get(task)
    if node is None or node.parent is None or node.start.kind != "agent":
        agents = [n.start.task for n in tree.in_order() if n.parent and n.start.kind == "agent"]
        known = f"Its children are {', '.join(agents[:12])}." if agents else "It has none."
        raise UsageError(f"The run has no child agent {task}. {known}")
    if not node.start.opening:
        raise UsageError(f"The context of {task} was not kept, so its cells could not run.")
    steps = [step_data(_with_outputs(step), run) for step in list(node.steps.values())]
    answer = None if node.answer is None else answer_data(node.answer, str(node.total), run)
    notebook = run_as_notebook(node.start.question, node.start.opening, [], steps, answer)
    return str(nbformat.writes(nbformat.from_dict(msgspec.to_builtins(notebook))))


def save_child(content: str, folder: Path, task: str) -> str:
    """Save a child's notebook under a name that no file has yet, and return that name."""
    for attempt in count(1):
        name = f"child-{task}{f'-{attempt}' if attempt > 1 else ''}.ipynb"
        try:
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(content)
        except FileExistsError:
            continue
        break
    return name


def _with_outputs(step: Step) -> Step:
    """A child's step ran in a worker, so its only outputs are the text that its model was shown."""
    if step.end is None:
        return replace(step, status="not_run")
    collector = OutputCollector([])
    for name, text in (("stdout", step.end.output), ("stderr", step.end.error)):
        if text:
            collector.add("stream", {"name": name, "text": f"{text}\n"})
    return replace(step, outputs=collector.outputs)


def _step_cells(steps: list[dict[str, Any]], missing: set[str]) -> Iterator[Any]:
    """A step that needs a missing name becomes Markdown, and what it assigns is missing in turn."""
    for step in (step for step in steps if step["source"]):
        cell, code = step["cell"], step["source"]
        if cell["cell_type"] != "code":
            yield nbformat.from_dict(cell)
        elif needed := missing & names_in(code):
            missing.update(assigned_names(code))
            yield v4.new_markdown_cell(_as_markdown(step, min(needed)))
        else:
            ran = {"execution_count": step["execution_count"], "outputs": step["outputs"]}
            yield nbformat.from_dict(cell | ran)


def _as_markdown(step: dict[str, Any], needed: str) -> str:
    why = f"It needs <code>{literal(needed)}</code>, which only the model's own run had."
    blocks = [f"**Ran once.** <small>{why}</small>", verbatim(step["source"], "python")]
    output = "".join(map(output_text, step["outputs"])).rstrip()
    return "\n\n".join([*blocks, verbatim(output)] if output else blocks)
