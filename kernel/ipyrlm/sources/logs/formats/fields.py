"""Extracting the text of fields from records, for each syntax."""

from collections.abc import Sequence

import polars as pl

from ipyrlm.sources.logs.formats import cells, json_values, trailers
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.regexes import QUOTED, capturing, for_polars, groups

REST = "(?P<message>.*)"

_VALUE = f"({QUOTED}|[^ ]*)"
_ESCAPES = {r"\"": '"', r"\\": "\\", r"\n": "\n", r"\t": "\t"}


def read(
    layout: Layout, records: pl.Series, keys: Sequence[str]
) -> tuple[list[pl.Series], pl.Series | None]:
    """Each key's text, or null; and, if reading shows it, which records are well formed."""
    match layout.syntax:
        case "header":
            found = _from_trailer(layout, records, [key for key in keys if key.endswith("=")])
            found |= {k: _from_header(layout.pieces, records, k) for k in keys if k not in found}
            return [found[key] for key in keys], None
        case "pattern":
            matches = records.str.extract_groups(layout.start).struct
            return [matches.field(key) for key in keys], None
        case "json":
            return json_values.read(records, keys)
        case "logfmt":
            return [_from_pairs(records, f"{key}=", _VALUE) for key in keys], None
        case "table":
            return cells.read(layout, records, keys)


def _from_header(pieces: tuple[str, ...], lines: pl.Series, group: str) -> pl.Series:
    last = next(index for index, piece in enumerate(pieces) if group in groups(piece))
    if not last:
        return lines.str.extract(for_polars("^" + capturing(pieces[0], [group])))
    # Capturing is slow over every byte that it matches, so the pieces before are first removed.
    rests = lines.str.replace(for_polars("^" + capturing("".join(pieces[:last]))), "")
    if pieces[last] == REST:
        return rests
    if (
        pieces[last].startswith('"(?P<message>')
        and pieces[last].endswith(')" ')
        and group == "message"
    ):
        # A request line is all of its piece but the quotation marks.
        whole = rests.str.extract(for_polars("^" + capturing(pieces[last])), 0)
        found = whole.str.strip_prefix('"').str.strip_suffix('" ')
    else:
        found = rests.str.extract(for_polars("^" + capturing(pieces[last], [group])))
    return found.set(rests.str.len_bytes() == lines.str.len_bytes(), None)


def _from_trailer(layout: Layout, lines: pl.Series, keys: list[str]) -> dict[str, pl.Series]:
    if not layout.trailer or not keys or not lines.str.contains_any(keys).any():
        return dict.fromkeys(keys, lines.clear(len(lines)))
    pairs = trailers.spaced(_from_header(layout.pieces, lines, layout.trailer))
    return {key: _from_pairs(pairs, key, trailers.VALUE) for key in keys}


def _from_pairs(lines: pl.Series, key: str, value: str) -> pl.Series:
    pairs_before = rf'(?:(?:[^ "]|{QUOTED})* )*?'
    values = lines.str.extract(rf"^{pairs_before}{pl.escape_regex(key)}{value}")
    inside = values.str.strip_prefix('"').str.strip_suffix('"').str.replace_many(_ESCAPES)
    return inside.zip_with(values.str.starts_with('"'), values.str.strip_chars("'"))
