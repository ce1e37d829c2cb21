"""The base class for another package's kind of source, and what makes a full kind of it."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import ClassVar

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Anchor, Card, Line, Parcel, Services, Source
from ipyrlm.sources import wording
from ipyrlm.sources.cache import digest
from ipyrlm.sources.kind import KeepCopy, Kind, LinesHeld, OpenRequest, only_file, rlm_open_call
from ipyrlm.sources.origin import is_url, pin

_MOST_FACTS = 40
_PREVIEW_LINES = 5
_LINES_IN_A_READ = 1_000


class FileSource(Source):
    """The base class for a plug-in: a kind of source that is one file on this machine.

    A subclass sets `kind` and `guide`, and writes `documents` and `read`. From those it gets a
    card, a pager, checked citations and children. It is registered under the name `kind`, in the
    entry-point group `ipyrlm.sources`.
    """

    kind: ClassVar[str]
    """The name for `rlm_open(path, kind=…)`."""
    guide: ClassVar[str] = ""
    """A section of the prompt, which tells the model how to use such a source and cite it."""
    path: Path
    """The file. It is all that a child, which opens it again, may read."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether `rlm_open` should open this file as this kind when no kind is named."""
        return False

    def facts(self) -> Mapping[str, str]:
        """What the card says, by label: up to 40 facts of 200 characters each."""
        return {}

    @abstractmethod
    def documents(self) -> Mapping[str, int]:
        """The name of each part that can be cited, with the number of its last line."""

    @abstractmethod
    def read(self, document: str, first: int, last: int) -> Mapping[int, str]:
        """The text of lines `first` to `last`, inclusive, by number. Numbers start at 1.

        Leave out any line that does not exist. `document` is always one of `documents()`.
        """

    def __repr__(self) -> str:
        return self._card_().describe()

    def _card_(self) -> Card:
        size, facts = self.path.stat().st_size, self.facts()
        shown = {"size": wording.size(size), **dict(islice(facts.items(), _MOST_FACTS))}
        left_out = len(facts) - _MOST_FACTS
        return Card(
            kind=self.kind,
            title=self.path.name,
            size_bytes=size,
            facts=shown,
            preview=tuple(map(_located, self._page_(0, _PREVIEW_LINES))),
            assumptions=(f"{left_out:,} more facts are not shown.",) if left_out > 0 else (),
            guide=self.guide,
        )

    def _text_(self, max_chars: int) -> str:
        lines, length = [], -1
        for line in self._all_lines():
            lines.append(_located(line))
            length += len(lines[-1]) + 1
            if length > max_chars:
                raise wording.too_long(self.path.name, max_chars, "Hand it to sub_RLM instead.")
        return "\n".join(lines)

    def _pack_(self, folder: Path) -> Parcel:
        anchor = self._anchor_()
        spec = {"revision": anchor.revision, "documents": list(anchor.files)}
        return Parcel(self.kind, spec, (str(self.path),))

    def _page_(self, start: int, count: int) -> list[Line]:
        return list(islice(self._all_lines(), start, start + count))

    def _anchor_(self) -> Anchor:
        origin = pin(str(self.path), self.path.name)
        return Anchor(
            kind=self.kind,
            revision=digest(origin.size, origin.modified, origin.edges),
            files=dict.fromkeys(self.documents(), origin.location),
        )

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        return ((document, 1, last) for document, last in self.documents().items() if last)

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        try:
            lines = self.read(document, first, last) if document in self.documents() else {}
        except Exception as error:  # The harness calls this, and must outlive a faulty plug-in.
            raise SourceError(f"Cannot read {document} in {self.path.name}: {error}.") from error
        numbers = range(first, last + 1)
        if not numbers or any(number not in lines for number in numbers):
            raise SourceError(f"{document} does not have all these lines.")
        return [lines[number] for number in numbers]

    def _all_lines(self) -> Iterator[Line]:
        for document, _, last in self._ranges_():
            for first in range(1, last + 1, _LINES_IN_A_READ):
                lines = self.read(document, first, min(first + _LINES_IN_A_READ - 1, last))
                yield from (Line(document, *line) for line in sorted(lines.items()))


def _located(line: Line) -> str:
    return f"{line.file}:{line.number}: {line.text}"


class PluginKind(Kind):
    """A child gets the whole file, and opens it as its parent did."""

    def __init__(self, source_class: type[FileSource]) -> None:
        self._class = source_class

    def recognises(self, request: OpenRequest) -> bool:
        path = _local_file(request)
        return path is not None and self._class.recognises(path)

    def open(self, request: OpenRequest, services: Services) -> Source:
        kind, path = self._class.kind, _local_file(request)
        if path is None:
            raise SourceError(f"A source of kind {kind!r} is one file on this machine.")
        if request.has_log_options:
            raise SourceError(f"A source of kind {kind!r} takes no format, encoding, tz or year.")
        return self._opened(path)

    def unpack(self, parcel: Parcel, services: Services) -> Source:
        return self._class(Path(parcel.paths[0]))

    def code_for(
        self, name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: KeepCopy
    ) -> str | None:
        path = only_file(parcel)
        return f"{name} = {rlm_open_call(str(path), kind=parcel.kind)}" if path else None

    def lines_in(self, parcel: Parcel) -> LinesHeld:
        return dict.fromkeys(map(str, parcel.spec.get("documents", ())))

    def reopen(self, anchor: Anchor, document: str) -> Source:
        return self._opened(Path(anchor.files[document]))

    def _opened(self, path: Path) -> FileSource:
        """A file of the wrong kind is refused now, and not at the first question."""
        real = Path(pin(str(path), path.name).location)
        try:
            source = self._class(real)
            source.documents()
        except Exception as error:
            raise SourceError(f"Cannot open {path.name} as {self._class.kind}: {error}.") from error
        return source


def _local_file(request: OpenRequest) -> Path | None:
    first, *others = request.found.files.values()
    return None if others or request.found.gathered or is_url(first) else Path(first)
