"""The documents that an agent was given, read by the harness for itself."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ipyrlm.core.errors import RlmError, SourceError
from ipyrlm.core.evidence import MAX_CITED_LINES, Citation, Evidence, content_hash
from ipyrlm.core.protocol import Cargo
from ipyrlm.core.source import Anchor, Source
from ipyrlm.core.text import one_line
from ipyrlm.sources.documents import Scope, recipe, reopen, scope_of

_EXCERPT_LINES = 8
_EXCERPT_WIDTH = 240
_LONGEST_RECIPE = 200_000


@dataclass(frozen=True)
class Corpus:
    anchors: tuple[Anchor, ...] = ()
    """What the agent was asked about."""
    others: tuple[Anchor, ...] = ()
    """What else is open."""
    scopes: tuple[Sequence[Scope], ...] = ()
    """For each child on the way down from the root, the lines of each part of its context."""

    @property
    def citable(self) -> tuple[Anchor, ...]:
        return self.anchors + tuple(other for other in self.others if other not in self.anchors)

    @property
    def revision(self) -> str | None:
        return "+".join(dict.fromkeys(a.revision for a in self.anchors or self.others)) or None

    def including(self, anchor: Anchor) -> "Corpus":
        return Corpus(self.anchors, (*self.others, anchor), self.scopes)

    def for_child(self, cargo: Mapping[str, Cargo]) -> "Corpus":
        """A string or a frame brings no anchor, and nor does what a child hands on."""
        brought = tuple(item.anchor for item in cargo.values() if item.anchor)
        scopes = (*self.scopes, [scope_of(item.parcel) for item in cargo.values() if item.parcel])
        return Corpus(brought or self.anchors, () if brought else self.others, scopes)

    def holds(self, document: str, first: int, last: int) -> bool:
        return all(any(s.holds(document, first, last) for s in level) for level in self.scopes)

    def recipe(self, cargo: Mapping[str, Cargo]) -> str:
        """A cell that gives a notebook the context that this child had."""
        lines = []
        for name, item in cargo.items():
            anchors = [item.anchor] if item.anchor else self.citable
            code = recipe(name, item.parcel, anchors) if item.parcel else f"{name} = {item.value!r}"
            if code is None or len(code) > _LONGEST_RECIPE:
                code = f"{name} = None  # This was too large to record. Assign it here."
            lines.append(code)
        first, each = next(iter(cargo), "None"), ", ".join(f"{json.dumps(n)}: {n}" for n in cargo)
        return "\n".join([*lines, f"context, ctx, contexts = {first}, {first}, {{{each}}}"])


class Checker:
    """Opens each source once and anew, so that it sees the files as they now are."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._anchors = corpus, corpus.citable
        self._open: dict[tuple[int, str], Source] = {}

    def check(self, cited: Citation) -> Evidence:
        revision, problem = "", ""
        try:
            lines, revision = self._read(cited)
            if cited.quote and _squeezed(cited.quote) not in _squeezed("\n".join(lines)):
                problem = f"the quote {one_line(cited.quote, 80)!r} is not in these lines"
        except RlmError as error:
            lines, problem = [], one_line(str(error), 300).rstrip(".")
        shown = (
            line if len(line) < _EXCERPT_WIDTH else line[:_EXCERPT_WIDTH] + "…" for line in lines
        )
        return Evidence(
            document_id=cited.document_id[:1_000],
            content_hash=cited.content_hash[:100],
            start_line=cited.start_line,
            end_line=cited.end_line,
            reference_ok=not problem,
            revision=revision,
            problem=problem,
            excerpt="\n".join(line for line, _ in zip(shown, range(_EXCERPT_LINES), strict=False)),
        )

    def check_again(self, evidence: Evidence) -> Evidence:
        """A reference that was bad stays bad: its quote, which may be why, was not kept."""
        return self.check(evidence.citation) if evidence.reference_ok else evidence

    def text(self, evidence: Evidence) -> str:
        with suppress(RlmError):
            return "\n".join(self._read(evidence.citation)[0])
        return evidence.excerpt

    def _read(self, cited: Citation) -> tuple[list[str], str]:
        """The lines, and the revision of the source that has them."""
        document, first, last = cited.document_id, cited.start_line, cited.end_line
        if not 1 <= first <= last < first + MAX_CITED_LINES:
            raise SourceError(
                f"a range starts at 1 or later and has 1 to {MAX_CITED_LINES:,} lines"
            )
        if not self._corpus.holds(document, first, last):
            raise SourceError("these lines are outside what this agent was given")
        problems: list[RlmError] = []
        # Any repository may hold any path, so its complaint is the least telling.
        for number, anchor in sorted(enumerate(self._anchors), key=lambda a: bool(a[1].root)):
            if not anchor.may_hold(document):
                continue
            try:
                key = (number, "" if anchor.root else document)
                if key not in self._open:
                    self._open[key] = reopen(anchor, document)
                lines = self._open[key]._read_(document, first, last)
            except RlmError as error:
                problems.append(error)
                continue
            if content_hash(lines) == cited.content_hash:
                return lines, anchor.revision
            problems.insert(0, SourceError("these lines are not as they were when they were read"))
        raise next(iter(problems), SourceError("there is no such document among the sources"))


def _squeezed(text: str) -> str:
    return " ".join(text.split())
