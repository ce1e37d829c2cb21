"""The base class for another package's kind of source, and what makes a full kind of it."""

import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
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


class FileSource(Source):
    """The base class for a plug-in: a kind of source that is one file on this machine.

    A subclass sets `kind` and `guide`, and defines `documents` and `read`. With those, the source
    has a card, can be cited, and can be handed to a child agent. Register the subclass in the
    entry-point group `ipyrlm.sources`, under the same name as its `kind`.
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

    def facts(self) -> Mapping[str, object]:
        """The facts for the card, as a dict. It shows 40 of them, and 200 characters of each."""
        return {}

    @abstractmethod
    def documents(self) -> Iterable[str]:
        """The names of the parts that can be cited. This is called often, so keep it quick."""

    @abstractmethod
    def read(self, document: str, first: int, last: int) -> Iterable[tuple[int, str]]:
        """Yield the number and text of each line from `first` to `last`, inclusive, in order.

        Numbers start at 1, and may have gaps. `document` is always one of `documents()`. `last`
        may be far past the end, and the caller may stop early, so yield lines as you read them.
        """

    def __repr__(self) -> str:
        return self._card_().describe()

    def _card_(self) -> Card:
        with _as_source_errors(self.path, self.kind):
            size = self.path.stat().st_size
            facts = [(str(label), str(fact)) for label, fact in self.facts().items()]
        left_out = len(facts) - _MOST_FACTS
        return Card(
            kind=self.kind,
            title=self.path.name,
            size_bytes=size,
            facts={"size": wording.size(size), **dict(facts[:_MOST_FACTS])},
            preview=tuple(wording.shortened(_located(n)) for n in self._page_(0, _PREVIEW_LINES)),
            assumptions=(f"{left_out:,} more facts are not shown.",) if left_out > 0 else (),
            guide=self.guide,
        )

    def _text_(self, max_chars: int) -> str:
        lines, advice = map(_located, self._all_lines()), "Hand it to sub_RLM instead."
        return wording.joined_within(lines, max_chars, self.path.name, advice)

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
            files=dict.fromkeys(self._document_names(), origin.location),
        )

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        # Within a run of consecutive lines, the number less the position stays the same.
        runs = groupby(enumerate(self._all_lines()), lambda at: (at[1].file, at[1].number - at[0]))
        for (document, _), run in runs:
            first = next(run)[1].number
            yield document, first, first + sum(1 for _ in run)

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        is_here = 1 <= first <= last and document in self._document_names()
        lines = list(self._lines(document, first, last)) if is_here else []
        if not lines or [line.number for line in lines] != list(range(first, last + 1)):
            raise SourceError(f"{document} does not have all these lines.")
        return [line.text for line in lines]

    def _document_names(self) -> list[str]:
        with _as_source_errors(self.path, self.kind):
            return list(map(str, self.documents()))

    def _lines(self, document: str, first: int, last: int) -> Iterator[Line]:
        with _as_source_errors(self.path, self.kind):
            for number, text in self.read(document, first, last):
                yield Line(document, int(number), str(text))

    def _all_lines(self) -> Iterator[Line]:
        for document in self._document_names():
            yield from self._lines(document, 1, sys.maxsize)


@contextmanager
def _as_source_errors(path: Path, kind: str) -> Iterator[None]:
    """Whatever a plug-in raises becomes the error that the kernel and the harness can handle."""
    try:
        yield
    except Exception as error:
        raise SourceError(f"Cannot read {path.name} as {kind}: {error}.") from error


def _located(line: Line) -> str:
    return f"{line.file}:{line.number}: {line.text}"


class PluginKind(Kind):
    """A child gets the whole file, and opens it as its parent did."""

    def __init__(self, source_class: type[FileSource]) -> None:
        self._class = source_class

    def recognises(self, request: OpenRequest) -> bool:
        try:
            files = request.found_as_stored.files.values()
        except SourceError:  # Such as a path into a bundle.
            return False
        return all(not is_url(file) and self._class.recognises(Path(file)) for file in files)

    def open(self, request: OpenRequest, services: Services) -> Source:
        kind, (file, *others) = self._class.kind, request.found_as_stored.files.values()
        if others or is_url(file):
            raise SourceError(f"A source of kind {kind!r} is one file on this machine.")
        if request.has_reading_options:
            raise SourceError(
                f"A source of kind {kind!r} takes no format, encoding or other option of a log."
            )
        source = self._opened(file)
        source._card_()  # A file of the wrong kind is refused now, not at the first question.
        return source

    def unpack(self, parcel: Parcel, services: Services) -> Source:
        return self._opened(parcel.paths[0])

    def code_for(
        self, name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: KeepCopy
    ) -> str | None:
        path = only_file(parcel)
        return f"{name} = {rlm_open_call(str(path), kind=parcel.kind)}" if path else None

    def lines_in(self, parcel: Parcel) -> LinesHeld:
        return dict.fromkeys(map(str, parcel.spec.get("documents", ())))

    def reopen(self, anchor: Anchor, document: str) -> Source:
        return self._opened(anchor.files[document])

    def _opened(self, file: str) -> FileSource:
        path = Path(pin(file, Path(file).name).location)
        with _as_source_errors(path, self._class.kind):
            return self._class(path)
