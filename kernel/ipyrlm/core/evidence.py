"""Claims and the lines behind them: as a REPL asserts them, and as the harness found them."""

import hashlib
import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

MAX_CLAIMS = 50
MAX_CITATIONS = 20
"""For each side of one claim."""
MAX_CITED_LINES = 2_000
"""In one citation."""
BEFORE_STEP = "before step"
"""With a number, the revision of lines that one of the question's own steps went on to change."""

Support = Literal["supported", "contradicted", "insufficient"]


def content_hash(lines: Iterable[str]) -> str:
    text = "".join(f"{line}\n" for line in lines)
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()


class Citation(Struct, frozen=True):
    document_id: str
    start_line: int
    end_line: int
    content_hash: str = ""
    """Of the lines as the REPL saw them. Empty if it could not read them."""
    quote: str | None = None
    revision: str = ""
    """That of the source in which the REPL saw them, if it knows."""

    def __repr__(self) -> str:
        return place(self.document_id, self.start_line, self.end_line)


class Assertion(Struct, frozen=True, kw_only=True):
    """What `claim` returns. Nothing in it is believed until the harness has checked it."""

    statement: str
    evidence: tuple[Citation, ...] = ()
    counterevidence: tuple[Citation, ...] = ()
    omitted: int = 0
    cell: str = ""
    made_by: str = ""
    """Set only when a child's claim is handed on."""

    def __repr__(self) -> str:
        return f"claim({self.statement!r}, {list(self.evidence)})"


class Evidence(Struct, frozen=True, kw_only=True, omit_defaults=True):
    document_id: str
    content_hash: str
    start_line: int
    end_line: int
    reference_ok: bool
    """These lines exist and are as they were cited. It does not say that they support the claim."""
    revision: str = ""
    """That of the source in which they were found."""
    problem: str = ""
    excerpt: str = ""
    """The first few of the lines, as the harness read them."""

    @property
    def citation(self) -> Citation:
        place = self.document_id, self.start_line, self.end_line
        return Citation(*place, self.content_hash, revision=self.revision)

    @property
    def commit(self) -> str | None:
        return self.revision if re.fullmatch("[0-9a-f]{40,64}", self.revision) else None

    def __repr__(self) -> str:
        where = repr(self.citation)
        return where if self.reference_ok else f"{where} (BAD: {self.problem})"


class Claim(Struct, frozen=True, kw_only=True, omit_defaults=True):
    statement: str
    made_by: str
    cell: str
    """The code that computed it."""
    evidence: list[Evidence]
    counterevidence: list[Evidence]
    omitted: int = 0
    """How many more ranges of lines it rests on than are listed."""
    support: Support | None = None
    """A second model's verdict, if one was asked for."""

    @property
    def references(self) -> list[Evidence]:
        return self.evidence + self.counterevidence

    @property
    def bad_references(self) -> list[Evidence]:
        return [reference for reference in self.references if not reference.reference_ok]

    def __repr__(self) -> str:
        against = f", counterevidence={self.counterevidence}" if self.counterevidence else ""
        return f"Claim({self.statement!r}, {self.evidence}{against})"


def place(document: str, first: int, last: int) -> str:
    return f"{document}:{first}" if first == last else f"{document}:{first}-{last}"
