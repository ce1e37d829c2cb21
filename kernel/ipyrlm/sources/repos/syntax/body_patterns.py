"""Matching a pattern that has `$$$` and braces, by laying its text along the code's syntax tree.

ast-grep parses a pattern as code, with a name for each `$$$`. But a name is not a statement or a
member, so C++ takes `void f() { $$$ }` for a variable, and a method is no code outside its class.
Here the pattern is never parsed: only the code decides what each of its words is.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ast_grep_py import SgNode

Captures = Mapping[str, Sequence[SgNode]]

_HOLE = re.compile(r"(\$\$\$)([A-Z_][A-Z0-9_]*)?|\$([A-Z_][A-Z0-9_]*)")
_WITHIN_A_WORD = re.compile(r"(?<=\w)\w")
_INNERMOST_BRACKETS = re.compile(r"\([^(){}]*\)|\{[^(){}]*\}")
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
# The kinds of node that a definition may have although its pattern leaves them out.
_OPTIONAL = re.compile(
    r"modifiers|\w+_modifier|(storage_class|explicit_function|virtual)_specifier|type_qualifier"
    r"|virtual|static|async|noexcept|throws|field_initializer_list"
    r"|type_annotation|type_parameters|trailing_return_type"
)


class _Place(NamedTuple):
    """Before `siblings[offset]`. After the last of them, the code goes on at `outer`."""

    siblings: Sequence[SgNode]
    offset: int
    outer: "_Place | None"

    def after(self, count: int) -> "_Place":
        place = self._replace(offset=self.offset + count)
        while place.offset == len(place.siblings) and place.outer:
            place = place.outer
        return place


_State = tuple[int, _Place, Captures]
"""How much of the pattern has been matched, up to where in the code, and with what captures."""


def applies(pattern: str, grammar: str) -> bool:
    """Whether this is one statement or definition with braces, in a language of such bodies."""
    outline, removed = pattern.rstrip("; "), 1
    while removed:
        outline, removed = _INNERMOST_BRACKETS.subn("", outline)
    return grammar != "python" and "$$$" in pattern and "{" in pattern and ";" not in outline


def find(root: SgNode, pattern: str) -> Iterator[tuple[SgNode, Captures]]:
    # The semicolon after a C++ class is not a part of it.
    pattern = pattern.rstrip("; ")
    # Only the nodes that have the pattern's words and brackets, in order, are walked in Python.
    words = re.findall(r"\w+|[(){}]", _HOLE.sub(" ", pattern))
    for node in root.find_all(regex="(?s)" + ".*".join(map(re.escape, words))):
        if (captures := _fit(node, pattern)) is not None:
            yield node, captures


def _fit(node: SgNode, pattern: str) -> Captures | None:
    pending: list[_State] = [(0, _Place(_children(node), 0, None), {})]
    while pending:
        at, place, captures = pending.pop()
        if at < len(pattern):
            at += len(pattern[at:]) - len(pattern[at:].lstrip())
            pending += reversed(list(_steps(pattern, at, place, captures)))
        # As in ast-grep, more may follow, such as an `else`. A match of one child is that child's.
        elif place.outer is None and sum(map(_is_essential, place.siblings[: place.offset])) > 1:
            return captures
    return None


def _steps(pattern: str, at: int, place: _Place, captures: Captures) -> Iterator[_State]:
    """Each way to go on, with the preferred one first."""
    hole = _HOLE.match(pattern, at)
    if hole:
        name = hole[2] or hole[3] or "_"
        for count in _lengths(place, many=bool(hole[1])):
            nodes = place.siblings[place.offset : place.offset + count]
            if name[0] == "_" or name not in captures or _same(captures[name], nodes):
                yield hole.end(), place.after(count), {**captures, name: nodes}
                # A declaration has its own semicolon, as in `for ($START; $TEST; $STEP)`.
                if pattern.startswith(";", hole.end()) and nodes and nodes[-1].text().endswith(";"):
                    yield hole.end() + 1, place.after(count), {**captures, name: nodes}
    if (hole and hole[1]) or place.offset == len(place.siblings):
        return
    node = place.siblings[place.offset]
    if children := _children(node):
        yield at, _Place(children, 0, place.after(1)), captures
    elif not hole and pattern.startswith(text := node.text(), at):
        end = at + len(text)
        if not _WITHIN_A_WORD.match(pattern, end):
            yield end, place.after(1), captures
    # Among parameters, `const int` is another type than `int`.
    if not _is_essential(node) and pattern.count("(", 0, at) == pattern.count(")", 0, at):
        yield at, place.after(1), captures


def _lengths(place: _Place, *, many: bool) -> Iterator[int]:
    """How many siblings a hole can stand for. It never takes the bracket that closes around it."""
    following = place.siblings[place.offset :]
    if not many:
        if following and following[0].is_named() and _is_essential(following[0]):
            yield 1
        return
    yield 0
    depth = 0
    for count, node in enumerate(following, 1):
        depth += _DEPTH.get(node.kind(), 0)
        if depth < 0:
            return
        if depth == 0:
            yield count


def _children(node: SgNode) -> list[SgNode]:
    """Without comments and line ends. A string has none, since its spaces count."""
    if "string" in node.kind():
        return []
    return [
        child
        for child in node.children()
        if not child.kind().endswith("comment") and child.text().strip()
    ]


def _is_essential(node: SgNode) -> bool:
    return not _OPTIONAL.fullmatch(node.kind())


def _same(left: Sequence[SgNode], right: Sequence[SgNode]) -> bool:
    return [node.text() for node in left] == [node.text() for node in right]
