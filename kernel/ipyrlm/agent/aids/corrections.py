"""Send back a cell that cannot be run, or an answer that cannot stand, and say why."""

import ast
import asyncio
import re
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.cell_syntax import assigned_names, parse, syntax_error
from ipyrlm.agent.claims import stated_claims
from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.schemas import misfit
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import ANSWER_CHARS, CONTEXT_NAMES, FUNCTIONS
from ipyrlm.core.errors import Blocked
from ipyrlm.core.text import one_line, quoted

IPYTHON_SYNTAX = re.compile(r"^\s*(?:[\w, ]+=\s*)?[!%]{1,2}[\w./]", re.MULTILINE)
_REPLIES_WITHOUT_CODE = 3
_EXITS = {"exit", "quit", "_exit", "SystemExit"}
# How other RLM harnesses are told that the work is done.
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
    """Asks again after a reply with no cell, and ends the run after three in a row."""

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


class CommonMistakes(Aid):
    """Refuses a cell that has a syntax error, would exit Python or would rebind a reserved name."""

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

    async def after(self, move: Move, result: StepResult) -> None:
        if result.final is None and (ending := _FOREIGN_ENDING.search(move.code)):
            result.notes.append(f"`{ending[0]}` ends nothing here. To finish, call FINAL(value).")
        if result.cell.error and "FINAL(" in move.code:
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
    """Sends back an empty answer, or a plan, once. If it is given again, it stands as partial."""

    def __init__(self) -> None:
        self._objected = False

    async def after(self, move: Move, result: StepResult) -> None:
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
            result.final = final.as_partial("no_answer", f"The model's answer {problem}.")
        else:
            result.withdraw(f"That answer {problem}. Do the work, then give FINAL what you found.")
        self._objected = True


class FitsSchema(Aid):
    """Sends back an answer that does not fit the schema, once. A second one ends the run."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        self._repaired = False

    async def after(self, move: Move, result: StepResult) -> None:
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

    async def after(self, move: Move, result: StepResult) -> None:
        if result.final and result.final.size > ANSWER_CHARS and not self._objected:
            self._objected = True
            result.withdraw(f"An answer may have {ANSWER_CHARS:,} characters. Give a shorter one.")


class CheckedReferences(Aid):
    """Turns an answer's assertions into claims, and sends back bad references once."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._sent_back = False

    async def after(self, move: Move, result: StepResult) -> None:
        task, final = self._task, result.final
        if final is None:
            return
        claims = []
        if final.assertions:
            claims = await asyncio.to_thread(stated_claims, task, final.assertions)
        bad = [bad for claim in claims if claim.made_by == task.id for bad in claim.bad_references]
        if bad and not self._sent_back:
            self._sent_back = True
            listed = quoted("\n".join(map(repr, bad[:10])), "reference check")
            result.withdraw(
                f"These references are wrong:\n{listed}\nLook at the lines again, then call FINAL "
                "with references that are right, or without the claims that you cannot back."
            )
        else:
            # Even with no assertions, so that no claim which a cell has forged gets through.
            result.final = replace(final, assertions=(), claims=tuple(claims))


class Steering(Aid):
    """Delivers what the user wrote while the model was working."""

    def __init__(self, messages: list[str]) -> None:
        self._messages = messages

    async def after(self, move: Move, result: StepResult) -> None:
        if self._messages and result.final is not None:
            result.withdraw("Before you finish, take the user's new message into account.")
        while self._messages:
            result.notes.append(f"The user says: {self._messages.pop(0)}")
