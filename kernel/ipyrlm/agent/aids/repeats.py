"""Stop a model that keeps sending the same cell or meeting the same error, and advise it."""

import ast
import re
from collections import deque
from typing import NamedTuple

from ipyrlm.agent.cell_syntax import parse
from ipyrlm.agent.interfaces import Aid, Move, StepResult, User
from ipyrlm.agent.task import Task
from ipyrlm.core.errors import Blocked
from ipyrlm.core.text import one_line

_CELLS_REMEMBERED = 20
_SIGHTINGS = 3
_TRIES = 3
_NEVER = "(?!)"


class _Kind(NamedTuple):
    """A kind of error: patterns for its exception classes and for its messages, and advice."""

    classes: str
    words: str
    advice: str


_KINDS = {
    "permission": _Kind(
        "Permission|Refused",
        "not permitted",
        "That is outside what you were given. Work with the context, or say what you lack.",
    ),
    "budget": _Kind(
        "LimitReached",
        _NEVER,
        "Waiting will not help. Do the work with code, or on a sample that fits what is left.",
    ),
    "missing package": _Kind(
        "ModuleNotFound",
        "^ImportError(?!: cannot import name)",
        "It is not installed, and you cannot install it. Use SQL, Polars (`pl`), numpy or the "
        "standard library.",
    ),
    "rate limit": _Kind(
        "RateLimit",
        r"rate.?limit|Too Many Requests|(?:HTTP|status) 429",
        "Calls are limited. Make fewer and smaller ones, or do the work with code.",
    ),
    "timeout": _Kind(
        "Timeout", "timed out", "Narrow the data first, with grep, between or a WHERE clause."
    ),
    "syntax": _Kind(
        "Syntax|Indentation",
        "Parser Error|syntax error|regex parse error",
        "Check quotes and brackets. Put SQL in triple quotes, and use literal=True for plain text.",
    ),
    "wrong name or signature": _Kind(
        "NameError|AttributeError|TypeError",
        "Binder Error|Catalog Error|cannot import name",
        "Use only the functions, arguments and columns that were described. Frames from .sql() "
        "are Polars, not pandas; print(dir(x)) shows what an object has.",
    ),
    "not found": _Kind(
        "NotFound|KeyError|IndexError",
        "[Tt]here is no|[Nn]o such|Not Found",
        "List what exists first (columns, keys, files or lengths), and use one of those.",
    ),
}


def _kind_of(error: str) -> str:
    """Go by the exception's class, or else by the earliest match, as later text may quote data."""
    for name, kind in _KINDS.items():
        if re.search(kind.classes, error.partition(":")[0]):
            return name
    signs = ((re.search(kind.words, error), name) for name, kind in _KINDS.items())
    return min(((found.start(), name) for found, name in signs if found), default=(0, ""))[1]


def same_cell(code: str) -> str:
    """A key that is equal for cells that differ only in comments and layout."""
    try:
        return ast.dump(tree) if (tree := parse(code)) else code
    except RecursionError:
        return code


class Repeats(Aid):
    def __init__(self, task: Task, user: User) -> None:
        self._task = task
        self._user = user
        self._recent: deque[tuple[int, str]] = deque(maxlen=_CELLS_REMEMBERED)

    async def before(self, move: Move) -> str | None:
        self._recent.append((self._task.step, cell := same_cell(move.code)))
        # After a file has changed, reading it or running the tests again is not a repeat.
        changes = self._task.steps_that_changed_files
        since = max(changes, default=0)
        sightings = sum(
            seen == cell and (step > since or step in changes) for step, seen in self._recent
        )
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

    async def after(self, move: Move, result: StepResult) -> None:
        if not result.ran:
            return
        error = (result.cell.error or "").partition("\non line ")[0]
        kind = _kind_of(error)
        self._errors = [*self._errors, error] if kind == self._kind else [error]
        self._kind, tries = kind, len(self._errors)
        if not kind:
            return
        if tries > _TRIES and error in self._errors[:-1]:
            raise Blocked(f"The same error came back after {_TRIES} tries: {error}", "repeating")
        advice = _KINDS[kind].advice
        if tries >= _TRIES:
            advice = "Do not try this again. Take another way, or finish as partial."
        result.notes.append(f"Failure of kind '{kind}', try {min(tries, _TRIES)} of 3. {advice}")
