"""Choosing, among the formats that fit a message, the one that wrote it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

from ipyrlm.sources.log_schema import VARIABLE
from ipyrlm.sources.repos.graph.file_roles import is_product, is_test
from ipyrlm.sources.repos.graph.imports import family_of
from ipyrlm.sources.repos.locating.fitting import TELLING, Fit, fit, plain_words
from ipyrlm.sources.repos.locating.formats import HOLE, Role
from ipyrlm.sources.repos.locating.index import FormatIndex
from ipyrlm.sources.repos.locating.messages import Message

MAX_TIES = 5
MAX_CAUSES = 5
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
    role: Role = "log"


def place(message: Message, index: FormatIndex, frames: Mapping[str, Collection[int]]) -> Placing:
    """`frames` has the lines that the log's stack traces pass through, by file."""
    return _Judge(message, index, frames).placing()


class _Judge:
    def __init__(
        self, message: Message, index: FormatIndex, frames: Mapping[str, Collection[int]]
    ) -> None:
        self._message, self._index, self._frames = message, index, frames
        self._named = index.named_by(message)
        self._names_a_class = any(
            o.folder.islower() and o.stem[:1].isupper() for o in message.origins
        )
        self._languages = set(map(family_of, self._named)) if self._names_a_class else set()

    def placing(self) -> Placing:
        if not (best := self._best(list(self._fits()))):
            return Placing(
                self._at_caller() or Place(why="no string in the code fits enough of it")
            )
        causes = list(islice(self._causes(best[0]), MAX_CAUSES))
        first, *others = self._places(best, is_explained=bool(causes))
        return Placing(first, others, causes, _shown(best[0]), best[0].format.call.role)

    def _fits(self) -> Iterator[Fit]:
        text, span = self._message.line, self._message.span
        for format in self._index.candidates(text, self._named):
            if format.name and fit(format._replace(text=f"{HOLE}{format.text}{HOLE}"), text, span):
                uses = (use for use in self._index.uses(format) if not is_test(use.file))
                if fits := [found for use in uses if (found := fit(use, text, span))]:
                    yield from fits
                    continue
            # A test's other strings are what it expects, and not what it writes.
            may_write = format.call.role == "log" or not is_test(format.file)
            if may_write and (found := fit(format, text, span)):
                yield found

    def _best(self, fits: list[Fit]) -> list[Fit]:
        """The fits that are equally the best."""
        fair = [(self._rank(each), each) for each in fits if self._is_fair(each)]
        best: list[Fit] = []
        while fair:
            top = max(rank for rank, _ in fair)
            best = [each for rank, each in fair if rank == top]
            fair = [
                (rank, each) for rank, each in fair if rank < top and self._wraps(each, best[0])
            ]
        return best

    def _wraps(self, outer: Fit, inner: Fit) -> bool:
        """What a logging call writes is part of no other message, but an error may be."""
        role = inner.format.call.role
        if role == "log" or outer.format.call.role == "text" or is_test(outer.format.file):
            return False
        is_likely = outer.is_strong or role == "error" or self._is_named(outer)
        return is_likely and outer.surrounds(inner)

    def _is_fair(self, found: Fit) -> bool:
        """Whether a fit is good enough to be shown at all."""
        if self._is_named(found) and found.is_whole and found.weight >= 3:
            return found.is_strong or not self._differs_in_level(found)
        if self._languages and family_of(found.format.file) not in self._languages:
            return False  # Such as the same message in a client for another language.
        if is_test(found.format.file):
            return found.is_strong and found.weight >= 2 * TELLING and not self._named
        if self._differs_in_level(found) or (self._names_a_class and not self._named):
            return found.is_strong and found.weight >= TELLING
        if self._named and found.format.file not in self._named:
            return found.is_strong and found.weight > TELLING / 2
        if found.is_strong or found.format.call.role == "text":
            return found.is_strong
        # Such as "Error: %s". Without the colon, "Error %s" would take any sentence that starts so.
        opening = found.format.text.partition(HOLE)[0].rstrip()
        words = plain_words(opening.lower())
        if not found.is_whole:
            return found.start <= self._message.span.start and words >= 2
        return words > 0 and (opening.endswith(":") or found.filled <= 2)

    def _rank(self, found: Fit) -> tuple[float, ...]:
        file, call, is_named = found.format.file, found.format.call, self._is_named(found)
        caller = self._named.get(file)
        distance = max(call.line - caller, caller - call.end_line, 0) if caller else inf
        return (
            not distance,
            found.is_strong or is_named,
            is_named or not is_test(file),
            found.weight * _WORTH[call.role] * (2 if is_named else 1),
            -found.stray,
            not self._differs_in_level(found),
            file in self._named,
            -distance,
            is_product(file),
            # "took" and "took %s" both fit "took", but only one has a value to show.
            -sum(b <= a for a, b in found.holes),
            found.end - found.start,
        )

    def _places(self, best: list[Fit], *, is_explained: bool) -> list[Place]:
        by_place = {(each.format.file, *each.format.call[:2]): each for each in best}
        places = sorted(by_place, key=self._likeliest_first)
        named = ", ".join(f"{file}:{line}" for file, line, _ in places[:MAX_TIES])
        if len(places) > MAX_TIES:
            return [Place(why=f"{len(places)} places fit equally, such as {named}")]
        if len(places) > 1:
            why = f"{len(places)} places fit equally: {named}"
            tied = [Place(*each, why) for each in places]
            # A long message in two places is a copy of the same code. A short one may be anything.
            is_short = best[0].weight < TELLING and not self._is_named(best[0])
            return [Place(why=why), *tied] if is_short else tied
        return [Place(*places[0], self._doubt(by_place[places[0]], is_explained))]

    def _likeliest_first(self, span: tuple[str, int, int]) -> tuple[object, ...]:
        lines = self._frames.get(span[0], ())
        return not any(span[1] <= line <= span[2] for line in lines), not lines, span

    def _doubt(self, found: Fit, is_explained: bool) -> str | None:
        call, is_named = found.format.call, self._is_named(found)
        if call.role == "text":
            return "the string is here, but no call that writes it was found"
        if call.line <= (self._named.get(found.format.file) or 0) <= call.end_line:
            return None
        if is_test(found.format.file) and not is_named:
            return "only a test has this message"
        if found.stray:
            return "only part of the message is written here"
        if self._differs_in_level(found):
            return f"this call logs at {call.level}, and the record is {self._message.level}"
        if self._named and not is_named and found.weight < TELLING:
            return "few words fit, and the record names another file"
        is_open = found.filled and found.weight < TELLING and ":" not in found.format.text
        is_open = is_open or (found.weight < TELLING and found.start > self._message.span.start)
        is_sure = (found.is_strong and not is_open) or is_explained
        is_sure = is_sure or (is_named and found.filled <= 2)
        return None if is_sure else "few words fit"

    def _at_caller(self) -> Place | None:
        """A call such as `log.info(text)` can be found only by the line that the record gives."""
        places = [
            Place(file, call.line, call.end_line, "no string fits, but the record names this line")
            for file, line in self._named.items()
            if line and (call := self._index.strings(file).call_at(line))
        ]
        return places[0] if len(places) == 1 else None

    def _causes(self, outer: Fit) -> Iterator[tuple[str, Place]]:
        text = self._message.line[: self._message.span.stop]
        for start, end in [*outer.holes, (outer.end, len(text))]:
            part = text[start:end].lstrip(": ").rstrip()
            if plain_words(part) < 2 or part == text:
                continue
            inner = _Judge(Message(part, range(len(part))), self._index, self._frames)
            errors = [f for f in inner._fits() if f.is_strong and f.format.call.role != "log"]
            if best := inner._best(errors):
                yield _shown(best[0]), inner._places(best, is_explained=True)[0]
                yield from inner._causes(best[0])

    def _differs_in_level(self, found: Fit) -> bool:
        level = found.format.call.level
        # A level that the format spells out, as in debug("[WARNING] …"), is not the call's.
        is_spelled = f"[{self._message.level}" in found.format.text.upper()
        return bool(level and self._message.level not in (None, level) and not is_spelled)

    def _is_named(self, found: Fit) -> bool:
        """Whether it is a logging call in the file that the record names."""
        return found.format.call.role == "log" and found.format.file in self._named


def _shown(found: Fit) -> str:
    return found.format.text.replace(HOLE, VARIABLE)
