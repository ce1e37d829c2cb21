"""Check a citation: the harness opens the cited source for itself, and compares the lines."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.errors import RlmError, SourceError
from ipyrlm.core.evidence import BEFORE_STEP, MAX_CITED_LINES, Citation, Evidence, content_hash
from ipyrlm.core.source import Anchor, Parcel, Source
from ipyrlm.core.text import one_line
from ipyrlm.sources import lines_in
from ipyrlm.sources.kind import LinesHeld
from ipyrlm.sources.registry import kind_named

_EXCERPT_LINES = 8
EXCERPT_WIDTH = 240
_WIDTH_WITH_ROOM = 2_000


class Corpus(Struct, frozen=True):
    """All that one agent may cite."""

    anchors: tuple[Anchor, ...] = ()
    """What the agent was asked about."""
    others: tuple[Anchor, ...] = ()
    """The other open sources."""
    scopes: tuple[Sequence[LinesHeld], ...] = ()
    """The lines given to this agent, and to each child above it. A citation must be in them all."""
    replaced: Callable[[Path], Iterable[tuple[int, Path]]] = lambda path: ()
    """Each of the question's steps that changed a file, with a copy of it from just before."""

    @property
    def citable(self) -> tuple[Anchor, ...]:
        return self.anchors + tuple(other for other in self.others if other not in self.anchors)

    @property
    def revision(self) -> str | None:
        return "+".join(dict.fromkeys(a.revision for a in self.anchors or self.others)) or None

    def including(self, anchor: Anchor) -> "Corpus":
        return self if anchor in self.citable else replace(self, others=(*self.others, anchor))

    def for_child(self, parcels: Mapping[str, Parcel]) -> "Corpus":
        """Strings, frames and a child's own copies have no anchor, so they keep the parent's."""
        brought = tuple(parcel.anchor for parcel in parcels.values() if parcel.anchor)
        scopes = (*self.scopes, list(map(lines_in, parcels.values())))
        frames = tuple(a for a in self.citable if a.kind == "table" and a.texts)
        others = frames if brought else self.others
        return replace(self, anchors=brought or self.anchors, others=others, scopes=scopes)

    def versions_of(self, cited: Citation) -> Iterator[Anchor]:
        """Each version of a source that may hold the cited lines, the likeliest first."""
        document = cited.document_id
        holders = [anchor for anchor in self.citable if anchor.may_hold(document)]
        holders = [anchor for anchor in holders if anchor.revision == cited.revision] or holders
        # Any repository may hold any path, so they go last: their error says the least.
        yield from sorted(holders, key=lambda anchor: bool(anchor.root))
        for anchor in (a for a in holders if not a.texts and "rev" not in a.options):
            path = Path(anchor.root, document) if anchor.root else Path(anchor.files[document])
            for step, copy in self.replaced(path):
                files, revision = {document: str(copy)}, f"{BEFORE_STEP} {step}"
                kind = "log" if anchor.root else anchor.kind  # One file of a repository is text.
                yield Anchor(kind=kind, revision=revision, files=files, options=anchor.options)

    def holds(self, document: str, first: int, last: int) -> bool:
        def within(lines: LinesHeld) -> bool:
            if document not in lines:
                return False
            held = lines[document]
            return held is None or len(held.within(first, last + 1)) == last + 1 - first

        return all(any(map(within, given)) for given in self.scopes)


class Checker:
    """A new checker sees the files as they now are. It opens each source only once."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._open: dict[tuple[str, ...], Source] = {}

    def check(self, cited: Citation, room: int = 0) -> Evidence:
        """The excerpt has the first few lines, and more while they fit in `room` characters."""
        revision, problem = "", ""
        try:
            lines, revision = self._read(cited)
            if cited.quote and _squeezed(cited.quote) not in _squeezed("\n".join(lines)):
                problem = f"the quote {one_line(cited.quote, 80)!r} is not in these lines"
        except RlmError as error:
            lines, problem = [], one_line(str(error), 300).rstrip(".")
        return Evidence(
            document_id=cited.document_id[:1_000],
            content_hash=cited.content_hash[:100],
            start_line=cited.start_line,
            end_line=cited.end_line,
            reference_ok=not problem,
            revision=revision,
            problem=problem,
            excerpt=_excerpt(lines, room),
        )

    def check_again(self, evidence: Evidence) -> Evidence:
        """A bad reference stays bad: it may have failed on its quote, which was not kept."""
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
        for anchor in self._corpus.versions_of(cited):
            try:
                file = () if anchor.root else (document, anchor.files.get(document, ""))
                key = (anchor.kind, anchor.revision, str(anchor.options), anchor.root, *file)
                if key not in self._open:
                    self._open[key] = kind_named(anchor.kind).reopen(anchor, document)
                lines = self._open[key]._read_(document, first, last)
            except RlmError as error:
                problems.append(error)
                continue
            if content_hash(lines) == cited.content_hash:
                return lines, anchor.revision
            problems.insert(0, SourceError("these lines are not as they were when they were read"))
        if not problems and re.fullmatch("frame-[0-9a-f]{8}", document):
            raise SourceError("only a frame that was asked about can be cited, and only unchanged")
        raise next(iter(problems), SourceError("there is no such document among the sources"))


def _excerpt(lines: list[str], room: int) -> str:
    def cut(lines: list[str], width: int) -> list[str]:
        return [line if len(line) < width else line[:width] + "…" for line in lines]

    least, wide = cut(lines[:_EXCERPT_LINES], EXCERPT_WIDTH), cut(lines, _WIDTH_WITH_ROOM)
    fitting = bisect_right(list(accumulate(len(line) + 1 for line in wide)), room)
    return "\n".join(wide[:fitting] + least[fitting:])


def _squeezed(text: str) -> str:
    return " ".join(text.split())
