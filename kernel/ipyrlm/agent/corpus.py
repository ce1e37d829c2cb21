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
    scopes: tuple[Sequence[Scope], ...] = ()
    """For each child on the way down from the root, the lines of each part of its context."""

    @property
    def revision(self) -> str | None:
        return "+".join(dict.fromkeys(anchor.revision for anchor in self.anchors)) or None

    def for_child(self, cargo: Mapping[str, Cargo]) -> "Corpus":
        brought = (item.anchor for item in cargo.values() if item.anchor)
        anchors = self.anchors + tuple(a for a in brought if a not in self.anchors)
        held = [scope_of(item.parcel) for item in cargo.values() if item.parcel]
        return Corpus(anchors, (*self.scopes, held))

    def holds(self, document: str, first: int, last: int) -> bool:
        return all(any(s.holds(document, first, last) for s in level) for level in self.scopes)

    def recipe(self, cargo: Mapping[str, Cargo]) -> str:
        """A cell that gives a notebook the context that this child had."""
        lines = []
        for name, item in cargo.items():
            code = recipe(item.parcel, self.anchors) if item.parcel else repr(item.value)
            if code is None or len(code) > _LONGEST_RECIPE:
                code = "None  # This was too large to record. Assign it here."
            lines.append(f"{name} = {code}")
        first, each = next(iter(cargo), "None"), ", ".join(f"{json.dumps(n)}: {n}" for n in cargo)
        return "\n".join([*lines, f"context, ctx, contexts = {first}, {first}, {{{each}}}"])


class Checker:
    """Opens each source once and anew, so that it sees the files as they now are."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._open: dict[tuple[int, str], Source] = {}

    def check(self, cited: Citation) -> Evidence:
        try:
            lines, problem = self._read(cited), ""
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
            problem=problem,
            excerpt="\n".join(line for line, _ in zip(shown, range(_EXCERPT_LINES), strict=False)),
        )

    def check_again(self, evidence: Evidence) -> Evidence:
        """A reference that was bad stays bad: its quote, which may be why, was not kept."""
        return self.check(evidence.citation) if evidence.reference_ok else evidence

    def text(self, evidence: Evidence) -> str:
        with suppress(RlmError):
            return "\n".join(self._read(evidence.citation))
        return evidence.excerpt

    def _read(self, cited: Citation) -> list[str]:
        document, first, last = cited.document_id, cited.start_line, cited.end_line
        if not 1 <= first <= last < first + MAX_CITED_LINES:
            raise SourceError(
                f"a range starts at 1 or later and has 1 to {MAX_CITED_LINES:,} lines"
            )
        problem: RlmError = SourceError("there is no such document among the sources")
        for number, anchor in enumerate(self._corpus.anchors):
            if not anchor.may_hold(document):
                continue
            try:
                key = (number, "" if anchor.root else document)
                if key not in self._open:
                    self._open[key] = reopen(anchor, document)
                lines = self._open[key]._read_(document, first, last)
                if not self._corpus.holds(document, first, last):
                    raise SourceError("these lines are outside what this agent was given")
                if content_hash(lines) != cited.content_hash:
                    raise SourceError("these lines are not as they were when they were read")
                return lines
            except RlmError as error:
                problem = error
        raise problem


def _squeezed(text: str) -> str:
    return " ".join(text.split())
