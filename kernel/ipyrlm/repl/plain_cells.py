"""Run a cell without IPython, as a child's worker does."""

import ast
import os
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from ipyrlm.core.cells import CellResult
from ipyrlm.repl.cell_runner import Cell


def run_plain_cell(code: str, namespace: dict[str, Any], output_chars: int) -> CellResult:
    error = None
    with Cell(code, output_chars) as cell, redirect_stdout(cell), redirect_stderr(cell):
        try:
            _execute(code, namespace)
        except MemoryError:
            os.write(2, b"MemoryError")
            os._exit(1)
        except BaseException as raised:
            error = raised
    return cell.result(namespace, error)


def _execute(code: str, namespace: dict[str, Any]) -> None:
    """As in a notebook, the value of the last expression is shown."""
    tree = ast.parse(code, "<cell>")
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        tree.body.pop()
    exec(compile(tree, "<cell>", "exec"), namespace)
    if isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), "<cell>", "eval"), namespace)
        if value is not None:
            print(repr(value))
