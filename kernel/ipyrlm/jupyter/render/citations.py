"""An answer's claims, arranged for a reader. Its HTML, Markdown and text all start from here.

Whether a reference is valid is always stated separately from whether it supports the claim.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Literal

from ipyrlm.agent.cell_syntax import parse, strings_in
from ipyrlm.core.answer import Answer
from ipyrlm.core.evidence import BEFORE_STEP, COMMIT, QUOTED_CHARS, Claim, Evidence, place
from ipyrlm.core.text import clip, counted, fair_share, one_line, printable

_CODE_CHARS = 40_000
"""Shared among the different codes of an answer's claims."""
_PLACES_NAMED = 3
_TERMINAL_WIDTH = 240
NOT_VALID = "\N{BALLOT X}"
"""Sets a reference that is not valid apart, even where there is no colour."""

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
    number: int
    statement: str
    places: str
    """Those of its valid references."""
    verdicts: list[tuple[str, Tone]]
    passages: list[CitedLines]
    more: str

    @property
    def has_bad_references(self) -> bool:
        return any(passage.problem for passage in self.passages)


@dataclass(frozen=True)
class ShownCode:
    title: str
    code: str


@dataclass(frozen=True)
class ShownClaims:
    claims: list[ShownClaim]
    codes: list[ShownCode]
    """Each different code once, however many claims it made."""


def shown_claims(answer: Answer) -> ShownClaims:
    if _is_only_computed(answer):
        return ShownClaims([], [ShownCode("How it was computed", printable(answer.claims[0].cell))])
    references = (each for claim in answer.claims for each in claim.references)
    room = fair_share((len(each.excerpt) for each in references), QUOTED_CHARS)
    name, numbered = _namer(answer), enumerate(answer.claims, 1)
    claims = [_shown(number, claim, answer, name, room) for number, claim in numbered]
    return ShownClaims(claims, _codes(answer.claims))


def caveat(answer: Answer) -> str:
    """A warning about what the answer's evidence does not show, if one is needed."""
    if not answer.claims:
        answered = answer.status != "blocked" and answer.stop_reason != "interrupted"
        return "This answer cites no lines." if answered else ""
    if any(_has_valid_references(claim) and claim.support is None for claim in answer.claims):
        return "A valid reference shows that the lines exist, not that they support the claim."
    return ""


def evidence_text(answer: Answer) -> str:
    """For a terminal, where nothing can be unfolded: each claim with its first cited line."""
    lines = []
    for claim in shown_claims(answer).claims:
        about = filter(None, [claim.places, *(verdict for verdict, _ in claim.verdicts)])
        lines += [f"[{claim.number}] {claim.statement}", f"    {' · '.join(about)}"]
        bad = (passage for passage in claim.passages if passage.problem)
        lines += [f"    {NOT_VALID} {p.title} is not valid: {p.problem}" for p in bad]
        quoted = (p for p in claim.passages if not p.problem and not p.against)
        rows = (row for passage in quoted for row in passage.rows)
        lines += [f"    {n}: {_cut(text, _TERMINAL_WIDTH)}" for n, text in islice(rows, 1)]
    return "\n".join(filter(None, [*lines, caveat(answer)]))


def _is_only_computed(answer: Answer) -> bool:
    """Whether its one claim is its own value, for which there is code and there are no lines."""
    match answer.claims:
        case [claim]:
            return not claim.references and _is_the_value(claim, answer) and _was_computed(claim)
    return False


def _is_the_value(claim: Claim, answer: Answer) -> bool:
    # The notes on estimates and on gaps in the data follow the value, as paragraphs.
    texts = answer.text, answer.text.partition("\n\n")[0]
    return claim.made_by == answer.task_id and any(_says(claim.statement, t) for t in texts)


def _says(statement: str, text: str) -> bool:
    """Whether the statement is this text, which may have been cut short."""
    return statement == one_line(text, len(statement))


def _shown(number: int, claim: Claim, answer: Answer, name: Name, room: int) -> ShownClaim:
    statement = one_line(printable(claim.statement), 1_000)
    is_alone = sum(each.made_by == claim.made_by for each in answer.claims) == 1
    if is_alone and _is_the_value(claim, answer):
        statement = "The lines that it rests on" if claim.references else "The answer itself"
    verdicts = _verdicts(claim)
    if claim.made_by != answer.task_id:
        verdicts.append((f"from child {one_line(printable(claim.made_by), 40)}", "none"))
    against = _passages(claim.counterevidence, name, room, against=True)
    passages = [*_passages(claim.evidence, name, room, against=False), *against]
    more = f"The claim cites {counted(claim.omitted, 'more range')}, not shown or checked."
    return ShownClaim(
        number=number,
        statement=statement,
        places=_places(claim, name),
        verdicts=verdicts,
        passages=sorted(passages, key=lambda passage: not passage.problem),
        more=more if claim.omitted else "",
    )


def _codes(claims: Sequence[Claim]) -> list[ShownCode]:
    made: defaultdict[str, list[int]] = defaultdict(list)
    for number, claim in enumerate(claims, 1):
        if claim.cell:
            made[claim.cell].append(number)

    def which(numbers: list[int]) -> str:
        if len(numbers) == len(claims):
            return "it" if len(claims) == 1 else "these claims"
        runs = (list(run) for _, run in groupby(enumerate(numbers), lambda n: n[1] - n[0]))
        spans = ", ".join(_span(run[0][1], run[-1][1]) for run in runs)
        return f"{'claim' if len(numbers) == 1 else 'claims'} {spans}"

    room = fair_share(map(len, made), _CODE_CHARS)
    return [
        ShownCode(f"The code behind {which(numbers)}", clip(printable(code), room))
        for code, numbers in made.items()
    ]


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
        version = "" if evidence.document_id.startswith(COMMIT) else version  # It has only one.
        return one_line(printable(evidence.document_id), 200), version

    return name


def _places(claim: Claim, name: Name) -> str:
    valid = [each for each in claim.evidence if each.reference_ok]
    named = valid[:_PLACES_NAMED]
    documents = (
        f"{document}:{', '.join(_span(each.start_line, each.end_line) for each in same)}{version}"
        for (document, version), same in groupby(named, name)
    )
    rest = len(valid) - len(named) + claim.omitted
    return "; ".join(documents) + (f" and {rest:,} more" if rest and named else "")


def _verdicts(claim: Claim) -> list[tuple[str, Tone]]:
    count, bad = len(claim.references), len(claim.bad_references)
    if not count:
        return [("computed" if _was_computed(claim) else "cites no lines", "none")]
    verdicts: list[tuple[str, Tone]] = [
        (f"{NOT_VALID} {bad} of {counted(count, 'reference')} not valid", "error")
        if bad
        else (counted(count, "valid reference"), "ok")
    ]
    if bad < count:
        verdicts.append(_SUPPORT[claim.support])
    if any(each.reference_ok for each in claim.counterevidence):
        verdicts.append(("has counterevidence", "partial"))
    return verdicts


def _has_valid_references(claim: Claim) -> bool:
    return any(each.reference_ok for each in claim.references)


def _was_computed(claim: Claim) -> bool:
    """Whether its code arrived at the statement, as against having it typed in."""
    statement = claim.statement.partition(" [Settles ")[0]
    if not claim.cell or parse(claim.cell) is None:
        return False
    return not any(_says(statement, text) for text in strings_in(claim.cell))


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
    lines = enumerate(_cut(evidence.excerpt, room).split("\n"), evidence.start_line)
    rows = [(str(number), printable(line)) for number, line in lines]
    if (left_out := evidence.end_line + 1 - evidence.start_line - len(rows)) > 0:
        rows.append(("", f"… and {counted(left_out, 'more line')}, to line {evidence.end_line}"))
    return rows


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else text[:room] + "…"


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
