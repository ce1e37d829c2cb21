"""Pages through a long output or a source. Only the page in view ever leaves the kernel."""

import re
from collections.abc import Sequence
from typing import Any, Protocol

from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Line, Source
from ipyrlm.core.text import counted, printable
from ipyrlm.jupyter.render.bundles import render
from ipyrlm.jupyter.widgets.live import LiveView
from ipyrlm.repl.handles import VarHandle

PAGE_LINES = 15
_LINE_CHARS = 2_000
_SAVED_LINE_CHARS = 200


class Lines(Protocol):
    def __len__(self) -> int: ...

    def _page_(self, start: int, count: int) -> list[Line]: ...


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


class Pager(LiveView):
    sheet = "pager"

    def __init__(self, title: str, lines: Lines, caption: str = "", *, folded: bool = False):
        super().__init__()
        self._title, self._caption = title, caption
        self._all = self._found = lines
        self._folded = self._starts_folded = folded
        self._unit = getattr(lines, "_unit", "line")
        self._query = ""
        self._start = 0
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
        return cls(getattr(source, "_title", None) or source._card_().title, source)

    def text(self) -> str:
        if self._starts_folded:
            return f"({self._caption}: `%rlm show {self._title}` pages through it)"
        lines = self._all._page_(0, PAGE_LINES)
        rows = (f"{line.number}: {printable(line.text[:_SAVED_LINE_CHARS])}" for line in lines)
        return "\n".join([f"{self._title}, {counted(len(self._all), self._unit)}", *rows])

    def html(self, *, live: bool) -> str:
        lines, start = (self._found, self._start) if live else (self._all, 0)
        folded = self._folded if live else self._starts_folded
        page = [] if folded else lines._page_(start, PAGE_LINES)
        query, limit = (self._query, _LINE_CHARS) if live else ("", _SAVED_LINE_CHARS)
        return render(
            "pager",
            live=live,
            title=self._title,
            caption=self._caption,
            unit=self._unit,
            folded=folded,
            rows=[(line, _marked(line.text, query, limit)) for line in page],
            query=query,
            searchable=hasattr(self._all, "grep"),
            start=start,
            count=len(lines),
            total=len(self._all),
        )

    def act(self, action: str, value: str) -> None:
        if action == "unfold":
            self._folded = False
        elif action == "search":
            grep = getattr(self._all, "grep")  # noqa: B009 (without grep there is no search box)
            self._found = grep(value, ignore_case=True, literal=True) if value else self._all
            self._query, self._start = value, 0
        elif action == "go":
            if not (digits := re.sub(r"[,_\s]", "", value)).isdecimal():
                raise UsageError(f"Type a number from 1 to {len(self._found):,}.")
            self._move_to(int(digits) - 1)
        elif action == "turn":
            pages = {"first": -len(self._found), "back": -1, "on": 1, "last": len(self._found)}
            self._move_to(self._start + pages[value] * PAGE_LINES)

    def _move_to(self, position: int) -> None:
        self._start = max(min(position, len(self._found) - PAGE_LINES), 0)


def _marked(text: str, query: str, limit: int) -> list[str]:
    """The line split into plain text and matches, alternately. A long one is cut near a match."""
    pattern = re.compile(f"({re.escape(query)})", re.IGNORECASE) if query else None
    if len(text) > limit:
        match = pattern.search(text) if pattern else None
        start = match.start() - 80 if match and match.end() > limit and match.start() > 80 else 0
        before = "… " if start else ""
        text = f"{before}{text[start : start + limit]}… ({len(text):,} characters)"
    text = printable(text)
    return pattern.split(text) if pattern else [text]
