"""Reading a file's scopes from its syntax tree, by its language's file in `queries/`.

Definitions come from `syntax/`. A pattern here captures one of the following. Where two capture
the same node, the earlier wins.

- A scope: `@scope.KIND`.
- An expression: `@is.FORM`, with its parts `@of`, `@word` and `@argument`.
- A call: `@call`, on what is called, or on an expression whose form is "call".
- A binding: `@name`, `@field` or `@assigned` (declared further out), with its `@type`, `@value` or
  `@import`, and perhaps a `@member` of that. The setting `form` is applied to the value. With the
  setting `narrows` it is a test of the type, which holds `@within` a block, or else may hold.
- A name that its function sets further out: `@global` or `@nonlocal`.
- A fact about the scope around it: `@base`, `@result`, `@returned`, `@parameters`, `@property`,
  `@loop` or `@wildcard`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import cast

from tree_sitter import Node, Query, QueryCursor

from ipyrlm.sources.repos.calls.scopes import (
    ANY_ARITY,
    Binding,
    Defined,
    Definition,
    Expression,
    File,
    Import,
    Index,
    Member,
    Name,
    Scope,
    ScopeKind,
    Several,
    Site,
    Unary,
    Unpacked,
    is_import,
)
from ipyrlm.sources.repos.syntax import parser
from ipyrlm.sources.repos.syntax.languages import GRAMMARS, grammar_of
from ipyrlm.sources.repos.syntax.parser import Symbol, line_of, text_of

TYPES = {"class", "struct", "interface", "enum", "type", "module"}
"""The kinds of symbol that have members."""
_EXTRA_QUERIES = {"javascript": ("jsx", "untyped_javascript"), "tsx": ("jsx",)}
_FACTS = {"wildcard", "base", "result", "returned", "property", "parameters", "loop"}
_NOT_CALLS = ("super", "import", "instance")
"""The forms that are only spelled like calls, such as `require("a")` and `new(T)`."""
_MOST_NESTING = 40
_UNKNOWN = Expression()

Captures = dict[str, list[Node]]


class Reader:
    def __init__(self, path: str, text: str) -> None:
        self._path, self._grammar = path, grammar_of(path) or ""
        self._source = text.encode()
        self._root = parser.parse(self._source, self._grammar)
        self._forms: dict[int, tuple[str, Captures]] = {}
        self._trees: list[Node] = []
        self._matches = self._match(self._root)
        self._top = Scope("file", path, 0, 0, len(self._source))
        self._by_node: dict[int, Scope] = {}
        self._definitions: dict[int, Definition] = {}
        self._bindings: list[Binding] = []
        self._bound: dict[int, Expression] = {}
        """What a name means in the place where it is bound."""
        self._read_scopes()
        self._read_bindings()
        self._read_facts()

    def file(self) -> File:
        called = {node.id: node for _, found in self._matches for node in found.get("call", ())}
        calls = [self._call(n) for n in called.values() if self._form(n) not in _NOT_CALLS]
        scopes = {scope.definition: scope for scope in self._scopes if scope.definition}
        return File(self._top, scopes, self._bindings, sorted(calls, key=lambda site: site[:2]))

    def mentions(self, word: str) -> Iterator[tuple[Site, str]]:
        """Each use of a name, with its role."""
        whole = {
            found["word"][0].id: found[f"is.{form}"][0]
            for form, found in self._forms.values()
            if "word" in found
        }
        for node, role in parser.mentions(self._root, self._source, word):
            if node.id in self._definitions:
                continue
            scope = self._scope_at(node.start_byte)
            expression = self._expression(whole.get(node.id, node))
            if isinstance(expression, Unary):  # A method's name and its arguments are one node.
                expression = expression.of
            expression = self._bound.get(node.id, expression)
            yield Site(line_of(node), node.start_byte, expression, scope), role

    def _match(self, root: Node) -> list[tuple[int, Captures]]:
        """Note the form of each expression, and return all the matches."""
        self._trees.append(root)  # A node's id is unique only while its tree lives.
        matches = sorted(QueryCursor(_query(self._grammar)).matches(root), key=lambda m: m[0])
        for _, found in matches:
            for capture, nodes in found.items():
                if capture.startswith("is."):
                    self._forms.setdefault(nodes[0].id, (capture[3:], found))
        return matches

    def _read_scopes(self) -> None:
        unnamed = {
            nodes[0].id: (cast(ScopeKind, capture[6:]), nodes[0])
            for _, found in reversed(self._matches)
            for capture, nodes in found.items()
            if capture.startswith("scope.")
        }
        named, scopes = [], [self._top]
        for node, name, symbol in parser.definitions(self._root, self._source, self._grammar, {}):
            definition, start = Definition(self._path, symbol), parser.first_decorator(node)
            kind: ScopeKind = "class" if symbol.kind in TYPES else "function"
            value = node.child_by_field_name("value") or node.child_by_field_name("right")
            self._definitions[name.id] = definition
            if symbol.kind == "variable":
                kind = "branch"
            elif value and value.id in unnamed and kind == "function":
                kind, node = unnamed[value.id]  # It has a name only by being assigned to one.
            else:
                named.append((node, symbol))
            unnamed.pop(node.id, None)
            scopes.append(self._scope(kind, start.start_byte, node, definition))
        scopes += [self._scope(kind, node.start_byte, node) for kind, node in unnamed.values()]
        self._scopes = sorted(scopes, key=lambda scope: (scope.start, -scope.end))
        self._starts = [scope.start for scope in self._scopes]
        around = [self._top]
        for scope in self._scopes[1:]:
            while around[-1].end < scope.end and len(around) > 1:
                around.pop()
            scope.outer = around[-1]
            if len(around) < 5 * _MOST_NESTING:
                around.append(scope)
        for node, symbol in named:
            self._bind_definition(self._by_node[node.id], symbol)
        for scope in self._scopes:
            if scope.definition and scope.definition.symbol.kind == "method":
                scope.owner = self._own_class(scope)

    def _scope(
        self, kind: ScopeKind, start: int, node: Node, definition: Definition | None = None
    ) -> Scope:
        body = (node.child_by_field_name("body") or node).start_byte
        scope = Scope(kind, self._path, start, body, node.end_byte, definition)
        if kind not in ("block", "branch"):
            self._by_node[node.id] = scope
        return scope

    def _scope_at(self, position: int) -> Scope:
        scope = self._scopes[bisect_right(self._starts, position) - 1]
        while scope.end <= position and scope.outer:
            scope = scope.outer
        return scope

    def _bind_definition(self, scope: Scope, symbol: Symbol) -> None:
        block = scope.outer or self._top
        holder = _holder(block)
        # A prototype, or a method that is written outside its class, is found by its name later.
        if holder.kind == "class" or symbol.kind not in ("method", "declaration"):
            self._add(Binding(symbol.name, holder, Defined(scope), False, scope.end, block.end))

    def _read_bindings(self) -> None:
        seen: set[int] = set()
        further_out = self._further_out()
        for pattern, found in self._matches:
            if not (role := next((r for r in ("name", "field", "assigned") if r in found), None)):
                continue
            if (target := found[role][0]).id in seen and role != "field":
                continue
            seen.add(target.id)
            settings = _query(self._grammar).pattern_settings(pattern)
            value = self._value(found, settings)
            block = self._scope_at(target.start_byte)
            # A definition's name lies within its own scope, but is bound in the one around it.
            while (
                block.outer
                and block.definition
                and (block.kind == "branch" or block.definition is self._definitions.get(target.id))
            ):
                block = block.outer
            # A comprehension's variable is used before it is written.
            start = block.start if "hoisted" in settings else _end_of(found)
            end = start if role == "field" or "narrows" in settings else block.end
            if "within" in found:
                start, end = found["within"][0].byte_range
            is_declared = "type" in found and "narrows" not in settings
            for node, part in self._unpacked(target, value):
                word = settings.get("name") or _bound_word(node)
                holder = _holder(block)
                if role == "field":
                    holder = block.nearest("class")
                    if holder.kind != "class":
                        continue
                elif role == "assigned":
                    holder = next((s for s in block.chain() if word in s.bindings), self._top)
                holder = further_out.get((holder, word), holder)
                binding = Binding(word, holder, part, is_declared, start, end)
                if is_import(part):
                    self._bound |= {each.id: part for each in (node, *found.get("member", ()))}
                elif "narrows" in settings:
                    binding.is_bounded = "within" in found
                elif holder.kind in ("class", "file"):
                    binding.variable = self._variable(node, holder)
                else:
                    self._bound[node.id] = _UNKNOWN
                self._add(binding)
        for scope in self._scopes:
            for bindings in scope.bindings.values():
                bindings.sort(key=lambda binding: binding.start)

    def _further_out(self) -> dict[tuple[Scope, str], Scope]:
        """For a function and a name that it does not own, the scope that does."""
        owners = {}
        for _, found in self._matches:
            for node in found.get("global", []) + found.get("nonlocal", []):
                inner = _holder(self._scope_at(node.start_byte))
                outer = (inner.outer or inner).nearest("function")
                owners[inner, text_of(node)] = self._top if "global" in found else outer
        return owners

    def _variable(self, name: Node, holder: Scope) -> Definition:
        """Its symbol, or one made for it, since not every field has one."""
        line, parent = line_of(name), holder.definition.symbol.name if holder.definition else None
        symbol = Symbol(line, line, "variable", text_of(name), parent, "", line, not parent)
        return self._definitions.get(name.id) or Definition(self._path, symbol)

    def _add(self, binding: Binding) -> None:
        binding.scope.bindings.setdefault(binding.word, []).append(binding)
        self._bindings.append(binding)

    def _value(self, found: Captures, settings: dict[str, str | None]) -> Expression:
        value = _UNKNOWN
        if "type" in found:
            value = Unary("instance", self._expression(found["type"][0]))
        elif "import" in found:
            value = self._import(found["import"][0])
        elif "value" in found:
            value = self._expression(found["value"][0])
        elif receiver := settings.get("receiver"):
            value = self._own_class(self._scope_at(found["name"][0].start_byte))
            value = Unary("instance", value) if receiver == "instance" else value
        if member := text_of(found["member"][0]) if "member" in found else settings.get("member"):
            value = Member(value, member, ANY_ARITY)
        if form := settings.get("form"):
            value = Index(value, ()) if form == "index" else Unary(form, value)
        return value

    def _unpacked(
        self, target: Node, value: Expression, depth: int = 0
    ) -> Iterator[tuple[Node, Expression]]:
        """Each name in a target such as `a, (b, c)`, with its share of the value."""
        if self._form(target) != "tuple":
            if not target.named_child_count or target.type.endswith("string_literal"):
                yield target, value
        elif depth < _MOST_NESTING:
            parts = _children(target)
            for place, part in enumerate(parts):
                share = Unpacked(value, place) if len(parts) > 1 else value
                yield from self._unpacked(part, share, depth + 1)

    def _read_facts(self) -> None:
        for _, found in self._matches:
            for capture in found.keys() & _FACTS:
                node = found[capture][0]
                scope = self._scope_at(node.start_byte)
                function = scope.nearest("function", "lambda")
                if capture == "wildcard":
                    self._top.wildcards.append(self._import(node))
                elif capture == "base":
                    scope = self._scope_at(found.get("heir", [node])[0].start_byte)
                    scope.nearest("class").bases.append(self._expression(node))
                elif capture == "loop":
                    function.loops.append(range(*node.byte_range))
                elif capture == "result":
                    function.result = self._expression(node)
                elif capture == "returned":
                    function.returned.append(self._expression(node))
                elif capture == "property":
                    function.is_property = True
                elif "..." not in text_of(node):
                    function.arity = len(_children(node))

    def _call(self, node: Node) -> Site:
        form, found = self._forms.get(node.id, ("", {}))
        called = self._expression(node)
        if form in ("call", "method") and isinstance(called, Unary):
            called, node = called.of, (found.get("word") or found["of"])[0]
        arity = len(_children(found["arguments"][0])) if "arguments" in found else None
        # In a chain that spans lines, a call is on the line of its own name.
        node = self._forms.get(node.id, ("", {}))[1].get("word", [node])[0]
        return Site(line_of(node), node.start_byte, called, self._scope_at(node.start_byte), arity)

    def _form(self, node: Node) -> str:
        return self._forms[node.id][0] if node.id in self._forms else ""

    def _import(self, node: Node) -> Import:
        return Import(self._path, text_of(node).strip("\"'`<>"))

    def _own_class(self, scope: Scope) -> Expression:
        """The class that `this` is an instance of."""
        scope = scope.nearest("function", "class")
        holder = _holder(scope.outer) if scope.kind == "function" and scope.outer else scope
        if holder.kind == "class" and not holder.is_namespace:
            return Defined(holder)
        if scope.definition and scope.definition.symbol.kind == "method":
            return Name(scope.definition.symbol.parent or "", holder, holder.end)
        return _UNKNOWN

    def _expression(self, node: Node, depth: int = 0, at: int | None = None) -> Expression:
        """`at` is the position of the string that the node was parsed from, if it was."""
        if depth > _MOST_NESTING:
            return _UNKNOWN
        position = node.start_byte if at is None else at
        form, found = self._forms.get(node.id, ("", {}))
        if not form:
            if scope := self._by_node.get(node.id):
                is_object = scope.kind == "class" and node.type == "object"
                return Unary("instance", Defined(scope)) if is_object else Defined(scope)
            if node.type.endswith("identifier") and not node.named_child_count:
                return Name(text_of(node), self._scope_at(position), position)
            return _UNKNOWN
        nodes = _children(node) if form in ("tuple", "union") else found.get("of", [])
        parts = tuple(self._expression(part, depth + 1, at) for part in nodes)
        match form:
            case "member":
                return Member(parts[0], text_of(found["word"][0]))
            case "method":
                word, arity = text_of(found["word"][0]), len(_children(found["arguments"][0]))
                name = Name(word, self._scope_at(position), position, arity)
                return Unary("call", Member(parts[0], word, arity) if parts else name)
            case "index":
                inside = found.get("argument") or [
                    each for whole in found.get("arguments", ()) for each in _children(whole)
                ]
                return Index(parts[0], tuple(self._expression(n, depth + 1, at) for n in inside))
            case "either" | "union" | "tuple" | "literal":
                form = form.replace("union", "either")
                return parts[0] if len(parts) == 1 else Several(form, parts)
            case "class" | "this" | "super":
                own = parts[0] if parts else self._own_class(self._scope_at(position))
                return own if form == "class" else Unary(form.replace("this", "instance"), own)
            case "import":
                return self._import(found["module"][0])
            case "quoted":
                return self._quoted(found["text"][0], depth, position)
            case "unknown":
                return _UNKNOWN
        return Unary(form, parts[0])

    def _quoted(self, text: Node, depth: int, position: int) -> Expression:
        """A type that is written in a string."""
        root = parser.parse(text.text or b"", self._grammar)
        self._match(root)
        inner = [node for statement in root.named_children for node in statement.named_children]
        return self._expression(inner[0], depth + 1, position) if inner else _UNKNOWN


def _holder(scope: Scope) -> Scope:
    return scope.nearest("class", "function", "lambda", "block")


def _end_of(found: Captures) -> int:
    return max(nodes[-1].end_byte for nodes in found.values())


def _children(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra]


def _bound_word(node: Node) -> str:
    """A name, or the name that Go gives to an import: yaml, for "example.org/go-yaml.v3"."""
    if not node.type.endswith("string_literal"):
        return text_of(node)
    words = [word for word in re.findall(r"\w+", text_of(node)) if not re.fullmatch(r"v\d+", word)]
    return words[-1] if words else ""


@cache
def _query(grammar: str) -> Query:
    folder = files("ipyrlm.sources.repos.calls") / "queries"
    # A dialect's patterns come first, so that they win over those of the language that it extends.
    names = GRAMMARS[grammar].queries[::-1]
    names = (*_EXTRA_QUERIES.get(grammar, ()), *names)
    texts = [(folder / f"{name}.scm").read_text("utf-8") for name in names]
    return Query(parser.parser_language(grammar), "\n".join(texts))
