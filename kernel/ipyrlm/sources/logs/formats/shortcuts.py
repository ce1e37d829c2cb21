"""Cheaper ways to read the time and the level of most lines than capturing them."""

import re
from collections import Counter, defaultdict

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import levels
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.regexes import capturing, for_python

_LEVEL_GROUP = re.compile(r"\(\?P<level>[^()]*\)")


def with_time_mark(layout: Layout, records: pl.Series) -> Layout:
    """The layout with the bracket or the like that its timestamps follow, if they all do."""
    if layout.time_at is not None or "<time>" not in layout.pieces[0]:
        return layout
    found = map(for_python(layout.pieces[0]).match, records.gather_every(len(records) // 200 + 1))
    before = [match.string[: match.start("time")] for match in found if match and match["time"]]
    marks = {text[-1:] for text in before}
    if len(marks) != 1 or not all(
        text.isascii() and text.count(text[-1:]) == 1 for text in before if text
    ):
        return layout
    return replace(layout, time_mark=marks.pop())


def for_levels(layout: Layout, records: pl.Series) -> Layout:
    """The layout with a cheaper way to read most lines' level, if the sample shows one.

    Capturing a group costs several times as much as a slice or a test for a match. The other lines
    are still read by capturing.
    """
    last = next(index for index, piece in enumerate(layout.pieces) if "<level>" in piece)
    pieces = layout.pieces[: last + 1]
    pattern = for_python("".join(pieces))
    lines = records.gather_every(len(records) // 1000 + 1)
    found = [match for line in lines if (match := pattern.match(line)) and match["level"]]
    if not found or layout.levels:
        return layout
    at, windows = _level_windows(found, len(lines))
    if windows:
        return replace(layout, level_at=at, level_windows=windows)
    return replace(layout, usual_level=_usual_level(pieces, found))


def _level_windows(found: list[re.Match[str]], lines: int) -> tuple[int, dict[str, str]]:
    """If the level is mostly at one position: where, and each level with the text around it."""
    start, _ = Counter(match.start("level") for match in found).most_common(1)[0]
    found = [match for match in found if abs(match.start("level") - start) <= 1]
    at = max(start - 1, 0)
    width = start - at + min(len(match["level"]) for match in found) + 1
    meanings = defaultdict(set)
    for match in found:
        meanings[match.string[at : at + width]].add(levels.NAMES.get(match["level"].lower()))
    windows = {
        text: level
        for text, (level, *others) in meanings.items()
        if level and not others and len(text) == width
    }
    # Levels missing from the sample are taken to be written like the others of their length.
    for text, level in list(windows.items()):
        if level in text:
            alike = (other for other in set(levels.NAMES.values()) if len(other) == len(level))
            windows |= {text.replace(level, other): other for other in sorted(alike)}
    # A one-letter level could match by chance, so its position must be the same in every line.
    steady = len(found) >= lines * (0.95 if width > 4 else 1)
    return at, windows if steady and len(windows) < 50 else {}


def _usual_level(pieces: tuple[str, ...], found: list[re.Match[str]]) -> tuple[str, str] | None:
    """A pattern for the whole headers that have the commonest level, and that level."""
    word, _ = Counter(match["level"] for match in found).most_common(1)[0]
    whole = "".join(piece[:-1] if piece.endswith(")?") else piece for piece in pieces)
    pattern, placed = _LEVEL_GROUP.subn(word, whole)
    level = levels.NAMES.get(word.lower())
    # After a gap of any length, the word could be found in the message.
    return ("^" + capturing(pattern), level) if level and placed and ".*?" not in whole else None
