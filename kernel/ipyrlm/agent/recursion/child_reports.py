"""Notice where children contradict one another, and put that to their parent."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from ipyrlm.agent.interfaces import Aid, Move, Result
from ipyrlm.agent.task import Report
from ipyrlm.core.evidence import Claim, Evidence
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
