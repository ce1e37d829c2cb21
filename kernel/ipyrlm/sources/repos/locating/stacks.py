"""Reading the stack traces of Python, Java, Go and JavaScript from lines of text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl

_FRAMES = {
    "python": r'File "(?P<path>[^"]+)", line (?P<number>\d{1,9})(?:, in (?P<function>\S+))?',
    "java": r"\bat (?:[^\s(]*/)?(?P<function>[\w$.<>]+)"
    r"\((?P<path>[\w$]+\.java)(?::(?P<number>\d{1,9}))?\)",
    "js": r"\bat (?:async )?(?:(?P<function>[^()]+) \()?"
    r"(?P<path>[^\s(](?:[^()]|\([^()]*\))*\.[cm]?[jt]sx?|node:[\w/]+)"
    r"(?:\?\S*)?:(?P<number>\d{1,9}):\d+",
    "go": r"(?:^|\t|  )(?P<path>(?:(?:[A-Z]:|/)[^:\t]*|[^\s:]+)\.go):(?P<number>\d{1,9})"
    r"(?: \+0x[0-9a-f]+.*| \(0x[0-9a-f]+\))?$",
}
FRAME_HINT = r'", line \d|\.java(:\d+)?\)|:\d+:\d+\)?($|\\n|"| \{)|\.go:\d+($| \+0x| \(0x|\\n|")'
"""Every line with a frame matches this."""
CONTEXT_LINES = 3
"""How far from a frame its function and its code may be."""

_GO_FUNCTION = r"(?:^|\s)([\w./~%-]+\.[\w.*()\[\]-]*[\w\]])(?:\([^()]*\)| in goroutine \d+)?$"
_ESCAPED_TRACE = r"\\n(?: |\\t)"
_ESCAPES = {r"\n": "\n", r"\t": "\t", r"\"": '"', r"\\": "\\", r"\r": ""}
_MAX_LINES = 2000
_MAX_SKIPPED_LINES = 20
_LINE_CHARS = 2000


class Frame(NamedTuple):
    language: str
    path: str
    line: int | None
    function: str
    code: str = ""
    """The line's text, which Python prints."""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{self.function} ({place})" if self.function else place


class Line(NamedTuple):
    file: str | None
    number: int
    text: str
    go_function: str | None
    frame: Frame | None


class Stack(NamedTuple):
    frames: list[tuple[Frame, Line]]
    """The innermost first."""
    numbers: range
    """Its lines in the log."""


def stacks(batches: Iterable[pl.DataFrame]) -> Iterator[Stack]:
    """`batches` have `file`, `line` and `text`."""
    above = last = Line(None, 0, "", None, None)
    lines: list[Line] = []
    for line in (line for batch in batches for line in _parsed(batch)):
        if lines and not _goes_on(lines, line):
            yield _stack(above, lines)
            lines = []
        if line.frame or lines:
            above = above if lines else last
            lines.append(line)
        last = line
    if lines:
        yield _stack(above, lines)


def _goes_on(lines: list[Line], line: Line) -> bool:
    first, last = lines[0], lines[-1]
    language = first.frame and first.frame.language
    # Lines that are far from any frame are not read, as within a long statement of Python's.
    step = 1 if line.frame or last.frame else _MAX_SKIPPED_LINES
    if line.file != last.file or line.number > last.number + step or len(lines) > _MAX_LINES:
        return False
    if line.frame:
        return line.frame.language == language
    if language == "python":  # A frame is followed by its code, which is indented further.
        return line.text.startswith(("  ", "[Previous"), first.text.find('File "'))
    if language == "go":  # Each frame takes two lines.
        return bool(last.frame and (line.go_function or "(0x" in last.text))
    return line.text.lstrip().startswith("at ")


def _stack(above: Line, lines: list[Line]) -> Stack:
    frames = []
    for before, line, after in zip([above, *lines], lines, [*lines[1:], None], strict=False):
        if frame := line.frame:
            if frame.language == "go" and "(0x" not in line.text and not before.frame:
                frame = frame._replace(function=before.go_function or "")
            elif frame.language == "python" and after and not after.frame:
                code = after.text[line.text.find('File "') :].strip()
                frame = frame._replace(code="" if code.startswith("[Previous") else code)
            frames.append((frame, line))
    first = frames[0][0]
    start = lines[0].number - (first.language == "go" and bool(first.function))
    innermost_first = frames[::-1] if first.language == "python" else frames
    return Stack(innermost_first, range(start, lines[-1].number + 1))


def _parsed(batch: pl.DataFrame) -> Iterator[Line]:
    text = pl.col("text")
    # A structured log holds a whole trace in one string.
    unescaped = text.str.replace_all(r'([^\\])"', "$1\n").str.replace_many(_ESCAPES)
    is_escaped = text.str.contains(_ESCAPED_TRACE)
    batch = batch.with_columns(pl.when(is_escaped).then(unescaped).otherwise(text).str.split("\n"))
    batch = batch.explode("text").with_columns(text.str.head(_LINE_CHARS).str.strip_chars_end())
    distinct = batch.select(text.unique()).select(
        text,
        text.str.extract(_GO_FUNCTION).alias("go_function"),
        *(text.str.extract_groups(pattern).alias(name) for name, pattern in _FRAMES.items()),
    )
    read = {row[0]: (row[0], row[1], _frame(row[2:])) for row in distinct.iter_rows()}
    for file, number, line in batch.select("file", "line", "text").iter_rows():
        yield Line(file, number, *read[line])


def _frame(matches: tuple[dict[str, str | None], ...]) -> Frame | None:
    for language, found in zip(_FRAMES, matches, strict=True):
        if found and (path := found["path"]):
            number = int(found["number"] or 0) or None
            return Frame(language, path, number, found.get("function") or "")
    return None


def is_scaffolding(line: str) -> bool:
    """Whether a line only introduces or joins stacks."""
    if "Traceback (most recent" in line or not re.search(r"\w", line):
        return True
    openings = ("During handling of", "The above exception", "goroutine ", "panic(", "...", "+-")
    return line.lstrip(" \t|").startswith(openings)
