"""What stands above a file's first record: a banner, a heading, or the end of an earlier one."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import format_of, payload_positions, unwrapped
from ipyrlm.sources.logs.formats.spans import REACH
from ipyrlm.sources.logs.formats.tabular import is_heading
from ipyrlm.sources.logs.io.families import Lines, numbered
from ipyrlm.sources.logs.io.file import LogFile, Reading

_ALARMING = r"\b(?:ERROR|Error|FATAL|Fatal|WARN(?:ING)?|Traceback|panic|error:|fatal:)|Exception"
_IN_A_TRACE = r"^(?:\s|at |Caused by: )"


def with_tops(reading: Reading, openings: Lines) -> dict[LogFile, Reading]:
    """The reading of each of these files, which open with these lines."""
    layout, frame = reading.layout, numbered(openings)
    text, line = pl.col("text"), pl.col("line")
    is_skipped = text.str.contains(layout.skip) if layout.skip else pl.lit(False)
    has_header = pl.Series(format_of(layout, frame["text"]) >= 0)
    frame = frame.with_columns(
        is_record=pl.lit(has_header)
        & ~is_skipped
        & (line > _heading_lines(layout, openings, frame)),
        is_text=text.str.contains(r"\S") & ~is_skipped,
    )
    firsts = frame.filter("is_record").group_by("_file").agg(first=line.min())
    above = frame.join(firsts, on="_file").filter(line < pl.col("first"), "is_text")
    # Lines that tell of trouble are no banner, unless they are the end of a trace.
    is_trouble = text.str.contains(_ALARMING).any() & ~text.first().str.contains(_IN_A_TRACE)
    banners = above.group_by("_file").agg(banner=pl.len(), is_trouble=is_trouble)
    tops = firsts.join(banners, on="_file", how="left").join(
        _leftovers(layout, frame), on="_file", how="left"
    )
    files, readings = list(openings), dict.fromkeys(openings, reading)
    for position, first, banner, is_trouble, leftover, overhang in tops.iter_rows():
        if layout.syntax == "table":
            banner = 0  # A title above the heading is no part of the data.
        elif is_trouble:
            first, banner = 1, 0
        if first > 1 or leftover:
            readings[files[position]] = replace(
                reading,
                first_record=first,
                banner=banner or 0,
                leftover=leftover or 0,
                overhang=overhang or 0,
            )
    return readings


def _heading_lines(layout: Layout, openings: Lines, frame: pl.DataFrame) -> pl.Expr:
    """For each line, the number of its file's heading, or 0. A title may stand above that."""
    if layout.syntax != "table":
        return pl.lit(0)

    def heading_line(lines: list[str]) -> int:
        return next((n for n, line in enumerate(lines[:100], 1) if is_heading(layout, line)), 0)

    numbers = pl.Series(list(map(heading_line, openings.values())), dtype=pl.Int64)
    return pl.lit(numbers.gather(frame["_file"]))


def _leftovers(layout: Layout, frame: pl.DataFrame) -> pl.DataFrame:
    """For each file, the last line that comes before any record of its stream surely begins."""
    begins, streams = frame["is_record"].to_numpy().copy(), pl.repeat("", len(frame), eager=True)
    if layout.syntax == "table" or layout.skip or (layout.loose and not layout.wraps):
        begins[:] = True
    elif layout.has_streams:
        messages, streams = unwrapped(layout, frame["text"])
        payloads = payload_positions(layout, streams)
        for position, payload in enumerate(layout.payloads):
            own = np.flatnonzero(payloads == position)
            begins[own] &= format_of(payload, messages.gather(own)) >= 0
        # Below the first record, only a wrapped line that is near can be left over.
        below = pl.col("is_record").cum_max().over("_file")
        cannot_be = below & (~pl.col("is_record") | (pl.col("line") > REACH))
        begins |= frame.select(cannot_be).to_series().to_numpy()
    begun = pl.col("begins").cum_max().over("_file", "stream")
    frame = frame.with_columns(begins=begins, stream=streams)
    frame, line = frame.with_columns(is_stray=~begun & pl.col("is_text")), pl.col("line")
    strays = line.filter("is_stray")
    overhang = strays.filter(strays < line.filter("begins").min()).max()
    return frame.group_by("_file").agg(leftover=strays.max(), overhang=overhang)
