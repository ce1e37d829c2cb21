"""Inferring the header of a text log (all that comes before the message) from its lines.

The timestamp is found first. What lies before it and after it is then read one piece at a time.
Last, each field is named.
"""

import re
from collections import Counter
from collections.abc import Sequence

from ipyrlm.sources.logs.formats import time_finding, time_patterns
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.header_names import name_fields
from ipyrlm.sources.logs.formats.header_reader import ANY_CASE, CAPITALS, MOST, HeaderReader
from ipyrlm.sources.logs.formats.known import SYSLOG_TAG
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.regexes import capturing, for_python


def infer(lines: Sequence[str]) -> Layout | None:
    """The header that these lines share, or None if they have neither times nor levels."""
    pattern, found = time_finding.among_first_words(lines)
    if pattern not in time_patterns.DATED and (layout := _with_time_far_in(lines, found)):
        return layout
    if not found:
        return _without_time(lines)
    if pattern == time_patterns.TIME_OF_DAY:
        pattern, found = time_finding.with_unread_date(found) or (pattern, found)
    pattern, found = _narrowed(pattern, found)
    reader, prefix, found = _find_prefix(pattern, found)
    pieces = [f"{prefix}(?P<time>{capturing(pattern)})", *reader.read_after(found)]
    starts = {timestamp.start() for timestamp in found}
    fixed = prefix in ("", r"\[ *") and len(starts) == 1
    return Layout(
        "syslog" if SYSLOG_TAG in pieces else "timestamped text",
        pieces=(*name_fields(pieces, reader.values), REST),
        levels=reader.levels,
        time_at=starts.pop() if fixed else None,
    )


def _narrowed(pattern: str, found: list[re.Match[str]]) -> tuple[str, list[re.Match[str]]]:
    pattern = time_patterns.narrowed(pattern, found)
    again = (time_patterns.match(pattern, old.string, old.start()) for old in found)
    return pattern, [timestamp for timestamp in again if timestamp]


def _with_time_far_in(lines: Sequence[str], undated: list[re.Match[str]]) -> Layout | None:
    """For lines whose time comes after too much to call a header.

    `undated` are the times with no date among the first words. They may be the ends of these.
    """
    if undated and (undated[0].re.pattern != time_patterns.TIME_OF_DAY or undated[0].start() < 6):
        return None
    pattern, found = time_finding.anywhere(lines)
    starts = {timestamp.string: timestamp.start() for timestamp in found}
    if not found or sum(c.start() < starts.get(c.string, 0) for c in undated) > len(undated) / 2:
        return None
    pattern, found = _narrowed(pattern, found)
    reader = HeaderReader([timestamp.string[: timestamp.start()] for timestamp in found])
    first = rf"{reader.read_any_level()}(?:.*?[^0-9A-Za-z])??(?P<time>{capturing(pattern)})"
    level_first = reader.has_level
    after = reader.read_after(found)
    # Words before the time may well be the message, unless a header goes on after it.
    wordy = any(" " in timestamp.string[: timestamp.start()].strip() for timestamp in found)
    goes_on = reader.has_level and not level_first
    pieces = [first, *after, REST] if goes_on or not wordy else [first]
    return Layout(
        "timestamped text", pieces=tuple(name_fields(pieces, reader.values)), levels=reader.levels
    )


def _find_prefix(
    pattern: str, found: list[re.Match[str]]
) -> tuple[HeaderReader, str, list[re.Match[str]]]:
    """The pattern for what precedes the timestamp, and the timestamps in lines that match it."""
    prefixes = [timestamp.string[: timestamp.start()] for timestamp in found]
    usual, _ = Counter(len(prefix.split()) for prefix in prefixes).most_common(1)[0]
    # Some of these lines may be continuations that quote a time, so try the usual ones first.
    for texts in ([prefix for prefix in prefixes if len(prefix.split()) == usual], prefixes):
        reader = HeaderReader([text.removeprefix(" ") for text in texts])
        prefix = reader.read_prefix()
        if any(text.startswith(" ") for text in prefixes):
            prefix = " ?" + prefix  # A first column that is aligned to the right.
        fitting = [
            timestamp for timestamp in found if for_python(prefix + pattern).match(timestamp.string)
        ]
        if len(fitting) >= MOST * len(found):
            break
    return reader, prefix, fitting or found


def _without_time(lines: Sequence[str]) -> Layout | None:
    level = rf"(?:[\[<(] *|\b)(?P<level>{ANY_CASE})(?: *[\]>)]:?|:|\[\d+\]| +[|-]) *"
    capitals = rf"(?P<level>{CAPITALS}) +"
    thread = r"\[(?P<thread>[^\]]*)\] +"
    elapsed = r"(?P<elapsed>\d+) +" + thread
    uptime = r"\[(?P<uptime>\d+[.,]\d+)s\]"
    for first in (level, " ?" + capitals, elapsed + capitals, thread + capitals, uptime + level):
        heads = [head for line in lines if (head := for_python(first).match(line))]
        if len(heads) > len(lines) / 2:
            reader = HeaderReader([head.string[head.end() :] for head in heads], has_level=True)
            pieces = name_fields([first, *reader.read_to_message()], reader.values)
            return Layout("text with levels", pieces=(*pieces, REST))
    return None
