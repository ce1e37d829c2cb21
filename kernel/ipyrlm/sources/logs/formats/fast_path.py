"""Time and level at a glance: from fixed places in the bytes of lines that look alike.

It gives what `parse` would for the lines that it is sure of, and leaves the others to `parse`.
"""

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from ipyrlm.sources.logs.formats import time_parser
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.raw_lines import MAX_WIDTH, RawLines
from ipyrlm.sources.logs.formats.regexes import capturing, for_python

_YEAR = 366 * 86400 * 10**6


class Glance(Struct, frozen=True):
    timed: NDArray[np.bool_]
    """The lines that surely begin a record, at the time in `micros`."""
    micros: NDArray[np.int64]
    levelled: NDArray[np.bool_]
    """The lines whose level is surely the one in `levels`, a position in `level_names`."""
    levels: NDArray[np.uint8]
    level_names: pl.Series


def suits(layout: Layout) -> bool:
    """Whether a timestamp in its place proves a header, and any level has a place too."""
    if layout.time_at is None or layout.clock is None or layout.payload:
        return False
    stamp = layout.pieces[0].partition("(?P<time>")[2]
    return stamp == f"{capturing(layout.clock.pattern)})" and (
        bool(layout.level_windows) or "level" not in layout.keys
    )


def glance(layout: Layout, lines: RawLines) -> Glance | None:
    """For a layout that `suits`. None if these lines have no usual shape."""
    assert layout.clock and layout.time_at is not None
    few = (lines[line] for line in range(0, len(lines), len(lines) // 15 + 1))
    headers = [line for line in few if for_python(layout.start).match(line)]
    model = time_parser.usual_stamp(layout.clock, [line[layout.time_at :] for line in headers])
    if model is None or model.end() == len(model.string):
        return None
    time_end = layout.time_at + model.end() + 1
    level_end = layout.level_at + len(next(iter(layout.level_windows), ""))
    if (width := max(time_end, level_end)) > MAX_WIDTH:
        return None
    columns = lines.columns(width)
    sure, micros = time_parser.read_columns(layout.clock, model, columns[layout.time_at : time_end])
    sure &= _spell(columns[: layout.time_at], headers[0][: layout.time_at])
    # Far from the others a time is impossible, or may be some other number.
    usual = np.median(micros[sure][:: len(lines) // 15 + 1]) if sure.any() else 0
    sure &= (micros > int(usual) - _YEAR) & (micros < int(usual) + _YEAR) & (micros >= 0)
    levels = np.zeros(len(lines), np.uint8)
    for code, window in enumerate(layout.level_windows, 1):
        levels += _spell(columns[layout.level_at : level_end], window) * np.uint8(code)
    # Where a line is short or a character wide, a place in bytes is not a place in the text.
    levelled = (levels > 0) & (np.diff(lines.edges) > width) & (columns.max(axis=0) < 128)
    names = pl.Series([None, *layout.level_windows.values()], dtype=pl.String)
    return Glance(sure, micros, levelled | ("level" not in layout.keys), levels, names)


def _spell(columns: NDArray[np.uint8], text: str) -> NDArray[np.bool_]:
    letters = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    return np.asarray((columns == letters[:, None]).all(axis=0))
