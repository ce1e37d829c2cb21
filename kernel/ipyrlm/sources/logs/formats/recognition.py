"""Telling which one format most of some lines are in."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.formats import (
    documents,
    header,
    known,
    options,
    structured,
    tabular,
    wrappers,
)
from ipyrlm.sources.logs.formats.layout import Hints, Layout
from ipyrlm.sources.logs.formats.line_parser import starts
from ipyrlm.sources.logs.formats.regexes import for_python

PLAIN = Layout("plain text")
HEADER_CHARS = 400
TRACE_LINE = r"^(?:\t|  | ?at |#[0-9]+ |Caused by: )"
"""How the lines of a stack trace begin."""

_LINES = 300  # Enough to judge a header by; dates and levels are judged on the whole sample.
_LINE_CHARS = 20_000


def recognise(lines: Sequence[str], hints: Hints) -> Layout:
    """The format of a file, which may be a wrapper. `lines` begin with the file's first."""
    if hints.format is not None:
        return _from_format_option(hints.format, lines)
    few = thinned(lines)
    if not few:
        return PLAIN
    if layout := documents.indented(lines) or tabular.w3c(lines):
        return layout
    # A table comes before the rest, since its cells may hold whole logs.
    table = None if well_known(few[:1]) else tabular.delimited(lines, likely=hints.named_as_table)
    wrapper = _wrapper(few)
    if table and not (wrapper and _names_a_service(table.heading[0], few)):
        return table
    return wrapper or of_a_program(few)


def of_a_program(few: Sequence[str]) -> Layout:
    """The format of lines that one program wrote, from those that `thinned` kept."""
    finders = (structured.json_lines, well_known, structured.logfmt, inferred)
    found = next((layout for find in finders if few and (layout := find(few))), None)
    return found or structured.json_lines(few, share=0.2) or PLAIN


def thinned(lines: Sequence[str]) -> list[str]:
    """The first lines and a spread of the rest, without those of traces, which have no header."""
    filled = [line for line in lines if line.strip()]
    is_trace = re.compile(TRACE_LINE).match
    kept = [line for line in filled if not is_trace(line)] or filled
    return [line[:_LINE_CHARS] for line in kept[:25] + kept[25 :: len(kept) // _LINES + 1]]


def well_known(lines: Sequence[str], name: str | None = None) -> Layout | None:
    heads = [line[:HEADER_CHARS] for line in lines]

    def matches(layout: Layout) -> int:
        return sum(map(bool, map(for_python(layout.pieces[0]).match, heads)))

    best = max((f for f in known.FORMATS if name in (None, f.name)), key=matches)
    if matches(best) >= len(lines) * (0.5 if name is None else 0) and matches(best):
        return best
    # Stack traces may outnumber the records, but then the other lines share no header.
    if matches(best) <= len(lines) / 20:
        return None
    rival = inferred([head for head in heads if not for_python(best.pieces[0]).match(head)])
    spans_lines = best.header_lines != 1
    return best if not rival or (spans_lines and "<time>" not in rival.pieces[0]) else None


def inferred(lines: Sequence[str]) -> Layout | None:
    # A time inside JSON is in no header.
    heads = [line[:HEADER_CHARS] for line in lines if not line.startswith('{"')]
    return header.infer(heads) if heads else None


def _wrapper(few: Sequence[str]) -> Layout | None:
    wrapper = wrappers.find(few)
    if wrapper and wrapper.name == wrappers.STAMPED:
        # Any program may write nanoseconds. They are a collector's if a whole log line follows.
        inner = of_a_program(thinned([line.partition(" ")[2] for line in few]))
        return wrapper if inner.is_keyed or "<time>" in "".join(inner.pieces) else None
    return wrapper


def _names_a_service(word: str, lines: Sequence[str]) -> bool:
    """A line of compose can pass for the heading of a table with bars."""
    is_numbered = re.search(r"[-_]\d+$", word) is not None
    return is_numbered or sum(line.startswith(f"{word} ") for line in lines) > 1


def _from_format_option(format: str, lines: Sequence[str]) -> Layout:
    few = thinned(lines)

    def wrapper() -> Layout | None:
        found = wrappers.find(few)
        # A file from Docker is JSON Lines too, whichever of the two the user calls it.
        if name in ("json", "docker") and not (found and found.name == "docker"):
            objects = [line for line in few if line.rstrip(", ").endswith("}")]
            return documents.indented(lines) or structured.json_lines(objects)
        return found if found and name in (found.name, "json") else None

    finders: dict[str, Callable[[], Layout | None]] = {
        layout.name: lambda: well_known(few, name) for layout in known.FORMATS
    }
    finders |= dict.fromkeys(("json", *wrappers.NAMES), wrapper)
    finders |= {
        "syslog": lambda: well_known(few, "syslog") or inferred(few),
        "log4j": lambda: inferred(few),
        "python": lambda: well_known(few, "python") or inferred(few),
        "logfmt": lambda: structured.logfmt(few),
        "csv": lambda: (
            tabular.delimited(lines, ",;", likely=True)
            or tabular.delimited(lines, ",;", certain=True)
        ),
        "tsv": lambda: tabular.delimited(lines, "\t", certain=True),
        "w3c": lambda: tabular.w3c(lines),
        "plain": lambda: PLAIN,
    }
    name = options.format_name(format, finders)
    layout = (finders[name]() if few else PLAIN) if name else options.own_pattern(format)
    if layout and (name or not few or starts(layout, pl.Series(lines)).any()):
        return layout
    raise SourceError(
        f"format={format!r} fits none of the log's first lines, such as {few[0][:200]!r}. "
        "Correct it, or leave it out to have the format detected."
    )
