"""What a layout does not explain in a scan: a count to report, and examples to learn from."""

from collections.abc import Callable
from itertools import islice

import numpy as np
import polars as pl
from msgspec import Struct

from ipyrlm.sources.logs.formats.layout import WHOLE_RECORD, Layout
from ipyrlm.sources.logs.formats.line_parser import Positions, first_lines, format_of, unwrapped
from ipyrlm.sources.logs.formats.regexes import HEADER_LIKE
from ipyrlm.sources.logs.formats.trailers import POSSIBLE_KEY

MAX_EXAMPLES = 5000
EXAMPLES_AT_ONCE = 40

_LONGEST_EXAMPLE = 2_000_000
_NAMES_A_LEVEL = r'(?i:level|severity|lvl)\\?"?\s?[:=]'
_KEYS = {"json": r'"[^"\\]{1,80}\\?"\s?:', "logfmt": r'(?:^|[ "])[0-9A-Za-z_.@-]{1,80}='}


class Oddities(Struct, frozen=True):
    unparsed: int = 0
    """How many lines that begin a record, or seem to, could not be parsed."""
    first_unparsed: int | None = None
    """A place."""
    examples: dict[int, str] = {}
    """Records, by a hash that those of one kind share."""
    has_interrupted: bool = False
    """Whether another stream wrote between two lines of some record."""

    def __add__(self, later: "Oddities") -> "Oddities":
        new = ((kind, text) for kind, text in later.examples.items() if kind not in self.examples)
        return Oddities(
            self.unparsed + later.unparsed,
            later.first_unparsed if self.first_unparsed is None else self.first_unparsed,
            self.examples | dict(islice(new, MAX_EXAMPLES - len(self.examples))),
            self.has_interrupted or later.has_interrupted,
        )

    def lines(self) -> pl.Series:
        texts = pl.Series(list(self.examples.values()), dtype=pl.String)
        return texts.str.split("\n").explode()


def spread(positions: Positions, most: int = EXAMPLES_AT_ONCE) -> Positions:
    return positions[:: len(positions) // most + 1]


def kinds_of(records: pl.Series) -> pl.Series:
    return records.str.head(200).str.replace_all("[0-9]+", "")


def examples(records: pl.Series, kinds: pl.Series | None = None) -> Oddities:
    if records.is_empty():
        return Oddities()
    pairs = zip((kinds_of(records) if kinds is None else kinds).hash(), records, strict=True)
    return Oddities(examples={kind: text for kind, text in pairs if len(text) < _LONGEST_EXAMPLE})


def hidden_headers(
    layout: Layout, later: Positions, lines_at: Callable[[Positions], pl.Series]
) -> Positions:
    """Those of the lines after a record's first that look like the header of another format."""
    if not len(later) or layout.header_lines == WHOLE_RECORD:
        return later[:0]
    lines = lines_at(later)
    is_hidden = (unwrapped(layout, lines)[0] if layout.has_streams else lines).str.contains(
        HEADER_LIKE
    )
    if layout.other:
        is_hidden &= pl.Series(format_of(layout, lines) < 0)
    hidden: Positions = later[is_hidden.to_numpy()]
    if layout.unfinished and len(hidden):
        hidden = hidden[~lines_at(hidden - 1).str.contains(layout.unfinished).to_numpy()]
    return hidden


def lacking(
    layout: Layout, frame: pl.DataFrame, records_at: Callable[[Positions], pl.Series]
) -> Oddities:
    """Examples of the records with no time, no level or no component."""
    found, layers = Oddities(), list(layout.layers())
    is_structured = any(layer.is_structured for layer in layers)
    for column in ("time", "level", *(["component"] if is_structured else [])):
        if column not in frame or not frame[column].has_nulls():
            continue
        is_null = frame[column].is_null()
        rows = np.arange(len(frame)) if is_null.all() else np.flatnonzero(is_null.to_numpy())
        is_expected = any(column in layer.keys for layer in layers)
        found += examples(records_at(spread(rows, EXAMPLES_AT_ONCE if is_expected else 3)))
        if column == "level" and (is_structured or layout.wraps):
            records = records_at(rows)
            found += examples(_few(records.filter(records.str.contains(_NAMES_A_LEVEL))))
            if layout.wraps:
                streams = unwrapped(layout, first_lines(records))[1].alias("stream").to_frame()
                is_early = pl.int_range(pl.len()).over("stream") < 10
                found += examples(records.filter(streams.select(is_early).to_series()))
    return found


def without_message(records: pl.Series) -> Oddities:
    return examples(_few(records.filter(records.str.contains('(?i:message|msg)\\\\?"'))))


def with_each_set_of_keys(layout: Layout, records: pl.Series) -> Oddities:
    """One record for each sequence of keys; if there are many, only those that bring a new pair."""
    patterns = {_KEYS[layer.syntax] for layer in layout.layers() if layer.is_structured}
    patterns |= {POSSIBLE_KEY for layer in layout.layers() if layer.trailer}
    if not patterns:
        return Oddities()
    keys = records.str.extract_all("|".join(sorted(patterns))).alias("keys")
    frame = pl.DataFrame({"record": records, "keys": keys, "kind": keys.list.join("")})
    frame = frame.filter(pl.col("kind").is_first_distinct())
    if len(frame) > 5 * EXAMPLES_AT_ONCE:
        pairs = frame.explode("keys").with_columns(
            kind=pl.col("keys") + pl.col("keys").shift(fill_value="")
        )
        frame = pairs.filter(pl.col("kind").is_first_distinct())
    return examples(frame["record"], frame["kind"])


def _few(records: pl.Series) -> pl.Series:
    return records.gather_every(len(records) // EXAMPLES_AT_ONCE + 1)
