"""A cache of files' outlines, keyed by a hash of the content, so that nothing is parsed twice.

Whatever one call had to parse is added to the cache as one entry. Entries are merged when there
are many.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import MsgspecError, msgpack

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.cache import Cache, digest, discard
from ipyrlm.sources.repos.shards import FileTexts
from ipyrlm.sources.repos.syntax import parser
from ipyrlm.sources.repos.syntax.languages import grammar_of, suffix_of
from ipyrlm.sources.repos.syntax.parser import Outline

MAX_ENTRIES = 32
_PREFIX = "outlines-2-"
"""Increase the number whenever the same text would give a different outline."""


class Outlines:
    def __init__(self, texts: FileTexts, cache: Cache | None, given: Path | None = None) -> None:
        self.texts, self._cache, self._given = texts, cache, given
        self._encoded: dict[str, bytes] = {}
        self._loaded: set[Path] = set()

    def of(self, paths: Sequence[str]) -> Iterator[tuple[str, Outline]]:
        """The path and outline of each of these files that is in a language with a grammar."""
        keys = self._keys(paths)
        self._load()
        missing = {key: path for path, key in keys.items() if key not in self._encoded}
        try:
            for document in self.texts.documents(sorted(missing.values()), "Parsing"):
                outline = parser.outline(document.text or "", grammar_of(document.file) or "")
                self._encoded[keys[document.file]] = msgpack.encode(outline)
        finally:
            # An interrupt keeps the work that was done.
            self._store(missing)
        decode = msgpack.Decoder(Outline).decode
        return ((path, decode(self._encoded[key])) for path, key in keys.items())

    def export(self, paths: Sequence[str], target: Path) -> None:
        """Write the outlines that have been made already to a file, for a child agent."""
        self._load()
        target.write_bytes(self._packed(self._keys(paths).values()))

    def _keys(self, paths: Sequence[str]) -> dict[str, str]:
        listing = self.texts.listing([path for path in paths if grammar_of(path)])
        rows = listing.drop_nulls("lines").select("file", "blob").rows()
        return {path: f"{blob}.{suffix_of(path)}" for path, blob in rows}

    def _packed(self, keys: Iterable[str]) -> bytes:
        return msgpack.encode({key: self._encoded[key] for key in keys if key in self._encoded})

    def _load(self) -> None:
        entries = self._cache.entries(_PREFIX) if self._cache else filter(None, [self._given])
        for entry in set(entries) - self._loaded:
            self._loaded.add(entry)
            with suppress(OSError, MsgspecError):
                self._encoded |= msgpack.decode(entry.read_bytes(), type=dict[str, bytes])

    def _store(self, keys: Iterable[str]) -> None:
        new = [key for key in keys if key in self._encoded]
        if not new or self._cache is None:
            return
        merged = list(self._loaded) if len(self._loaded) >= MAX_ENTRIES else []
        data = self._packed(self._encoded if merged else new)
        with suppress(SourceError):
            entry = self._cache.entry(_PREFIX + digest(data), lambda draft: draft.write_bytes(data))
            for old in merged:
                discard(old)
            self._loaded = self._loaded.difference(merged) | {entry}
