"""Reading time and level straight from the bytes, where their positions are known.

This gives what `parse` would for the lines that it is sure of, and leaves the others to `parse`.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from ipyrlm.sources.logs.formats import time_parser
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.levels import TYPE as LEVEL_TYPE
from ipyrlm.sources.logs.formats.line_parser import parse, texts_of
from ipyrlm.sources.logs.formats.regexes import capturing, for_python

_YEAR_MICROS = 366 * 86400 * 10**6
_MAX_WIDTH = 128
_CACHED_LINES = 1024  # So few can be transposed within the processor's cache.


class RawLines(Struct, frozen=True):
    """Lines kept as bytes, which spares making a string of each.

    Line `i`, with its newline, is `data[edges[i] : edges[i + 1]]`. An empty line comes
    before the first, and padding after the last.
    """

    data: bytes
    edges: NDArray[np.intp]
    is_frame: NDArray[np.bool_]
    """True for a line that is a tab and some text, as most of a stack trace is."""

    @staticmethod
    def of(pages: Iterable[bytes]) -> "RawLines":
        kept, edges, frames, passed = [], [np.ones(1, np.intp)], [], 1
        for page in pages:
            ends = _newlines(page) + 1
            kept.append(page)
            edges.append(ends + passed)
            frames.append(_are_frames(page, ends))
            passed += len(page)
        data = b"".join([b"\n", *kept, bytes(_MAX_WIDTH)])
        return RawLines(data, np.concatenate(edges), np.concatenate(frames))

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
    levels: NDArray[np.uint8] | NDArray[np.intp]
    level_names: pl.Series


def is_simple(layout: Layout) -> bool:
    """Whether each record has one header of one kind, which is parsed from one line."""
    has_layers = layout.payloads or layout.other or layout.spans_lines
    return layout.syntax == "header" and len(layout.time_formats) == 1 and not has_layers


def applies_to(layout: Layout) -> bool:
    """Whether a timestamp at a fixed position starts a record, and any level is fixed too."""
    if layout.time_at is None or not is_simple(layout):
        return False
    timestamp = layout.pieces[0].partition("(?P<time>")[2]
    return timestamp == f"{capturing(layout.time_formats[0].pattern)})" and (
        bool(layout.level_windows) or "level" not in layout.keys
    )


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
    sure &= _near_the_rest(sure, micros)
    levels = np.zeros(len(at), np.uint8)
    for code, window in enumerate(layout.level_windows, 1):
        levels += _equal_to(columns[layout.level_at : level_end], window) * np.uint8(code)
    # In a short line, or after a non-ASCII character, the position of a byte is misleading.
    has_level = (levels > 0) & (lines.edges[at + 1] - starts > width) & (columns.max(axis=0) < 128)
    names = pl.Series([None, *layout.level_windows.values()], dtype=LEVEL_TYPE)
    has_level |= "level" not in layout.keys
    return TimesAndLevels(sure, micros, has_level, levels, names)


def read_alike(
    layout: Layout,
    lines: RawLines,
    at: NDArray[np.intp],
    examples: pl.Series,
    like: NDArray[np.intp],
) -> TimesAndLevels | None:
    """For a layout that `is_simple`. Line `at[i]` differs only in numbers from example `like[i]`.

    So it has the same level, and its timestamp in the same place.
    """
    stamps = texts_of(layout, examples, ["time"])["time"]
    offsets = pl.select(pl.lit(examples).str.find(pl.lit(stamps), literal=True)).to_series()
    some = like[:: len(like) // 15 + 1]
    pairs = zip(examples.gather(some), offsets.gather(some), strict=True)
    few = [text.encode()[offset:].decode() for text, offset in pairs if offset is not None]
    example = time_parser.typical_timestamp(layout.time_formats[0], few)
    if example is None or example.end() == len(example.string) or example.end() >= _MAX_WIDTH:
        return None
    starts = lines.edges[at] + offsets.fill_null(0).to_numpy()[like]
    columns = lines.columns(example.end() + 1, starts)
    sure, micros = time_parser.read_columns(layout.time_formats[0], example, columns)
    sure &= offsets.is_not_null().to_numpy()[like]
    sure &= _near_the_rest(sure, micros)
    names = parse(layout, examples, ["level"])["level"]
    # A level that is a number is one of the things in which the lines differ.
    return TimesAndLevels(sure, micros, sure & (not layout.levels), like, names)


def _near_the_rest(sure: NDArray[np.bool_], micros: NDArray[np.int64]) -> NDArray[np.bool_]:
    """A time over a year from the others may be an invalid date or some other number."""
    usual = int(np.median(micros[sure][:: len(sure) // 15 + 1])) if sure.any() else 0
    return (micros > max(usual - _YEAR_MICROS, -1)) & (micros < usual + _YEAR_MICROS)


def _equal_to(columns: NDArray[np.uint8], text: str) -> NDArray[np.bool_]:
    """Which lines have this text in these columns."""
    letters = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    return np.asarray((columns == letters[:, None]).all(axis=0))


def _are_frames(page: bytes, ends: NDArray[np.intp]) -> NDArray[np.bool_]:
    if b"\t" not in page:
        return np.zeros(len(ends), np.bool_)
    data, starts = np.frombuffer(page, np.int8), np.append(0, ends[:-1])
    return np.asarray((data[starts] == ord("\t")) & (data.take(starts + 1, mode="clip") > ord(" ")))


def _newlines(page: bytes) -> NDArray[np.intp]:
    found = np.frombuffer(page, np.uint8) == ord("\n")
    # Eight bytes at a time is twice as fast, and works unless two newlines are that close.
    packed = np.packbits(found, bitorder="little")
    busy = np.flatnonzero(packed != 0)
    bits = packed[busy]
    below = bits - np.uint8(1)
    return np.flatnonzero(found) if (bits & below).any() else busy * 8 + np.bitwise_count(below)
