"""What every kind of data has in common: it describes itself, and can be handed to a child."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from msgspec import Struct

from ipyrlm.core.errors import SourceError
from ipyrlm.core.meaning import VerbRequest
from ipyrlm.core.progress import Reporter, Silent
from ipyrlm.core.text import one_line


class Column(Struct, frozen=True):
    name: str
    type: str
    """As DuckDB names it."""
    common: tuple[str, ...] = ()
    """A few of the most frequent values, where the column repeats itself."""


class Bucket(Struct, frozen=True):
    start: str
    """ISO 8601, in the log's own zone."""
    counts: dict[str, int]
    """Records by level; those with none are under the empty string."""


class Card(Struct, frozen=True, kw_only=True):
    """A source's description: all that a model knows of it until a cell prints more.

    The same data gives the same card, with no clock time and no absolute path, because a card
    opens a prompt and recorded replies are found by their prompt.
    """

    kind: str
    title: str
    size_bytes: int
    facts: dict[str, str] = {}
    """In the order to show them: size, format, time span and the like."""
    columns: tuple[Column, ...] = ()
    levels: dict[str, int] = {}
    templates: dict[str, int] = {}
    """The most frequent message patterns, with their counts."""
    timeline: tuple[Bucket, ...] = ()
    preview: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    sampled: bool = False
    """The counts are those of a sample."""
    tallies: dict[str, dict[str, int]] = {}
    """For drawing only: the largest counts behind a fact, by the fact's name."""
    head: tuple[tuple[str, ...], ...] = ()
    """For drawing only: the first cells of a table's first rows."""
    guide: str = ""
    """A plug-in's section of the prompt. Those of our own kinds are in `prompt/sections`."""

    def describe(self) -> str:
        """The card as plain text, within a size that does not depend on the data."""
        counted = " in a sample" if self.sampled else ""
        lines = [f"{self.kind}: {one_line(self.title, 200)}"]
        lines += [f"{name}: {one_line(fact, 200)}" for name, fact in self.facts.items()]
        if self.columns:
            lines.append("columns: " + ", ".join(map(_describe, self.columns[:40])))
            if len(self.columns) > 40:
                lines[-1] += f", and {len(self.columns) - 40:,} more"
        if self.levels:
            counts = ", ".join(f"{level} {count:,}" for level, count in self.levels.items())
            lines.append(f"levels{counted}: {counts}")
        if self.templates:
            lines.append(f"most frequent patterns{counted}:")
            lines += [f"  {n:,} × {one_line(t, 120)}" for t, n in list(self.templates.items())[:8]]
        if self.preview:
            lines += ["preview:", *(f"  {one_line(line, 200)}" for line in self.preview[:6])]
        lines += [f"note: {one_line(note, 300)}" for note in self.assumptions]
        return "\n".join(lines)


def _describe(column: Column) -> str:
    common = ", ".join(repr(one_line(value, 60)) for value in column.common[:3])
    return f"{one_line(column.name, 60)} {column.type}" + (f" (often {common})" if common else "")


class Line(Struct, frozen=True):
    file: str
    number: int
    text: str


class Anchor(Struct, frozen=True, kw_only=True):
    """Where a source's original lines are, so that the harness can check citations for itself.

    Remembered findings hold anchors, so this is a stored format.
    """

    kind: str
    revision: str
    files: dict[str, str] = {}
    """Each document's absolute path or URL, by the name that citations give it."""
    root: str = ""
    """For a repository: its absolute path. Its documents are named by their paths in it."""
    options: dict[str, str | int | bool] = {}
    """The keywords for `rlm_open`. A `rev` is the whole id of a commit."""
    texts: dict[str, str] = {}
    """For a string or a frame, which has no file: a copy, by the name that citations give it."""

    def __post_init__(self) -> None:
        # Otherwise a cell could have `places` approved, and the harness open something else.
        used = {"repo": "root", "text": "texts"}.get(self.kind, "files")
        used = "texts" if self.kind == "table" and self.texts else used
        if any(getattr(self, name) for name in {"files", "root", "texts"} - {used}):
            raise ValueError(f"An anchor of kind {self.kind!r} has only `{used}`.")

    @property
    def places(self) -> list[str]:
        """The paths or URLs that opening it would read."""
        return [self.root] if self.root else list(self.files.values())

    def may_hold(self, document: str) -> bool:
        return bool(self.root) or document in self.files or document in self.texts


class Parcel(Struct, frozen=True):
    """One part of a child's context, packed to cross to another process."""

    kind: str
    """The kind of source that unpacks it, or `PLAIN_VALUE`."""
    spec: dict[str, Any]
    """JSON from which that kind rebuilds it."""
    paths: tuple[str, ...] = ()
    """The files that the child must be allowed to read."""
    anchor: Anchor | None = None
    """Where the original is. The child's citations are checked there, never in its copy."""


PLAIN_VALUE = "value"
"""The kind of a parcel that holds no source, but JSON under the key "value"."""


class Source(ABC):
    """Data that stays in a variable. A model sees only a short description of it, its card.

    Logs, repositories, tables and their views are all sources. To add a kind of your own, subclass
    `FileSource`.
    """

    # These are for ipyrlm alone. The underscores keep them out of tab completion.

    _is_view_ = False
    """Whether this is some chosen lines, as against all that `rlm_open` returned."""

    @abstractmethod
    def _card_(self) -> Card: ...

    @abstractmethod
    def _text_(self, max_chars: int) -> str:
        """All of it, for one model call; a quick `SourceError` with advice if it is longer."""

    @abstractmethod
    def _pack_(self, folder: Path) -> Parcel:
        """Pack it for a child, copying into the empty `folder` when it is small enough."""

    @abstractmethod
    def _page_(self, start: int, count: int) -> list[Line]:
        """The lines at positions `start` (from 0) onward, for a pager."""

    def _anchor_(self) -> Anchor | None:
        """None for a child's copy. A view gives the anchor of its whole source."""
        return None

    def _file_anchor_(self) -> Anchor | None:
        """An anchor that leads to files, so that no model's cell can have made up its text."""
        return self._anchor_()

    def _has_own_(self, column: str) -> bool:
        """Whether a column of this name, such as `line`, is the user's data and not a place."""
        return False

    def _stamp_(self, path: str) -> str | None:
        """Which version of a file on disk it holds, if any: see `core.effects.stamps`."""
        return None

    def _encoding_(self, path: str) -> str | None:
        """The encoding that the user named for the file at this real path, if this holds it."""
        return None

    def _follow_edits_(self) -> None:
        """For a working tree: take in what has changed on disk."""
        return

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        """Each unbroken run of its lines, as the document and the first and last numbers."""
        return iter(())

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        """Exactly these lines, or a `SourceError` that says why not."""
        raise SourceError("This has no lines to cite.")

    def _message_of_(self, commit: str) -> tuple[str, int, int]:
        """The document and the range of lines that hold a commit's message."""
        raise SourceError("This has no commits to cite.")


Definitions = list[tuple[str, int, str]]
"""The file, the line and the name of each."""
Uses = dict[str, list[tuple[str, int]]]
"""Files and lines, for each language that has a server."""


class Services(Struct, frozen=True):
    """What a source needs from the layers above it."""

    ask: Callable[[VerbRequest, Any], Any]
    """Sends a verb's request to the harness, and returns the reply as the given type."""
    reporter: Reporter
    find_uses: Callable[[str, Callable[[], Definitions]], Uses] = lambda root, definitions: {}


def _no_model(request: VerbRequest, returns: Any) -> NoReturn:
    raise SourceError("No model can be asked here.")


READING_ONLY = Services(_no_model, Silent())
"""For a source that the harness opens only to read its lines."""
