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
    r"(?P<path>[^\s(][^(]*\.[cm]?[jt]sx?|node:[\w/]+)(?:\?\S*)?:(?P<number>\d{1,9}):\d+",
    "go": r"(?:^|\t|  )(?P<path>(?:[A-Z]:[^:\t]*|[^\s:]+)\.go):(?P<number>\d{1,9})"
    r"(?: \+0x[0-9a-f]+.*| \(0x[0-9a-f]+\))?$",
}
FRAME_HINT = r'", line \d|\.java(:\d+)?\)|:\d+:\d+\)?($|\\n|"| \{)|\.go:\d+($| \+0x| \(0x|\\n|")'
"""Every line with a frame matches this."""
CONTEXT_LINES = 4
"""How far from a frame its function, its code and its exception may be."""

_EXCEPTION = r"(?:^|\s)(?P<text>(?:(?:[\w$]+\.)*[A-Z][\w$]*[a-z]\w*(?: \[\w+\])?|panic): .+)"
_GO_FUNCTION = r"(?:^|\s)([\w./~%-]+\.[\w.*()\[\]-]*[\w\]])(?:\([^()]*\)| in goroutine \d+)?$"
_ESCAPED_TRACE = r"\\n(?: |\\t)"
_ESCAPES = {r"\n": "\n", r"\t": "\t", r"\"": '"', r"\\": "\\", r"\r": ""}
_MAX_FRAMES = 2000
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
    exception: str | None
    go_function: str | None
    frame: Frame | None


class Stack(NamedTuple):
    frames: list[tuple[Frame, Line]]
    """The innermost first."""
    exception: Line | None
    numbers: range
    """Its lines in the log, but for the exception's."""


def stacks(batches: Iterable[pl.DataFrame]) -> Iterator[Stack]:
    """`batches` have `file`, `line` and `text`."""
    before: list[Line] = []
    lines: list[Line] = []
    since_frame = 0
    for line in (line for batch in batches for line in _parsed(batch)):
        if lines and _ends(lines, since_frame, line):
            yield _stack(before, [*lines, line], len(lines))
            before, lines = lines[len(lines) - since_frame :], []
        if line.frame or lines:
            lines.append(line)
            since_frame = 0 if line.frame else since_frame + 1
        else:
            before = [*before[-CONTEXT_LINES:], line]
    if lines:
        yield _stack(before, lines, len(lines))


def _ends(lines: list[Line], since_frame: int, line: Line) -> bool:
    """Whether the stack so far has ended before this line."""
    last, language = lines[-1], lines[0].frame and lines[0].frame.language
    if line.file != last.file or line.number > last.number + 1 or len(lines) > _MAX_FRAMES:
        return True
    if line.frame:
        return line.frame.language != language
    if language == "python":  # A frame is followed by its code, which is indented further.
        return since_frame >= CONTEXT_LINES or "    " not in line.text
    return since_frame >= (language == "go") and not line.text.endswith(
        ("native)", "Method)", ">)", "Source)")
    )


def _stack(before: list[Line], lines: list[Line], length: int) -> Stack:
    first = lines[0]
    near = range(first.number - CONTEXT_LINES, first.number + 1)
    before = [line for line in before if line.file == first.file and line.number in near]
    around = [before[-1] if before else first, *lines, lines[-1]]
    frames = []
    for above, line, below in zip(around, lines[:length], around[2:], strict=False):
        if frame := line.frame:
            if frame.language == "go" and "(0x" not in line.text and not above.frame:
                frame = frame._replace(function=above.go_function or "")
            elif frame.language == "python" and not below.frame:
                indent = line.text.find('File "')
                if below.text[indent : indent + 2] == "  ":
                    frame = frame._replace(code=below.text[indent:].strip())
            frames.append((frame, line))
    start, stop = first.number, lines[length - 1].number + 1
    if frames[0][0].language == "python":
        after = [line for line in lines[length:] if line.file == first.file and line.number <= stop]
        exception = next((line for line in after if line.exception), None)
        return Stack(frames[::-1], exception, range(start, stop))
    is_go = frames[0][0].language == "go"
    above_it = [line for line in before if "panic: " in line.text] if is_go else before[-1:]
    exception = next((line for line in above_it if line.exception), None)
    return Stack(frames, exception, range(start - is_go, stop))


def _parsed(batch: pl.DataFrame) -> Iterator[Line]:
    text = pl.col("text")
    # A structured log holds a whole trace in one string.
    unescaped = text.str.replace_all(r'([^\\])"', "$1\n").str.replace_many(_ESCAPES)
    is_escaped = text.str.contains(_ESCAPED_TRACE)
    batch = batch.with_columns(pl.when(is_escaped).then(unescaped).otherwise(text).str.split("\n"))
    batch = batch.explode("text").with_columns(text.str.head(_LINE_CHARS).str.strip_chars_end())
    distinct = batch.select(text.unique()).select(
        text,
        text.str.extract(_EXCEPTION).alias("exception"),
        text.str.extract(_GO_FUNCTION).alias("go_function"),
        *(text.str.extract_groups(pattern).alias(name) for name, pattern in _FRAMES.items()),
    )
    read = {row[0]: (row[0], row[1], row[2], _frame(row[3:])) for row in distinct.iter_rows()}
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
    openings = ("Traceback (most", "During handling of", "The above exception", "goroutine ", "...")
    return line.lstrip().startswith(openings) or not re.search(r"\w", line)
