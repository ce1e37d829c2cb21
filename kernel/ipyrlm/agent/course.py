"""Keep a model on course: notice a loop, and say what a failure calls for."""

import ast
import re
from collections import deque

from ipyrlm.agent.moves import Aid, Move, Result, User
from ipyrlm.agent.syntax import parse
from ipyrlm.core.errors import Blocked
from ipyrlm.core.text import one_line

_CELLS_REMEMBERED = 20
_SIGHTINGS = 3
_TRIES = 3

_KINDS = {
    "permission": (
        r"PermissionError|not permitted|^Refused",
        "That is outside what you were given. Work with the context, or say what you lack.",
    ),
    "rate limit": (
        r"LimitReached|rate.?limit|\b429\b",
        "Calls are limited. Make fewer and smaller ones, or do the work with code.",
    ),
    "timeout": (
        r"Timeout|timed out",
        "Narrow the data first, with grep, between or a WHERE clause.",
    ),
    "syntax": (
        r"SyntaxError|IndentationError|Parser Error|syntax error|regex parse error",
        "Check quotes and brackets. Put SQL in triple quotes, and use literal=True for plain text.",
    ),
    "wrong name or signature": (
        r"NameError|AttributeError|ImportError|ModuleNotFound|TypeError|Binder Error|Catalog Error",
        "Use only the functions, arguments and columns that were described. Frames from .sql() "
        "are Polars, not pandas; print(dir(x)) shows what an object has.",
    ),
    "not found": (
        r"NotFound|KeyError|IndexError|[Tt]here is no|[Nn]o such",
        "List what exists first (columns, keys, files or lengths), and use one of those.",
    ),
}


def same_cell(code: str) -> str:
    """Equal for cells that differ only in comments and layout."""
    try:
        return ast.dump(tree) if (tree := parse(code)) else code
    except RecursionError:
        return code


class Repeats(Aid):
    def __init__(self, user: User) -> None:
        self._user = user
        self._recent: deque[str] = deque(maxlen=_CELLS_REMEMBERED)

    async def before(self, move: Move) -> str | None:
        self._recent.append(cell := same_cell(move.code))
        sightings = self._recent.count(cell)
        if sightings < _SIGHTINGS:
            return None
        if sightings == _SIGHTINGS:
            return (
                "The cell did not run: this is the third time that you have sent it. Use what it "
                "gave before, try another way, or finish with what you have."
            )
        go_on, stop = "Run it again", "Stop"
        question = f"The model keeps sending the same cell: {one_line(move.code, 200)}"
        reply = await self._user.choose(question, (go_on, stop))
        if reply is None or reply == stop:
            raise Blocked(question, "repeating")
        self._recent.clear()
        return None if reply == go_on else f"The cell did not run. The user says: {reply}"


class ErrorAdvice(Aid):
    def __init__(self) -> None:
        self._kind = ""
        self._errors: list[str] = []

    async def after(self, move: Move, result: Result) -> None:
        if not result.ran:
            return
        error = (result.error or "").partition("\non line ")[0]
        kind = next((kind for kind, (signs, _) in _KINDS.items() if re.search(signs, error)), "")
        self._errors = [*self._errors, error] if kind == self._kind else [error]
        self._kind, tries = kind, len(self._errors)
        if not kind:
            return
        if tries > _TRIES and error in self._errors[:-1]:
            raise Blocked(f"The same error came back after {_TRIES} tries: {error}", "repeating")
        advice = _KINDS[kind][1]
        if tries >= _TRIES:
            advice = "Do not try this again. Take another way, or finish as partial."
        result.notes.append(f"Failure of kind '{kind}', try {min(tries, _TRIES)} of 3. {advice}")
