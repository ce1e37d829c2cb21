"""Help that every model gets: habits from other harnesses are corrected, non-answers sent back."""

import ast
import re
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.cell_syntax import assigned_names, parse, syntax_error
from ipyrlm.agent.interfaces import Aid, Move, Result
from ipyrlm.agent.schemas import misfit
from ipyrlm.core.cells import ANSWER_CHARS, CONTEXT_NAMES, FUNCTIONS
from ipyrlm.core.errors import Blocked
from ipyrlm.core.text import one_line

IPYTHON_SYNTAX = re.compile(r"^\s*(?:[\w, ]+=\s*)?[!%]{1,2}[\w./]", re.MULTILINE)
_REPLIES_WITHOUT_CODE = 3
_EXITS = {"exit", "quit", "_exit", "SystemExit"}
_FOREIGN_ENDING = re.compile(
    r"\b(FINAL_VAR|SUBMIT|final_answer)\b|answer\[['\"]ready['\"]\]|['\"]ready['\"]: ?True"
)
_PLAN = re.compile(
    r"\W{0,9}(?:(?:ok(?:ay)?|sure|first|next|now|to (?:answer|find|do)[^,.]{0,80})\W{1,3}){0,3}"
    r"(?:(?:i|we)(?:['’]ll| will| am going to|['’]m going to| need to| plan to)(?! not\b)"
    r"|let(?: me|['’]s) (?!encrypt)|(?:my|the) plan(?: is to|:)|plan:|here is my plan"
    r"|step 1\W+(?:grep|count|search|find|look|read|check|inspect|examine|filter|parse|use)\b)",
    re.IGNORECASE,
)


class NeedsCode(Aid):
    def __init__(self) -> None:
        self._in_a_row = 0

    async def before(self, move: Move) -> str | None:
        self._in_a_row = 0 if move.code else self._in_a_row + 1
        if self._in_a_row == _REPLIES_WITHOUT_CODE:
            raise Blocked(
                f"The model replied {_REPLIES_WITHOUT_CODE} times in a row without a cell to run. "
                f"Its last reply, which is not an answer: {one_line(move.said, 300)}",
                "no_code",
            )
        return None if move.code else move.note


class Habits(Aid):
    """Refuses cells that could only do harm, before they cost the user an approval."""

    def __init__(self, context_names: Collection[str]) -> None:
        self._reserved = {*FUNCTIONS, *CONTEXT_NAMES, *context_names}

    async def before(self, move: Move) -> str | None:
        tree = parse(move.code)
        if tree is None:
            if IPYTHON_SYNTAX.search(move.code):
                return None
            return f"The cell did not run. SyntaxError: {syntax_error(move.code)}"
        if any(_exits(node) for node in ast.walk(tree)):
            return "The cell did not run: it would exit Python. To finish, call FINAL(value)."
        imported = {
            alias.name
            for node in tree.body
            if isinstance(node, ast.ImportFrom) and node.module == "ipyrlm"
            for alias in node.names
        }
        for name in assigned_names(move.code):
            if name in self._reserved and name not in imported:
                return (
                    f"The cell did not run: it would replace `{name}`, which must stay as it is. "
                    "Use another name."
                )
        return None

    async def after(self, move: Move, result: Result) -> None:
        if result.final is None and (ending := _FOREIGN_ENDING.search(move.code)):
            result.notes.append(f"`{ending[0]}` ends nothing here. To finish, call FINAL(value).")
        if result.error and "FINAL(" in move.code:
            result.withdraw("The cell failed, so no answer was given.")


def _exits(node: ast.AST) -> bool:
    match node:
        case (
            ast.Call(func=ast.Name(name) | ast.Attribute(ast.Name("sys" | "os"), name))
            | ast.Expr(ast.Name(name))
            | ast.Raise(ast.Name(name))
        ):
            return name in _EXITS
    return False


class RealAnswer(Aid):
    """An empty answer or a plan goes back once. Given again, it stands, but not as complete."""

    def __init__(self) -> None:
        self._objected = False

    async def after(self, move: Move, result: Result) -> None:
        final = result.final
        if final is None or final.status != "complete":
            return
        if final.value is None or not final.text.strip():
            problem = "is empty"
        elif isinstance(final.value, str) and _PLAN.match(final.value):
            problem = "is a plan, not a result"
        else:
            return
        if self._objected:
            unresolved = (*final.unresolved, f"The model's answer {problem}.")
            result.final = replace(
                final, status="partial", stop_reason="no_answer", unresolved=unresolved
            )
        else:
            result.withdraw(f"That answer {problem}. Do the work, then give FINAL what you found.")
        self._objected = True


class FitsSchema(Aid):
    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        self._repaired = False

    async def after(self, move: Move, result: Result) -> None:
        if result.final is None or result.final.status == "blocked":
            return
        if problem := misfit(result.final.value, self._schema):
            if self._repaired:
                raise Blocked(f"The answer did not fit the schema: {problem}", "schema")
            self._repaired = True
            result.withdraw(f"That answer does not fit the schema: {problem}. Call FINAL again.")


class ShortAnswer(Aid):
    """Gives a child one chance to shorten its answer itself, before it is cut."""

    def __init__(self) -> None:
        self._objected = False

    async def after(self, move: Move, result: Result) -> None:
        if result.final and result.final.size > ANSWER_CHARS and not self._objected:
            self._objected = True
            result.withdraw(f"An answer may have {ANSWER_CHARS:,} characters. Give a shorter one.")


class Steering(Aid):
    """Delivers what the user wrote while the model was working."""

    def __init__(self, messages: list[str]) -> None:
        self._messages = messages

    async def after(self, move: Move, result: Result) -> None:
        if self._messages and result.final is not None:
            result.withdraw("Before you finish, take the user's new message into account.")
        while self._messages:
            result.notes.append(f"The user says: {self._messages.pop(0)}")
