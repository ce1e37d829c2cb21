"""A remembered finding is offered only while the lines that it rests on are unchanged."""

from collections.abc import Sequence

from msgspec.structs import replace

from ipyrlm.agent.corpus import Checker, Corpus
from ipyrlm.core.answer import Answer
from ipyrlm.core.source import Anchor
from ipyrlm.core.text import one_line
from ipyrlm.store.memory import Finding

MOST_OFFERED = 20


def findings_in(question: str, answer: Answer, anchors: Sequence[Anchor]) -> list[Finding]:
    """Only claims whose lines can be read again, since no other can be told to be stale."""
    findings = []
    for claim in answer.claims:
        documents = {reference.document_id for reference in claim.references}
        held = [a for a in anchors if not a.texts and any(map(a.may_hold, documents))]
        if claim.evidence and held and not claim.bad_references and claim.support != "contradicted":
            findings.append(
                Finding(
                    question=question,
                    claim=claim,
                    status=answer.status,
                    unresolved=answer.unresolved,
                    anchors=held,
                )
            )
    return findings


def recall(findings: Sequence[Finding], corpus: Corpus) -> tuple[list[str], list[str]]:
    """The findings about these sources, in words: those that still hold, and the stale."""
    fresh, stale = [], []
    checkers: dict[tuple[int, ...], Checker] = {}
    for finding in findings:
        places = {place for anchor in finding.anchors for place in anchor.places}
        same = tuple(n for n, a in enumerate(corpus.anchors) if not places.isdisjoint(a.places))
        if not same:
            continue
        checker = checkers.setdefault(same, Checker(Corpus(tuple(corpus.anchors[n] for n in same))))
        if problem := why_stale(finding, checker):
            stale.append(f"{one_line(finding.claim.statement, 200)} [stale: {problem}]")
        else:
            fresh.append(describe(finding))
    return fresh, stale


def why_stale(finding: Finding, checker: Checker | None = None) -> str | None:
    """Without a checker, against the files and working trees as they now are."""
    now = (
        replace(a, options={k: v for k, v in a.options.items() if k != "rev"})
        for a in finding.anchors
    )
    checker = checker or Checker(Corpus(tuple(now)))
    checked = map(checker.check_again, finding.claim.references)
    return next((repr(evidence) for evidence in checked if not evidence.reference_ok), None)


def describe(finding: Finding) -> str:
    claim = finding.claim
    revision = ", ".join(anchor.revision[:12] for anchor in finding.anchors)
    parts = [claim.statement, f"Evidence: {claim.evidence}, found at revision {revision}."]
    if claim.counterevidence:
        parts.append(f"Counterevidence: {claim.counterevidence}.")
    if finding.status != "complete":
        parts.append(f"From a {finding.status} answer.")
    parts += [f"Still open: {one_line(question, 200)}" for question in finding.unresolved]
    return " ".join(parts)
