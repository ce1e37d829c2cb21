"""What children and failed calls leave open stays in the answer, unless the parent settles it."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ipyrlm.agent.interfaces import Aid, Move, Result
from ipyrlm.agent.recursion.failed_calls import shortfalls
from ipyrlm.agent.task import Report, Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Answer
from ipyrlm.core.cells import Final
from ipyrlm.core.evidence import MAX_CLAIMS, Claim
from ipyrlm.core.text import one_line, quoted

_MOST_SHOWN = 8
_LIMITS = (*Amount.SETTINGS, "lifetime_cost", "max_turns")


class Settling(Aid):
    """Tells a parent which children left something open, and checks the names that it settles."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._told: set[str] = set()

    async def after(self, move: Move, result: Result) -> None:
        children = _standing(self._task.reports)
        new = [a for a in children if _is_open(a) and a.task_id not in self._told]
        self._told.update(answer.task_id for answer in new)
        if new and not self._task.voice.info.small:
            named = one_line(", ".join(a.task_id + _ending(a) for a in new), 200)
            result.notes.append(
                f"{len(new):,} of {len(children):,} children left something open: {named}. The "
                "answer will say so, unless you settle it yourself and give FINAL "
                f'settled={{"{new[0].task_id}": claim(statement, evidence)}}.'
            )
        if result.final and (unknown := result.final.settled.keys() - _by_name(self._task)):
            names = one_line(", ".join(map(repr, _by_name(self._task))), 600) or "none"
            result.withdraw(
                f"Nothing named {one_line(min(unknown), 100)!r} is open. Call FINAL again. "
                f"The names that can be settled:\n{quoted(names, 'children')}"
            )


def with_caveats(final: Final, task: Task) -> Final:
    """Add what the parent left out: open questions, failed calls, doubts and bad references."""
    children = _standing(task.reports)
    claims, left_out = _with_childrens_claims(_marked_as_settling(final, task), children)
    short = [s for s in shortfalls(task.batches) if s.name not in final.settled]
    unsettled = [answer for answer in children if not _is_settled(answer, final.settled)]

    caveats = [f"{s.headline}. {one_line(s.cause.reason, 400)}" for s in short]
    if stopped := [answer for answer in unsettled if answer.stop_reason in _LIMITS]:
        count, why = f"{len(stopped):,} of {len(children):,}", stopped[0].text.partition("\n")[0]
        caveats.append(f"A limit stopped {count} children. {one_line(why, 400)}")
    if left_out:
        caveats.append(f"Children made {left_out:,} more claims than an answer can hold.")
    caveats += _left_open(unsettled, {*final.unresolved, *final.settled})
    if len(caveats) > _MOST_SHOWN:
        caveats[_MOST_SHOWN:] = [f"{len(caveats) - _MOST_SHOWN:,} more points are open."]
    final = replace(final, claims=tuple(claims), unresolved=(*final.unresolved, *caveats))
    if final.status != "complete":
        return final
    if bad := [reference for claim in claims for reference in claim.bad_references]:
        said = (f"Bad reference {r.citation!r}: {r.problem}." for r in bad[:_MOST_SHOWN])
        unresolved = (*final.unresolved, *said)
        return replace(final, status="partial", stop_reason="bad_reference", unresolved=unresolved)
    if short:
        limit = next((s.cause.limit for s in short if s.cause.limit), None)
        return replace(final, status="partial", stop_reason=limit or "failed_calls")
    if any(answer.status != "complete" for answer in unsettled):
        return replace(final, status="partial", stop_reason="partial_child")
    return final


def open_points(task: Task) -> list[str]:
    children = _standing(task.reports)
    doubted = [repr(claim) for child in children for claim in child.claims if _is_doubted(claim)]
    return [s.headline for s in shortfalls(task.batches)] + _left_open(children, ()) + doubted


def _standing(reports: Sequence[Report]) -> list[Answer]:
    """Without those that fell short, and whose work another child then did in full."""
    redone = {r.assignment for r in reports if r.answer.status == "complete"}
    return [
        r.answer for r in reports if r.answer.status == "complete" or r.assignment not in redone
    ]


def _is_open(child: Answer) -> bool:
    return child.status != "complete" or bool(child.unresolved)


def _ending(child: Answer) -> str:
    return "" if child.stop_reason == "final" else f" ({child.stop_reason})"


def _is_settled(child: Answer, names: Collection[str]) -> bool:
    one_by_one = bool(child.unresolved) and all(question in names for question in child.unresolved)
    return child.task_id in names or one_by_one


def _by_name(task: Task) -> dict[str, str]:
    """What can be settled, in words: a step's failed calls, a child, or one of its questions."""
    named = {s.name: f"that {s.headline}" for s in shortfalls(task.batches)}
    for child in filter(_is_open, (report.answer for report in task.reports)):
        left = f"what child {child.task_id} left open"
        named[child.task_id] = f"{left} ({'; '.join(child.unresolved) or child.stop_reason})"
        named |= {question: f"{left} ({question})" for question in child.unresolved}
    return named


def _marked_as_settling(final: Final, task: Task) -> list[Claim]:
    named = _by_name(task) if final.settled else {}
    claims = list(final.claims)
    for place, claim in enumerate(claims):
        if covered := [named[name] for name, by in final.settled.items() if by == place]:
            settles = one_line("; ".join(covered), 300)
            claims[place] = replace(claim, statement=f"{claim.statement} [Settles {settles}.]")
    return claims


def _with_childrens_claims(own: list[Claim], children: Sequence[Answer]) -> tuple[list[Claim], int]:
    """Their doubted claims always, and the rest unless the parent cites lines itself.

    The number is of those that there was no room for.
    """
    inherited = [claim for child in children for claim in child.claims]
    claims = _distinct([*own, *filter(_is_doubted, inherited)])
    cites_lines = any(claim.evidence for claim in own)
    rest = [] if cites_lines else _distinct([c for c in inherited if c not in claims])
    room = max(MAX_CLAIMS - len(claims), 0)
    return claims + rest[:room], len(rest[room:])


def _is_doubted(claim: Claim) -> bool:
    return bool(claim.counterevidence or claim.bad_references)


def _distinct(claims: Sequence[Claim]) -> list[Claim]:
    return [claim for number, claim in enumerate(claims) if claim not in claims[:number]]


def _left_open(children: Sequence[Answer], dealt_with: Collection[str]) -> list[str]:
    """Each point once, with the children that it came from."""
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for child in children:
        ending = _ending(child)
        if child.status != "complete" and not child.unresolved:
            ids[f"ended {child.status}{ending}."].append(child.task_id)
        for question in child.unresolved:
            if question not in dealt_with:
                ids[f"left open{ending}: {question}"].append(child.task_id)
    return [f"Child {one_line(', '.join(whose), 60)} {point}" for point, whose in ids.items()]
