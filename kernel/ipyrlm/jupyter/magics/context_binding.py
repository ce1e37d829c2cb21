"""Bind `context` for a step that runs without its question."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from ipyrlm.core.cells import CONTEXT_NAMES
from ipyrlm.core.errors import UsageError
from ipyrlm.jupyter.execution.workspace import Workspace
from ipyrlm.repl import functions
from ipyrlm.repl.contexts import given


def bind(workspace: Workspace, names: Sequence[str]) -> None:
    """As a question about these variables would."""
    if missing := [name for name in names if name not in workspace.namespace]:
        raise UsageError(f"There is no variable `{missing[0]}`. Run the cell that makes it first.")
    functions.provide(workspace.context_for(names))


def described() -> str:
    if not given.parts:
        return "There is no context yet. A question sets it, and so does `%rlm context NAME`."
    return f"The context is {', '.join(f'`{name}`' for name in given.parts)}."


def bind_before(workspace: Workspace, code: str, mark: Any, say: Callable[[str], None]) -> None:
    """`mark` is the metadata of one of the model's cells, which not every front end sends."""
    match mark:
        case {"context": [str(), *_] as names, "step": step}:
            if step == 1 or names != list(given.parts):
                try:  # A source that was given no name is called `context`.
                    bind(
                        workspace, [n for n in names if n != "context" or n in workspace.namespace]
                    )
                except UsageError as error:
                    functions.provide({})  # Another question's would give wrong results.
                    say(f"This step's question had other data. {error}")
        case _ if not given.parts and _reads_context(code, workspace):
            bind(workspace, ())
            if given.parts:
                say(f"{described()} No question has set it: `%rlm context NAME` chooses another.")


def _reads_context(code: str, workspace: Workspace) -> bool:
    if not (unbound := {n for n in CONTEXT_NAMES if n in code and n not in workspace.namespace}):
        return False
    from ipyrlm.agent.cell_syntax import assigned_names, names_in, nodes_in

    parameters = (node.arg for node in nodes_in(code) if isinstance(node, ast.arg))
    own = {*assigned_names(code), *parameters}
    return bool(unbound & names_in(code) - own)
