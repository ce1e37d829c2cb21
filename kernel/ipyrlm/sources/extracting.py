"""`extract`: a regular expression's named groups as typed columns, read in flat memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.database import quoted
from ipyrlm.sources.patterns import regex_of
from ipyrlm.sources.records import LINE_BITS, Records, located

MAX_BYTES = 2**30
BATCH_BYTES = 4 * 2**20
LARGEST_BATCH = 64 * 2**20
FEW_BATCHES = 100
"""A source may be scanned anew for each batch, so those of a large one are larger."""
WHOLE = "(?s)(?P<value>.+)"
"""With this pattern, a column that is not text keeps its type."""

_EXAMPLE = r"as in r'took (?P<ms>\d+) ms'"
_LINES_IN_A_PAGE = 256
_BYTES_BESIDE_A_TEXT = 40
# An exponent needs a sign or a point, because 12e4 is more often part of a hash.
_NUMBER = r"^-?(?:0|[1-9][0-9]*)?(?:\.[0-9]+(?:[eE][0-9]+)?)?(?:[eE][-+][0-9]+)?$"


def extract(view: Records, pattern: str | re.Pattern[str], column: str | None) -> pl.DataFrame:
    column = view._column_to_search(column)
    view._note_gaps([column])
    if pattern == WHOLE and view._columns_for([column])[column] != "VARCHAR":
        return typed_frame(view, _as_they_are(view, column))
    return typed_frame(view, matches(view, pattern, column))


def matches(view: Records, pattern: str | re.Pattern[str], column: str) -> Iterator[pl.DataFrame]:
    """Batches of `_place`, any `time`, and the text of each named group. An empty one is null."""
    regex, time = _checked(pattern), time_column(view)
    groups = pl.col("_text").str.extract_groups(regex)
    names = _group_names(regex, ["file", "line", "_place", *time])
    for batch in batches(view, column, time):
        found = batch.filter(pl.col("_text").str.contains(regex))
        own = found.select(groups.struct.unnest()).select(pl.col(names).replace("", None))
        yield found.select("_place", *time).hstack(own)


def _as_they_are(view: Records, column: str) -> Iterator[pl.DataFrame]:
    time = time_column(view)
    for batch in batches(view, column, list(dict.fromkeys([*time, column]))):
        yield batch.select("_place", *time, value=batch[column]).drop_nulls("value")


def time_column(view: Records) -> list[str]:
    return ["time"] if "time" in view._columns() else []


def batches(view: Records, column: str, others: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
    """At least one frame of `_place`, `_last`, the column as `_text`, and the other columns.

    Each file's records come in order, but files are read side by side.
    """
    text = f"{quoted(column)}::VARCHAR"
    selected = ", ".join(["_place", "_last", f"{text} AS _text", *map(quoted, others)])
    with view._records(list(dict.fromkeys([column, *others]))) as database:
        # Cut by `_last`, since a condition on it lets DuckDB skip the rest of a stored file.
        spans = database.fetch(
            f"""WITH _pages AS (
                    SELECT min(_last) AS first, max(_last) AS last,
                    sum(coalesce(strlen({text}), 0) + {_BYTES_BESIDE_A_TEXT}) AS bytes
                    FROM _records GROUP BY _last // {_LINES_IN_A_PAGE})
                SELECT min(first), max(last) FROM (
                    SELECT *, sum(bytes) OVER (ORDER BY first) // least({LARGEST_BATCH},
                        greatest({BATCH_BYTES}, sum(bytes) OVER () // {FEW_BATCHES})) AS batch
                    FROM _pages)
                GROUP BY batch ORDER BY batch"""
        )
        for first, last in spans.rows() or [(0, 0)]:
            query = f"SELECT {selected} FROM _records WHERE _last BETWEEN {first} AND {last}"
            yield database.fetch(query).sort("_place")


def typed_frame(view: Records, found: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The batches of `matches` as one frame. A column's type is one that suits all its values."""
    files, size = view._files(), 0.0
    pieces: defaultdict[int, list[pl.DataFrame]] = defaultdict(list)
    for batch in found:
        groups = batch.drop("_place", *time_column(view)).columns
        # Integers take less room than their texts, and can be turned back if need be.
        batch = batch.with_columns(_as_integers(batch[name]) for name in groups)
        size += batch.estimated_size() + 16 * len(batch) * batch.dtypes.count(pl.String())
        if size > MAX_BYTES:
            raise SourceError(
                f"The result is too large to hold (over {MAX_BYTES >> 20:,} MiB). Narrow the view "
                "with where(), capture less, or aggregate with regexp_extract in sql()."
            )
        for (index,), own in batch.group_by(pl.col("_place") // 2**LINE_BITS):
            pieces[index].append(_in_file(own, files[index]))
    frames = [frame for index in sorted(pieces) for frame in pieces.pop(index)]
    if not frames:
        return located(batch, files)
    for name in groups:
        kind = _common_type([frame[name] for frame in frames])
        frames = [frame.cast({name: kind}) for frame in frames]
    return view._in_own_order(pl.concat(frames, rechunk=False))


def _in_file(frame: pl.DataFrame, file: str) -> pl.DataFrame:
    """Unlike `located`, this holds the file's name once, not once for each row."""
    line = pl.col("_place") % 2**LINE_BITS
    return frame.select(pl.lit(file).alias("file"), line.alias("line"), pl.exclude("_place"))


def _as_integers(texts: pl.Series) -> pl.Series:
    if texts.dtype != pl.String:
        return texts
    integers = texts.cast(pl.Int64, strict=False)
    return integers if integers.cast(pl.String).equals(texts) else texts


def _common_type(pieces: Sequence[pl.Series]) -> pl.DataType:
    if all(piece.dtype != pl.String for piece in pieces):
        return pieces[0].dtype
    changed = (not_numbers(piece.cast(pl.String)) for piece in pieces)
    return pl.String() if any(map(len, changed)) else pl.Float64()


def not_numbers(texts: pl.Series) -> pl.Series:
    """The texts that a float would not hold as they are, such as 007, 1,234 or a long id."""
    floats = texts.cast(pl.Float64, strict=False)
    kept = floats.is_not_null() & texts.str.contains(_NUMBER)
    if (texts.str.len_bytes().gt(15) | texts.str.contains("[eE]")).any():
        kept &= _significant_digits(floats.cast(pl.String)) == _significant_digits(texts)
        kept &= ~texts.str.contains(r"^-?[0-9]{17,}$")
    return texts.filter(~kept & texts.is_not_null())


def _significant_digits(numbers: pl.Series) -> pl.Series:
    return numbers.str.replace_all(r"[eE].*|[-.]", "").str.strip_chars("0")


def _checked(pattern: str | re.Pattern[str]) -> str:
    try:
        regex = regex_of(pattern)
    except SourceError as error:
        cause = str(error).rpartition(". ")[0]  # The last sentence is advice about grep.
        raise SourceError(
            f"{cause}. extract takes a pattern in Rust's syntax, {_EXAMPLE}."
        ) from None
    # As in grep, ^ and $ are the ends of any line.
    across_lines = isinstance(pattern, re.Pattern) and pattern.flags & re.DOTALL
    return f"(?ms){regex}" if across_lines else f"(?m){regex}"


def _group_names(regex: str, taken: Sequence[str]) -> list[str]:
    groups = pl.Series([""]).str.extract_groups(regex).struct.fields
    if not (names := [name for name in groups if not name.isdecimal()]):
        raise SourceError(f"The pattern needs a named group for each column, {_EXAMPLE}.")
    if clash := next((name for name in names if name in taken), None):
        raise SourceError(f"The result has its own column {clash!r}. Give that group another name.")
    return names
