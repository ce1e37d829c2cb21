"""Making and searching frames of `file`, `line` and `text`, sorted by path and line number."""

from collections.abc import Iterator, Sequence

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.arguments import whole_number
from ipyrlm.sources.line_view import Grep, Runs, merged
from ipyrlm.sources.logs.search.matcher import NEEDS_ONE_LINE, Search
from ipyrlm.sources.repos.globs import clean_path
from ipyrlm.sources.repos.shards import FileTexts
from ipyrlm.sources.selecting import places_in

MAX_LINES = 10_000_000


def split(files: pl.LazyFrame) -> pl.LazyFrame:
    """From a row for each file to a row for each line."""
    return (
        files.filter(pl.col("lines") > 0)
        .select(
            "file",
            line=pl.int_ranges(1, pl.col("lines") + 1),
            text=pl.col("text").str.strip_suffix("\n").str.split("\n"),
        )
        .explode("line", "text")
    )


def read(texts: FileTexts, paths: Sequence[str], runs: Runs | None = None) -> pl.DataFrame:
    """All the lines of these files, or only those in `runs`."""
    frames = (split(batch.lazy()).collect() for batch in texts.batches(paths))
    return concatenate(frames if runs is None else (within(frame, runs) for frame in frames))


def concatenate(frames: Iterator[pl.DataFrame]) -> pl.DataFrame:
    """Join the frames, but refuse as soon as they come to more lines than a view may hold."""
    kept, count = [], 0
    for frame in frames:
        kept.append(frame)
        count += len(frame)
        if count > MAX_LINES:
            raise SourceError(
                f"That is over {MAX_LINES:,} lines, too many to hold. Use count(), a narrower "
                "pattern or glob, or one part of partition(n)."
            )
    return pl.concat(kept)


def grep_files(texts: FileTexts, paths: Sequence[str], grep: Grep) -> Iterator[pl.DataFrame]:
    """The matching lines of these files, a batch of files at a time."""
    regex = _regex(grep)
    for batch in texts.batches(paths, "Searching"):
        files = batch.lazy()
        if not grep.invert and not NEEDS_ONE_LINE.search(regex):
            # Splitting costs more than searching, so only files with a match are split.
            files = files.filter(pl.col("text").str.contains(f"(?m){regex}"))
        yield _matching(split(files), regex, grep)


def grep_lines(lines: pl.DataFrame, grep: Grep) -> pl.DataFrame:
    return _matching(lines.lazy(), _regex(grep), grep)


def _regex(grep: Grep) -> str:
    return Search.of(grep.pattern, grep.ignore_case, grep.literal).regex


def _matching(lines: pl.LazyFrame, regex: str, grep: Grep) -> pl.DataFrame:
    matches = pl.col("text").str.contains(regex)
    if grep.invert:
        matches = ~matches
    if not grep.around:
        return lines.filter(matches).collect()
    line, hit, reach = pl.col("line"), pl.col("hit"), min(grep.around, MAX_LINES)
    # `hit` is the number of a matching line, so filling its nulls gives the nearest on each side.
    near = (line - hit.forward_fill() <= reach) | (hit.backward_fill() - line <= reach)
    marked = lines.with_columns(hit=pl.when(matches).then(line))
    return marked.filter(near.over("file")).drop("hit").collect()


def ranges_of(lines: pl.DataFrame) -> pl.DataFrame:
    """The file and the first and last numbers of each run of consecutive lines."""
    files, numbers = lines["file"], lines["line"]
    starts = ((files != files.shift()) | (numbers.diff() != 1)).fill_null(True)
    ends = starts.shift(-1).fill_null(True)
    firsts, lasts = numbers.filter(starts), numbers.filter(ends)
    return pl.DataFrame({"file": files.filter(starts), "first": firsts, "last": lasts})


def runs_in(places: object) -> Runs:
    """From rows with `file`, `line` and perhaps `end_line`, or a list of (file, first, last)."""
    if {"file", "line"} <= set(getattr(places, "columns", ())):
        places = places_in(places)
        last = pl.coalesce("end_line", "line") if "end_line" in places.columns else pl.col("line")
        places = places.select("file", "line", last=last).rows()
    if not isinstance(places, list) or not all(
        isinstance(place, list | tuple) and len(place) == 3 for place in places
    ):
        raise SourceError(
            "Give rows with `file` and `line`, or a list of (file, first, last). For one file, "
            "use read(path, first, last)."
        )
    return merged((clean_path(file), *bounds(first, last)) for file, first, last in places)


def bounds(first: int | None, last: int | None) -> tuple[int, int]:
    """Check a user's line numbers, where None means the start or the end of the file."""
    first = 1 if first is None else whole_number(first, "first", 1)
    if last is not None and whole_number(last, "last", 1) < first:
        raise SourceError(f"Give the first and last numbers: {last} is before {first}.")
    return min(first, MAX_LINES), min(last or MAX_LINES, MAX_LINES)


def within(lines: pl.DataFrame, runs: Runs) -> pl.DataFrame:
    """The lines whose numbers are in these runs."""
    spans = _spans(runs)
    if len(spans) == 1:  # The usual case, for which a filter is faster than a join.
        [(file, first, last)] = spans
        return lines.filter(pl.col("line").is_between(first, last), file=file)
    return with_runs(lines, runs).drop("first", "last")


def with_runs(rows: pl.DataFrame, runs: Runs) -> pl.DataFrame:
    """The rows whose `line` is in a run, each with the `first` and `last` line of that run."""
    columns = {"file": pl.String, "first": pl.Int64, "last": pl.Int64}
    spans = pl.DataFrame(_spans(runs), columns, orient="row")
    joined = rows.join_asof(
        spans, left_on="line", right_on="first", by="file", check_sortedness=False
    )
    return joined.filter(pl.col("line") <= pl.col("last"))


def _spans(runs: Runs) -> list[tuple[str, int, int]]:
    # A user's numbers may be too large for Polars.
    return [
        (file, min(first, MAX_LINES), min(last, MAX_LINES))
        for file, own in runs.items()
        for first, last in own
    ]
