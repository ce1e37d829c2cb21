"""Where an answer's claims come from. A cell only asserts; every `Claim` is made in the harness.

An agent's own claim is made from its assertion, by reading the cited lines again. A child's claim
is always taken from the record in `SubCalls`: a cell can name one, but cannot supply its content.
"""

import ast
from collections.abc import Sequence

from ipyrlm.agent.cell_syntax import assigned_names, statements_in
from ipyrlm.agent.evidence.checker import EXCERPT_WIDTH, Checker
from ipyrlm.agent.sub_calls import SubCalls
from ipyrlm.agent.task import Task
from ipyrlm.core.evidence import MAX_CITATIONS, MAX_CLAIMS, QUOTED_CHARS, Assertion, Claim
from ipyrlm.core.text import clip, fair_share, one_line

_STATEMENT_CHARS = 600
_CELL_CHARS = 4_000


def stated_claims(task: Task, assertions: Sequence[Assertion]) -> list[Claim]:
    """A claim for each assertion that was given to FINAL, in the same order."""
    checker, assertions = Checker(task.corpus), assertions[:MAX_CLAIMS]
    cited = (each for a in assertions for each in (*a.evidence, *a.counterevidence))
    lengths = (max(each.end_line - each.start_line, 0) + 1 for each in cited)
    room = fair_share((lines * EXCERPT_WIDTH for lines in lengths), QUOTED_CHARS)
    return [
        _childs_claim(task.sub_calls, assertion) or _own_claim(task, checker, assertion, room)
        for assertion in assertions
    ]


def with_inherited_claims(stated: Sequence[Claim], sub_calls: SubCalls) -> tuple[list[Claim], int]:
    """Add the children's claims that a parent may not drop, and count those that did not fit.

    Doubted claims are always added. The others are added if no stated claim cites any lines.
    """
    inherited = [claim for child in sub_calls.standing_answers() for claim in child.claims]
    claims = _distinct([*stated, *filter(is_doubted, inherited)])
    if any(claim.evidence for claim in stated):
        return claims, 0
    rest = _distinct([claim for claim in inherited if claim not in claims])
    room = max(MAX_CLAIMS - len(claims), 0)
    return claims + rest[:room], len(rest[room:])


def is_doubted(claim: Claim) -> bool:
    return bool(claim.counterevidence or claim.bad_references)


def _childs_claim(sub_calls: SubCalls, assertion: Assertion) -> Claim | None:
    name = assertion.made_by, assertion.statement
    claims = (claim for child in sub_calls.answers for claim in child.claims)
    return next((claim for claim in claims if (claim.made_by, claim.statement) == name), None)


def _own_claim(task: Task, checker: Checker, assertion: Assertion, room: int) -> Claim:
    evidence = [checker.check(c, room) for c in assertion.evidence[:MAX_CITATIONS]]
    dropped = assertion.counted and not all(reference.reference_ok for reference in evidence)
    return Claim(
        statement=one_line(assertion.statement, _STATEMENT_CHARS),
        made_by=task.id,
        cell=clip(_code_behind(assertion.cell, task.history.cells), _CELL_CHARS),
        evidence=[] if dropped else evidence,
        counterevidence=[checker.check(c, room) for c in assertion.counterevidence[:MAX_CITATIONS]],
        omitted=0 if dropped else assertion.omitted,
    )


def _distinct(claims: Sequence[Claim]) -> list[Claim]:
    return [claim for number, claim in enumerate(claims) if claim not in claims[:number]]


def _code_behind(cell: str, cells: Sequence[str]) -> str:
    """The cell, after the earlier cells that set the variables it uses.

    Only code from `cells`, which really ran, is returned: an unknown cell stands for the last.
    """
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
    for statement in statements_in(code):
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        reads_all = isinstance(statement, ast.AugAssign)
        free |= {name.id for name in names if reads_all or isinstance(name.ctx, ast.Load)} - bound
        bound |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return free
