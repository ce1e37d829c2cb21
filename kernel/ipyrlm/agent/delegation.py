"""What children report cannot be lost on the way up: their doubts and their disagreements."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec.structs import replace

from ipyrlm.agent.moves import Aid, Move, Result
from ipyrlm.agent.run import Report
from ipyrlm.core.cells import Final
from ipyrlm.core.evidence import MAX_CLAIMS, Claim, Evidence
from ipyrlm.core.text import one_line, quoted

_NEGATION = re.compile(r"not|no|never|none|cannot|without|\w+n['’]t")
_FILLER = {"a", "an", "any", "the", "do", "does", "did", "is", "are", "was", "were", "has", "have"}
_MOST_SHOWN = 8
_MOST_COMPARED = 200
_SHORT_ANSWER = 40


class Disagreements(Aid):
    def __init__(self, reports: Sequence[Report]) -> None:
        self._reports = reports
        self._seen = 0
        self._told: set[str] = set()

    async def after(self, move: Move, result: Result) -> None:
        if len(self._reports) == self._seen:
            return
        self._seen = len(self._reports)
        new = [found for found in disagreements(self._reports) if found not in self._told]
        self._told.update(new)
        if new:
            listed = quoted("\n".join(new[:_MOST_SHOWN]), "children")
            result.withdraw(
                f"Children may contradict one another:\n{listed}\n"
                "Settle that from the data, or list it in `unresolved`."
            )


def with_caveats(final: Final, reports: Sequence[Report]) -> Final:
    """Add what the parent left out: open questions, counterevidence and bad references."""
    redone = {r.assignment for r in reports if r.answer.status == "complete"}
    standing = [r for r in reports if r.answer.status == "complete" or r.assignment not in redone]
    inherited = [claim for report in standing for claim in report.answer.claims]
    doubted = [claim for claim in inherited if claim.counterevidence or claim.bad_references]
    claims = _distinct([*final.claims, *doubted])
    rest = [] if final.claims else _distinct([c for c in inherited if c not in claims])
    room = max(MAX_CLAIMS - len(claims), 0)
    claims += rest[:room]

    caveats = _caveats(standing, final.unresolved)
    if left_out := len(rest[room:]):
        caveats.insert(0, f"Children made {left_out:,} more claims than an answer can hold.")
    if len(caveats) > _MOST_SHOWN:
        caveats[_MOST_SHOWN:] = [f"Children left {len(caveats) - _MOST_SHOWN:,} more open."]
    final = replace(final, claims=tuple(claims), unresolved=(*final.unresolved, *caveats))
    if final.status != "complete":
        return final
    if bad := [reference for claim in claims for reference in claim.bad_references]:
        said = (f"Bad reference {r.citation!r}: {r.problem}." for r in bad[:_MOST_SHOWN])
        unresolved = (*final.unresolved, *said)
        return replace(final, status="partial", stop_reason="bad_reference", unresolved=unresolved)
    if any(report.answer.status != "complete" for report in standing):
        return replace(final, status="partial", stop_reason="partial_child")
    return final


def open_points(reports: Sequence[Report]) -> list[str]:
    claims = [claim for report in reports for claim in report.answer.claims]
    return _caveats(reports, ()) + [
        repr(c) for c in claims if c.counterevidence or c.bad_references
    ]


def _distinct(claims: Sequence[Claim]) -> list[Claim]:
    return [claim for number, claim in enumerate(claims) if claim not in claims[:number]]


def _caveats(reports: Sequence[Report], already_open: Sequence[str]) -> list[str]:
    """Each once, with the children that it came from."""
    children: defaultdict[str, list[str]] = defaultdict(list)
    for answer in (report.answer for report in reports):
        ending = "" if answer.stop_reason == "final" else f" ({answer.stop_reason})"
        if answer.status != "complete" and not answer.unresolved:
            children[f"ended {answer.status}{ending}."].append(answer.task_id)
        for question in answer.unresolved:
            if question not in already_open:
                children[f"left open{ending}: {question}"].append(answer.task_id)
    return [f"Child {one_line(', '.join(ids), 60)} {caveat}" for caveat, ids in children.items()]


def disagreements(reports: Sequence[Report]) -> Iterator[str]:
    answered = [report for report in reports if report.answer.value is not None][-_MOST_COMPARED:]
    for one, other in combinations(answered, 2):
        a, b = one.answer, other.answer
        # Two sentences may differ and still agree; two figures or two names cannot.
        short = max(len(a.text), len(b.text)) <= _SHORT_ANSWER or not isinstance(a.value, str)
        if one.assignment == other.assignment and short and _words(a.text) != _words(b.text):
            said = f"{one_line(a.text, 150)!r} and {one_line(b.text, 150)!r}"
            yield f"{a.task_id} and {b.task_id} gave {said} for the same question and data."
    claims = [claim for report in answered for claim in report.answer.claims][-_MOST_COMPARED:]
    gists = [_gist(claim.statement) for claim in claims]
    for (x, x_gist), (y, y_gist) in combinations(zip(claims, gists, strict=True), 2):
        opposite = x_gist[0] == y_gist[0] and x_gist[1] != y_gist[1]
        if x.made_by != y.made_by and (opposite or _undermines(x, y) or _undermines(y, x)):
            yield f"{x.made_by} says {x.statement!r}, but {y.made_by} says {y.statement!r}."


def _words(text: str) -> list[str]:
    return re.findall(r"[\w'’]+", text.lower())


def _gist(statement: str) -> tuple[list[str], bool]:
    """A statement's words, and whether it denies them."""
    words = _words(statement)
    kept = [word for word in words if not _NEGATION.fullmatch(word)]
    stems = [word.removesuffix("s") for word in kept if word not in _FILLER]
    return stems, (len(words) - len(kept)) % 2 == 1


def _undermines(one: Claim, other: Claim) -> bool:
    return any(_overlap(a, b) for a in one.counterevidence for b in other.evidence)


def _overlap(a: Evidence, b: Evidence) -> bool:
    return (
        a.document_id == b.document_id and a.start_line <= b.end_line and b.start_line <= a.end_line
    )
