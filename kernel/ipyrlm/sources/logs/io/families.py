"""Sorting a log's files into families that share a format, which is detected once for each."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl
from msgspec import Struct

from ipyrlm.sources.locations import series_of
from ipyrlm.sources.logs.formats import options, tabular
from ipyrlm.sources.logs.formats.detection import detect, extended
from ipyrlm.sources.logs.formats.layout import STANDARD, Hints, Layout
from ipyrlm.sources.logs.formats.line_parser import WELL_FORMED, parse
from ipyrlm.sources.logs.formats.recognition import PLAIN
from ipyrlm.sources.logs.formats.regexes import HEADER_LIKE
from ipyrlm.sources.logs.formats.spans import inside_cells, links_of, spans_of
from ipyrlm.sources.logs.io.file import HEAD_BYTES, OPENING_BYTES, LogFile, is_table
from ipyrlm.sources.logs.io.sampling import lines_to_judge_by, opening_lines

FEW_FAMILIES = 8
"""Until there are so many, only files with like names are tried in one another's format."""
MEMBERS_SAMPLED = 5
MAX_SECOND_LOOKS = 30
FOUNDER_BYTES = 16 * 2**10

_MORE_HEADER = r"^(?:\[[^\]]*\]|[^ ]+:|[^ ]+ -|[A-Za-z]+\.[^ ]+|[A-Z]{4,8}) "

Lines = Mapping[LogFile, list[str]]


class Family(Struct, frozen=True):
    files: list[LogFile]
    layout: Layout
    hints: Hints
    samples: Lines
    """For the few of its files that were sampled."""


def families_of(files: Sequence[LogFile], openings: dict[LogFile, list[str]]) -> list[Family]:
    """Each file's first lines are put in `openings`: enough to reach a record, if it is near."""
    openings |= {file: opening_lines(file) for file in files}
    names = {file: re.sub(r"\d+", "", series_of(file.name)) for file in files}
    families: list[Family] = []
    waiting = list(files)
    while waiting:
        is_any_peer = len(families) >= FEW_FAMILIES
        peers = [file for file in waiting if is_any_peer or names[file] == names[waiting[0]]]
        enough = min(max(file.origin.size for file in peers), FOUNDER_BYTES)
        founder = next(file for file in peers if file.origin.size >= enough)
        families.append(_founded(founder, peers, openings))
        members = set(families[-1].files)
        waiting = [file for file in waiting if file not in members]
    return families


def records_by_file(layout: Layout, lines: Lines, columns: Sequence[str]) -> pl.DataFrame:
    """The records that have a header, each with its file's position in `lines` as `_file`."""
    frame = numbered(lines)
    texts, follows = frame["text"], (frame["line"] > 1).to_numpy()
    spans = spans_of(links_of(layout, texts, follows, inside_cells(layout, texts)))
    records = parse(layout, spans.to_parse(layout, texts), columns)
    return records.with_columns(_file=frame["_file"].gather(spans.firsts)).filter(
        pl.Series(spans.links.begins[spans.firsts])
    )


def numbered(lines: Lines) -> pl.DataFrame:
    """The lines of all the files, with `_file` and `line`."""
    lengths = np.array([len(own) for own in lines.values()], np.int64)
    text = pl.Series([line for own in lines.values() for line in own], dtype=pl.String)
    line = np.arange(len(text)) - np.repeat(lengths.cumsum() - lengths, lengths) + 1
    return pl.DataFrame(
        {"_file": np.repeat(np.arange(len(lengths)), lengths), "line": line, "text": text}
    )


def modified(file: LogFile) -> datetime | None:
    seconds = file.origin.modified
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None) if seconds else None


def _founded(founder: LogFile, peers: list[LogFile], openings: dict[LogFile, list[str]]) -> Family:
    samples = {founder: lines_to_judge_by(founder)}
    layout = detect(samples[founder], _hints([founder]))
    others = [file for file in peers if file is not founder]
    fitting = _fitting(layout, samples[founder], {file: openings[file] for file in others})
    # A file may begin deep inside a stack trace, or with a long banner.
    unsure = [file for file in others if file not in fitting][:MAX_SECOND_LOOKS]
    longer = {file: file.first_lines(HEAD_BYTES)[0] for file in unsure}
    for file in _fitting(layout, samples[founder], longer):
        fitting.add(file)
        openings[file] = longer[file]
    files = [file for file in peers if file is founder or file in fitting]
    hints, last = _hints(files), len(files) - 1
    spread = {files[last * step // (MEMBERS_SAMPLED - 1)] for step in range(MEMBERS_SAMPLED)}
    samples |= {file: lines_to_judge_by(file) for file in files if file in spread - {founder}}
    if further := [line for file in samples if file is not founder for line in samples[file]]:
        layout = extended(layout, pl.Series(further), hints)
    return Family(files, layout, hints, samples)


def _hints(files: Sequence[LogFile]) -> Hints:
    given = files[0].options
    options.check_year(given.year)
    options.check_dayfirst(given.dayfirst)
    return Hints(
        given.format,
        options.zone(given.tz),
        given.year,
        given.dayfirst,
        max(filter(None, map(modified, files)), default=None),
        named_as_table=is_table(files[0].name),
    )


def _fitting(layout: Layout, sample: list[str], openings: Lines) -> set[LogFile]:
    """The files whose first records give all that those of the sample nearly always give."""
    is_skipped = re.compile(layout.skip or "^$").match
    empty = {
        file
        for file, lines in openings.items()
        if len(file.opening) < OPENING_BYTES
        and all(not line.strip() or is_skipped(line) for line in lines)
        and (layout.name != "w3c" or tabular.has_same_columns(layout, lines, False))
    }
    if len(empty) == len(openings):
        return empty
    if layout == PLAIN:
        # Among a few files, each can be given its own chance of a format.
        if len(openings) <= 2 * FEW_FAMILIES:
            return empty
        headed = set(numbered(openings).filter(pl.col("text").str.contains(HEADER_LIKE))["_file"])
        return {file for position, file in enumerate(openings) if position not in headed}
    columns = [*STANDARD, WELL_FORMED]
    signs = [pl.col(name).is_not_null() for name in STANDARD[:3]] + [pl.col(WELL_FORMED)]
    if layout.name == "timestamped text":
        signs.append(~pl.col("message").str.contains(_MORE_HEADER))
    usual = records_by_file(layout, {next(iter(openings)): sample[:1000]}, columns)
    expected = [sign for sign in signs if (usual.select(sign.mean()).item() or 0) > 0.8]
    is_alike = pl.all_horizontal(True, *(sign.mean() >= 0.5 for sign in expected))
    found = records_by_file(layout, openings, columns).group_by("_file")
    verdicts = found.agg(is_alike=is_alike, is_timed=pl.col("time").first().is_not_null())
    files, alike = list(openings), verdicts.filter("is_alike").select("_file", "is_timed")
    return empty | {
        files[position]
        for position, is_timed in alike.iter_rows()
        if tabular.has_same_columns(layout, openings[files[position]], is_timed)
    }
