"""What tree-sitter finds in one file: what it defines, what it imports, and the names it uses.

Each language is a file in `queries/`. A pattern there captures a definition under its kind, with
its `@name` and perhaps its `@owner`; or an `@import`, perhaps with a `@member`. Where two patterns
capture one name, the earlier wins.
"""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.resources import files

from msgspec import Struct
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from ipyrlm.core.text import one_line
from ipyrlm.sources.repos.syntax.languages import GRAMMARS, grammar_of, suffix_of

_IDENTIFIERS = (
    "identifier type_identifier field_identifier property_identifier namespace_identifier "
    "private_property_identifier shorthand_property_identifier "
    "shorthand_property_identifier_pattern shorthand_field_identifier"
)
_OWNERS = {"class", "struct", "interface", "enum"}
_IMPORTS = re.compile(r"import_(from_)?statement|(import|use|using)_declaration")
_CALLS = re.compile(
    r"call(_expression)?|(new|object_creation)_expression|(method|macro)_invocation"
)
_CALLED_FIELDS = ("function", "constructor", "name", "type", "macro")
_DECORATORS = {"decorator", "annotation", "marker_annotation", "attribute_item"}
_SIGNATURE_CHARS = 240
# Finding a node's parent costs its depth, which in generated code has no bound.
_MOST_ANCESTORS = 8
_MOST_MENTIONS_IN_A_LINE = 20


_LOADERS = {"json": json.loads, "ipynb": json.loads, "toml": tomllib.loads}


class Symbol(Struct, frozen=True, array_like=True, gc=False):
    line: int
    end_line: int
    kind: str
    name: str
    parent: str | None
    signature: str
    top: int
    """The first line, counting decorators."""
    exported: bool
    """Another file can use it by its bare name: it is inside no class or function."""


class Outline(Struct, frozen=True, array_like=True):
    """All that is kept of parsing one file."""

    symbols: list[Symbol]
    imports: dict[str, int]
    """What it imports, with the line of each import."""
    uses: dict[str, int]
    """The names that it uses, with the line where each is first used."""


def outline(text: str, grammar: str) -> Outline:
    source = text.encode()
    root = parse(source, grammar)
    imports: dict[str, int] = {}
    found = list(definitions(root, source, grammar, imports))
    defined = {name.start_byte for _, name, _ in found}
    uses: dict[bytes, int] = {}
    for node in QueryCursor(_identifiers(grammar)).captures(root).get("name", ()):
        start = node.start_byte
        word = source[start : node.end_byte]
        if start < uses.get(word, len(source)) and start not in defined:
            uses[word] = start
    return Outline([symbol for *_, symbol in found], imports, _line_numbers(uses, source))


def parse(source: bytes, grammar: str) -> Node:
    return Parser(parser_language(grammar)).parse(source).root_node


def definitions(
    root: Node, source: bytes, grammar: str, imports: dict[str, int]
) -> Iterator[tuple[Node, Node, Symbol]]:
    """The node, the name and the symbol of each definition. Imports are added to `imports`."""
    defined: dict[int, tuple[Node, Node, str, str | None]] = {}
    for _, captured in sorted(QueryCursor(_query(grammar)).matches(root), key=lambda m: m[0]):
        if "import" in captured:
            parts = [*captured["import"], *captured.get("member", ())]
            imported = " ".join(text_of(part).strip("\"'`<>") for part in parts)
            imports.setdefault(imported, line_of(parts[-1]))
            continue
        name, scope = _declared(captured.pop("name")[0])
        owner = captured.pop("owner", [scope])[0]
        [(kind, [node])] = captured.items()
        defined.setdefault(name.start_byte, (node, name, kind, owner and _type_name(owner)))
    return _symbols([defined[start] for start in sorted(defined)], source)


def mentions(root: Node, source: bytes, name: str) -> Iterator[tuple[Node, str]]:
    """Each use of a name in code, and whether it is a call, an import or another."""
    word = name.encode()
    start, counts = source.find(word), Counter[int]()
    while start >= 0:
        stop = start + len(word)
        node = root.descendant_for_byte_range(start, stop)
        if (
            node
            and node.byte_range == (start, stop)
            and node.type.endswith(("identifier", "_identifier_pattern"))
        ):
            yield node, _role(node)
            counts[line := line_of(node)] += 1
            if counts[line] == _MOST_MENTIONS_IN_A_LINE:
                stop = source.index(b"\n", stop)
        start = source.find(word, stop)


def _role(node: Node) -> str:
    """A name is a "call" only if it ends the expression that is called, as c does in `a.b.c(x)`."""
    inner = node
    for _ in range(_MOST_ANCESTORS):
        if not (outer := inner.parent):
            break
        if _IMPORTS.fullmatch(outer.type):
            return "import"
        if inner.end_byte == node.end_byte:
            called = _CALLS.fullmatch(outer.type) and inner in map(
                outer.child_by_field_name, _CALLED_FIELDS
            )
            if called or outer.type in _DECORATORS:
                return "call"
        if outer.type.endswith(("statement", "block", "definition")):
            break
        inner = outer
    return "use"


def _symbols(
    found: list[tuple[Node, Node, str, str | None]], source: bytes
) -> Iterator[tuple[Node, Node, Symbol]]:
    around: list[tuple[Node, Symbol]] = []
    for node, name, kind, owner in found:
        while around and (around[-1][0].end_byte < node.end_byte or around[-1][0] == node):
            around.pop()
        outer = around[-1][1] if around else None
        if kind == "function" and (owner or (outer and outer.kind in _OWNERS)):
            kind = "method"
        row, column = node.end_point
        top = first_decorator(node)
        symbol = Symbol(
            line=line_of(name),
            end_line=row + 1 if column else row,  # A node may end just after its last newline.
            kind=kind,
            name=text_of(name),
            parent=owner or (outer.name if outer else None),
            signature=_signature(top, node, name, source),
            top=line_of(top),
            exported=not owner and (not outer or (outer.kind == "module" and outer.exported)),
        )
        around.append((node, symbol))
        yield node, name, symbol


def first_decorator(node: Node) -> Node:
    """A definition's first decorator, or the definition itself if it has none."""
    while (before := node.prev_named_sibling) and before.type in _DECORATORS:
        node = before
    return node


def _signature(top: Node, node: Node, name: Node, source: bytes) -> str:
    """A definition from its decorators up to its body, or else to the end of its name's line."""
    value = node.child_by_field_name("value") or node.child_by_field_name("right") or node
    body = node.child_by_field_name("body") or value.child_by_field_name("body")
    if body and body.prev_sibling:
        last = body.prev_sibling
        while last.type == "comment" and last.prev_sibling:
            last = last.prev_sibling
        stop = last.end_byte
    else:
        newline = source.find(b"\n", name.end_byte, node.end_byte)
        stop = node.end_byte if newline < 0 else newline
    stop = min(stop, top.start_byte + 8 * _SIGNATURE_CHARS)
    words = one_line(source[top.start_byte : stop].decode(errors="ignore"), _SIGNATURE_CHARS)
    return words.replace("( ", "(").replace(", )", ")").replace(" )", ")").rstrip(" :;{")


def _declared(node: Node) -> tuple[Node, Node | None]:
    """The name inside a C or C++ declarator, and the class that qualifies it."""
    scope = None
    while node.type.endswith(("_declarator", "qualified_identifier", "template_type")):
        scope = node.child_by_field_name("scope") or scope
        inner = node.child_by_field_name("declarator") or node.child_by_field_name("name")
        if not (inner := inner or next(reversed(node.named_children), None)):
            break
        node = inner
    return node, scope


def _type_name(node: Node) -> str:
    """Store, for `*Store[T]` or `db::Store<T>`."""
    words = re.findall(r"\w+", re.split(r"[<\[]", text_of(node))[0])
    return words[-1] if words else ""


def _line_numbers(offsets: dict[bytes, int], source: bytes) -> dict[str, int]:
    """From each word's byte offset to its line number."""
    lines, line, previous = {}, 1, 0
    for word in sorted(offsets, key=offsets.__getitem__):
        line += source.count(b"\n", previous, offsets[word])
        lines[word.decode()], previous = line, offsets[word]
    return lines


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


@cache
def parser_language(grammar: str) -> Language:
    wheel, function, *_ = GRAMMARS[grammar]
    return Language(getattr(import_module(f"tree_sitter_{wheel}"), function)())


@cache
def _query(grammar: str) -> Query:
    folder = files("ipyrlm.sources.repos.syntax") / "queries"
    texts = [(folder / f"{name}.scm").read_text("utf-8") for name in GRAMMARS[grammar].queries]
    return Query(parser_language(grammar), "\n".join(texts))


@cache
def _identifiers(grammar: str) -> Query:
    language = parser_language(grammar)
    kinds = [kind for kind in _IDENTIFIERS.split() if language.id_for_node_kind(kind, True)]
    return Query(language, " ".join(f"({kind}) @name" for kind in kinds))


def new_syntax_errors(path: str, before: str, after: str) -> list[tuple[int, str]]:
    """The line and message of each syntax error that an edit has brought into a file.

    They are compared by message, because an edit moves lines.
    """
    old = Counter(what for _, what in _errors(path, before)) if before else Counter()
    new = []
    for line, what in _errors(path, after):
        old[what] -= 1
        if old[what] < 0:
            new.append((line, what))
    return new


def _errors(path: str, text: str) -> Iterator[tuple[int, str]]:
    source, grammar = text.removeprefix("\ufeff").encode(errors="replace"), grammar_of(path)
    try:
        if load := _LOADERS.get(suffix_of(path)):
            load(source.decode())
        elif grammar == "python":  # Its own parser is stricter than tree-sitter's.
            with warnings.catch_warnings(action="ignore"):
                ast.parse(source.decode())
        elif grammar:
            yield from _in_tree(source, grammar)
    except SyntaxError as error:
        yield error.lineno or 1, re.sub(r" (\(detected at|on) line \d+\)?", "", error.msg)
    except (ValueError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        yield int(line[1]) if line else 1, re.split(r": line \d| \(at ", str(error))[0]


def _in_tree(source: bytes, grammar: str) -> Iterator[tuple[int, str]]:
    pending = [parse(source, grammar)]
    while pending:
        node = pending.pop()
        if node.is_missing or node.is_error:
            text = one_line((node.text or b"").decode(errors="replace"), 60)
            line = source.count(b"\n", 0, node.start_byte) + 1
            yield line, f"missing {node.type}" if node.is_missing else f"unexpected {text!r}"
        elif node.has_error:
            pending += reversed(node.children)
