"""A child's work as a notebook of its own, which runs."""

from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import nbformat

from ipyrlm.core.call_tree import CallTree, Turn
from ipyrlm.core.errors import UsageError
from ipyrlm.jupyter.cells.export import run_as_notebook
from ipyrlm.jupyter.cells.steps import Step, step_bundle
from ipyrlm.jupyter.render import bundles


def child_notebook(tree: CallTree, task: str, run: str) -> str:
    node = tree.nodes.get(task)
    if node is None or node.parent is None or node.start.kind != "agent":
        agents = [n.start.task for n in tree.in_order() if n.parent and n.start.kind == "agent"]
        known = f"Its children are {', '.join(agents[:12])}." if agents else "It has none."
        raise UsageError(f"The run has no child agent {task}. {known}")
    if not node.start.opening:
        raise UsageError(f"The context of {task} was not kept, so its cells could not run.")
    steps = [step_bundle(_step(turn), run)[bundles.STEP] for turn in list(node.turns.values())]
    answer: dict[str, Any] | None = None
    if node.answer is not None:
        answer = bundles.answer_bundle(node.answer, str(node.total), run)[bundles.ANSWER]
    notebook = run_as_notebook(node.start.question, node.start.opening, [], steps, answer)
    return str(nbformat.writes(nbformat.from_dict(msgspec.to_builtins(notebook))))


def save_new(content: str, folder: Path, task: str) -> str:
    """Under a name that no file has, which is returned."""
    for attempt in count(1):
        name = f"child-{task}{f'-{attempt}' if attempt > 1 else ''}.ipynb"
        try:
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(content)
        except FileExistsError:
            continue
        break
    return name


def _step(turn: Turn) -> Step:
    step = Step(turn.number, turn.reason, turn.code, "not_run")
    if end := turn.end:
        step.status, step.notes = end.status, end.notes
        for name, text in (("stdout", end.output), ("stderr", end.error)):
            if text:
                step.add_output("stream", {"name": name, "text": f"{text}\n"})
    return step
