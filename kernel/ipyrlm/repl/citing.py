"""Citing, from a cell's side. Views and rows are evidence as they are."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from operator import index
from typing import Any

from ipyrlm.core.answer import Answer
from ipyrlm.core.errors import SourceError, UsageError
from ipyrlm.core.evidence import (
    MAX_CITATIONS,
    MAX_CITED_LINES,
    MAX_CLAIMS,
    Assertion,
    Citation,
    Claim,
    Evidence,
    content_hash,
)
from ipyrlm.core.source import Source
from ipyrlm.core.text import one_line
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.repl.contexts import given
from ipyrlm.repl.namespace import is_frame

_MOST_COUNTED = 100_000
_Range = tuple[str, int, int]


def cite(
    document: Any, start_line: int, end_line: int | None = None, quote: str | None = None
) -> Citation:
    """A reference to lines of a file, by its name or as a view. `quote` must occur in them."""
    try:
        first, last = index(start_line), index(start_line if end_line is None else end_line)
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
    if isinstance(source, Source):
        documents = list(dict.fromkeys(name for name, _, _ in islice(source._ranges_(), 1_000)))
        if len(documents) != 1:
            raise UsageError("cite needs one file. Give its name, as the `file` column has it.")
        document = documents[0]
    place, quote = (str(document), first, last), None if quote is None else str(quote)
    return _seen(place, quote, source if isinstance(source, Source) else None)


def claim(statement: str, evidence: Any = (), counterevidence: Any = ()) -> Assertion:
    """A statement and what it rests on: a view, rows with file and line, or a list of `cite`.

    A figure that has no lines needs none: its claim points to the cell that computed it.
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


def assertions(claims: Any, value: Any, text: str) -> tuple[Assertion, ...]:
    """The claims given to FINAL; or, with none, the one that its value makes by itself."""
    found = list(_flattened(claims))
    if len(found) > MAX_CLAIMS:
        raise UsageError(f"An answer may have {MAX_CLAIMS} claims, not {len(found)}. Merge some.")
    code = Cell.current.code if Cell.current else ""
    figure = hasattr(value, "__float__") and text not in code
    if not found and text.strip() and (figure or is_frame(value) or _has_lines(value)):
        found = [_implied(one_line(text, 300), value)]
    return tuple(found)


def _implied(statement: str, value: Any) -> Assertion:
    """Rows that merely have a `file` and a `line`, in no source that is here, cite nothing."""
    with suppress(UsageError):
        made = claim(statement, value)
        if any(citation.content_hash for citation in made.evidence):
            return made
    return claim(statement)


def _flattened(claims: Any) -> Iterator[Assertion]:
    if isinstance(claims, Assertion):
        yield claims
    elif isinstance(claims, Claim):
        yield Assertion(statement=claims.statement, made_by=claims.made_by)
    elif isinstance(claims, Answer):
        yield from _flattened(claims.claims)
    elif isinstance(claims, list | tuple | Iterator):
        for item in claims:
            yield from _flattened(item)
    else:
        raise UsageError("`claims` is a list of claim(statement, evidence), or a child's .claims.")


def _has_lines(value: Any) -> bool:
    return isinstance(value, Source) and not isinstance(value, str) and any(value._ranges_())


def _first_few(evidence: Any) -> tuple[tuple[Citation, ...], int]:
    """Citations, and the number of ranges left out, of which the rest of a long one is one."""
    places, cited, omitted = _places(evidence), [], 0
    for place in islice(places, MAX_CITATIONS):
        if isinstance(place, Citation):
            cited.append(place)
            continue
        (document, first, last), source = place
        end = min(last, first + MAX_CITED_LINES - 1)
        cited.append(_seen((document, first, end), None, source))
        omitted += end < last
    return tuple(cited), omitted + sum(1 for _ in islice(places, _MOST_COUNTED))


def _places(evidence: Any) -> Iterator[Citation | tuple[_Range, Source | None]]:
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
            yield (document, first, last), evidence
    elif is_frame(evidence):
        yield from _places(_rows(evidence))
    elif isinstance(evidence, Mapping):
        if place := _row_place(evidence):
            yield place, None
    elif isinstance(evidence, list | tuple | Iterator):
        for item in evidence:
            yield from _places(item)


def _rows(frame: Any) -> Iterable[dict[str, Any]]:
    columns = [name for name in ("file", "line", "end_line") if name in frame.columns]
    if "line" not in columns:
        return ()
    rows = zip(*(frame[name].to_list()[:_MOST_COUNTED] for name in columns), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in rows)


def _row_place(row: Mapping[str, Any]) -> _Range | None:
    document = row.get("file") or given.only_document()
    try:
        first = index(row["line"])
        last = index(row.get("end_line") or first)
    except (KeyError, TypeError):
        return None
    return (str(document), first, last) if document else None


def _seen(place: _Range, quote: str | None = None, source: Source | None = None) -> Citation:
    """Lines that cannot be read here get no hash, and the harness says what is wrong."""
    holders = (
        _holders(place, [] if source is None else [source])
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
    """Those that have these lines, each with their hash there."""
    document, first, last = place
    found = []
    for source in sources if 0 <= last - first < MAX_CITED_LINES else ():
        with suppress(SourceError):
            found.append((source, content_hash(source._read_(document, first, last))))
    return found
