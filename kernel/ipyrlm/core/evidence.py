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
QUOTED_CHARS = 40_000
"""Shared among an answer's references, because a notebook must not hold the user's data."""
BEFORE_STEP = "before step"
"""With a step's number, the revision of a file just before that step changed it."""
COMMIT = "commit "
"""With its id, the name of a commit as a document."""
COMMIT_ID = "[0-9a-f]{7,64}"
"""A pattern for one, short or whole."""

Support = Literal["supported", "contradicted", "insufficient"]


def content_hash(lines: Iterable[str]) -> str:
    text = "".join(f"{line}\n" for line in lines)
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()


class Citation(Struct, frozen=True):
    """What `cite` returns: a reference to a range of lines, which has not been checked yet."""

    document_id: str
    """The name of the file, as a view's `file` column has it, or of the string's variable."""
    start_line: int
    """The first line, counting from 1."""
    end_line: int
    """The last line, which is included."""
    content_hash: str = ""
    """The SHA-256 of the lines when they were cited. It is empty if they could not be read."""
    quote: str | None = None
    """Text that must occur in the lines. Differences in white space are ignored."""
    revision: str = ""
    """The revision of the source that they were read from, if it is known."""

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
    """A child's id, if this only names that child's claim by its statement."""
    counted: bool = False
    """The lines were traced from a count. Nobody cited them, so bad ones are only left out."""

    def __repr__(self) -> str:
        return f"claim({self.statement!r}, {list(self.evidence)})"


class Evidence(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A reference to a range of lines, after it has been checked against the file."""

    document_id: str
    """The name of the file, or of the string's variable."""
    content_hash: str
    """The SHA-256 of the lines when they were cited, each ended by a newline."""
    start_line: int
    """The first line, counting from 1."""
    end_line: int
    """The last line, which is included."""
    reference_ok: bool
    """Whether the lines exist and are as cited. It does not say that they support the claim."""
    revision: str = ""
    """The revision of the source in which the lines were found."""
    problem: str = ""
    """What is wrong with the reference, if anything is."""
    excerpt: str = ""
    """The lines as the file had them. In an answer with many references, only the first few."""

    @property
    def citation(self) -> Citation:
        """The same range as a `Citation`, to cite it again."""
        place = self.document_id, self.start_line, self.end_line
        return Citation(*place, self.content_hash, revision=self.revision)

    @property
    def commit(self) -> str | None:
        """The revision if it is the id of a Git commit, or else None."""
        return self.revision if re.fullmatch("[0-9a-f]{40,64}", self.revision) else None

    def __repr__(self) -> str:
        where = repr(self.citation)
        return where if self.reference_ok else f"{where} (BAD: {self.problem})"


class Claim(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One statement in an answer, with the code and the checked lines that it rests on."""

    statement: str
    """What is claimed, in a sentence."""
    made_by: str
    """Which agent made it: "0" is the one that you asked, and "0.2" its second child."""
    cell: str
    """The code that made it, including the earlier cells that set its variables."""
    evidence: list[Evidence]
    """The lines that were cited for it. A computed figure may have none."""
    counterevidence: list[Evidence]
    """The lines that were cited against it."""
    omitted: int = 0
    """How many further ranges of lines were cited, but are neither listed nor checked."""
    support: Support | None = None
    """With `--check-support`, a second call's verdict on whether the lines support it."""

    @property
    def references(self) -> list[Evidence]:
        """The evidence, and then the counterevidence."""
        return self.evidence + self.counterevidence

    @property
    def bad_references(self) -> list[Evidence]:
        """The references that failed their check."""
        return [reference for reference in self.references if not reference.reference_ok]

    def __repr__(self) -> str:
        against = f", counterevidence={self.counterevidence}" if self.counterevidence else ""
        return f"Claim({self.statement!r}, {self.evidence}{against})"


def is_only_a_number(claim: Claim) -> bool:
    """Such a statement does not say what was counted, so it means nothing away from its answer."""
    return claim.statement.isdigit()


def place(document: str, first: int, last: int) -> str:
    return f"{document}:{first}" if first == last else f"{document}:{first}-{last}"
