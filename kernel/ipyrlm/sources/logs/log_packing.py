"""Handing a view to a child: a small one as a copy of its lines, a large one as its files."""

from array import array
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter
from ipyrlm.core.source import Anchor, Card, Parcel
from ipyrlm.sources.cache import Cache, digest, granted
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.io.file import Conversion, Given, LogFile, Options, Reading
from ipyrlm.sources.logs.io.index import PAGE_BYTES, Index
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.origin import Origin, pin

MAX_COPY_BYTES = 64 * 2**20


class _PackedPart(msgspec.Struct):
    name: str
    origin: Origin
    encoding: str
    conversion: Conversion
    options: Options
    reading: Reading
    cache: str
    chosen: bytes | None
    excerpt: bytes | None
    index: tuple[list[int], list[int]] | None
    """Sent only with an excerpt, whose line numbers cannot be found by counting its lines."""


class _PackedLog(msgspec.Struct):
    version: int
    card: Card
    parts: list[_PackedPart]


def pack(parts: Sequence[Part], card: Card, folder: Path) -> Parcel:
    parts = [part for part in parts if len(part)] or parts[:1]
    if sum(part.size() for part in parts) < MAX_COPY_BYTES:
        parts = [_excerpt(part, folder / f"{number}.log") for number, part in enumerate(parts)]
    paths: list[Path] = []
    for file in (part.file for part in parts):
        if not file.origin.remote:
            paths.append(Path(file.origin.path))
        if file.excerpt is None:
            file.path()  # A child cannot make the plain copy of a remote file.
            paths += granted([file.cache.folder])
    spec = msgspec.to_builtins(_PackedLog(1, card, [_packed(part) for part in parts]))
    return Parcel("log", msgspec.json.decode(msgspec.json.encode(spec)), tuple(map(str, paths)))


def anchor(parts: Sequence[Part]) -> Anchor | None:
    files = [part.file for part in parts]
    if any(file.excerpt is not None for file in files):
        return None
    options = msgspec.structs.asdict(files[0].options)
    return Anchor(
        kind="log",
        revision=digest(*((file.name, file.origin.size, file.origin.edges) for file in files)),
        files={file.name: file.origin.location for file in files},
        options={name: value for name, value in options.items() if value is not None},
    )


def unpack(parcel: Parcel, reporter: Reporter) -> tuple[list[Part], Card]:
    spec = msgspec.convert(parcel.spec, _PackedLog)
    parts = []
    for part in spec.parts:
        file = LogFile(part.name, part.origin, part.encoding, part.options, reporter)
        file.cache = Cache(Path(part.cache), part.origin.revision)
        file.siblings = Given(part.reading)
        file.excerpt, file.conversion = _deserialized(part.excerpt), part.conversion
        if part.index:
            file.index = Index(array("q", part.index[0]), array("q", part.index[1]))
        parts.append(Part(file, _deserialized(part.chosen)))
    return parts, spec.card


def lines_in(parcel: Parcel) -> dict[str, LineSet | None]:
    """Each file's lines, with None for all. The harness calls this, and trusts no parcel."""
    try:
        return {
            p.name: _deserialized(p.chosen) for p in msgspec.convert(parcel.spec, _PackedLog).parts
        }
    except (msgspec.ValidationError, ValueError) as error:
        raise SourceError(f"That is not a packed log: {error}") from None


def _excerpt(part: Part, path: Path) -> Part:
    """Copy the part's lines to a file of their own, in which they keep their numbers."""
    from ipyrlm.sources.logs.io.edges import holds_the_end, reading_of

    index = Index(array("q"), array("q"))
    written = 0
    with path.open("wb") as copy:
        for line in part.read():
            if not index.offsets or written - index.offsets[-1] >= PAGE_BYTES:
                index.offsets.append(written)
                index.firsts.append(line.number)
            written += copy.write(f"{line.text}\n".encode())
    index.offsets.append(written)
    index.firsts.append(part.lines.stop)
    source = part.file
    file = LogFile(source.name, pin(str(path), source.name), "utf-8", Options(), source.reporter)
    file.siblings = Given(replace(reading_of(part), lacks_the_end=not holds_the_end(part)))
    file.excerpt, file.index = part.lines, index
    return Part(file, part.lines)


def _packed(part: Part) -> _PackedPart:
    file = part.file
    index = None if file.excerpt is None else (list(file.index.offsets), list(file.index.firsts))
    chosen, excerpt = _serialized(part.chosen), _serialized(file.excerpt)
    cache = str(file.cache.folder)
    return _PackedPart(
        file.name,
        file.origin,
        file.encoding,
        file.conversion,
        file.options,
        file.surveyed,
        cache,
        chosen,
        excerpt,
        index,
    )


def _serialized(lines: LineSet | None) -> bytes | None:
    return None if lines is None else lines.serialize()


def _deserialized(data: bytes | None) -> LineSet | None:
    return None if data is None else LineSet.from_bytes(data)
