"""A question's data in each form that it takes: a card, the text of a prompt, a child's parcel."""

import json
import tempfile
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath
from typing import Any
from weakref import WeakValueDictionary

from msgspec.structs import replace

from ipyrlm.core.cells import INLINE_CHARS
from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import PLAIN_VALUE, READING_ONLY, Anchor, Card, Parcel, Services, Source
from ipyrlm.core.text import one_line
from ipyrlm.repl.json_values import plain
from ipyrlm.repl.namespace import is_frame
from ipyrlm.sources import as_source
from ipyrlm.sources.strings import Text


class Parts(dict[str, Any]):
    """Several contexts by name, as opposed to one context that is a dict."""

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Those that can be cited. A frame stays as it was when this was first read."""
        named = {name: Text(p, name) if type(p) is str else p for name, p in self.items()}
        found = {name: as_source(part, READING_ONLY) for name, part in named.items()}
        return {name: source for name, source in found.items() if source is not None}


class Given:
    """What this REPL's agent may cite: the question's context, and the sources opened here."""

    def __init__(self) -> None:
        self.parts = Parts()
        self.subject: tuple[str, ...] = ()
        """In a driven kernel, the variables that a question is about unless it names others."""
        self.opened: WeakValueDictionary[int, Source] = WeakValueDictionary()
        self.cited: list[Anchor] = []
        """The sources cited so far. The harness is told, since a cell may have opened them."""

    def in_context(self) -> list[Source]:
        return list(self.parts.sources.values())

    def elsewhere(self) -> list[Source]:
        """The other open sources, newest first: IPython's `Out` keeps outdated ones alive."""
        asked = set(map(id, self.parts.values()))
        return [source for key, source in self.opened.items() if key not in asked][::-1]

    def only_document(self) -> str | None:
        """The context's one document, if it has only one. Rows that name no file are in it."""
        sources = [part for part in self.parts.values() if isinstance(part, Source)]
        documents = {document for source in sources for document in documents_of(source)}
        is_data = any(source._has_own_("line") for source in sources)
        return documents.pop() if len(documents) == 1 and not is_data else None

    def documents_with_own(self, column: str) -> set[str]:
        """The tables in whose rows this column is the user's data."""
        sources = (s for s in (*self.in_context(), *self.elsewhere()) if s._has_own_(column))
        return {document for source in sources for document in documents_of(source)}


given = Given()


def documents_of(source: Source) -> list[str]:
    """As far as its first thousand runs of lines tell."""
    return list(dict.fromkeys(document for document, _, _ in islice(source._ranges_(), 1_000)))


def anchors_of(sources: Sequence[Source]) -> tuple[Anchor, ...]:
    found = [anchor for source in sources if (anchor := source._anchor_())]
    return tuple(anchor for n, anchor in enumerate(found) if anchor not in found[:n])


def card_of(value: Any, services: Services) -> Card:
    if (source := as_source(value, services)) is not None:
        return source._card_()
    import reprlib

    facts = {"type": type(value).__name__}
    if isinstance(value, list | tuple | set | dict):
        facts["length"] = f"{len(value):,}"
    preview = (one_line(reprlib.repr(value), 200),)
    return Card(kind="text", title="a Python value", size_bytes=0, facts=facts, preview=preview)


def text_of(context: Any, services: Services) -> str:
    if (source := as_source(context, services)) is not None:
        return source._text_(INLINE_CHARS)
    if _holds_sources(context):
        parts = _parts(context).items()
        text = "\n\n".join(f"{name}:\n{text_of(part, services)}" for name, part in parts)
    else:
        text = json.dumps(plain(context), ensure_ascii=False)
    if len(text) > INLINE_CHARS:
        raise UsageError(
            f"The context has {len(text):,} characters, and one call takes {INLINE_CHARS:,}. "
            "Split it, and use llm_query_batched."
        )
    return text


class Packer:
    """Packs each object once, however many children are given it."""

    def __init__(self, folder: Path, services: Services) -> None:
        self._folder = folder
        self._services = services
        self._packed: dict[int, Parcel] = {}

    def pack(self, context: Any) -> dict[str, Parcel]:
        for part in _parts(context).values():
            if id(part) not in self._packed:
                self._packed[id(part)] = self._parcel(part)
        return {name: self._packed[id(part)] for name, part in _parts(context).items()}

    def _parcel(self, part: Any) -> Parcel:
        source = as_source(part, self._services)
        if source is None:
            return Parcel(PLAIN_VALUE, {"value": plain(part)})
        parcel = source._pack_(Path(tempfile.mkdtemp(dir=self._folder)))
        # A string or a frame may be a cell's own work, so only the question's copy is trusted.
        return parcel if parcel.kind == "text" else replace(parcel, anchor=source._file_anchor_())


def _holds_sources(context: Any) -> bool:
    if isinstance(context, PurePath):
        raise UsageError("A path as the context would be only its name. Use rlm_open(path).")
    items = context.values() if isinstance(context, dict) else context
    if isinstance(context, Parts):
        return True
    return isinstance(context, dict | list | tuple) and any(
        isinstance(item, Source) or is_frame(item) for item in items
    )


def _parts(context: Any) -> dict[str, Any]:
    if context is None:
        return {}
    if not _holds_sources(context):
        return {"context": context}
    named = context.items() if isinstance(context, dict) else enumerate(context, start=1)
    return {
        name if isinstance(name, str) and name.isidentifier() else f"context_{position}": part
        for position, (name, part) in enumerate(named, start=1)
    }
