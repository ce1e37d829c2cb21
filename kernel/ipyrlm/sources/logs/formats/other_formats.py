"""Finding the further formats in a file that mixes several."""

from datetime import timedelta

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import recognition, structured
from ipyrlm.sources.logs.formats.completion import completed
from ipyrlm.sources.logs.formats.dating import with_times
from ipyrlm.sources.logs.formats.layout import Hints, Layout, chained
from ipyrlm.sources.logs.formats.line_parser import format_of, parse, starts
from ipyrlm.sources.logs.formats.recognition import thinned
from ipyrlm.sources.logs.formats.regexes import HEADER_LIKE

MAX_FORMATS = 4


def with_other_formats(layout: Layout, lines: pl.Series) -> Layout:
    """With a format for the lines that seem to begin records, but start none of its formats."""
    formats = layout.alternatives()
    rest = lines.filter(format_of(layout, lines) < 0)
    rest = rest.filter(rest.str.contains(HEADER_LIKE))
    for _ in range(MAX_FORMATS - len(formats)):
        if not len(rest) or (found := second_format(rest)) is None:
            break
        formats += [] if _is_quoted(found, layout, lines) else [found]
        rest = rest.filter(~starts(found, rest))
    return chained(formats)


def second_format(lines: pl.Series) -> Layout | None:
    """It must show more than a first format does, since a message may quote times or JSON."""
    few = thinned(lines.to_list())
    for keyed in (structured.JSON_LINES, structured.LOGFMT):
        own = lines.filter(starts(keyed, lines)).head(300).to_list()
        found = structured.with_keys(keyed, own)
        if len({"time", "level", "message"} & found.keys.keys()) >= 2 and "level" in found.keys:
            return found
    layout = recognition.well_known(few)
    if layout is None:
        layout = recognition.inferred(few)
        if layout is None or not (layout.name == "syslog" or "<level>" in "".join(layout.pieces)):
            return None
    layout = completed(layout, lines)
    return layout if starts(layout, lines).any() else None


def _is_quoted(second: Layout, first: Layout, lines: pl.Series) -> bool:
    """Lines that are days older than the record above them are part of that record."""
    both = with_times(replace(first, other=second, payloads=()), lines, Hints())
    if any(form.calendar for form in both.all_time_formats()):
        return False
    formats, times = format_of(both, lines), parse(both, lines, ["time"])["time"]
    above = times.set(pl.Series(formats != 0), None).fill_null(strategy="forward")
    ages = (above - times).filter(formats == 1).drop_nulls()
    return len(ages) > 0 and bool((ages > timedelta(days=1)).all())
