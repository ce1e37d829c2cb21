"""The format strings in one file, and the calls that write or raise them.

However it is built, a format becomes one text, with `HOLE` wherever a value goes. The grammars name
their nodes so much alike that one reader serves them all.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from math import inf
from typing import Literal, NamedTuple

from tree_sitter import Node, Query, QueryCursor

from ipyrlm.sources.repos.syntax.languages import GRAMMARS
from ipyrlm.sources.repos.syntax.parser import parse, parser_language

HOLE = "\0"
Role = Literal["log", "error", "text"]

_STRINGS = (
    "string template_string string_literal interpreted_string_literal raw_string_literal "
    "preproc_arg"
)
_CALLS = (
    "call call_expression new_expression method_invocation object_creation_expression "
    "macro_invocation explicit_constructor_invocation"
)
_BINDINGS = (
    "assignment augmented_assignment assignment_expression augmented_assignment_expression "
    "assignment_statement short_var_declaration const_spec var_spec variable_declarator "
    "init_declarator let_declaration const_item static_item preproc_def pair field_definition "
    "public_field_definition enum_assignment enum_constant"
)
_STRING_TYPES, _CALL_TYPES, _BINDING_TYPES = (set(s.split()) for s in (_STRINGS, _CALLS, _BINDINGS))
_FUNCTIONS = re.compile(
    r"(function|method|constructor)_(definition|declaration|item|expression)"
    r"|func_literal|arrow_function"
)
_TERMS_AT_MOST = 200
_ANCESTORS_AT_MOST = 12

_LEVELS = {
    word: level
    for level, words in {
        "TRACE": "trace finest finer",
        "DEBUG": "debug fine",
        "INFO": "info",
        "WARN": "warn warning",
        "ERROR": "error exception severe",
        "FATAL": "fatal critical",
    }.items()
    for stem in words.split()
    for word in (stem, f"{stem}f", f"{stem}ln", f"{stem}w")
}
_WRITES = re.compile(
    r"log(ger|ging|f|it|msg)?|([a-z]|sys|auth|err|debug)log|[efv]{0,2}print(f|ln|k)?|f?puts|perror|s?echo|notice|msgf?"
    r"|console|cout|cerr|stdout|stderr"
)
_RAISES = re.compile(
    r"(fmt|x?errors|status)\.\w+|(new )?([\w.]*\.)?([A-Z]\w*)?(Error|Exception)|super(.*__init__)?"
    r"|([\w.]*\.)?(panic|bail|anyhow|ensure|expect|(with_)?context|Err|check[A-Z]\w*)"
)
_READS = re.compile(
    r"(assert|require)[._A-Z].*|(?i:.*\b(contains|includes|(starts|ends)_?with|equals\w*"
    r"|has(prefix|suffix)|index_?of|match(es)?|(must)?compile|strn?cmp|strstr))"
)
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OPENING = re.compile(r"""(\w{0,3}#{0,9})("{3}|'{3}|["'`])""")
_ESCAPE = re.compile(r"\\(x\w\w|u\{\w{1,6}\}|u\w{4}|U\w{8}|[0-7]{1,3}|\n|.)")
_PLACEHOLDER = re.compile(
    r"%%|\{\{|\}\}|\$?\{[\w.\[\]]{0,60}(?:[!:,][^{}\n]{0,40})?\}"
    r"|%(?:\([^()\n]{1,60}\)|\[\d\]|\d\$)?[-+#,]{0,3}[\d*.]{0,9}(?:hh?|ll?|z)?[a-zA-Z]"
)
COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_HOLES = re.compile(f"{HOLE}(?: ?{HOLE})+")


class Call(NamedTuple):
    line: int
    end_line: int
    role: Role
    level: str | None = None


class Format(NamedTuple):
    text: str
    """One line of the format, with single spaces."""
    file: str
    call: Call
    """The call that it is given to or, if its role is "text", where it stands."""
    name: str | None = None
    """The constant that holds it, which any file may use."""


class Strings:
    """One parsed file."""

    def __init__(self, path: str, text: str, grammar: str) -> None:
        self._path, self._grammar = path, grammar
        self._source = text.encode()
        self._root = parse(self._source, grammar)

    def formats(self, is_wanted: Callable[[str], bool]) -> Iterator[Format]:
        """Each line of each format that `is_wanted`."""
        found = QueryCursor(_strings(self._grammar)).captures(self._root).get("string", [])
        seen: set[int] = set()
        for node in sorted(found, key=lambda node: node.start_byte):
            if node.id in seen:
                continue
            whole = _whole_expression(node)
            terms = self._with_later_arguments(whole, _terms(whole))
            seen.update(term.id for term in terms if term)
            text = "".join(map(_text_of, terms))
            if _is_stream(whole):
                text = text.removeprefix(HOLE)
            if any(map(is_wanted, lines_of(text))):
                for use, call, name in self._destinations(whole, text):
                    wanted = filter(is_wanted, lines_of(use))
                    yield from (Format(line, self._path, call, name) for line in wanted)

    def uses(self, name: str, text: str, within: range | None = None) -> Iterator[tuple[str, Call]]:
        """The calls that are given a name whose value is `text`, and what each makes of it."""
        for node in self._mentions(name, within or range(len(self._source))):
            while (outer := node.parent) and _last_name(outer) == name and not _is_call(outer):
                node = outer  # From NAME to Messages.NAME.
            whole = _whole_expression(node)
            if (call := _call_around(whole)) and call.role != "text":
                terms = (text if term == node else _text_of(term) for term in _terms(whole))
                joined = "".join(terms).removeprefix(HOLE * _is_stream(whole))
                yield _in_its_hole(whole, joined), call

    def defines(self, name: str) -> bool:
        return any(map(_setting, self._mentions(name, range(len(self._source)))))

    def call_at(self, line: int) -> Call | None:
        """The call that writes to a log on this line."""
        text = b"".join(self._source.split(b"\n", line)[line - 1 : line])
        for column in (match.start() for match in re.finditer(rb"\(", text[:300])):
            node = self._root.descendant_for_point_range((line - 1, column), (line - 1, column + 1))
            if node and (call := _call_around(node)) and call.role == "log":
                return call
        return None

    def _mentions(self, name: str, within: range) -> Iterator[Node]:
        word = name.encode()
        start = self._source.find(word, within.start, within.stop)
        while start >= 0:
            stop = start + len(word)
            node = self._root.descendant_for_byte_range(start, stop)
            if node and node.byte_range == (start, stop) and node.type.endswith("identifier"):
                yield node
            start = self._source.find(word, stop, within.stop)

    def _destinations(self, whole: Node, text: str) -> Iterator[tuple[str, Call, str | None]]:
        if (call := _call_around(whole)) is None:
            return
        holder = next(filter(_bound_name, _in_statement(whole)), None)
        if call.role != "text" or holder is None:
            yield text, call, None
            return
        name = _bound_name(holder) or ""
        function = next((n for n in _ancestors(holder, 40) if _FUNCTIONS.fullmatch(n.type)), None)
        if function is None:
            yield text, call, name
            return
        # A local variable is followed to its first call, and then until it is set again.
        later = range(holder.end_byte, function.end_byte)
        uses = list(self.uses(name, text, later))
        settings = [each for node in self._mentions(name, later) if (each := _setting(node))]
        grows = any(_field(each, "operator") == "+=" for each in settings)
        resets = (_span(each)[0] for each in settings if _field(each, "operator") != "+=")
        reset = min((line for line in resets if uses and line > uses[0][1].line), default=inf)
        for use, given in uses or [(text, call)]:
            if given.line < reset:
                yield use, given, None
                if grows:
                    yield use + HOLE, given, None

    def _with_later_arguments(self, whole: Node, terms: list[Node | None]) -> list[Node | None]:
        """`print("took", n, "ms")` writes all its arguments, where `log("took", error)` may not."""
        call = whole.parent.parent if whole.parent and whole.next_named_sibling else None
        if not call or not _is_call(call) or any(map(_has_placeholder, terms)):
            return terms
        callee = _callee(call)
        is_go = self._grammar == "go" and callee.endswith(("ln", "rint", "Fatal", "Panic"))
        is_js = GRAMMARS[self._grammar].family == "js" and callee.startswith("console.")
        if is_go or is_js or callee == "print":
            while (after := whole.next_named_sibling) and after.type != "keyword_argument":
                terms, whole = [*terms, None, *_terms(after)], after
                if len(terms) > _TERMS_AT_MOST:
                    break
        return terms


def lines_of(text: str) -> list[str]:
    lines = (" ".join(line.split()) for line in COLOUR.sub("", text).split("\n"))
    return [_HOLES.sub(HOLE, line) for line in lines if line.strip(HOLE)]


def _in_its_hole(argument: Node, text: str) -> str:
    """In `log("{} = {}", NAME, value)`, the text of NAME fills the first hole of the format."""
    earlier, position = argument.prev_named_sibling, 0
    while earlier and position < _TERMS_AT_MOST:
        if earlier.type in _STRING_TYPES:
            pieces = _text_of(earlier).split(HOLE)
            if position + 1 < len(pieces):
                return HOLE.join(pieces[: position + 1]) + text + HOLE.join(pieces[position + 1 :])
        position += "comment" not in earlier.type
        earlier = earlier.prev_named_sibling
    return text


def _whole_expression(node: Node) -> Node:
    """The concatenation that this is a term of."""
    for _ in range(_TERMS_AT_MOST):
        outer = node.parent
        if outer and outer.type == "argument_list":
            outer = outer.parent
        if not outer or node not in _operands(outer):
            break
        node = outer
    return node


def _operands(node: Node) -> list[Node]:
    """The parts that a node joins into one string, if it does."""
    if node.type in ("concatenated_string", "parenthesized_expression"):
        return [child for child in node.named_children if "comment" not in child.type]
    if node.type in ("binary_expression", "binary_operator"):
        fields = ("left", "right") if _field(node, "operator") in ("+", "<<") else ()
        return [child for name in fields if (child := node.child_by_field_name(name))]
    if node.type == "method_invocation" and _field(node, "name") == "append":
        builder, given = node.child_by_field_name("object"), node.child_by_field_name("arguments")
        return [builder, *given.named_children] if builder and given else []
    return []


def _terms(node: Node) -> list[Node | None]:
    terms: list[Node | None] = []
    pending = [node]
    while pending:
        if operands := _operands(node := pending.pop()):
            pending += reversed(operands)
        else:
            terms.append(node)
    return terms


def _is_stream(node: Node) -> bool:
    return _field(node, "operator") == "<<"


def _has_placeholder(node: Node | None) -> bool:
    return bool(node and node.type in _STRING_TYPES and "%" in _source(node))


def _text_of(node: Node | None) -> str:
    """What a term adds to a message."""
    if node is None or node.type not in (*_STRING_TYPES, "character_literal", "char_literal"):
        return HOLE
    source, start, parts = node.text or b"", 0, []
    for child in node.named_children:
        if child.type in ("interpolation", "template_substitution"):
            parts.append(source[start : child.start_byte - node.start_byte])
            start = child.end_byte - node.start_byte
    text = HOLE.join(part.decode(errors="replace") for part in [*parts, source[start:]]).strip()
    if not (opening := _OPENING.match(text)):
        return HOLE
    prefix, quote = opening.groups()
    text = text[opening.end() :].rstrip("#").removesuffix(quote)
    if node.type == "raw_string_literal" or "r" in prefix.lower():
        text = text[1:-1] if prefix.endswith("R") and node.type != "string" else text  # R"(…)"
    else:
        if node.type == "string_literal" and quote == '"':  # Rust's drops the next line's indent.
            text = re.sub(r"\\\n\s*", "", text)
        text = _ESCAPE.sub(_unescaped, text)
    return _PLACEHOLDER.sub(_filled, text)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    try:
        if code[0].isdigit():
            return chr(int(code, 8))
        if len(code) > 1:
            return chr(int(code[1:].strip("{}"), 16))
    except (ValueError, OverflowError):
        return HOLE
    return {"n": "\n", "r": "\n", "t": " ", "\n": ""}.get(code, code)


def _filled(placeholder: re.Match[str]) -> str:
    return {"%%": "%", "{{": "{", "}}": "}", "%n": "\n"}.get(placeholder[0], HOLE)


def _call_around(node: Node) -> Call | None:
    """Where a string goes. It is None if it is only compared with, or is documentation."""
    if node.parent and node.parent.type == "expression_statement" and node.type.endswith("string"):
        return None
    if _is_stream(node) and (first := _terms(node)[0]):
        return Call(*_span(node), *_purpose(_source(first)[:100]))
    for outer in _in_statement(node):
        if outer.type == "comparison_operator" or _field(outer, "operator")[:2] in ("==", "!="):
            return None
        if outer.type in ("raise_statement", "throw_statement", "assert_statement"):
            return Call(*_span(outer), "error")
        if outer.type == "attribute_item" and _source(outer).startswith("#[error"):
            return Call(*_span(outer), "error")
        if _is_call(outer):
            callee = _callee(outer)
            if _READS.fullmatch(callee):
                return None
            role, level = _purpose(callee)
            if role != "text":
                return Call(*_span(outer), role, level)
    return Call(*_span(node), "text")


@lru_cache(10_000)
def _purpose(callee: str) -> tuple[Role, str | None]:
    """What a function does with a message, and at which level, going by its name."""
    words = [word.lower() for word in _NAME_PARTS.findall(callee)]
    level = next((_LEVELS[word] for word in reversed(words) if word in _LEVELS), None)
    writes = any(map(_WRITES.fullmatch, words))
    if _RAISES.fullmatch(callee) and not writes and not callee.endswith(".Error"):
        return "text" if callee.startswith("fmt.S") else "error", None
    # In `info.append(…)`, the level's name is only a variable's.
    method = callee.rpartition(".")[2].lower()
    is_leveled = any(word in _LEVELS and word in method for word in words)
    return ("log", level) if writes or is_leveled else ("text", None)


def _callee(call: Node) -> str:
    """The text of a call before its arguments, less any in a chain: `log.Info().Msg`."""
    given = call.child_by_field_name("arguments") or call.children[-1]
    before = (_source(part) for part in call.children if part.end_byte <= given.start_byte)
    text = " ".join(before)[-300:]
    if text.lstrip("fFrRbu(")[:1] in "\"'`":  # A method of the string itself.
        return ""
    text = re.sub(r"\([^()]*\)", "", re.sub(r'"[^"]*"', "", text))
    return re.sub(r"\s*\.\s*", ".", " ".join(text.split())).rstrip("! ")[-100:]


def _is_call(node: Node) -> bool:
    return node.type in _CALL_TYPES


def _bound_name(node: Node) -> str | None:
    if node.type in _BINDING_TYPES:
        for field in ("left", "name", "declarator", "pattern", "key", "property"):
            if target := node.child_by_field_name(field):
                return _last_name(target)
    return None


def _setting(name: Node) -> Node | None:
    """The assignment to this name, if that is where it stands."""
    return next((n for n in _ancestors(name, 2) if _bound_name(n) == _source(name)), None)


def _last_name(node: Node) -> str | None:
    name = re.split(r"[ .:*>]", _source(node).removesuffix("[]")[-100:])[-1]
    return name if name.isidentifier() else None


def _ancestors(node: Node, most: int) -> Iterator[Node]:
    for _ in range(most):
        if not (outer := node.parent):
            return
        yield (node := outer)


def _in_statement(node: Node) -> Iterator[Node]:
    """The nodes around this one, as far as its statement."""
    for outer in _ancestors(node, _ANCESTORS_AT_MOST):
        if outer.type.endswith(("block", "body")):
            return
        yield outer
        if outer.type.endswith("statement"):
            return


def _span(node: Node) -> tuple[int, int]:
    row, column = node.end_point
    return node.start_point[0] + 1, row + bool(column)


def _field(node: Node, name: str) -> str:
    return _source(child) if (child := node.child_by_field_name(name)) else ""


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


@cache
def _strings(grammar: str) -> Query:
    language = parser_language(grammar)
    kinds = [kind for kind in _STRINGS.split() if language.id_for_node_kind(kind, True)]
    return Query(language, " ".join(f"({kind}) @string" for kind in kinds))
