"""A log's card, made from a sample of bounded size so that it is quick for any log."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from math import ceil

import numpy as np
import polars as pl
from msgspec import Struct

from ipyrlm.core.source import Bucket, Card, Column
from ipyrlm.core.text import counted
from ipyrlm.sources import wording
from ipyrlm.sources.common_values import common
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.log_schema import COLUMNS, KEY, LEVELS
from ipyrlm.sources.logs.analysis.intervals import interval_for
from ipyrlm.sources.logs.formats import spans, templates
from ipyrlm.sources.logs.formats.field_types import fields_of
from ipyrlm.sources.logs.formats.layout import WHOLE_RECORD, Layout
from ipyrlm.sources.logs.io import sampling
from ipyrlm.sources.logs.io.edges import continuing, flags_of, reading_of
from ipyrlm.sources.logs.io.file import SMALL_BYTES, LogFile, Reading
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.rows import Numbering, rows_of

MAX_FILES = 6
MAX_LINES = 30_000
VIEW_RUNS = 24
TOP_TEMPLATES = 10


class _PartSample(Struct, frozen=True):
    """What was read of one part."""

    file: LogFile
    reading: Reading
    numbers: list[int]
    """Line numbers. Those of a whole file's sample are made up, with a gap between its runs."""
    lines: list[str]
    whole: bool
    total: float | None
    """How many lines the part has, counted or estimated; None until the file is unpacked."""


def describe(title: str, parts: Sequence[Part]) -> Card:
    filled = [part for part in parts if part.chosen is None or part.chosen] or parts[:1]
    shown = min(len(filled), MAX_FILES)
    picked = [filled[(len(filled) - 1) * step // max(shown - 1, 1)] for step in range(shown)]
    samples = [_sample(part, MAX_LINES // shown) for part in picked]
    sampled = shown < len(filled) or not all(sample.whole for sample in samples)
    records = pl.concat([_records(sample) for sample in samples], how="diagonal_relaxed")
    kinds = COLUMNS | fields_of(layout for each in samples for *_, layout in each.reading.sections)
    size = sum(part.file.origin.size if part.chosen is None else part.size() for part in filled)
    facts = {"size": _size(filled, samples, size, len(records), sampled)}
    if len(filled) > 1:
        names = [part.file.name for part in filled]
        listed = names if len(names) <= 5 else [*names[:3], "…", names[-1]]
        facts["files"] = f"{len(names):,}: {', '.join(listed)}"
    facts["format"] = ", ".join(dict.fromkeys(_format(sample.reading.layout) for sample in samples))
    first, last = records.select(first=pl.min("time"), last=pl.max("time")).row(0)
    if timed := first is not None:
        zones = {sample.reading.layout.zone for sample in samples}
        zone = f" ({zones.pop()})" if len(zones) == 1 and None not in zones else ""
        name = "time span in the sample" if sampled else "time span"
        facts[name] = f"{first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S}{zone}"
    levels = dict(records["level"].cast(pl.String).value_counts().iter_rows())
    plain = {"file", "line", "end_line", "message", "template", "text"}
    return Card(
        kind="log",
        title=title,
        size_bytes=size,
        facts=facts,
        columns=tuple(
            Column(name, kind, () if name in plain else _common(records, name, kind))
            for name, kind in kinds.items()
        ),
        levels={level: levels[level] for level in LEVELS if level in levels},
        templates=_templates(records),
        timeline=_timeline(records) if timed else (),
        preview=tuple(map(wording.shortened, islice(filter(None, samples[0].lines), 5))),
        assumptions=_assumptions(samples, records, sampled),
        sampled=sampled,
    )


def _sample(part: Part, most: int) -> _PartSample:
    file = part.file
    if part.chosen is None and file.excerpt is None:
        sample = sampling.sample(file)
        count = sum(map(len, sample.runs))
        total = None if file.copied or not sample.size else count * file.origin.size / sample.size
        runs = sample.runs if count <= most else _thinned(sample.runs, most)
        numbers: list[int] = []
        for run in runs:
            start = numbers[-1] + 2 if numbers else 1
            numbers += range(start, start + len(run))
        lines = [line for run in runs for line in run]
        whole = sample.whole and count <= most
        reading = file.surveyed if whole and file.siblings.is_small else file.reading
        return _PartSample(file, reading, numbers, lines, whole, count if sample.whole else total)
    chosen, count = part.lines, len(part)
    most = min(most, count * SMALL_BYTES // max(part.size(), 1))
    # Each line of a sparse view costs the reading of a page, so the pages are limited too.
    pages = list(file.pages(chosen))
    if count > most or len(pages) > 8 * VIEW_RUNS:
        kept = pages[:: ceil(len(pages) / VIEW_RUNS)]
        share = max(most // len(kept), 1)
        chosen = LineSet.join(page.wanted.slice(0, share) for page in kept)
    read = list(part.only(chosen).read())
    numbers, lines = [line.number for line in read], [line.text for line in read]
    return _PartSample(
        file, reading_of(part.only(chosen)), numbers, lines, len(read) == count, count
    )


def _thinned(runs: list[list[str]], most: int) -> list[list[str]]:
    if len(runs) == 1:
        step = ceil(len(runs[0]) / VIEW_RUNS)
        runs = [runs[0][start : start + step] for start in range(0, len(runs[0]), step)]
    share = max(most // len(runs), 1)
    return [*(run[:share] for run in runs[:-1]), runs[-1][-share:]]


def _records(sample: _PartSample) -> pl.DataFrame:
    """With the fields in lower case and as text, and `_unparsed` in the first row of a section."""
    numbers, lines = np.array(sample.numbers, np.int64), pl.Series(sample.lines, dtype=pl.String)
    frames = []
    for start, stop, layout in sample.reading.sections:
        own = (numbers >= max(start, sample.reading.first_record)) & (numbers < stop)
        inside = flags_of(continuing(sample.reading), numbers[own])
        if (
            not sample.reading.continuing
            and (found := spans.inside_cells(layout, lines.filter(own))) is not None
        ):
            inside = found
        numbering = Numbering(numbers[own], spans.follows_on(numbers[own]), inside)
        columns = ["time", "level", "component", KEY, *map(str.lower, layout.columns())]
        rows = rows_of(layout, columns, numbering, lines.filter(own))
        unparsed = (pl.int_range(pl.len()) == 0) * rows.oddities.unparsed
        frames.append(rows.frame.with_columns(pl.col(KEY).cast(pl.String), _unparsed=unparsed))
    return pl.concat(frames, how="diagonal_relaxed")


def _common(records: pl.DataFrame, name: str, kind: str) -> tuple[str, ...]:
    values = records[name.lower()]
    if kind == "BIGINT":
        values = values.cast(pl.Int64, strict=False)
    return () if kind == "DOUBLE" else common(values, 6)


def _format(layout: Layout) -> str:
    """Such as "compose (json, redis)", or "access and nginx-error"."""
    names = []
    for each in layout.alternatives():
        inner = ", ".join(dict.fromkeys(map(_format, each.payloads)))
        names.append(f"{each.name} ({inner})" if each.wraps and inner else each.name)
    return " and ".join(dict.fromkeys(names))


def _size(
    parts: Sequence[Part], samples: Sequence[_PartSample], size: int, records: int, sampled: bool
) -> str:
    whole_files = all(part.chosen is None for part in parts)
    totals = [sample.total for sample in samples if sample.total is not None]
    amount = wording.size(size)
    if whole_files and any(part.file.origin.compressed for part in parts):
        amount += " compressed"
    if not sampled:
        lines = int(sum(totals))
        also = f", {counted(records, 'record')}" if records != lines else ""
        return f"{amount}, {counted(lines, 'line')}{also}"
    if not whole_files:
        return f"{amount}, {counted(sum(map(len, parts)), 'line')}"
    if len(totals) < len(samples):
        return amount
    estimate = sum(totals) * size / max(sum(sample.file.origin.size for sample in samples), 1)
    return f"{amount}, about {float(f'{estimate:.2g}'):,.0f} lines"


def _templates(records: pl.DataFrame) -> dict[str, int]:
    if records.is_empty():
        return {}
    keys = records[KEY].value_counts().sort("count", KEY, descending=[True, False])
    top = (
        keys.with_columns(template=templates.cluster(keys[KEY], keys["count"]))
        .group_by("template")
        .agg(pl.col("count").sum())
        .sort("count", "template", descending=[True, False])
        .head(TOP_TEMPLATES)
    )
    return {wording.shortened(template): count for template, count in top.iter_rows()}


def _timeline(records: pl.DataFrame) -> tuple[Bucket, ...]:
    time = pl.col("time")
    step = interval_for(records.select(time.max() - time.min()).item())
    level = pl.col("level").cast(pl.String).fill_null("")
    counts = records.drop_nulls("time").group_by(time.dt.truncate(step), level).len()
    buckets: dict[datetime, dict[str, int]] = {}
    for start, name, count in counts.sort("time", "level").iter_rows():
        buckets.setdefault(start, {})[name] = count
    first = min(buckets)
    starts = (first + step * bar for bar in range((max(buckets) - first) // step + 1))
    return tuple(Bucket(start.isoformat(), buckets.get(start, {})) for start in starts)


def _assumptions(
    samples: Sequence[_PartSample], records: pl.DataFrame, sampled: bool
) -> tuple[str, ...]:
    notes: list[str] = []
    where = " in the sample" if sampled else ""
    if sampled:
        unread = any(sample.total is None for sample in samples)
        lines = counted(sum(len(sample.lines) for sample in samples), "line")
        place = "at the head" if unread else "spread over the log"
        notes.append(f"This card is drawn from {lines} {place}. Queries read all of it.")
    for sample in samples:
        file, reading = sample.file, sample.reading
        notes += reading.layout.notes()
        if file.encoding != "utf-8" and not file.options.encoding:
            notes.append(f"Read as {file.encoding}. If letters look wrong, pass encoding=.")
        if reading.first_record > 1 and sample.numbers[:1] == [1]:
            above = counted(reading.first_record - 1, "line")
            notes.append(f"The table leaves out {above} of header or banner at the top.")
        if file.conversion == "documents":
            notes.append("The JSON document is read with one record on each line, numbered from 1.")
    if unparsed := records["_unparsed"].sum():
        notes.append(f"{counted(int(unparsed), 'line')}{where} could not be parsed.")
    if replaced := sum("\ufffd" in line for sample in samples for line in sample.lines):
        notes.append(
            f"Invalid bytes became \ufffd in {counted(replaced, 'line')}{where}. "
            "If the file has another encoding, pass encoding=."
        )
    header_lines = {sample.reading.layout.header_lines for sample in samples}
    later_lines = records["end_line"] - records["line"] + 1 - max(header_lines)
    if WHOLE_RECORD not in header_lines and (joined := later_lines.clip(0).sum()):
        notes.append(
            f"{counted(int(joined), 'line')}{where} had no header, as in a stack trace or "
            "a broken line. Each belongs to the record above it."
        )
    if 0 < (untimed := records["time"].null_count()) < len(records) and not sampled:
        notes.append(f"No time could be read in {counted(untimed, 'record')}.")
    return tuple(dict.fromkeys(notes))
