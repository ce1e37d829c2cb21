"""The lines behind a count that was given to FINAL, found from the code that counted them.

A number does not say where it came from, and an equal one may be a coincidence. So this reads the
expression that FINAL was given, and if that is a count, chooses the same lines again. Counting
itself records nothing. Only methods that are free and repeatable are called again.
"""

import ast
import re
from collections import ChainMap
from collections.abc import Mapping
from datetime import date, time
from types import FrameType
from typing import Any

from ipyrlm.core.errors import RlmError
from ipyrlm.core.source import Source
from ipyrlm.repl.assignments import Assignments, assignments
from ipyrlm.sources import gaps, recounting

_CHOOSERS = (
    "grep",
    "where",
    "between",
    "by_time",
    "records",
    "lines",
    "head",
    "tail",
    "read",
    "part",
)
_IMMUTABLE = (str, int, float, type(None), date, time, re.Pattern)


class _Unsure(Exception):
    """The code does not show which lines were counted."""


def lines_counted(number: int, code: str, caller: FrameType) -> Source | None:
    """The lines, if the cell with this `code` gave FINAL their count. `caller` called FINAL."""
    if caller.f_locals is not caller.f_globals:  # In a function, names mean something else.
        return None
    names = ChainMap(caller.f_globals, caller.f_builtins)
    try:
        argument, known = _argument_of_final(code, caller.f_globals)
        with gaps.collected():  # The count itself has told of them.
            return _Reader(names, known, number).lines(argument)
    except (_Unsure, RlmError, SyntaxError, RecursionError, TypeError):
        return None


def _argument_of_final(code: str, namespace: Mapping[str, Any]) -> tuple[ast.expr, Assignments]:
    """The expression, and the assignments that still hold where it stands."""
    cell, known = ast.parse(code), Assignments(assignments)
    uses = sum(isinstance(node, ast.Name) and node.id == "FINAL" for node in ast.walk(cell))
    # With several, it is not known which one ran.
    if uses == 1 and not namespace.keys() & {"len", "int"}:
        for statement in cell.body:
            for node in ast.walk(statement):
                match node:
                    case ast.Call(ast.Name("FINAL"), [argument, *_]):
                        known.note(statement, namespace, ran=False)
                        return argument, known
            known.note(statement, namespace, ran=True)
    raise _Unsure


class _Reader:
    def __init__(self, names: Mapping[str, Any], known: Assignments, number: int) -> None:
        self._names = names
        self._known = known
        self._number = number

    def lines(self, count: ast.expr) -> Source | None:
        match self._followed(count):
            case ast.Call(ast.Name("int"), [inner], []):
                return self.lines(inner)
            case ast.Call(ast.Name("len"), [view]):
                return recounting.if_as_long(self._source(view), self._number)
            case ast.Call(ast.Attribute(owner, "count")) as call:
                source = self._source(owner)
                if recounting.can_hold(source, self._number):
                    return recounting.if_as_long(self._call(source, "grep", call), self._number)
            case ast.Call(ast.Attribute(frame, "item")) | ast.Subscript(frame, ast.Tuple()):
                match self._followed(frame):
                    case ast.Call(ast.Attribute(owner, "sql"), [query], []):
                        source, text = self._source(owner), self._value(query)
                        return recounting.counted_by(source, text, self._number)
        return None

    def _followed(self, node: ast.expr) -> ast.expr:
        while isinstance(node, ast.Name) and node.id in self._known:
            node = self._known[node.id]
        return node

    def _source(self, node: ast.expr) -> Any:
        found = None
        match node:
            case ast.Name(name):
                found = self._names.get(name)
            case ast.Call(ast.Attribute(owner, method)) if method in _CHOOSERS:
                found = self._call(self._source(owner), method, node)
            case ast.Subscript(owner, ast.Slice(lower, upper, None)):
                start, stop = (end and self._value(end) for end in (lower, upper))
                found = self._source(owner)[start:stop]
        if not recounting.is_ours(found):
            raise _Unsure
        return found

    def _call(self, source: Any, method: str, call: ast.Call) -> Any:
        arguments = [self._value(argument) for argument in call.args]
        keywords = {str(keyword.arg): self._value(keyword.value) for keyword in call.keywords}
        if method == "where" and not recounting.is_repeatable(*arguments, **keywords):
            raise _Unsure
        return getattr(source, method)(*arguments, **keywords)

    def _value(self, node: ast.expr) -> Any:
        """A literal, or a variable that cannot have been changed in place."""
        match node:
            case ast.Name(name) if isinstance(self._names.get(name, ...), _IMMUTABLE):
                return self._names[name]
            case ast.JoinedStr(parts):
                return "".join(format(self._value(part)) for part in parts)
            case ast.FormattedValue(value, -1, None):
                return self._value(value)
        try:
            return ast.literal_eval(node)
        except ValueError:
            raise _Unsure from None
