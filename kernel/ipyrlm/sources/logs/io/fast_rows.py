"""The rows of a load: those that `rows_of` would give, but faster where lines are alike."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.log_schema import KEY
from ipyrlm.sources.logs.formats import fast_path, templates
from ipyrlm.sources.logs.formats.blurring import blurred, has_many_ids
from ipyrlm.sources.logs.formats.fast_path import RawLines
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import Positions, parse, starts
from ipyrlm.sources.logs.formats.spans import follows_on, one_after_another, spans_of
from ipyrlm.sources.logs.io.batches import Load
from ipyrlm.sources.logs.io.blocks import lines_after_first, split_lines
from ipyrlm.sources.logs.io.edges import flags_of
from ipyrlm.sources.logs.io.rows import ALWAYS, Numbering, Rows, oddities_in, placed, rows_of
from ipyrlm.sources.records import LINE_BITS

_HASH_SLOTS = 2**18


def load_rows(layout: Layout, columns: Collection[str], load: Load) -> Rows:
    numbering = numbering_of(load)
    has_fast_way = fast_path.is_simple(layout) if KEY in columns else fast_path.applies_to(layout)
    if has_fast_way and {*columns} - {KEY} == ALWAYS:
        raw = RawLines.of(_pages(load))
        load.stretches[0].block.check_line_count(len(numbering.places), len(raw))
        if rows := _from_fast_path(layout, columns, numbering, raw):
            return rows
    lines = split_lines(_pages(load))
    load.stretches[0].block.check_line_count(len(numbering.places), len(lines))
    return rows_of(layout, columns, numbering, lines)


def numbering_of(load: Load) -> Numbering:
    places, known, joins, count = [], [], [], 0
    has_any = any(stretch.continuing for stretch in load.stretches)
    for stretch in load.stretches:
        wanted = stretch.block.wanted()
        if wanted.is_contiguous:
            numbers = np.arange(wanted.start, wanted.stop)
        else:
            numbers = np.frombuffer(wanted.to_array(), np.int64)
        places.append(numbers + (stretch.piece << LINE_BITS))
        known += [flags_of(stretch.continuing, numbers)] if has_any else []
        joins += [count] if stretch.is_leftover and count else []
        count += len(numbers)
    follows = follows_on(joined := np.concatenate(places))
    follows[joins] = True
    return Numbering(
        joined, follows, np.concatenate(known) if has_any else None, load.of_whole_files
    )


def _pages(load: Load) -> Iterator[bytes]:
    return (page for stretch in load.stretches for page in stretch.block.wanted_bytes())


def _from_fast_path(
    layout: Layout, columns: Collection[str], numbering: Numbering, lines: RawLines
) -> Rows | None:
    """Only the lines that the fast path is unsure of are parsed."""
    at = np.flatnonzero(~lines.is_frame)
    if not len(at):
        return None
    # Line `at[i]` is like line `at[models[like[i]]]`. Only keys are worth finding that out for.
    models, like = _alike(lines, at) if KEY in columns else (at[:0], at)
    examples = _series(lines, at[models])
    if fast_path.applies_to(layout):
        read = fast_path.read(layout, lines, at)
    elif len(examples) < len(at) / 2:
        read = fast_path.read_alike(layout, lines, at, examples, like)
    else:
        return None
    if read is None:
        return None
    lines_at = partial(_series, lines)
    begins, kept = np.zeros(len(lines), np.bool_), np.ones(len(lines), np.bool_)
    begins[at], unsure = read.has_time, at[~read.has_time]
    if len(others := lines_at(unsure)):
        begins[unsure] = starts(layout, others).to_numpy()
        kept[unsure] = others.str.contains(r"\S").to_numpy()
    spans = spans_of(one_after_another(begins, kept, numbering.follows))
    firsts = spans.firsts
    # A row that begins after a gap may begin with a frame, which `is_read` then tells.
    rows = slice(None) if np.array_equal(at, firsts) else np.searchsorted(at, firsts) % len(at)
    time = pl.Series("time", read.micros[rows].view("M8[us]"))
    level = read.level_names.gather(read.levels[rows]).alias("level")
    is_read = at[rows] == firsts
    for column, known in ((time, read.has_time), (level, read.has_level)):
        if len(unknown := np.flatnonzero(~(known[rows] & is_read))):
            [values] = parse(layout, lines_at(firsts[unknown]), [column.name])
            column.scatter(unknown, values)
    frame = placed(numbering, spans).hstack([level, time])
    found = oddities_in(
        layout, numbering, spans, frame, lines_at, lambda own: lines_at(firsts[own]), unsure
    )
    if KEY in columns:
        # One wrong digit can make a header invalid, so each line with no sure time is parsed.
        is_sure = read.has_time & read.has_time[models][like]
        unknown, chosen = np.flatnonzero(~(is_sure[rows] & is_read)), like[rows].copy()
        chosen[unknown] = len(examples) + np.arange(len(unknown))
        parsed = parse(layout, pl.concat([examples, lines_at(firsts[unknown])]), ["message"])
        frame = frame.hstack([templates.mask(parsed["message"]).gather(chosen).alias(KEY)])
    return Rows(frame, found)


def _series(lines: RawLines, at: Positions) -> pl.Series:
    return split_lines([lines.chosen(at)]) if len(at) else pl.Series(dtype=pl.String)


def _alike(lines: RawLines, at: Positions) -> tuple[Positions, Positions]:
    """Of these lines, one of each set that differ only in numbers; and which each is like."""
    is_few = 2 * len(at) < len(lines)
    data = b"\n" + lines.chosen(at) if is_few else lines.data
    hashes = lines_after_first(blurred(data, ids=has_many_ids(data))).hash().to_numpy()
    representatives = _representatives(hashes if is_few else hashes[at])
    needed = np.zeros(len(at), np.bool_)
    needed[representatives] = True
    return np.flatnonzero(needed), (needed.cumsum() - 1)[representatives]


def _representatives(hashes: NDArray[np.uint64]) -> Positions:
    """For each hash, the position of an equal one. Equal hashes share it, barring collisions."""
    own, slots = np.arange(len(hashes)), (hashes & np.uint64(_HASH_SLOTS - 1)).astype(np.intp)
    table = np.empty(_HASH_SLOTS, np.intp)
    table[slots] = own
    other = table[slots]
    return np.where(hashes[other] == hashes, other, own)
