"""Choosing, among the formats that fit a message, the one that wrote it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from ipyrlm.sources.log_schema import VARIABLE
from ipyrlm.sources.repos.locating.fitting import Fit, fit, plain_words
from ipyrlm.sources.repos.locating.formats import HOLE, Format
from ipyrlm.sources.repos.locating.index import FormatIndex
from ipyrlm.sources.repos.locating.messages import Message

MAX_TIES = 5
MAX_CAUSES = 5
_TEST = re.compile(
    r"(^|/)(tests?|__tests__|testdata)/|(^|/)(test_[^/]*|conftest\.py)$"
    r"|(_test|\.test|\.spec|Tests?)\.\w+$"
)
_ASIDE = re.compile(r"(^|/)(examples?|samples?|docs?|bench(marks?)?|vendor|third_party|dist)/")
_WORTH = {"log": 1.0, "error": 0.9, "text": 0.7}


class Place(NamedTuple):
    file: str | None = None
    line: int | None = None
    end_line: int | None = None
    why: str | None = None
    """The reason why there is no place, or why it is not certain."""


class Placing(NamedTuple):
    place: Place
    alternatives: Sequence[Place] = ()
    causes: Sequence[tuple[str, Place]] = ()
    """The messages within this one, each as its format."""
    format: str = ""


def place(message: Message, index: FormatIndex) -> Placing:
    fits = list(_fits(index, message.line, message.span))
    if not (best := _best(fits, message)):
        return Placing(Place(why="no string in the code fits enough of it"))
    causes = list(_causes(best[0], message.line[: message.span.stop], index))[:MAX_CAUSES]
    first, *others = _places(best, message, is_explained=bool(causes))
    return Placing(first, others, causes, _shown(best[0]))


def _fits(index: FormatIndex, text: str, span: range) -> Iterator[Fit]:
    for format in index.candidates(text):
        if format.name and fit(format._replace(text=f"{HOLE}{format.text}{HOLE}"), text, span):
            uses = [found for use in index.uses(format) if (found := fit(use, text, span))]
            if uses := [use for use in uses if not _is_test(use.format.file)]:
                yield from uses
                continue
        # A test's other strings are what it expects, and not what it writes.
        may_write = format.call.role == "log" or not _is_test(format.file)
        if may_write and (found := fit(format, text, span)):
            yield found


def _best(fits: list[Fit], message: Message) -> list[Fit]:
    """The fits that are equally the best."""
    ranks = [_rank(each, message) for each in fits]
    fair = [(r, each) for r, each in zip(ranks, fits, strict=True) if _is_fair(each, message)]
    best: list[Fit] = []
    while fair:
        top = max(rank for rank, _ in fair)
        best = [each for rank, each in fair if rank == top]
        inner = best[0]
        # What a logging call writes is part of no other message, but an error may be.
        fair = [
            (rank, outer)
            for rank, outer in fair
            if inner.format.call.role != "log"
            and outer.format.call.role != "text"
            and (outer.is_strong or inner.format.call.role == "error")
            and not _is_test(outer.format.file)
            and rank < top
            and outer.surrounds(inner)
        ]
    return best


def _is_fair(found: Fit, message: Message) -> bool:
    """Whether a fit is good enough to be shown at all."""
    text, call = found.format.text, found.format.call
    if found.is_strong or (_is_named(found.format, message) and call.role == "log"):
        return True
    if call.role == "text" or _is_test(found.format.file) or _differs_in_level(found, message):
        return False
    # Such as "Error: %s". Without the colon, "Error %s" would take any sentence that starts so.
    opening = text.partition(HOLE)[0].rstrip()
    if found.stray:
        return found.start <= message.span.start and plain_words(opening) >= 2
    return opening.endswith((":", "=")) or (plain_words(opening) > 0 and found.filled <= 2)


def _rank(found: Fit, message: Message) -> tuple[float, ...]:
    format = found.format
    is_named = _is_named(format, message)
    lines = range(format.call.line, format.call.end_line + 1)
    distance = min((abs(n - m) for n in message.caller_lines for m in lines), default=0)
    return (
        is_named and bool(message.caller_lines) and not distance,
        found.is_strong or is_named,
        is_named or not _is_test(format.file),
        found.weight * _WORTH[format.call.role] * (1.3 if is_named else 1),
        -found.stray,
        not _differs_in_level(found, message),
        -distance * is_named,
        not _ASIDE.search(format.file),
        _shared_folders(format.file, message),
        # "took" and "took %s" both fit "took", but only one has a value to show.
        -sum(b <= a for a, b in found.holes),
        found.end - found.start,
    )


def _places(best: list[Fit], message: Message, *, is_explained: bool) -> list[Place]:
    by_place = {(each.format.file, *each.format.call[:2]): each for each in best}
    places = sorted(by_place)
    named = ", ".join(f"{file}:{line}" for file, line, _ in places[:MAX_TIES])
    if len(places) > MAX_TIES:
        return [Place(why=f"{len(places)} places fit equally, such as {named}")]
    if len(places) > 1:
        return [Place(*each, f"{len(places)} places fit equally: {named}") for each in places]
    return [Place(*places[0], _doubt(by_place[places[0]], message, is_explained))]


def _doubt(found: Fit, message: Message, is_explained: bool) -> str | None:
    if found.format.call.role == "text":
        return "the string is here, but no call that writes it was found"
    if _is_named(found.format, message):
        return None
    if _is_test(found.format.file):
        return "only a test has this message"
    if found.stray:
        return "only part of the message is written here"
    if _differs_in_level(found, message):
        return f"this call logs at {found.format.call.level}, and the record is {message.level}"
    return None if found.is_strong or is_explained else "few words fit"


def _causes(outer: Fit, text: str, index: FormatIndex) -> Iterator[tuple[str, Place]]:
    for start, end in [*outer.holes, (outer.end, len(text))]:
        if plain_words(part := text[start:end].lstrip(": ").rstrip()) < 2 or part == text:
            continue
        inner = Message(part, range(len(part)))
        fits = _fits(index, part, inner.span)
        if best := _best([f for f in fits if f.is_strong and f.format.call.role != "log"], inner):
            yield _shown(best[0]), _places(best, inner, is_explained=True)[0]
            yield from _causes(best[0], part, index)


def _shown(found: Fit) -> str:
    return found.format.text.replace(HOLE, VARIABLE)


def _differs_in_level(found: Fit, message: Message) -> bool:
    level = found.format.call.level
    # A level that the format spells out, as in debug("[WARNING] …"), is not the call's.
    is_spelled = (message.level or "") in found.format.text.upper()
    return bool(level) and level != message.level and not is_spelled


def _is_named(format: Format, message: Message) -> bool:
    """Whether the record's component or caller names the format's file."""
    return PurePosixPath(format.file).stem in message.names


def _shared_folders(path: str, message: Message) -> int:
    return len(message.names.intersection(path.split("/")[:-1]))


@lru_cache(10_000)
def _is_test(path: str) -> bool:
    return bool(_TEST.search(path))
