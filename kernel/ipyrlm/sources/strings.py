"""A string as a source."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.evidence import content_hash
from ipyrlm.core.source import Anchor, Card, Line, Parcel, Services, Source
from ipyrlm.core.text import counted
from ipyrlm.sources import wording
from ipyrlm.sources.kind import KeepCopy, Kind, OpenRequest, only_file, small_content

if TYPE_CHECKING:
    from ipyrlm.sources.locations import Found

MAX_TEXT_BYTES = 256 * 2**20
MAX_CITED_CHARS = 4_000_000
"""The harness checks citations of a string against a copy of its own."""


class Text(Source):
    _file: Anchor | None = None

    def __init__(self, text: str, title: str = "text") -> None:
        self._text = text
        self._title = title

    def _card_(self) -> Card:
        text = self._text
        lines = text.count("\n") + (text[-1:] not in ("", "\n"))
        size = f"{counted(len(text), 'character')}, {counted(lines, 'line')}"
        return Card(
            kind="text",
            title=self._title,
            size_bytes=len(text) if text.isascii() else len(text.encode(errors="replace")),
            facts={"size": size},
            preview=tuple(wording.shortened(line.text) for line in self._page_(0, 5)),
        )

    def _text_(self, max_chars: int) -> str:
        if len(self._text) > max_chars:
            advice = "Pass slices of it to llm_query_batched, or all of it to sub_RLM."
            raise wording.too_long("This text", max_chars, advice)
        return self._text

    def _pack_(self, folder: Path) -> Parcel:
        path = folder / "text.txt"
        path.write_bytes(self._text.encode(errors="surrogatepass"))
        return Parcel("text", {"path": str(path)}, (str(path),))

    def _page_(self, start: int, count: int) -> list[Line]:
        lines = islice(re.finditer(r".*\n|.+", self._text), start, start + count)
        return [
            Line(self._title, number, line[0].rstrip("\r\n"))
            for number, line in enumerate(lines, start + 1)
        ]

    def _anchor_(self) -> Anchor | None:
        if len(self._text) > MAX_CITED_CHARS:
            return None
        text = str.__str__(self._text)
        return Anchor(kind="text", revision=_revision_of(text), texts={self._title: text})

    def _file_anchor_(self) -> Anchor | None:
        return self._file

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        if count := self._text.count("\n") + (self._text[-1:] not in ("", "\n")):
            yield self._title, 1, count

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        lines = self._page_(first - 1, last + 1 - first) if 1 <= first <= last else []
        if document != self._title or not lines or lines[-1].number != last:
            raise SourceError(f"{document} does not have all these lines.")
        return [line.text for line in lines]


class Document(str, Text):
    """A file opened as text: a real string, which shows its card and not its content."""

    def __new__(cls, text: str, title: str = "text") -> "Document":
        return super().__new__(cls, text)

    def __init__(self, text: str, title: str = "text") -> None:
        Text.__init__(self, self, title)

    def __repr__(self) -> str:
        return self._card_().describe()


def _open_text(found: "Found", encoding: str | None) -> Document:
    from ipyrlm.sources.decoding import choose_encoding, clean_lines
    from ipyrlm.sources.origin import pin

    texts = []
    room = MAX_TEXT_BYTES
    for name, location in found.files.items():
        origin = pin(location, name)
        if origin.size > room or len(data := origin.head(name, room + 1)) > room:
            raise SourceError(
                f"{found.title} is over {MAX_TEXT_BYTES >> 20} MiB, too much to hold as a string. "
                "Open it without kind='text' to search it lazily."
            )
        room -= len(data)
        text = clean_lines(data, choose_encoding(data, encoding, name)).decode(errors="replace")
        texts.append(text if len(found.files) == 1 else f"==> {name} <==\n{text}")
    document = Document("\n".join(texts), found.title)
    if len(found.files) == 1:
        document._file = Anchor(
            kind="log",
            revision=_revision_of(text),
            files={found.title: origin.location},
            options={"encoding": encoding} if encoding else {},
        )
    return document


def _revision_of(text: str) -> str:
    return content_hash([text])[7:23]


class TextKind(Kind):
    def open(self, request: OpenRequest, services: Services) -> Source:
        for note in request.found.notes:
            services.reporter.say(note)
        return _open_text(request.found, request.encoding)

    def unpack(self, parcel: Parcel, services: Services) -> str:
        return Path(parcel.spec["path"]).read_bytes().decode(errors="surrogatepass")

    def code_for(
        self, name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: KeepCopy
    ) -> str | None:
        if (content := small_content(parcel)) is not None:
            return f"{name} = {content.decode(errors='replace')!r}"
        if (path := only_file(parcel)) is None:
            return None
        kept = f"pathlib.Path({str(keep(path))!r})"
        return f"import pathlib\n{name} = {kept}.read_bytes().decode(errors='surrogatepass')"

    def reopen(self, anchor: Anchor, document: str) -> Source:
        return Text(anchor.texts[document], document)
