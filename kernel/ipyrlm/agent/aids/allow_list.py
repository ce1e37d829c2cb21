"""Find what a cell does beyond computing in memory. A cell that does no more needs no approval.

A cell can get values only from trusted modules, harmless variables and the builtins. So any public
attribute of any value may be used, unless it is an *exit*: a name that leads to a file, the network
or the running of text. allow_list.toml names the modules and the exits.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ipyrlm.agent.aids import trust
from ipyrlm.agent.cell_syntax import parse, replaced_before_use
from ipyrlm.core.cells import CONTEXT_NAMES, FUNCTIONS, Variable

_SQL = re.compile(r"(?is)\bselect\b.*\bfrom\b|^\s*(?:from|copy|describe)\b")
_SQL_TEXT = re.compile(r"'[^']*'?")
_SQL_NAMES_A_FILE = re.compile(
    r"""(?isx) \bread_\w+"?\s*\( | (?<!distinct\s)\b(?:from|join|describe)\s*'
    | \bfrom\s+\w+(?:\s+\w+)?\s*,\s*' | \bcopy\b.*\bto\s*'"""
)
_URL = re.compile(r"(?<!session)://")
_EARLIER_RESULTS = re.compile(r"_+|_\d+|_oh|Out")
_FILE_KEYWORD = re.compile(r"path|buf|file|fname|source")
_JUDGED_BY_THE_CALL = ("attrgetter", "getattr", "methodcaller", "Path")
"""These may be imported, and each use of them is looked at."""
_TAKES_A_METHODS_NAME = ("agg", "aggregate", "apply", "transform")
_OUR_VARIABLE = "variable_of_the_cell_"


def reasons_to_ask(
    code: str, variables: Mapping[str, Variable], vetted: Collection[str] = ()
) -> tuple[str, ...]:
    """Why the cell needs approval. `vetted` names, set by cells that needed none, are safe."""
    tree = parse(code)
    if tree is None:
        return ("uses IPython magics or the shell",)
    cell = _Cell(tree, variables, {*vetted, *replaced_before_use(code)})
    return tuple(dict.fromkeys(cell.reasons()))


class _Cell:
    def __init__(
        self, tree: ast.AST, variables: Mapping[str, Variable], vetted: Collection[str]
    ) -> None:
        self._variables, self._vetted = variables, vetted
        self._nodes = list(ast.walk(tree))
        self._parent = {part: node for node in self._nodes for part in ast.iter_child_nodes(node)}
        self._imported: dict[str, list[str]] = defaultdict(list)
        self._assigned: set[str] = set()
        for node in self._nodes:
            match node:
                case ast.Name(name, ast.Store()) | ast.arg(name):
                    self._assigned.add(name)
                case ast.alias(name, alias):
                    statement, top = self._parent[node], name.partition(".")[0]
                    if isinstance(statement, ast.ImportFrom):
                        self._imported[alias or name].append(f"{statement.module}.{name}")
                    else:
                        self._imported[alias or top].append(name if alias else top)

    def reasons(self) -> Iterator[str]:
        for node in self._nodes:
            match node:
                case ast.Import() | ast.ImportFrom():
                    yield from _imports(node)
                case ast.Name(name, ast.Load()):
                    yield from self._name(name, node)
                case ast.Name(name, ast.Del()) | ast.ExceptHandler(name=str(name)):
                    # Unbinding a variable uncovers any builtin of the same name.
                    yield from _builtin(name)
                case ast.Attribute(attr=name):
                    yield from self._attribute(name, node)
                case ast.MatchClass(kwd_attrs=names):
                    yield from _by_name(names)
                case ast.AnnAssign(annotation=ast.Constant(str(text))) if "(" in text:
                    yield "has code in an annotation"  # pydantic would run it.
                case ast.Constant() | ast.JoinedStr() if not self._is_in_an_f_string(node):
                    yield from _sql(node)  # Wherever it stands, since a later cell might run it.

    def _name(self, name: str, node: ast.expr) -> Iterator[str]:
        variable, call = self._variables.get(name), self._call_of(node)
        for module in self._modules_named(name):
            # A loop's `time` is not the module that the user imported under that name.
            if isinstance(self._parent[node], ast.Attribute) or name not in self._assigned:
                yield from self._within(module, node)
        if name in _JUDGED_BY_THE_CALL:
            yield from self._exit(name, node)
        elif variable is not None:
            passes = name in self._vetted or (name in CONTEXT_NAMES and self._is_handed_over(node))
            if not passes and not trust.is_harmless(variable):
                yield f"uses `{name}` ({variable.summary})"
        elif name == "rlm_open" and call and any(map(_URL.search, _strings(call))):
            yield "opens a URL"
        elif _EARLIER_RESULTS.fullmatch(name):
            if name not in self._assigned:
                yield f"uses `{name}`"
        else:
            yield from _builtin(name)

    def _is_handed_over(self, node: ast.AST) -> bool:
        """As in `sub_RLM(question, context)`, where the cell calls none of a plug-in's methods."""
        parent = self._parent[node]
        match self._parent[parent] if isinstance(parent, ast.keyword) else parent:
            case ast.Call(ast.Name(name)):
                return name in FUNCTIONS and name not in self._assigned
        return False

    def _modules_named(self, name: str) -> list[str]:
        """Scopes are ignored, so a name may stand for several."""
        paths = list(self._imported.get(name, ()))
        if variable := self._variables.get(name):
            paths += [variable.origin] if variable.kind == "module" else []
        elif not paths and name not in self._assigned:
            # A function can be defined before the import that it needs.
            paths = ["polars" if name == "pl" else name]
        return list(filter(trust.is_module, paths))

    def _within(self, module: str, node: ast.AST) -> Iterator[str]:
        """Follow a dotted path from a module for as long as it names modules."""
        while isinstance(parent := self._parent[node], ast.Attribute):
            name, node = parent.attr, parent
            if trust.is_module(path := f"{module}.{name}"):
                module = path
            elif trust.has_member(module, name, is_called=self._call_of(node) is not None):
                if trust.is_exit(name):
                    yield from self._exit(name, parent)
                return
            elif trust.is_whole(module) and trust.is_whole(real := trust.real_path(module, name)):
                module = real
            else:
                yield f"uses `{path}`"
                return
        if not (isinstance(parent, ast.Call) and _called(parent) == "dir"):
            yield f"passes on the module {module}"  # Its use could not be followed from there.

    def _attribute(self, name: str, node: ast.Attribute) -> Iterator[str]:
        call = self._call_of(node)
        if trust.is_internal(name):
            if (name, getattr(self._parent[node], "attr", "")) != ("__class__", "__name__"):
                yield f"uses `.{name}`"
        elif trust.is_exit(name) and not self._is_data(node):
            yield from self._exit(name, node)
        elif call and name in ("sql", "execute") and self._is_of_polars(node.value):
            # Unlike a source's, Polars' SQL can use any file, so all of its text must be in view.
            if not all(map(_text, call.args[:1])):
                yield "runs SQL that is not written out"
        elif call and name in _TAKES_A_METHODS_NAME:
            given = [*call.args[:1], *(word.value for word in call.keywords if word.arg == "func")]
            yield from _by_name([text for text in map(_text, given) if text])

    def _is_data(self, node: ast.Attribute) -> bool:
        """Whether this is a column or a field that only shares its name with an exit."""
        parent = self._parent[node]
        if self._call_of(node):
            return False
        owner = self._variables.get(node.value.id) if isinstance(node.value, ast.Name) else None
        columns = owner.columns if owner else ()
        if node.attr == "query":  # A frame's method, but a URL's field.
            return not columns
        if not trust.is_exit_method(node.attr):
            return True
        computed_with = ast.Attribute | ast.BinOp | ast.Compare | ast.FormattedValue | ast.Subscript
        return isinstance(parent, computed_with) or node.attr in columns

    def _exit(self, name: str, node: ast.expr) -> Iterator[str]:
        """Some exits lead nowhere, given the arguments that they are called with."""
        call = self._call_of(node)
        owner = node.value if isinstance(node, ast.Attribute) else None
        first = call.args[0] if call and call.args else None
        if call is None:
            pass
        elif isinstance(owner, ast.Attribute) and f"{owner.attr}.{name}" in trust.NAMESAKES:
            return
        elif name in trust.OPTIONAL_FILE:
            if not _names_no_file(call):
                yield f"may use a file with `.{name}`"
            return
        elif name in ("query", "eval") and first and not self._is_module(owner):
            yield from self._expression(name, first)
            return
        elif name == "Path" and self._only_splits(call):
            return
        elif name in ("attrgetter", "getattr", "methodcaller"):
            given = {"getattr": call.args[1:2], "methodcaller": call.args[:1]}.get(name, call.args)
            texts = [text for text in map(_text, given) if text]
            if texts and len(texts) == len(given):
                yield from _by_name(".".join(texts).split("."))
                return
        yield f"uses `{'.' if owner else ''}{name}`"

    def _expression(self, method: str, argument: ast.expr) -> Iterator[str]:
        """pandas runs the text that `query` and `eval` are given, so it is read like a cell."""
        text = re.sub(r"`[^`'\"]*`", "column", _text(argument)).replace("@", _OUR_VARIABLE)
        if not text or (tree := parse(text.strip())) is None:
            yield f"evaluates code with `.{method}`"
            return
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                is_variable = node.id.startswith(_OUR_VARIABLE)
                node.id = node.id.removeprefix(_OUR_VARIABLE) if is_variable else "a column"
        inner = _Cell(tree, self._variables, self._vetted)
        inner._imported, inner._assigned = self._imported, self._assigned
        yield from inner.reasons()

    def _only_splits(self, path: ast.AST) -> bool:
        """As in `Path(file).suffix`, where no `Path` is left to reach the disk with."""
        while isinstance(path := self._parent[path], ast.Attribute):
            if path.attr != "parent":
                return path.attr in ("name", "parts", "stem", "suffix", "suffixes")
        return _called(path) == "str"

    def _is_module(self, node: ast.AST | None) -> bool:
        return isinstance(node, ast.Name) and bool(self._modules_named(node.id))

    def _is_of_polars(self, node: ast.AST) -> bool:
        while isinstance(node, ast.Call | ast.Attribute):
            node = node.func if isinstance(node, ast.Call) else node.value
        name = node.id if isinstance(node, ast.Name) else ""
        variable = self._variables.get(name)
        paths = [*self._modules_named(name), variable.origin if variable else ""]
        return any(path.startswith("polars") for path in paths)

    def _is_in_an_f_string(self, node: ast.AST) -> bool:
        return isinstance(self._parent[node], ast.JoinedStr)

    def _call_of(self, node: ast.AST) -> ast.Call | None:
        parent = self._parent[node]
        return parent if isinstance(parent, ast.Call) and parent.func is node else None


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    module = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None
    for alias in node.names:
        name = alias.name
        path = name if module is None else f"{module}.{name}"
        if trust.is_module(path):
            passes = trust.is_whole(path) or alias.asname is None
        elif module is None or not trust.has_member(module, name, is_called=False):
            passes = False
        elif name in _JUDGED_BY_THE_CALL or name in CONTEXT_NAMES:
            passes = alias.asname is None  # Under another name, its uses would be missed.
        else:
            passes = not (trust.is_exit(name) or trust.is_internal(name))
        if not passes:
            yield f"imports {path}"


def _sql(string: ast.Constant | ast.JoinedStr) -> Iterator[str]:
    parts = string.values if isinstance(string, ast.JoinedStr) else [string]
    text = "".join(_text(part) or "value" for part in parts)
    if _SQL.search(text) and _SQL_NAMES_A_FILE.search(_SQL_TEXT.sub("'", text)):
        yield "uses a file from SQL"


def _builtin(name: str) -> Iterator[str]:
    if name in trust.BUILTINS or (name.startswith("__") and trust.is_internal(name)):
        yield f"uses `{name}`"


def _by_name(attributes: Collection[str]) -> Iterator[str]:
    return (f"uses `.{a}`" for a in attributes if trust.is_exit(a) or trust.is_internal(a))


def _names_no_file(call: ast.Call) -> bool:
    words = [w.value for w in call.keywords if w.arg is None or _FILE_KEYWORD.search(w.arg)]
    return all(_called(value) in ("StringIO", "BytesIO") for value in (*call.args, *words))


def _called(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return ""


def _text(node: ast.AST) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _strings(call: ast.Call) -> Iterator[str]:
    for argument in (*call.args, *call.keywords):
        yield from filter(None, map(_text, ast.walk(argument)))
