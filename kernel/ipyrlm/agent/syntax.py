"""Reading a cell without running it."""

import ast
import warnings
from collections.abc import Iterator

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_EXPRESSION_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def syntax_error(code: str) -> str | None:
    tree = _parse(code)
    return tree if isinstance(tree, str) else None


def parse(code: str) -> ast.Module | None:
    tree = _parse(code)
    return None if isinstance(tree, str) else tree


def _parse(code: str) -> ast.Module | str:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except SyntaxError as error:
        return f"{error.msg}, on line {error.lineno}: {(error.text or '').strip()[:200]}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error)


def names_in(code: str) -> set[str]:
    nodes = ast.walk(tree) if (tree := parse(code)) else ()
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def assigned_names(code: str) -> list[str]:
    """The global names that a cell binds or deletes, in order."""
    tree = parse(code)
    return list(dict.fromkeys(_bindings(tree))) if tree else []


def _bindings(tree: ast.AST) -> Iterator[str]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, _SCOPES):
            yield node.name
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif not isinstance(node, _EXPRESSION_SCOPES):
            pending.extend(reversed(list(ast.iter_child_nodes(node))))
