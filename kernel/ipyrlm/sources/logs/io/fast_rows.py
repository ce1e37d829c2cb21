"""The rows of a load: as `rows_of` would give them, but over twice as fast where lines are alike."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.log_schema import KEY
from ipyrlm.sources.logs.formats import fast_path, templates
from ipyrlm.sources.logs.formats.blurring import blur, has_many_ids
from ipyrlm.sources.logs.formats.fast_path import RawLines
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import parse, starts
from ipyrlm.sources.logs.formats.spans import (
    Positions,
    follows_on,
    one_after_another,
    spans_of,
)
from ipyrlm.sources.logs.io.batches import Load
from ipyrlm.sources.logs.io.blocks import split_lines
from ipyrlm.sources.logs.io.edges import flags_of
from ipyrlm.sources.logs.io.rows import ALWAYS, Numbering, Rows, oddities_in, placed, rows_of
from ipyrlm.sources.records import LINE_BITS

_HASH_SLOTS = 2**18


def load_rows(layout: Layout, columns: Collection[str], load: Load) -> Rows:
    numbering = numbering_of(load)
    if {*columns} - {KEY} == ALWAYS and fast_path.applies_to(layout):
        raw = RawLines.of(_pages(load))
        load.stretches[0].block.check_line_count(len(numbering.places), len(raw))
        if rows := _from_fast_path(layout, columns, numbering, raw):
            return rows
    lines = split_lines(_pages(load))
    load.stretches[0].block.check_line_count(len(numbering.places), len(lines))
    return rows_of(layout, columns, numbering, lines)


def numbering_of(load: Load) -> Numbering:
    places, inside, joins, count = [], [], [], 0
    has_cells = any(stretch.inside_cells for stretch in load.stretches)
    for stretch in load.stretches:
        wanted = stretch.block.wanted()
        if wanted.is_contiguous:
            numbers = np.arange(wanted.start, wanted.stop)
        else:
            numbers = np.frombuffer(wanted.to_array(), np.int64)
        places.append(numbers + (stretch.piece << LINE_BITS))
        inside += [flags_of(stretch.inside_cells, numbers)] if has_cells else []
        joins += [count] if stretch.is_leftover and count else []
        count += len(numbers)
    follows = follows_on(joined := np.concatenate(places))
    follows[joins] = True
    return Numbering(
        joined, follows, np.concatenate(inside) if has_cells else None, load.of_whole_files
    )


def _pages(load: Load) -> Iterator[bytes]:
    return (page for stretch in load.stretches for page in stretch.block.wanted_bytes())


def _from_fast_path(
    layout: Layout, columns: Collection[str], numbering: Numbering, lines: RawLines
) -> Rows | None:
    """Only the lines that the fast path is unsure of are parsed."""
    at = fast_path.may_begin_records(lines)
    if (read := fast_path.read(layout, lines, at)) is None:
        return None
    lines_at = partial(_series, lines)
    begins, kept = np.zeros(len(lines), np.bool_), np.ones(len(lines), np.bool_)
    begins[at], unsure = read.has_time, at[~read.has_time]
    if len(others := lines_at(unsure)):
        begins[unsure] = starts(layout, others).to_numpy()
        kept[unsure] = others.str.contains(r"\S").to_numpy()
    spans = spans_of(one_after_another(begins, kept, numbering.follows))
    firsts = spans.firsts
    # A row that begins after a gap may begin with a line that was not read.
    rows = slice(None) if np.array_equal(at, firsts) else np.searchsorted(at, firsts) % len(at)
    time = pl.Series("time", read.micros[rows].view("M8[us]"))
    level = read.level_names.gather(read.levels[rows]).alias("level")
    for column, known in ((time, read.has_time), (level, read.has_level)):
        if len(unknown := np.flatnonzero(~known[rows] | (at[rows] != firsts))):
            [values] = parse(layout, lines_at(firsts[unknown]), [column.name])
            column.scatter(unknown, values)
    frame = placed(numbering, spans).hstack([level, time])
    found = oddities_in(
        layout, numbering, spans, frame, lines_at, lambda own: lines_at(firsts[own]), unsure
    )
    if KEY in columns:
        frame = frame.hstack([_keys(layout, lines, firsts, time)])
    return Rows(frame, found)


def _series(lines: RawLines, at: Positions) -> pl.Series:
    return split_lines([lines.chosen(at)]) if len(at) else pl.Series(dtype=pl.String)


def _keys(layout: Layout, lines: RawLines, firsts: Positions, time: pl.Series) -> pl.Series:
    """Each record's masked message. Of lines that differ only in numbers, just one is parsed."""
    is_mostly_headers = 2 * len(firsts) > len(lines)
    blurred = bytearray(
        memoryview(lines.data)[: lines.edges[-1]] if is_mostly_headers else lines.chosen(firsts)
    )
    blur(blurred, ids=has_many_ids(blurred))
    hashes = split_lines([blurred]).hash().to_numpy(writable=True)
    hashes = hashes[firsts] if len(hashes) > len(firsts) else hashes
    if time.has_nulls():
        # One wrong digit can make a header invalid, so each line with no time is parsed.
        untimed = time.is_null().to_numpy()
        hashes[untimed] = firsts[untimed]
    representatives = _representatives(hashes)
    needed = np.zeros(len(firsts), np.bool_)
    needed[representatives] = True
    keys = templates.mask(parse(layout, _series(lines, firsts[needed]), ["message"])["message"])
    return keys.gather((needed.cumsum(dtype=np.uint32) - 1)[representatives]).alias(KEY)


def _representatives(hashes: NDArray[np.uint64]) -> Positions:
    """For each hash, the position of an equal one. Equal hashes share it, barring collisions."""
    own, slots = np.arange(len(hashes)), (hashes & np.uint64(_HASH_SLOTS - 1)).astype(np.intp)
    table = np.empty(_HASH_SLOTS, np.intp)
    table[slots] = own
    other = table[slots]
    return np.where(hashes[other] == hashes, other, own)
