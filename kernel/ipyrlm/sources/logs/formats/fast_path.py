"""Reading time and level straight from the bytes, where lines have them at fixed positions.

This gives what `parse` would for the lines that it is sure of, and leaves the others to `parse`.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from ipyrlm.sources.logs.formats import time_parser
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.regexes import capturing, for_python

_YEAR_MICROS = 366 * 86400 * 10**6
_MAX_WIDTH = 128
_CACHED_LINES = 1024  # So few can be transposed within the processor's cache.


class RawLines(Struct, frozen=True):
    """Lines kept as bytes, which spares making a string of each.

    Line `i`, with its newline, is `data[edges[i] : edges[i + 1]]`. Padding follows the last.
    """

    data: bytes
    edges: NDArray[np.intp]

    @staticmethod
    def of(pages: Iterable[bytes]) -> "RawLines":
        kept, edges, passed = [], [np.zeros(1, np.intp)], 0
        for page in pages:
            kept.append(page)
            edges.append(_newlines(page) + (passed + 1))
            passed += len(page)
        return RawLines(b"".join([*kept, bytes(_MAX_WIDTH)]), np.concatenate(edges))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, line: int) -> str:
        return self.data[self.edges[line] : self.edges[line + 1] - 1].decode(errors="replace")

    def chosen(self, lines: NDArray[np.intp]) -> bytes:
        """The lines at these ascending positions, each with its newline."""
        opens, closes = np.diff(lines, prepend=-2) != 1, np.diff(lines, append=-2) != 1
        starts, stops = self.edges[lines[opens]].tolist(), self.edges[lines[closes] + 1].tolist()
        return b"".join(map(self.data.__getitem__, map(slice, starts, stops)))

    def columns(self, width: int, starts: NDArray[np.intp]) -> NDArray[np.uint8]:
        """Row `i` has the i-th byte from each start. A short line runs on into the next."""
        windows = np.ndarray(self.edges[-1], f"V{width}", self.data, strides=1)
        heads = windows[starts].view(np.uint8).reshape(-1, width)
        columns = np.empty((width, len(heads)), np.uint8)
        for start in range(0, len(heads), _CACHED_LINES):
            columns[:, start : start + _CACHED_LINES] = heads[start : start + _CACHED_LINES].T
        return columns


class TimesAndLevels(Struct, frozen=True):
    """For some of the lines."""

    has_time: NDArray[np.bool_]
    """True for the lines that surely begin a record, at the time in `micros`."""
    micros: NDArray[np.int64]
    has_level: NDArray[np.bool_]
    """True for the lines whose level is surely `level_names[levels]`."""
    levels: NDArray[np.uint8]
    level_names: pl.Series


def applies_to(layout: Layout) -> bool:
    """Whether a timestamp at a fixed position starts a record, and any level is fixed too."""
    is_simple = len(layout.time_formats) == 1 and not layout.spans_lines
    if layout.time_at is None or not is_simple or layout.payloads or layout.other:
        return False
    timestamp = layout.pieces[0].partition("(?P<time>")[2]
    return timestamp == f"{capturing(layout.time_formats[0].pattern)})" and (
        bool(layout.level_windows) or "level" not in layout.keys
    )


def may_begin_records(lines: RawLines) -> NDArray[np.intp]:
    """All the lines but those that are a tab and some text, as most of a stack trace is."""
    data, starts = np.frombuffer(lines.data, np.uint8), lines.edges[:-1]
    if not len(tabbed := np.flatnonzero(data[starts] == ord("\t"))):
        return np.arange(len(lines))
    may_begin = np.ones(len(lines), np.bool_)
    may_begin[tabbed] = data[starts[tabbed] + 1].view(np.int8) <= ord(" ")
    return np.flatnonzero(may_begin)


def read(layout: Layout, lines: RawLines, at: NDArray[np.intp]) -> TimesAndLevels | None:
    """For a layout that it `applies_to`, and the lines `at` these positions.

    None if their timestamps have no typical shape.
    """
    assert layout.time_at is not None
    few = (lines[line] for line in at[:: len(at) // 15 + 1])
    headers = [line for line in few if for_python(layout.start).match(line)]
    example = time_parser.typical_timestamp(
        layout.time_formats[0], [line[layout.time_at :] for line in headers]
    )
    if example is None or example.end() == len(example.string):
        return None
    time_end = layout.time_at + example.end() + 1
    level_end = layout.level_at + len(next(iter(layout.level_windows), ""))
    if (width := max(time_end, level_end)) > _MAX_WIDTH:
        return None
    starts = lines.edges[at]
    columns = lines.columns(width, starts)
    sure, micros = time_parser.read_columns(
        layout.time_formats[0], example, columns[layout.time_at : time_end]
    )
    sure &= _equal_to(columns[: layout.time_at], headers[0][: layout.time_at])
    # A time over a year from the others may be an invalid date or some other number.
    usual = np.median(micros[sure][:: len(at) // 15 + 1]) if sure.any() else 0
    sure &= (
        (micros > int(usual) - _YEAR_MICROS) & (micros < int(usual) + _YEAR_MICROS) & (micros >= 0)
    )
    levels = np.zeros(len(at), np.uint8)
    for code, window in enumerate(layout.level_windows, 1):
        levels += _equal_to(columns[layout.level_at : level_end], window) * np.uint8(code)
    # In a short line, or after a non-ASCII character, the position of a byte is misleading.
    has_level = (levels > 0) & (lines.edges[at + 1] - starts > width) & (columns.max(axis=0) < 128)
    names = pl.Series([None, *layout.level_windows.values()], dtype=pl.String)
    has_level |= "level" not in layout.keys
    return TimesAndLevels(sure, micros, has_level, levels, names)


def _equal_to(columns: NDArray[np.uint8], text: str) -> NDArray[np.bool_]:
    """Which lines have this text in these columns."""
    letters = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    return np.asarray((columns == letters[:, None]).all(axis=0))


def _newlines(page: bytes) -> NDArray[np.intp]:
    found = np.frombuffer(page, np.uint8) == ord("\n")
    # Eight bytes at a time is twice as fast, and works unless two newlines are that close.
    packed = np.packbits(found, bitorder="little")
    busy = np.flatnonzero(packed != 0)
    bits = packed[busy]
    below = bits - np.uint8(1)
    return np.flatnonzero(found) if (bits & below).any() else busy * 8 + np.bitwise_count(below)
