"""A remembered finding is offered only while the lines that it rests on are unchanged."""

from collections.abc import Sequence

from msgspec.structs import replace

from ipyrlm.agent.evidence.checker import Checker, Corpus
from ipyrlm.core.answer import Answer
from ipyrlm.core.evidence import Claim, Evidence, is_only_a_number
from ipyrlm.core.source import Anchor
from ipyrlm.core.text import one_line
from ipyrlm.store.findings import Finding

MOST_OFFERED = 20


def findings_in(question: str, answer: Answer, anchors: Sequence[Anchor]) -> list[Finding]:
    """Only claims whose lines can be read again, since only those can be checked later."""
    findings = []
    for claim in answer.claims:
        held = [anchor for anchor in anchors if _resting_on(anchor, claim)]
        in_files = held and not any(anchor.texts for anchor in held)
        sound = claim.evidence and not claim.bad_references and claim.support != "contradicted"
        if in_files and sound and not is_only_a_number(claim):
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


def recall(findings: Sequence[Finding], anchors: Sequence[Anchor]) -> tuple[list[str], list[str]]:
    """Describe the findings about these sources: first those that still hold, then the stale."""
    fresh, stale, sources = [], [], _Sources(anchors)
    for finding in findings:
        if not all(map(sources.at, finding.anchors)):
            continue
        if problem := sources.why_stale(finding):
            stale.append(f"{one_line(finding.claim.statement, 200)} [stale: {problem}]")
        else:
            fresh.append(describe(finding))
    return fresh, stale


def staleness(findings: Sequence[Finding]) -> list[str | None]:
    """For each finding, why it is stale against the files as they now are, or else None."""
    now = {
        tuple(a.places): replace(a, options={k: v for k, v in a.options.items() if k != "rev"})
        for finding in findings
        for a in finding.anchors
    }
    return list(map(_Sources(list(now.values())).why_stale, findings))


class _Sources:
    def __init__(self, anchors: Sequence[Anchor]) -> None:
        self._open = [(anchor, Checker(Corpus((anchor,)))) for anchor in anchors]

    def at(self, then: Anchor) -> list[tuple[Anchor, Checker]]:
        """The open anchors of the same source as `then`, at any revision."""
        return [each for each in self._open if set(each[0].places) & set(then.places)]

    def why_stale(self, finding: Finding) -> str | None:
        """With two revisions in the context, a finding must hold in both."""
        for then in finding.anchors:
            for reference in _resting_on(then, finding.claim):
                same = self.at(then)
                holders = [each for each in same if each[0].may_hold(reference.document_id)]
                for _, checker in holders or same:
                    if not (checked := checker.check_again(reference)).reference_ok:
                        return repr(checked)
            if finding.claim.omitted and any(a.revision != then.revision for a, _ in self.at(then)):
                return "it rests on more lines than it lists, and the data has changed"
        return None


def _resting_on(anchor: Anchor, claim: Claim) -> list[Evidence]:
    return [
        reference
        for reference in claim.references
        if reference.revision in ("", anchor.revision) and anchor.may_hold(reference.document_id)
    ]


def describe(finding: Finding) -> str:
    claim = finding.claim
    revision = ", ".join(anchor.revision[:12] for anchor in finding.anchors)
    parts = [claim.statement, f"Evidence: {claim.evidence}, found at revision {revision}."]
    if claim.counterevidence:
        parts.append(f"Counterevidence: {claim.counterevidence}.")
    if claim.omitted:
        parts.append("It rests on more lines than these, so it holds only at that revision.")
    if claim.support == "insufficient":
        parts.append("A second call found these lines insufficient.")
    if finding.status != "complete":
        parts.append(f"From a {finding.status} answer.")
    parts += [f"Still open: {one_line(question, 200)}" for question in finding.unresolved]
    return " ".join(parts)
