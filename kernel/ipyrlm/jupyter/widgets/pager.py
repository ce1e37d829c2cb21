"""Pages through a long output or a source. Only the page in view ever leaves the kernel."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Line, Source
from ipyrlm.core.text import counted, printable
from ipyrlm.jupyter.render.bundles import render
from ipyrlm.jupyter.widgets.live import LiveView
from ipyrlm.repl.handles import VarHandle
from ipyrlm.sources.sorted_view import SortedView

PAGE_LINES = 15
_LINE_CHARS = 2_000
_SAVED_LINE_CHARS = 400
_PLACE = re.compile(r"(?:(.+):)?\s*(\d[\d,_]{0,24})")


class Lines(Protocol):
    def __len__(self) -> int: ...

    def _page_(self, start: int, count: int) -> list[Line]: ...

    def _ranges_(self) -> Iterator[tuple[str, int, int]]: ...


class TextLines:
    """A long line is cut into several rows of one number, so that all of it can be reached."""

    def __init__(self, lines: Sequence[str], rows: Sequence[tuple[int, int]]) -> None:
        self._lines = lines
        self._rows = rows
        """Each row's line number, and where in that line it starts."""

    @classmethod
    def of(cls, text: str) -> "TextLines":
        lines = text.removesuffix("\n").split("\n")
        return cls(
            lines,
            [
                (number, start)
                for number, line in enumerate(lines, 1)
                for start in range(0, len(line) or 1, _LINE_CHARS)
            ],
        )

    def __len__(self) -> int:
        return len(self._rows)

    def _page_(self, start: int, count: int) -> list[Line]:
        return [
            Line("", number, self._lines[number - 1][at : at + _LINE_CHARS])
            for number, at in self._rows[start : start + count]
        ]

    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        return (("", number, number) for number, _ in self._rows)

    def grep(self, text: str, **_: bool) -> "TextLines":
        """Whole lines are searched. A match that a cut would split gets a row that holds it."""
        pattern, rows = re.compile(re.escape(text), re.IGNORECASE), []
        for number, line in enumerate(self._lines, 1):
            shown = 0
            for match in pattern.finditer(line):
                if match.end() > shown:
                    start = match.start() - match.start() % _LINE_CHARS
                    if match.end() > start + _LINE_CHARS or start < shown:
                        start = max(match.start() - 80, 0)
                    rows.append((number, start))
                    shown = start + _LINE_CHARS
        return TextLines(self._lines, rows)


class Pages:
    """Lines, and which of them are in view. A pager shows one, and so does a table's open row."""

    def __init__(self, title: str, lines: Lines, caption: str = "") -> None:
        self.title, self.caption, self.lines = title, caption, lines
        self.unit = getattr(lines, "_unit", "line")
        self._found = lines
        self._query = ""
        self._start = 0
        self._pointed_at: int | None = None

    def point_at(self, file: str, number: int) -> None:
        """Mark this line, and show it below a few of those before it."""
        self._pointed_at = self._position_of(file, number)
        self._start = max(self._pointed_at - 3, 0)

    def html(self, *, live: bool, folded: bool = False) -> str:
        lines, start = (self._found, self._start) if live else (self.lines, 0)
        page = [] if folded else lines._page_(start, PAGE_LINES)
        query, limit = (self._query, _LINE_CHARS) if live else ("", _SAVED_LINE_CHARS)
        return render(
            "pager",
            live=live,
            title=self.title,
            caption=self.caption or counted(len(self.lines), self.unit),
            only_file=getattr(self.lines, "_title", ""),
            is_merged=isinstance(self.lines, SortedView) and len(self.lines._files()) > 1,
            unit=self.unit,
            folded=folded,
            rows=[(line, marked(line.text, query, limit)) for line in page],
            pointed_at=self._pointed_at,
            query=query,
            searchable=hasattr(self.lines, "grep"),
            start=start,
            count=len(lines),
        )

    def act(self, action: str, value: str) -> None:
        if action == "search":
            grep = getattr(self.lines, "grep")  # noqa: B009 (without grep there is no search box)
            self._found = grep(value, ignore_case=True, literal=True) if value else self.lines
            self._query, self._start, self._pointed_at = value, 0, None
        elif action == "go":
            if not (place := _PLACE.fullmatch(value.strip())):
                raise UsageError(f"Type a {self.unit} number, such as 120, or FILE:120.")
            file = place[1] or self._found._page_(self._start, 1)[0].file
            self._start = self._position_of(file, int(re.sub("[,_]", "", place[2])))
        elif action == "turn":
            self._start = turned(self._start, value, len(self._found))

    def _position_of(self, file: str, number: int) -> int:
        """That of this line of the file, or else of the next one here, or else of its last."""
        position, after, end = 0, None, None
        for name, first, last in self._found._ranges_():
            if name == file:
                if first <= number <= last:
                    return position + number - first
                if number < first and after is None:
                    after = position
                end = position + last - first
            position += last + 1 - first
        if end is None:
            raise UsageError(f"No {self.unit} here is from {file}.")
        return end if after is None else after


class Pager(LiveView):
    sheet = "pager"

    def __init__(self, title: str, lines: Lines, caption: str = "", *, folded: bool = False):
        super().__init__()
        self._pages = Pages(title, lines, caption)
        self._folded = self._starts_folded = folded
        self.keep_alive()

    @classmethod
    def of_handle(cls, handle: VarHandle, *, folded: bool = False) -> "Pager":
        caption = f"var_handle · {len(handle.text):,} characters"
        return cls(handle.name, TextLines.of(handle.text), caption, folded=folded)

    @classmethod
    def of_source(cls, source: Any) -> "Pager":
        if isinstance(source, str):
            return cls("text", TextLines.of(source))
        if not isinstance(source, Source):
            raise UsageError(f"This {type(source).__name__} has no lines to page through.")
        if not hasattr(source, "__len__"):
            if source._card_().kind != "repo":
                raise UsageError("A plug-in's source has no pager. Display it to see its card.")
            raise UsageError("Choose some of its lines first: display its read(path) or grep(…).")
        return cls(title_of(source), source)

    def text(self) -> str:
        pages = self._pages
        if self._starts_folded:
            return f"({pages.caption}: `%rlm show {pages.title}` pages through it)"
        lines = pages.lines._page_(0, PAGE_LINES)
        rows = (f"{line.number}: {printable(line.text[:_SAVED_LINE_CHARS])}" for line in lines)
        return "\n".join([f"{pages.title}, {counted(len(pages.lines), pages.unit)}", *rows])

    def html(self, *, live: bool) -> str:
        return self._pages.html(live=live, folded=self._folded if live else self._starts_folded)

    def act(self, action: str, value: str) -> None:
        if action == "unfold":
            self._folded = False
        self._pages.act(action, value)


def title_of(source: Any) -> str:
    title = source._snapshot.name if hasattr(source, "_snapshot") else source._title
    title += ", by time" if isinstance(source, SortedView) else ""
    return f"A view of {title}" if source._is_view_ else str(title)


def turned(start: int, to: str, count: int, page: int = PAGE_LINES) -> int:
    """Where the page starts once it is turned."""
    last = max(count - page, 0)
    on = start + page if start < last else start
    return {"first": 0, "back": max(start - page, 0), "on": on, "last": last}[to]


def marked(text: str, query: str, limit: int) -> list[str]:
    """The line split into plain text and matches, alternately. A long one is cut near a match."""
    pattern = re.compile(f"({re.escape(query)})", re.IGNORECASE) if query else None
    if len(text) > limit:
        match = pattern.search(text) if pattern else None
        start = match.start() - 80 if match and match.end() > limit and match.start() > 80 else 0
        before = "… " if start else ""
        text = f"{before}{text[start : start + limit]}… ({len(text):,} characters)"
    text = printable(text)
    return pattern.split(text) if pattern else [text]
