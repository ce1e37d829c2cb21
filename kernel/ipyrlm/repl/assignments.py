"""Which expression gave each variable its value, as far as a run's code shows it for certain.

It holds syntax and never a value, so it keeps no data alive. In any doubt, it forgets.
"""

import ast
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

from ipyrlm.core.effects import GRANTED_FUNCTIONS, functions_of

_CHANGES_UNSEEN = {
    *functions_of(GRANTED_FUNCTIONS),
    *("refresh", "exec", "eval", "globals", "locals", "vars", "get_ipython", "*"),
}
"""Words that may change a source or a variable with no assignment to show it."""
_SET_BY_IPYTHON = {"_", "__", "___"}


class Assignments(dict[str, ast.expr]):
    """By name, an expression whose own variables have not been set since."""

    def note_cell(self, code: str, namespace: Mapping[str, Any], *, failed: bool) -> None:
        try:
            statements = ast.parse(code).body
        except (SyntaxError, ValueError, RecursionError):  # A magic may do anything.
            self.clear()
            return
        for statement in statements:
            # It is not known which statements of a failed cell ran.
            self.note(statement, namespace, ran=not failed)

    def note(self, statement: ast.stmt, namespace: Mapping[str, Any], *, ran: bool) -> None:
        nodes = list(ast.walk(statement))
        words = _words(nodes)
        if words & _CHANGES_UNSEEN or any(type(namespace.get(w)) is FunctionType for w in words):
            self.clear()
            return
        # Definitions, imports and patterns bind the words in their nodes too.
        bound = _words(node for node in nodes if not _only_reads(node)) | _SET_BY_IPYTHON
        for name, expression in list(self.items()):
            if name in bound or bound & _variables(expression):
                del self[name]
        match statement:
            case ast.Assign([ast.Name(name)], value) if ran and not bound & _variables(value):
                self[name] = value


def _only_reads(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.Attribute | ast.keyword)


def _words(nodes: Iterable[ast.AST]) -> set[str]:
    """Every identifier in these nodes."""
    fields = (
        value
        for node in nodes
        if not isinstance(node, ast.Constant)
        for _, value in ast.iter_fields(node)
    )
    return {value for value in fields if isinstance(value, str)}


def _variables(expression: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}


assignments = Assignments()
"""Those of the current run."""
