"""The rows of `repo.locate`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import counted
from ipyrlm.sources import gaps
from ipyrlm.sources.logs.log import Log
from ipyrlm.sources.repos.locating import messages, stacks
from ipyrlm.sources.repos.locating.formats import COLOUR
from ipyrlm.sources.repos.locating.frames import FOREIGN, Resolver
from ipyrlm.sources.repos.locating.index import FormatIndex
from ipyrlm.sources.repos.locating.messages import Variant
from ipyrlm.sources.repos.locating.placing import Place, Placing, place
from ipyrlm.sources.repos.printed_results import SPAN, Rows, rows
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.syntax.languages import grammar_of, is_code, language_of

MAX_TEXT_LINES = 10_000
MAX_FRAMES = 10_000
KINDS = ("innermost", "message", "cause", "continuation", "alternative", "frame")
COLUMNS = (
    {"template": pl.String, "count": pl.Int64}
    | SPAN
    | {"kind": pl.String, "certain": pl.Boolean, "why": pl.String}
    | {"log_file": pl.String, "log_line": pl.Int64}
)


class _Row(NamedTuple):
    template: str
    kind: str
    place: Place


class _Tally:
    def __init__(self) -> None:
        self.counts = Counter[_Row]()
        self._examples: dict[_Row, tuple[str | None, int]] = {}

    def add(self, row: _Row, count: int, log_file: str | None, log_line: int) -> None:
        self.counts[row] += count
        self._examples.setdefault(row, (log_file, log_line))

    def frame(self) -> pl.DataFrame:
        def order(row: _Row) -> tuple[bool, int, int]:
            return row.place.file is None, KINDS.index(row.kind), -self.counts[row]

        def values(row: _Row) -> tuple[object, ...]:
            *span, why = row.place
            return (
                row.template,
                self.counts[row],
                *span,
                row.kind,
                not why,
                why,
                *self._examples[row],
            )

        return rows(map(values, sorted(self.counts, key=order)), COLUMNS)


def locate(snapshot: Snapshot, paths: Sequence[str], log: object) -> pl.DataFrame:
    tally, resolver = _Tally(), Resolver(snapshot, paths)
    if isinstance(log, Log):
        log = log._in_file_order()
        traces = log.grep(stacks.FRAME_HINT, around=stacks.CONTEXT_LINES)
        _count_frames(stacks.stacks(traces._frames()), resolver, tally)
        variants, later = list(messages.variants(log)), list(messages.later_lines(log))
    elif isinstance(log, str):
        found, variants = _read_text(log)
        _count_frames(found, resolver, tally)
        later = []
    else:
        raise SourceError(
            "locate takes a log, a view of one, or a string such as a traceback, and not "
            f"{type(log).__name__}. For the lines behind a frame's rows, pass log.lines(rows)."
        )
    index = FormatIndex(snapshot.file_texts, paths, {v.message for v in [*variants, *later]})
    frames = defaultdict(set)
    for file, line, *_ in (row.place for row in tally.counts):
        frames[file or ""].add(line or 0)
    placed = cache(partial(place, index=index, frames=frames))
    # "phase 1" and "phase 2" have one template, and yet may be two statements.
    numbered = {
        v.key for v in variants if v.key and any(map(str.isdigit, placed(v.message).format))
    }
    if numbered and isinstance(log, Log):
        variants = list(messages.variants(log, numbered))
    for variant in variants:
        _count_message(variant, "message", placed(variant.message), tally)
    for variant in later:
        if (placing := placed(variant.message)).place.file and isinstance(log, Log):
            kind = "continuation" if placing.role == "log" else "cause"
            _count_message(messages.at_own_line(log, variant), kind, placing, tally)
    _note_unplaced(tally.counts, paths)
    return Rows(tally.frame())


def _read_text(text: str) -> tuple[list[stacks.Stack], list[Variant]]:
    if text.count("\n") > MAX_TEXT_LINES:
        raise SourceError(
            f"locate takes a string of up to {MAX_TEXT_LINES:,} lines. Open a longer one as a log."
        )
    lines = COLOUR.sub("", text).encode(errors="replace").decode().splitlines()
    schema = {"file": pl.String, "line": pl.Int64, "text": pl.String}
    found = list(stacks.stacks([rows(((None, *each) for each in enumerate(lines, 1)), schema)]))
    taken = {n for stack in found for n in stack.numbers}
    return found, [
        messages.in_text(number, line)
        for number, line in enumerate(lines, 1)
        if number not in taken and not stacks.is_scaffolding(line)
    ]


def _count_frames(found: Iterable[stacks.Stack], resolver: Resolver, tally: _Tally) -> None:
    """Each frame counts once for each stack that has it."""
    seen: set[stacks.Frame] = set()
    for stack in found:
        kind, counted_here = "innermost", set()
        for frame, line in stack.frames:
            if frame not in seen and len(seen) >= MAX_FRAMES:
                gaps.note(f"Only the first {MAX_FRAMES:,} different frames are listed.")
            elif frame not in counted_here:
                seen.add(frame)
                counted_here.add(frame)
                where = resolver.place(frame)
                row = _Row(str(frame), "frame" if where == FOREIGN else kind, where)
                tally.add(row, 1, line.file, line.number)
                kind = kind if where == FOREIGN else "frame"


def _count_message(variant: Variant, kind: str, placing: Placing, tally: _Tally) -> None:
    template = variant.template if kind == "message" else placing.format
    found = [
        _Row(template, kind, placing.place),
        *(_Row(template, "alternative", other) for other in placing.alternatives),
        *(_Row(text, "cause", where) for text, where in placing.causes),
    ]
    for row in dict.fromkeys(found):
        tally.add(row, variant.records, variant.log_file, variant.log_line)


def _note_unplaced(counts: Counter[_Row], paths: Sequence[str]) -> None:
    own = [row for row in counts if row.kind == "message"]
    if lost := [row for row in own if row.place.file is None]:
        templates = counted(len({row.template for row in own}), "template")
        records = counted(sum(counts[row] for row in lost), "record")
        gaps.note(
            f"No place was found for {len({row.template for row in lost}):,} of {templates} "
            f"({records}). Their rows have a null file, and the reason in why."
        )
        unread = Counter(language_of(p) for p in paths if is_code(p) and not grammar_of(p))
        if names := [str(name) for name, n in unread.most_common(3) if n * 10 >= len(paths)]:
            gaps.note(f"locate does not read the files in {' or '.join(names)}.")
    if doubted := sum(bool(row.place.file and row.place.why) for row in counts):
        gaps.note(f"For {counted(doubted, 'row')} the place is not certain: see why.")
