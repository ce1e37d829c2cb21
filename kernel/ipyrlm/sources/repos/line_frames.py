"""Frames of `file`, `line` and `text`, in the order of paths and lines: making and searching."""

import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.search.selection import whole_number
from ipyrlm.sources.repos.globs import cleaned
from ipyrlm.sources.repos.shards import Corpus

MAX_LINES = 10_000_000

Runs = Mapping[str, Sequence[tuple[int, int]]]
"""The first and last of each unbroken run of lines, by file."""

# With these, a pattern that matches a line may fail on the file that holds it.
_NEEDS_ONE_LINE = re.compile(r"\\[Az]|\(\?[a-zA-Z]*[-R]")


def split(documents: pl.LazyFrame) -> pl.LazyFrame:
    return (
        documents.filter(pl.col("lines") > 0)
        .select(
            "file",
            line=pl.int_ranges(1, pl.col("lines") + 1),
            text=pl.col("text").str.strip_suffix("\n").str.split("\n"),
        )
        .explode("line", "text")
    )


def all_of(corpus: Corpus, paths: Sequence[str], runs: Runs | None = None) -> pl.DataFrame:
    frames = (split(batch.lazy()).collect() for batch in corpus.batches(paths))
    return gathered(frames if runs is None else (only(frame, runs) for frame in frames))


def searched(
    corpus: Corpus, paths: Sequence[str], regex: str, around: int
) -> Iterator[pl.DataFrame]:
    for batch in corpus.batches(paths, "Searching"):
        documents = batch.lazy()
        if not _NEEDS_ONE_LINE.search(regex):
            # Splitting costs more than searching, so only files with a match are split.
            documents = documents.filter(pl.col("text").str.contains(f"(?m){regex}"))
        yield matching(split(documents), regex, around)


def matching(lines: pl.LazyFrame, regex: str, around: int) -> pl.DataFrame:
    hit = pl.col("text").str.contains(regex)
    if not around:
        return lines.filter(hit).collect()
    line, reach = pl.col("line"), min(around, MAX_LINES)
    at = pl.col("hit")
    near = (line - at.forward_fill() <= reach) | (at.backward_fill() - line <= reach)
    marked = lines.with_columns(hit=pl.when(hit).then(line))
    return marked.filter(near.over("file")).drop("hit").collect()


def starts_run() -> pl.Expr:
    file, line = pl.col("file"), pl.col("line")
    return ((file != file.shift()) | (line != line.shift() + 1)).fill_null(True)


def runs_of(lines: pl.DataFrame) -> Runs:
    ends_run = starts_run().shift(-1, fill_value=True)
    firsts = lines.select("file", "line").filter(starts_run())
    runs: dict[str, list[tuple[int, int]]] = {}
    for (file, first), last in zip(firsts.rows(), lines.filter(ends_run)["line"], strict=True):
        runs.setdefault(file, []).append((first, last))
    return runs


def runs_in(places: object) -> Runs:
    """From rows with `file`, `line` and perhaps `end_line`, or a list of (file, first, last)."""
    if isinstance(places, pl.DataFrame) and {"file", "line"} <= set(places.columns):
        last = pl.coalesce(pl.col("^end_line$"), "line").alias("last")
        places = places.drop_nulls("line").select("file", "line", last).rows()
    if not isinstance(places, list) or not all(
        isinstance(place, list | tuple) and len(place) == 3 for place in places
    ):
        raise SourceError(
            "Give rows with `file` and `line`, or a list of (file, first, last). For one file, "
            "use read(path, first, last)."
        )
    runs: dict[str, list[tuple[int, int]]] = {}
    for file, first, end in sorted((cleaned(file), *bounds(*span)) for file, *span in places):
        own = runs.setdefault(file, [])
        if own and first <= own[-1][1] + 1:
            first, end = own[-1][0], max(end, own.pop()[1])
        own.append((first, end))
    return runs


def bounds(first: int | None, last: int | None) -> tuple[int, int]:
    first = 1 if first is None else whole_number(first, "first", 1)
    if last is not None and whole_number(last, "last", 1) < first:
        raise SourceError(f"Give the first and last numbers: {last} is before {first}.")
    return min(first, MAX_LINES), min(last or MAX_LINES, MAX_LINES)


def only(lines: pl.DataFrame, runs: Runs) -> pl.DataFrame:
    return within(lines, runs).drop("first", "last")


def within(rows: pl.DataFrame, runs: Runs) -> pl.DataFrame:
    """The rows whose `line` is in a run, each with the `first` and `last` line of that run."""
    spans = pl.DataFrame(
        [(file, *run) for file, own in runs.items() for run in own],
        {"file": pl.String, "first": pl.Int64, "last": pl.Int64},
        orient="row",
    )
    joined = rows.join_asof(
        spans, left_on="line", right_on="first", by="file", check_sortedness=False
    )
    return joined.filter(pl.col("line") <= pl.col("last"))


def gathered(frames: Iterator[pl.DataFrame]) -> pl.DataFrame:
    kept, count = [], 0
    for frame in frames:
        kept.append(frame)
        if (count := count + len(frame)) > MAX_LINES:
            raise SourceError(
                f"That is over {MAX_LINES:,} lines, too many to hold. Use count(), a narrower "
                "pattern or glob, or one part of partition(n)."
            )
    return pl.concat(kept)
