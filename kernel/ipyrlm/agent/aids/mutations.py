"""Find the variables that a cell changes in place. Unlike an assignment, that cannot be undone."""

import ast
import re
from collections.abc import Iterator, Mapping

from ipyrlm.agent.cell_syntax import bindings, statements_in
from ipyrlm.core.cells import Variable

_OF_CONTAINERS = (
    "add append appendleft clear difference_update discard extend extendleft insert "
    "intersection_update move_to_end pop popitem popleft remove reverse rotate setdefault sort "
    "subtract symmetric_difference_update update"
)
_METHODS = {
    "builtins": _OF_CONTAINERS.split(),
    "collections": _OF_CONTAINERS.split(),
    "numpy": ["fill", "partition", "put", "resize", "setfield", "setflags", "sort"],
    "pandas": ["insert", "isetitem", "pop", "update"],
    "polars": ["append", "drop_in_place", "extend", "insert_column", "replace_column", "scatter"],
}
_CHANGES_ITS_ARGUMENT = re.compile(
    "copyto|(del|set)item|fill_diagonal|heap(ify|pop|push|pushpop|replace)|insort.*|place|put.*|shuffle"
)
_IMMUTABLE = ("int", "float", "bool", "str", "bytes", "tuple", "frozenset")


def changed_in_place(code: str, variables: Mapping[str, Variable]) -> list[str]:
    """Those of `variables` that the cell changes, by their own name or one that it gives them."""
    objects = {name: v for name, v in variables.items() if v.kind == "object"}
    changed: list[str] = []
    for statement in statements_in(code):
        changed += [name for node in ast.walk(statement) for name in _changes(node, objects)]
        same = None
        if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Name):
            same = objects.get(statement.value.id)
        for name in _rebound(statement):
            objects.pop(name, None)
            objects.update({name: same} if same else {})
    return list(dict.fromkeys(changed))


def surely_rebound(code: str) -> list[str]:
    """The names that a cell assigns or deletes outside any branch or loop, so for certain."""
    return [name for statement in statements_in(code) for name in _rebound(statement)]


def _rebound(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.Delete):
        yield from bindings(statement)


def _changes(node: ast.AST, objects: Mapping[str, Variable]) -> Iterator[str]:
    match node:
        case (
            ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del())
        ):
            if owner := objects.get(_owner(node)):
                yield owner.name
        case ast.AugAssign(target=ast.Name(name)) if name in objects:
            if objects[name].origin.removeprefix("builtins.") not in _IMMUTABLE:
                yield objects[name].name
        case ast.keyword("out", target) if owner := objects.get(_owner(target)):
            yield owner.name
        case ast.Call(ast.Name(function) | ast.Attribute(attr=function), [target, *_]) if (
            _CHANGES_ITS_ARGUMENT.fullmatch(function) and (owner := objects.get(_owner(target)))
        ):
            yield owner.name
        case ast.Call(func=ast.Attribute(value, method)) if owner := objects.get(_owner(value)):
            package = owner.origin.partition(".")[0]
            if method in _METHODS.get(package, ()) or any(map(_says_in_place, node.keywords)):
                yield owner.name


def _owner(node: ast.AST) -> str:
    """The `df` of `df.loc[0]["a"]`."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _says_in_place(keyword: ast.keyword) -> bool:
    is_off = isinstance(keyword.value, ast.Constant) and not keyword.value.value
    return keyword.arg in ("inplace", "in_place") and not is_off
