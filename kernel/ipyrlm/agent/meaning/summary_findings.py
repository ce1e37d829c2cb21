"""What passes up a summary's tree. A model names ids, and only code knows the lines behind them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from ipyrlm.agent.meaning.forms import in_turn, objects_in
from ipyrlm.core.evidence import Citation, content_hash
from ipyrlm.core.summary import Passage, Summarise
from ipyrlm.core.text import one_line

STATEMENT_CHARS = 600


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A passage's text, or one piece of it if it is long."""

    passage: Passage
    start: int
    """Where `text` starts in the passage's joined lines."""
    text: str

    @property
    def place(self) -> tuple[str, int]:
        return self.passage.file, self.passage.line

    def citation(self, revision: str) -> Citation:
        """The lines that hold the text."""
        lines, line = self.passage.lines, self.passage.line
        ends = list(accumulate(len(text) + 1 for text in lines))
        first, last = (bisect_right(ends, self.start + at) for at in (0, len(self.text) - 1))
        cited = content_hash(lines[first : last + 1])
        return Citation(self.passage.file, line + first, line + last, cited, revision=revision)


@dataclass(frozen=True)
class Finding:
    """An entry in a model's list: an excerpt at the foot of the tree, and a statement above it."""

    text: str
    evidence: tuple[Excerpt, ...]

    @property
    def passages(self) -> list[Passage]:
        return list({excerpt.place: excerpt.passage for excerpt in self.evidence}.values())

    @property
    def count(self) -> int:
        """How many records stand behind it. One that is cited by two routes counts once."""
        return sum(passage.count for passage in self.passages)


@dataclass(frozen=True)
class Report:
    """What one call made of its list."""

    answer: str
    findings: list[Finding]
    unsupported: Sequence[str] = ()
    """The statements that had no evidence."""
    flaw: str = ""
    """Why something may be missing from it."""


def excerpts_of(request: Summarise, most_chars: int) -> Iterator[Finding]:
    for passage in request.passages:
        whole = "\n".join(passage.lines)[passage.start :][: passage.length]
        for start in range(0, len(whole), most_chars):
            text = whole[start : start + most_chars]
            yield Finding(text, (Excerpt(passage, passage.start + start, text),))


def joined(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each statement, with the evidence of all that make it."""
    evidence: dict[str, list[tuple[Excerpt, ...]]] = {}
    for finding in findings:
        evidence.setdefault(finding.text, []).append(finding.evidence)
    return [Finding(text, tuple(dict.fromkeys(in_turn(own)))) for text, own in evidence.items()]


def report_in(reply: str, listed: Sequence[Finding]) -> Report | None:
    """What a reply says about a list whose ids count from 1, even if it is in prose or cut off."""
    objects = list(objects_in(reply))
    whole = next((each for each in objects[::-1] if isinstance(each.get("findings"), list)), None)
    entries = objects if whole is None else whole["findings"]
    stated = list(filter(_is_a_finding, entries))
    answer = (whole or {}).get("answer")
    answer = answer.strip() if isinstance(answer, str) else ""
    if not stated and (entries or not answer):
        return None
    by_id = {str(number): each.evidence for number, each in enumerate(listed, 1)}
    findings, unsupported, flaw = [], [], ""
    for entry in stated:
        statement, ids = one_line(entry["statement"], STATEMENT_CHARS), entry.get("ids") or []
        named = map(str, ids if isinstance(ids, list) else [ids])
        if cited := [Finding(statement, by_id[id]) for id in named if id in by_id]:
            findings += cited
        else:
            unsupported.append(statement)
            flaw = "cited ids that do not exist" if ids else flaw
    if whole is None or len(stated) < len(entries):
        flaw = "was cut off, or had the wrong form"
    return Report(answer, joined(findings), unsupported, flaw)


def _is_a_finding(entry: object) -> bool:
    statement = entry.get("statement") if isinstance(entry, dict) else None
    return isinstance(statement, str) and any(map(str.isalnum, statement))
