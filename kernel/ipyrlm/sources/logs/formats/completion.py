"""Completing a header's layout from its records: the fields' types, and the levels' scale."""

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import field_types, levels, shortcuts
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.header_names import may_be_components
from ipyrlm.sources.logs.formats.layout import STANDARD, UNKNOWN, Layout
from ipyrlm.sources.logs.formats.line_parser import first_lines, starts, texts_of
from ipyrlm.sources.logs.formats.recognition import HEADER_CHARS, PLAIN
from ipyrlm.sources.logs.formats.regexes import capturing, groups
from ipyrlm.sources.logs.formats.spans import records_in

_VALUES = 15_000  # Of all fields together, to judge their types by.


def completed(layout: Layout, lines: pl.Series) -> Layout:
    """A header or a pattern, with what the sample's records say about its fields and levels."""
    if layout.syntax not in ("header", "pattern") or layout == PLAIN:
        return layout
    if layout.pieces:
        keys: dict[str, tuple[str, ...]] = {
            group: (group,) for group in groups("".join(layout.pieces))
        }
        layout = replace(layout, keys=keys | layout.keys, start="^" + capturing(layout.pieces[0]))
        layout = _with_message_below(layout, lines)
    records = first_lines(records_in(layout, lines), layout.header_lines)
    names = [name for name in layout.keys if name not in STANDARD]
    texts = texts_of(layout, records.gather_every(len(records) * len(names) // _VALUES + 1), names)
    fields = {name: field_types.suggested(texts[name]) for name in names}
    # An optional part of a header that this log does not use.
    unused = [name for name in names if layout.pieces and not texts[name].count()]
    layout = replace(layout, fields=fields, unlisted=tuple(unused))
    if layout.pieces:
        # A sister file that happens to lack `main` calls this field the component.
        if "thread" in names and may_be_components(texts["thread"].drop_nulls().to_list()):
            layout = replace(layout, keys={"component": ("thread",)} | layout.keys)
        layout = shortcuts.with_time_mark(layout, records.str.head(HEADER_CHARS))
    if "level" not in layout.keys:
        return layout
    if layout.pieces:
        return shortcuts.for_levels(layout, records.str.head(HEADER_CHARS))
    words = texts_of(layout, records, ["level"])["level"].drop_nulls()
    if not (numbers := [word for word in words if word.isdecimal()]):
        return layout
    if scale := levels.scale(numbers):
        return replace(layout, levels=scale)
    keys, fields = layout.keys | {"level_2": ("level",)}, fields | {"level_2": UNKNOWN}
    return replace(layout, keys=keys, fields=fields, level_doubt=levels.doubt("level_2", numbers))


def _with_message_below(layout: Layout, lines: pl.Series) -> Layout:
    """If a header is alone on its line, as in Oracle's alert log, the message is the next."""
    if layout.header_lines != 1 or layout.wraps or layout.pieces[-1] != REST:
        return layout
    head = lines.head(300)
    is_header = starts(layout, head)
    messages = texts_of(layout, head.filter(is_header), ["message"])["message"]
    if is_header.sum() > len(head) / 2 or (messages == "").sum() < 0.9 * max(len(messages), 1):
        return layout
    return replace(layout, header_lines=2, pieces=(*layout.pieces[:-1], r"\n? *", REST))
