"""Reading a cell without running it."""

import ast
import warnings
from collections.abc import Iterator

_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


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


def statements_in(code: str) -> list[ast.stmt]:
    return tree.body if (tree := parse(code)) else []


def nodes_in(code: str) -> Iterator[ast.AST]:
    if tree := parse(code):
        yield from ast.walk(tree)


def names_in(code: str) -> set[str]:
    return {node.id for node in nodes_in(code) if isinstance(node, ast.Name)}


def strings_in(code: str) -> set[str]:
    constants = (node.value for node in nodes_in(code) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def assigned_names(code: str) -> list[str]:
    """The global names that a cell binds or deletes, in order."""
    tree = parse(code)
    return list(dict.fromkeys(bindings(tree))) if tree else []


def replaced_before_use(code: str) -> set[str]:
    """The names whose earlier values a cell cannot read, because it first sets them for certain."""
    used: set[str] = set()
    replaced: set[str] = set()
    for statement in statements_in(code):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        used |= {name.id for name in names if isinstance(name.ctx, ast.Load)}
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            replaced |= {statement.name} - used
        elif isinstance(statement, ast.Assign):
            replaced |= {name for part in statement.targets for name in bindings(part)} - used
        else:  # It may read a name that it also sets, as `+=` does.
            used |= set(bindings(statement))
    return replaced


def bindings(tree: ast.AST) -> Iterator[str]:
    pending = [tree]
    while pending:
        match node := pending.pop():
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name
                yield from _declared_global_and_set(node)
                continue
            case ast.Lambda():
                continue
            case ast.comprehension():
                # Its loop variable is local to it, but a `:=` within it binds outside.
                pending += [*node.ifs, node.iter]
                continue
            case ast.Name(name, ast.Store() | ast.Del()):
                yield name
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case (
                ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
                | ast.MatchMapping(rest=str(name))
            ):
                yield name
        pending.extend(reversed(list(ast.iter_child_nodes(node))))


def _declared_global_and_set(scope: _Scope) -> Iterator[str]:
    declared = {n for node in ast.walk(scope) if isinstance(node, ast.Global) for n in node.names}
    if declared:
        yield from (name for part in scope.body for name in bindings(part) if name in declared)
