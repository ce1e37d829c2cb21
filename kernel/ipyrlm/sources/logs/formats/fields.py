"""Extracting the text of one field from each line, for each syntax."""

import re

import polars as pl

from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.regexes import capturing, for_polars, groups

QUOTED = r'"(?:[^"\\]|\\.)*"'
REST = "(?P<message>.*)"

_ESCAPES = {r"\"": '"', r"\\": "\\", r"\n": "\n", r"\t": "\t"}


def read(layout: Layout, lines: pl.Series, key: str) -> pl.Series:
    """The field's text, or null in the lines that lack it."""
    match layout.syntax:
        case "header":
            return _from_header(layout.pieces, lines, key)
        case "pattern":
            return lines.str.extract_groups(layout.start).struct.field(key)
        case "json":
            return _from_json(lines, key)
        case "logfmt":
            return _from_logfmt(lines, key)
        case "table":
            return _from_table(layout.delimiter, lines, key)


def _from_header(pieces: tuple[str, ...], lines: pl.Series, group: str) -> pl.Series:
    last = next(index for index, piece in enumerate(pieces) if group in groups(piece))
    if pieces[last] == REST:
        # Removing the header is faster than capturing the message, which is most of the line.
        return lines.str.replace(for_polars("^" + capturing("".join(pieces[:last]))), "")
    return lines.str.extract(for_polars("^" + capturing("".join(pieces[: last + 1]), [group])))


def _from_json(lines: pl.Series, path: str) -> pl.Series:
    values = lines.str.json_path_match(path)
    if not values.has_nulls():
        return values
    # Python writes NaN and Infinity, which JSON lacks. Such lines are read with null there.
    rows = (values.is_null() & lines.str.contains("NaN|Infinity")).arg_true()
    marked = lines.gather(rows).str.replace_all(f"({QUOTED})|NaN|-?Infinity", "$1\0")
    mended = marked.str.replace_all('"\0', '"').str.replace_all("\0", "null")
    return values.scatter(rows, mended.str.json_path_match(path))


def _from_logfmt(lines: pl.Series, key: str) -> pl.Series:
    pairs_before = rf'(?:(?:[^ "]|{QUOTED})* )*?'
    values = lines.str.extract(rf"^{pairs_before}{pl.escape_regex(key)}=({QUOTED}|[^ ]*)")
    inside = values.str.strip_prefix('"').str.strip_suffix('"').str.replace_many(_ESCAPES)
    return inside.zip_with(values.str.starts_with('"'), values.str.strip_chars("'"))


def table_field(delimiter: str) -> str:
    # A quote that is still open at the end of the line belongs to a field that spans lines.
    return rf'(?:"(?:[^"]|"")*(?:"|$))?[^{delimiter}]*'


def _from_table(delimiter: str, lines: pl.Series, key: str) -> pl.Series:
    """`key` is a position, or two that are read as one, such as 0+1 for a date and a time."""
    first, *others = map(int, key.split("+"))
    field, separator = (
        table_field(delimiter),
        re.escape(delimiter) if delimiter == "|" else delimiter,
    )
    values = lines.str.extract(f"^(?:{field}{separator}){{{first}}}({field})")
    inside = values.str.replace(r'^"((?:[^"]|"")*)"?', "$1").str.replace_all('""', '"')
    values = inside.zip_with(values.str.starts_with('"'), values.str.strip_chars(" "))
    for other in others:
        values = values + " " + _from_table(delimiter, lines, str(other))
    return values.set(values == "", None)
