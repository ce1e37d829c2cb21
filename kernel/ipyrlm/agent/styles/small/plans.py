"""A plan is one call, such as `mean("size", "uploads")`. This reads one, and gives its grammar."""

import ast
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Sort = Literal["text", "texts", "number", "statistic", "moment", "moment-or-text"]
Signatures = Mapping[str, Sequence[Sort]]

STATISTICS = {"mean": "avg", "median": "median", "sum": "sum", "max": "max", "min": "min"}
"""Each with its function in SQL."""
STEP = "x = "
"""Before a plan whose result the model wants to see, and then plan again."""

_LONGEST = 2_000
_PARTS = rf"""
text ::= "\"" [^"\\\n]{{1,100}} "\""
texts ::= text (", " text){{1,15}}
number ::= [1-9] [0-9]? ("." [0-9]{{1,3}})?
statistic ::= ({" | ".join(map(json.dumps, STATISTICS))}) "(" text ", " text ")"
moment ::= ("first(" | "last(") text ")"
moment-or-text ::= moment | text"""


@dataclass(frozen=True)
class Plan:
    operation: str
    arguments: tuple[Any, ...]
    """Texts, numbers and inner plans."""
    is_a_step: bool = False

    def __str__(self) -> str:
        def shown(value: object) -> str:
            return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)

        return f"{STEP * self.is_a_step}{self.operation}({', '.join(map(shown, self.arguments))})"


def parse(reply: str, signatures: Signatures) -> Plan | None:
    """A model with no grammar may put the plan in a code block, or among sentences."""
    for line in reply.splitlines():
        if found := re.fullmatch(rf"`*({STEP})?(\w+\(.*\))`*", line.strip()[:_LONGEST]):
            try:
                plan = _call(ast.parse(found[2], mode="eval").body, signatures)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                continue
            return Plan(plan.operation, plan.arguments, is_a_step=bool(found[1]))
    return None


def grammar(signatures: Signatures, operations: Collection[str], *, as_a_step: bool) -> str:
    """GBNF for a plan with one of these operations. Its texts are free."""
    calls = (
        f'"{STEP * as_a_step}{name}(" ' + ' ", " '.join(signatures[name]) for name in operations
    )
    return f'root ::= ({" | ".join(calls)}) ")"{_PARTS}'


def _call(node: ast.expr, signatures: Signatures) -> Plan:
    match node:
        case ast.Call(ast.Name(name), given, []) if name in signatures:
            sorts = signatures[name]
            if list(sorts) == ["texts"]:
                sorts = ["text"] * max(len(given), 2)
            return Plan(name, tuple(_argument(*pair) for pair in zip(given, sorts, strict=True)))
    raise ValueError


def _argument(node: ast.expr, sort: Sort) -> Any:
    match sort, node:
        case "statistic", _:
            return _call(node, dict.fromkeys(STATISTICS, ("text", "text")))
        case "moment" | "moment-or-text", ast.Call():
            return _call(node, dict.fromkeys(("first", "last"), ("text",)))
        case "number", ast.Constant(int(number) | float(number)) if number < 1e9:
            return number + 0  # True is an int too.
        case "text" | "moment-or-text", ast.Constant(str(text)) if (
            text.strip() and text.isprintable()
        ):
            return " ".join(text.split())
    raise ValueError
