"""Find what a cell does beyond allow_list.toml. A cell that does nothing more needs no approval."""

import ast
import builtins
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from importlib.resources import files

from ipyrlm.agent.cell_syntax import parse
from ipyrlm.core.cells import Variable

_SQL_READS_FILES = re.compile(r"\bread_\w+\s*\(", re.IGNORECASE)
_SELECTS = re.compile(r"\b(?:from|join)\s", re.IGNORECASE)
_URL = re.compile(r"(?<!session)://")
_DESTINATIONS = {"buf", "path_or_buf", None}
_IPYTHON_NAMES = {"get_ipython", "exit", "quit"}


@cache
def _listed() -> dict[str, set[str]]:
    table = tomllib.loads((files("ipyrlm.agent.aids") / "allow_list.toml").read_text("utf-8"))
    table["attributes"] = " ".join(table["attributes"].values())
    return {key: set(words.split()) for key, words in table.items()}


def reasons_to_ask(
    code: str, variables: Mapping[str, Variable], vetted: Collection[str] = ()
) -> tuple[str, ...]:
    """Why the cell needs approval. `vetted` names, set by cells that needed none, are safe."""
    tree = parse(code)
    if tree is None:
        return ("uses IPython magics or the shell",)
    nodes = list(ast.walk(tree))
    own_attributes = {column for variable in variables.values() for column in variable.columns}
    own_attributes |= {
        node.target.id
        for node in nodes
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)
    }
    calls = {id(node.func): node for node in nodes if isinstance(node, ast.Call)}
    reasons: list[str] = []
    for node in nodes:
        match node:
            case ast.Import() | ast.ImportFrom():
                reasons += _imports(node)
            case ast.Name(name, ast.Load()) if name not in vetted or name not in variables:
                reasons += _name(name, variables.get(name), calls.get(id(node)))
            case ast.Name(name, ast.Del()) | ast.ExceptHandler(name=str(name)):
                # Unbinding a variable uncovers any builtin of the same name.
                reasons += _name(name, None, None)
            case ast.Constant(str(text)) if _SELECTS.search(text) and _SQL_READS_FILES.search(text):
                reasons.append("reads a file from SQL")  # A later cell might run this string.
            case ast.Attribute(attr=name) if id(node) in calls or name not in own_attributes:
                reasons += _attribute(name, calls.get(id(node)))
    return tuple(dict.fromkeys(reasons))


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (f"imports {a.name}" for a in node.names if a.name not in _listed()["modules"])
    elif node.level or node.module not in _listed()["modules"]:
        yield f"imports {node.module}"
    elif node.module != "ipyrlm":
        unlisted = (a.name for a in node.names if a.name not in _listed()["attributes"])
        yield from (f"imports {node.module}.{name}" for name in unlisted)


def _name(name: str, variable: Variable | None, call: ast.Call | None) -> Iterator[str]:
    if variable is not None:
        if not _is_harmless(variable):
            yield f"uses `{name}` ({variable.summary})"
    elif name == "rlm_open" and call and any(_URL.search(text) for text in _strings(call)):
        yield "opens a URL"
    elif name.startswith("__") or name in _IPYTHON_NAMES:
        yield f"uses `{name}`"
    elif hasattr(builtins, name) and name not in _listed()["builtins"]:
        value = getattr(builtins, name)
        if not (isinstance(value, type) and issubclass(value, BaseException)):
            yield f"uses `{name}`"


def _is_harmless(variable: Variable) -> bool:
    package, last = variable.origin.partition(".")[0], variable.origin.rpartition(".")[2]
    if variable.kind == "module":
        return variable.origin in _listed()["modules"]
    if variable.kind == "callable":
        return package == "ipyrlm" or (
            package in _listed()["modules"] and last in _listed()["attributes"]
        )
    return package == "builtins" or package in _listed()["modules"]


def _attribute(name: str, call: ast.Call | None) -> Iterator[str]:
    if name in _listed()["renderers"]:
        if call is None or call.args or any(word.arg in _DESTINATIONS for word in call.keywords):
            yield f"may write a file with `.{name}`"
    elif name == "query" and call and (expressions := list(_strings(call))):
        # pandas evaluates the expression, and through @ it can call anything.
        if any("@" in text or ("(" in text and "." in text) for text in expressions):
            yield "evaluates code with `.query`"
    elif name not in _listed()["attributes"]:
        yield f"uses `.{name}`"
    elif name == "sql" and call and any(map(_SQL_READS_FILES.search, _strings(call))):
        yield "reads a file from SQL"


def _strings(call: ast.Call) -> Iterator[str]:
    for argument in (*call.args, *call.keywords):
        for node in ast.walk(argument):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
