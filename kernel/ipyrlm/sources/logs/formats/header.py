"""Inferring the header of a text log (all that comes before the message) from its lines.

The timestamp is found first. What lies before it and after it is then read one piece at a time.
Last, each field is named.
"""

import re
from collections import Counter
from collections.abc import Sequence

from ipyrlm.sources.logs.formats import time_patterns
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.header_names import name_fields
from ipyrlm.sources.logs.formats.header_reader import ANY_CASE, CAPITALS, MOST, HeaderReader
from ipyrlm.sources.logs.formats.known import SYSLOG_TAG
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.regexes import capturing, for_python
from ipyrlm.sources.logs.formats.time_finding import find_timestamps


def infer(lines: Sequence[str]) -> Layout | None:
    """The header that these lines share, or None if they have neither times nor levels."""
    pattern, found = find_timestamps(lines)
    if not found:
        return _without_time(lines)
    pattern = time_patterns.narrowed(pattern, found)
    found = [
        again for old in found if (again := time_patterns.match(pattern, old.string, old.start()))
    ]
    reader, prefix, found = _find_prefix(pattern, found)
    reader.rests = [timestamp.string[timestamp.end() :] for timestamp in found]
    reader.take(" *")
    pieces = [f"{prefix}(?P<time>{capturing(pattern)})", *reader.read_to_message()]
    starts = {timestamp.start() for timestamp in found}
    fixed = prefix in ("", r"\[ *") and len(starts) == 1
    return Layout(
        "syslog" if SYSLOG_TAG in pieces else "timestamped text",
        pieces=(*name_fields(pieces, reader.values), REST),
        time_at=starts.pop() if fixed else None,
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
    elapsed = r"(?P<elapsed>\d+) +\[(?P<thread>[^\]]*)\] +"
    for first in (level, " ?" + capitals, elapsed + capitals):
        heads = [head for line in lines if (head := for_python(first).match(line))]
        if len(heads) > len(lines) / 2:
            reader = HeaderReader([head.string[head.end() :] for head in heads], has_level=True)
            pieces = name_fields([first, *reader.read_to_message()], reader.values)
            return Layout("text with levels", pieces=(*pieces, REST))
    return None
