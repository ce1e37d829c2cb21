"""`cite` and `claim`: turn views, rows and line numbers into citations for the harness to check."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice
from operator import index
from types import FrameType
from typing import Any

from msgspec.structs import replace

from ipyrlm.core.answer import Answer
from ipyrlm.core.errors import RlmError, SourceError, UsageError
from ipyrlm.core.evidence import (
    COMMIT,
    COMMIT_ID,
    MAX_CITATIONS,
    MAX_CITED_LINES,
    MAX_CLAIMS,
    Assertion,
    Citation,
    Claim,
    Evidence,
    content_hash,
)
from ipyrlm.core.source import READING_ONLY, Source
from ipyrlm.core.text import one_line
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.repl.contexts import documents_of, given
from ipyrlm.repl.counts import lines_counted
from ipyrlm.repl.namespace import is_frame
from ipyrlm.sources import as_source
from ipyrlm.sources.line_view import merged
from ipyrlm.sources.provenance import provenance_of

_MOST_COUNTED = 100_000
_SETTLED_USAGE = (
    """`settled` maps a name to the claim that covers it: {"0.1": claim(statement, evidence)}."""
)
_COMMIT = re.compile(rf"(?:{COMMIT})?({COMMIT_ID})")
_Range = tuple[str, int, int]


def cite(
    document: Any,
    start_line: int | None = None,
    end_line: int | None = None,
    quote: str | None = None,
) -> Citation:
    """Refer to a range of lines, as evidence for a `claim`.

    `cite("app.log", 10, 12)` cites lines 10, 11 and 12. Without `end_line`, it cites one line.
    Lines and rows count from 1. A range has at most 2,000 lines, and `quote` must occur in them.

    `document` is one of these:

    - A file's name, or a view of one file.
    - A string or a frame that the question is about, or the name of its variable. A child cannot
      cite a string.
    - A commit's id. With no line numbers, this cites the commit's message. With them, it cites
      those lines of `repo.read(id)`.
    """
    quote = None if quote is None else str(quote)
    if commit := _COMMIT.fullmatch(document) if type(document) is str else None:
        message = _message_of(commit[1])
        if start_line is None:
            return _citation(message or (COMMIT + commit[1], 1, 1), quote, [])
        document = message[0] if message else document
    try:
        first, last = index(start_line), index(start_line if end_line is None else end_line)  # type: ignore[arg-type]
    except TypeError:
        raise UsageError(
            "cite takes a file's name, then its first and last line numbers."
        ) from None
    source = document
    if type(document) is str:
        # A variable's name, or a string of the context itself, will do for its document's name.
        first_name = next(iter(given.parts), document)
        document = first_name if document in ("context", "ctx") else document
        document = next((name for name, part in given.parts.items() if part is source), document)
        source = given.parts.get(document)
    if is_frame(source):
        source = as_source(source, READING_ONLY)
    if isinstance(source, Source):
        documents = documents_of(source)
        if len(documents) != 1:
            raise UsageError("cite needs one file. Give its name, as the `file` column has it.")
        document = documents[0]
    place = str(document), first, last
    return _citation(place, quote, [source] if isinstance(source, Source) else [])


def claim(statement: str, evidence: Any = (), counterevidence: Any = ()) -> Assertion:
    """Make a statement with the lines that it rests on, to pass to `FINAL` in `claims`.

    `evidence` is a view, a list of `cite(…)`, or rows of a frame. The rows need the columns `file`
    and `line`, or `commit`. `counterevidence` takes the same forms, for lines that speak against
    the statement. The first 20 ranges of each are checked, and the rest are counted as `omitted`.

    Rows that you have filtered or copied do not say which source they came from. If two revisions
    differ at those lines, pass a view such as `repo.lines(rows)` instead.

    A computed figure needs no lines: its claim points to the code that computed it.
    """
    if not isinstance(statement, str) or not statement.strip():
        raise UsageError("claim takes a sentence first, then the evidence for it.")
    (cited, more), (against, more_against) = _first_few(evidence), _first_few(counterevidence)
    return Assertion(
        statement=statement,
        evidence=cited,
        counterevidence=against,
        omitted=more + more_against,
        cell=Cell.current.code if Cell.current else "",
    )


def assertions(
    claims: Any, settled: Any, value: Any, text: str, caller: FrameType
) -> tuple[tuple[Assertion, ...], dict[str, int]]:
    """All of FINAL's claims, and for each name in `settled` the index of the one that covers it."""
    found = _as_list(claims)
    if not found and (count := _of_a_count(text, value, caller)):
        found = [count]
    if not found and text.strip() and _is_its_own_claim(value, text):
        found = [_implied(one_line(text, 300), value)]
    if not isinstance(settled, Mapping) or any(isinstance(c, str) for c in settled.values()):
        raise UsageError(_SETTLED_USAGE)
    indexes = {}
    for name, given_for_it in settled.items():
        if not (covering := _as_list(given_for_it)):
            raise UsageError(_SETTLED_USAGE)
        found += [assertion for assertion in covering if assertion not in found]
        indexes[str(name)] = found.index(covering[0])
    return tuple(_as_list(found)), indexes


def _as_list(claims: Any) -> list[Assertion]:
    found = list(_flattened(claims))
    if len(found) > MAX_CLAIMS:
        raise UsageError(f"An answer may have {MAX_CLAIMS} claims, not {len(found)}. Merge some.")
    return found


def _of_a_count(statement: str, value: Any, caller: FrameType) -> Assertion | None:
    """The claim that a count makes, with the lines that were counted."""
    if Cell.current is None or type(value) is not int or value < 1:
        return None
    lines = lines_counted(value, Cell.current.code, caller)
    with suppress(RlmError):
        return None if lines is None else replace(claim(statement, lines), counted=True)
    return None


def _is_its_own_claim(value: Any, text: str) -> bool:
    """A frame, a view with lines, or a number that was computed and not typed into the cell."""
    code = Cell.current.code if Cell.current else ""
    if (hasattr(value, "__float__") and text not in code) or is_frame(value):
        return True
    return isinstance(value, Source) and not isinstance(value, str) and any(value._ranges_())


def _implied(statement: str, value: Any) -> Assertion:
    """The claim that a value makes. A `file` and a `line` are cited only if a source has them."""
    with suppress(UsageError):
        made = claim(statement, value)
        if any(citation.content_hash for citation in made.evidence):
            return made
    return claim(statement)


def _flattened(claims: Any) -> Iterator[Assertion]:
    if isinstance(claims, Assertion):
        yield claims
    elif isinstance(claims, Claim):
        # Only its name is sent. The harness has the child's claim, and trusts no copy of it.
        yield Assertion(statement=claims.statement, made_by=claims.made_by)
    elif isinstance(claims, Answer):
        yield from _flattened(claims.claims)
    elif isinstance(claims, list | tuple | Iterator):
        for item in claims:
            yield from _flattened(item)
    else:
        raise UsageError("`claims` is a list of claim(statement, evidence), or a child's .claims.")


def _first_few(evidence: Any) -> tuple[tuple[Citation, ...], int]:
    """The first citations, and how many ranges were left out. A cut range's rest counts as one."""
    places, cited, omitted = _places(evidence), [], 0
    for place in islice(places, MAX_CITATIONS):
        if isinstance(place, Citation):
            cited.append(place)
            continue
        (document, first, last), sources = place
        end = min(last, first + MAX_CITED_LINES - 1)
        cited.append(_citation((document, first, end), None, sources))
        omitted += end < last
    return tuple(cited), omitted + sum(1 for _ in islice(places, _MOST_COUNTED))


def _places(evidence: Any) -> Iterator[Citation | tuple[_Range, Sequence[Source]]]:
    if isinstance(evidence, Citation):
        yield evidence
    elif isinstance(evidence, Evidence):
        yield evidence.citation
    elif isinstance(evidence, Claim | Assertion):
        yield from _places(evidence.evidence)
    elif isinstance(evidence, Answer):
        yield from _places(evidence.claims)
    elif isinstance(evidence, str):
        raise UsageError(
            "Text is not evidence. Give a view such as log.grep(…), rows with `file` and `line`, "
            "or cite(file, first, last, quote)."
        )
    elif isinstance(evidence, Source):
        for document, first, last in evidence._ranges_():
            yield (document, first, last), [evidence]
    elif is_frame(evidence):
        made = provenance_of(evidence)
        yield from _row_places(_rows(evidence), (made.view, *made.others) if made else ())
    elif isinstance(evidence, Mapping):
        yield from _row_places([evidence])
    elif isinstance(evidence, list | tuple | Iterator):
        for item in evidence:
            yield from _places(item)


def _rows(frame: Any) -> Iterable[dict[str, Any]]:
    columns = [name for name in ("file", "line", "end_line", "commit") if name in frame.columns]
    if "line" not in columns and "commit" not in columns:
        return ()
    rows = zip(*(frame[name].to_list()[:_MOST_COUNTED] for name in columns), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in rows)


def _row_places(
    rows: Iterable[Mapping[str, Any]], sources: Sequence[Source] = ()
) -> Iterator[tuple[_Range, Sequence[Source]]]:
    """A row's commit is cited too, once. A run of lines that share one is cited as one range."""
    tables = given.documents_with_own("end_line")
    messages: dict[str, _Range | None] = {}
    is_history = False  # A log's column `commit` may be about something else.
    for commit, same in groupby(rows, _commit_of):
        places: Iterable[_Range] = filter(None, (_row_place(row, tables) for row in same))
        if commit and commit not in messages:
            if len(messages) < MAX_CITATIONS:
                messages[commit] = _message_of(commit, sources)
                is_history = any(messages.values())
            else:  # The rest are only counted, so they need not be read.
                messages[commit] = (COMMIT + commit, 1, 1) if is_history else None
            if message := messages[commit]:
                yield message, sources
        if messages.get(commit):
            places = ((file, *run) for file, runs in merged(places).items() for run in runs)
        yield from ((place, sources) for place in places)


def _commit_of(row: Mapping[str, Any]) -> str:
    commit = row.get("commit")
    return found[1] if isinstance(commit, str) and (found := _COMMIT.fullmatch(commit)) else ""


def _message_of(commit: str, sources: Sequence[Source] = ()) -> _Range | None:
    for source in (*sources, *given.in_context(), *given.elsewhere()):
        with suppress(SourceError):
            return source._message_of_(commit)
    return None


def _row_place(row: Mapping[str, Any], tables: Container[str]) -> _Range | None:
    """In these `tables`, `end_line` is the user's data."""
    document = row.get("file") or given.only_document()
    try:
        first = last = index(row["line"])
        if row.get("end_line") and document not in tables:
            last = index(row["end_line"])
    except (KeyError, TypeError):
        return None
    return (str(document), first, last) if document else None


def _citation(place: _Range, quote: str | None, sources: Sequence[Source]) -> Citation:
    """Cite lines with their hash. Unreadable ones get none, and the harness says what is wrong.

    `sources` are those that the lines are known to have come from, and are tried first.
    """
    holders = (
        _holders(place, sources)
        or _holders(place, given.in_context())
        or _holders(place, given.elsewhere())[:1]
    )
    if not holders:
        return Citation(*place, "", quote)
    if len({hashed for _, hashed in holders}) > 1:
        raise UsageError(
            f"More than one source here has {Citation(*place)!r}, and they differ. Give a view of "
            "the one that you mean, such as repo.lines(rows) or repo.read(path, first, last)."
        )
    holder, hashed = holders[0]
    if (anchor := holder._file_anchor_()) and anchor not in given.cited:
        given.cited.append(anchor)
    return Citation(*place, hashed, quote, anchor.revision if anchor else "")


def _holders(place: _Range, sources: Iterable[Source]) -> list[tuple[Source, str]]:
    """The sources that have these lines, each with the lines' hash in it."""
    document, first, last = place
    found = []
    for source in sources if 0 <= last - first < MAX_CITED_LINES else ():
        with suppress(SourceError):
            found.append((source, content_hash(source._read_(document, first, last))))
    return found
