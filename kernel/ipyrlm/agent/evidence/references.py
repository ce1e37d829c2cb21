"""Check every reference of an answer before it stands."""

import ast
import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from ipyrlm.agent.cell_syntax import assigned_names, parse
from ipyrlm.agent.evidence.checker import Checker
from ipyrlm.agent.interfaces import Aid, Move, Result
from ipyrlm.agent.task import Task
from ipyrlm.core.evidence import MAX_CITATIONS, MAX_CLAIMS, Assertion, Claim
from ipyrlm.core.text import clip, one_line, quoted

_STATEMENT_CHARS = 600
_CELL_CHARS = 4_000


class CheckedReferences(Aid):
    """A bad reference goes back to the model once. If it stays, the answer is partial."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._sent_back = False

    async def after(self, move: Move, result: Result) -> None:
        final = result.final
        if final is None:
            return
        own = await asyncio.to_thread(self._check, final.assertions) if final.assertions else []
        bad = [bad for c in own if c.made_by == self._task.id for bad in c.bad_references]
        if bad and not self._sent_back:
            self._sent_back = True
            listed = quoted("\n".join(map(repr, bad[:10])), "reference check")
            result.withdraw(
                f"These references are wrong:\n{listed}\nLook at the lines again, then call FINAL "
                "with references that are right, or without the claims that you cannot back."
            )
        else:
            result.final = replace(final, assertions=(), claims=tuple(own))

    def _check(self, assertions: Sequence[Assertion]) -> list[Claim]:
        checker = Checker(self._task.corpus)
        return [self._claim(checker, assertion) for assertion in assertions[:MAX_CLAIMS]]

    def _claim(self, checker: Checker, assertion: Assertion) -> Claim:
        task = self._task
        for report in task.reports:
            for made in report.answer.claims:
                if (made.made_by, made.statement) == (assertion.made_by, assertion.statement):
                    return made  # As the child made it, with its counterevidence.
        return Claim(
            statement=one_line(assertion.statement, _STATEMENT_CHARS),
            made_by=task.id,
            cell=clip(code_behind(assertion.cell, task.history.cells), _CELL_CHARS),
            evidence=[checker.check(c) for c in assertion.evidence[:MAX_CITATIONS]],
            counterevidence=[checker.check(c) for c in assertion.counterevidence[:MAX_CITATIONS]],
            omitted=assertion.omitted,
        )


def code_behind(cell: str, cells: Sequence[str]) -> str:
    """A cell that really ran, after the earlier cells that made the variables it uses."""
    last = max((number for number, ran in enumerate(cells) if ran == cell), default=len(cells) - 1)
    needed: list[str] = []
    wanted: set[str] = set()
    for code in reversed(cells[: last + 1]):
        assigned = set(assigned_names(code))
        if not needed or assigned & wanted:
            needed.insert(0, code)
            wanted = (wanted - assigned) | _free_names(code)
    return "\n\n".join(needed)


def _free_names(code: str) -> set[str]:
    """The names that a cell reads before it has set them."""
    free: set[str] = set()
    bound: set[str] = set()
    for statement in tree.body if (tree := parse(code)) else ():
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        read = {
            n.id
            for n in names
            if isinstance(n.ctx, ast.Load) or isinstance(statement, ast.AugAssign)
        }
        free |= read - bound
        bound |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return free
