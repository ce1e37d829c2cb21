"""An answer's claims, arranged for a reader. Its HTML, Markdown and text all start from here.

Whether a reference is valid is always stated separately from whether it supports the claim.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from ipyrlm.core.answer import Answer
from ipyrlm.core.evidence import BEFORE_STEP, Claim, Evidence, place
from ipyrlm.core.text import clip, counted, one_line, printable

_QUOTED_CHARS = 40_000
"""Shared among an answer's claims, because a notebook must not hold the user's data."""
_CODE_CHARS = 1_500
_PLACES_NAMED = 3

Name = Callable[[Evidence], tuple[str, str]]
"""Gives a reference's document, and the words that say which version of it is meant."""
Tone = Literal["ok", "error", "partial", "none"]
_SUPPORT: dict[str | None, tuple[str, Tone]] = {
    None: ("support not checked", "none"),
    "supported": ("a second call finds it supported", "ok"),
    "insufficient": ("a second call finds the lines insufficient", "partial"),
    "contradicted": ("a second call finds it contradicted", "error"),
}


@dataclass(frozen=True)
class CitedLines:
    """The cited lines of one document, or one reference that is not valid."""

    title: str
    against: bool
    problem: str
    rows: list[tuple[str, str]]
    """Each line's number and text. Lines that are left out have a row with no number."""

    @property
    def text(self) -> str:
        width = max((len(number) for number, _ in self.rows), default=0)
        return "\n".join(f"{number:>{width}}  {line}" for number, line in self.rows)


@dataclass(frozen=True)
class ShownClaim:
    statement: str
    places: str
    verdicts: list[tuple[str, Tone]]
    passages: list[CitedLines]
    more: str
    made_by: str
    code: str


def shown_claims(answer: Answer) -> list[ShownClaim]:
    return [_shown(claim, answer) for claim in answer.claims]


def caveat(answer: Answer) -> str:
    """A warning about what the answer's evidence does not show, if one is needed."""
    if not answer.claims:
        answered = answer.status != "blocked" and answer.stop_reason != "interrupted"
        return "No evidence: this answer cites no lines." if answered else ""
    if not any(claim.references for claim in answer.claims):
        return "No lines are cited: check the code."
    if any(claim.references and claim.support is None for claim in answer.claims):
        return "A valid reference shows that the lines exist, not that they support the claim."
    return ""


def evidence_text(answer: Answer) -> str:
    """For a terminal, where nothing can be unfolded: each claim with its first cited line."""
    lines = []
    for number, claim in enumerate(shown_claims(answer), 1):
        about = filter(None, [claim.places, *(verdict for verdict, _ in claim.verdicts)])
        lines += [f"[{number}] {claim.statement}", f"    {' · '.join(about)}"]
        lines += [f"    {p.title} is not valid: {p.problem}" for p in claim.passages if p.problem]
        quoted = (p for p in claim.passages if p.rows and not p.against)
        lines += [f"    {line}: {text}" for p in quoted for line, text in p.rows][:1]
    return "\n".join(filter(None, [*lines, caveat(answer)]))


def _shown(claim: Claim, answer: Answer) -> ShownClaim:
    each = _QUOTED_CHARS // len(answer.claims) // max(len(claim.references), 1)
    statement = one_line(printable(claim.statement), 1_000)
    if statement == one_line(answer.text, 300):  # A value that is its own claim is not repeated.
        statement = "The lines that it rests on" if claim.references else "Computed by code"
    name = _namer(answer)
    against = _passages(claim.counterevidence, name, each, against=True)
    return ShownClaim(
        statement=statement,
        places=_places(claim, name),
        verdicts=_verdicts(claim),
        passages=[*_passages(claim.evidence, name, each, against=False), *against],
        more=f"and {counted(claim.omitted, 'more range')}, not checked" if claim.omitted else "",
        made_by=claim.made_by,
        code=clip(printable(claim.cell), _CODE_CHARS),
    )


def _namer(answer: Answer) -> Name:
    """Versions are named only if some reference is to another version than the question's."""

    def other_version(evidence: Evidence) -> str:
        if evidence.commit and evidence.commit != answer.corpus_revision:
            return f" at {evidence.commit[:8]}"
        return f" {evidence.revision}" if evidence.revision.startswith(BEFORE_STEP) else ""

    mixed = any(other_version(each) for claim in answer.claims for each in claim.references)

    def name(evidence: Evidence) -> tuple[str, str]:
        own = f" at {evidence.commit[:8]}" if evidence.commit else ""
        own = " in the working tree" if evidence.revision.startswith("tree-") else own
        version = other_version(evidence) or (own if mixed else "")
        return one_line(printable(evidence.document_id), 200), version

    return name


def _places(claim: Claim, name: Name) -> str:
    named = claim.evidence[:_PLACES_NAMED]
    documents = (
        f"{document}:{', '.join(_span(each.start_line, each.end_line) for each in same)}{version}"
        for (document, version), same in groupby(named, name)
    )
    rest = len(claim.evidence) - len(named) + claim.omitted
    return "; ".join(documents) + (f" and {rest:,} more" if rest and named else "")


def _verdicts(claim: Claim) -> list[tuple[str, Tone]]:
    count, bad = len(claim.references), len(claim.bad_references)
    if not count:
        return [("cites no lines", "none")]
    verdicts: list[tuple[str, Tone]] = [
        (f"{bad} of {counted(count, 'reference')} not valid", "error")
        if bad
        else (counted(count, "valid reference"), "ok"),
        _SUPPORT[claim.support],
    ]
    return [*verdicts, ("has counterevidence", "partial")] if claim.counterevidence else verdicts


def _passages(
    references: list[Evidence], name: Name, room: int, *, against: bool
) -> list[CitedLines]:
    passages = [
        CitedLines(
            place(name(each)[0], each.start_line, each.end_line),
            against,
            printable(each.problem) or "no reason was kept",
            _rows(each, room) if each.excerpt else [],
        )
        for each in references
        if not each.reference_ok
    ]
    valid = (each for each in references if each.reference_ok)
    for (document, version), same in groupby(valid, name):
        rows = [row for each in same for row in _rows(each, room)]
        passages.append(CitedLines(document + version, against, "", rows))
    return passages


def _rows(evidence: Evidence, room: int) -> list[tuple[str, str]]:
    quoted = evidence.excerpt if len(evidence.excerpt) <= room else evidence.excerpt[:room] + "…"
    lines = enumerate(quoted.split("\n"), evidence.start_line)
    rows = [(str(number), printable(line)) for number, line in lines]
    if evidence.start_line + len(rows) <= evidence.end_line:
        rows.append(("", f"… on to line {evidence.end_line}"))
    return rows


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
