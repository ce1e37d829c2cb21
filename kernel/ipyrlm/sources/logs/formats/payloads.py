"""Finding the formats of the log lines that stand inside another log's messages."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice

import polars as pl
from msgspec.structs import replace

from ipyrlm.sources.logs.formats import recognition, structured, wrappers
from ipyrlm.sources.logs.formats.completion import completed
from ipyrlm.sources.logs.formats.layer_lines import messages_and_streams
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import parse, starts
from ipyrlm.sources.logs.formats.other_formats import second_format
from ipyrlm.sources.logs.formats.recognition import PLAIN, thinned
from ipyrlm.sources.logs.formats.regexes import HEADER_LIKE

MAX_PAYLOADS = 24
MAX_PROGRAMS = 60
# Each line of such a stream is a record, unless it is indented. A few may begin with a level.
_PLAIN_STREAM = Layout(
    "plain text",
    start=r"^\S",
    keys={"level": ("level",)},
    pieces=(r"(?:\[?(?P<level>DEBUG|INFO|WARNING|WARN|ERROR|FATAL|CRITICAL)\b)?",),
)


def payload_in(layout: Layout, messages: pl.Series) -> Layout | None:
    few = thinned(messages.to_list())
    inner = structured.json_lines(few) or structured.logfmt(few)
    # CloudWatch keeps a program's whole line as the message.
    if inner is None and "ingestionTime" in layout.fields:
        inner = completed(recognition.of_a_program(few), messages)
    return None if inner == PLAIN else inner


def with_streams(layout: Layout, lines: pl.Series) -> Layout:
    """With a payload for each stream that has none yet, or only a plain one."""
    streamed = layout if layout.wraps else replace(layout, stream=("component",))
    messages, streams = messages_and_streams(streamed, lines)
    payloads, payload_of = list(layout.payloads), dict(layout.payload_of)
    programs = defaultdict(list)
    for stream, _ in Counter(streams).most_common():
        if stream not in payload_of or payloads[payload_of[stream]] == _PLAIN_STREAM:
            programs[wrappers.program_of(layout, stream)].append(stream)
    # The rest are read as the busiest is, until a scan shows them to differ.
    for names in islice(programs.values(), MAX_PROGRAMS):
        own = messages.filter(streams.is_in(names))
        choose = _wrapped_payload if layout.wraps else _payload_of_syslog
        if (payload := choose(own, payloads)) is not None:
            payloads += [] if payload in payloads else [payload]
            payload_of |= dict.fromkeys(names, payloads.index(payload))
    # Any stream not seen yet is likeliest to be like the busiest, or under syslog to be JSON.
    usual = (n for n, payload in enumerate(payloads) if layout.wraps or payload.syntax == "json")
    if (position := next(usual, None)) is not None:
        payload_of.setdefault("", position)
    if not payloads:
        return layout
    return replace(streamed, payloads=tuple(payloads), payload_of=payload_of)


def _wrapped_payload(messages: pl.Series, known: Sequence[Layout]) -> Layout:
    few = thinned(messages.to_list())
    if len(few) < 10 or len(known) >= MAX_PAYLOADS:
        # A few lines show less of a format than another stream in the same one does.
        for payload in known:
            if payload != _PLAIN_STREAM and _reads(payload, pl.Series(few, dtype=pl.String)):
                return payload
    found = recognition.of_a_program(few) if len(known) < MAX_PAYLOADS else PLAIN
    if found.is_structured:
        return structured.with_keys(found, few)
    return _PLAIN_STREAM if found == PLAIN else completed(found, messages)


def _reads(layout: Layout, lines: pl.Series) -> bool:
    """Whether some of the lines start this format, and it finds a level in each that does."""
    headers = lines.filter(starts(layout, lines))
    return len(headers) > 0 and not parse(layout, headers, ["level"])["level"].has_nulls()


def _payload_of_syslog(messages: pl.Series, known: Sequence[Layout]) -> Layout | None:
    """Only for a program whose messages plainly have a header, or keys, of their own."""
    if len(known) >= MAX_PAYLOADS or not messages.str.contains(rf"^\{{|^\w+=|{HEADER_LIKE}").any():
        return None
    few = thinned(messages.to_list())
    if keyed := structured.json_lines(few) or structured.logfmt(few):
        return structured.with_keys(replace(keyed, loose=True), few)
    if messages.str.contains(HEADER_LIKE).sum() < len(few) / 4:
        return None
    found = second_format(messages.filter(messages.str.contains(HEADER_LIKE)))
    return found if found and "level" in found.keys else None
