"""Reading a little of a file, to tell its format and to draw its card."""

import re
from itertools import filterfalse, islice
from pathlib import Path

from msgspec import Struct

from ipyrlm.sources.logs.formats.recognition import TRACE_LINE
from ipyrlm.sources.logs.io.blocks import decode_lines
from ipyrlm.sources.logs.io.file import HEAD_BYTES, OPENING_BYTES, SMALL_BYTES, LogFile

RUNS = 24
RUN_BYTES = 32 * 2**10
OPENING_LINES = 12
FEW_HEADERS = 100
FURTHER_BYTES = 16 * 2**20


class Sample(Struct, frozen=True):
    runs: list[list[str]]
    """Runs of lines in file order, the first from the head."""
    size: int
    """In bytes."""
    whole: bool
    """Whether it is the whole file."""


def sample(file: LogFile) -> Sample:
    """Lines from all over the file, or from its head if it must be read from the start."""
    if file.copied or file.origin.size <= SMALL_BYTES or _begins_with_a_hole(file):
        lines, size, whole = file.first_lines(SMALL_BYTES)
        found = Sample([lines], size, whole)
    else:
        found = _spread(file)
    if found.whole or any(found.runs):
        return found
    # Every line is too long for the sample, so use the start of the first.
    start = next(chunk for chunk, _ in file.content(RUN_BYTES) if chunk.strip(b"\0"))
    return Sample([decode_lines(start[:RUN_BYTES], file.stored_encoding)], 0, whole=False)


def lines_to_judge_by(file: LogFile) -> list[str]:
    """The sample, and more headers from further on if it is nearly all stack traces."""
    found, is_trace = sample(file), re.compile(TRACE_LINE).match
    lines = [line for run in found.runs for line in run]
    headers = list(islice(filterfalse(is_trace, lines), FEW_HEADERS))
    if found.whole or len(lines) < FEW_HEADERS or len(headers) == FEW_HEADERS:
        return lines
    further = file.first_lines(FURTHER_BYTES)[0][len(found.runs[0]) :]
    more = [line for line in further if not is_trace(line)]
    return [*found.runs[0], *more, *lines[len(found.runs[0]) :]]


def opening_lines(file: LogFile) -> list[str]:
    """The first few lines, for which most files need not be opened again."""
    data = b"" if file.is_converted else file.opening
    if len(data) == OPENING_BYTES:
        data = data[: data.rfind(b"\n") + 1]
    *lines, rest = data.split(b"\n", OPENING_LINES)
    if len(lines) < 3 and (file.is_converted or len(file.opening) == OPENING_BYTES):
        return file.first_lines(HEAD_BYTES)[0][:OPENING_LINES]
    return decode_lines(
        data[: -len(rest)] if rest and len(lines) == OPENING_LINES else data, file.encoding
    )


def closing_lines(file: LogFile) -> list[str]:
    """The last few lines, or none if the whole file would have to be unpacked to reach them."""
    if file.copied or file.origin.size < OPENING_BYTES:
        lines, _, whole = file.first_lines(HEAD_BYTES)
        return lines[-OPENING_LINES:] if whole else []
    with Path(file.path()).open("rb") as stream:
        stream.seek(file.origin.size - OPENING_BYTES)
        data = stream.read(OPENING_BYTES).partition(b"\n")[2]
    return decode_lines(data, file.encoding)[-OPENING_LINES:]


def _begins_with_a_hole(file: LogFile) -> bool:
    """Then runs spread over its size could all be NULs, or read its few lines twice."""
    return not file.origin.head(file.name, RUN_BYTES).strip(b"\0")


def _spread(file: LogFile) -> Sample:
    head, sampled, _ = file.first_lines(2 * RUN_BYTES)
    runs, size = [head], file.origin.size
    with Path(file.path()).open("rb") as stream:
        for run in range(1, RUNS + 1):
            stream.seek(size * run // RUNS - RUN_BYTES)
            data = stream.read(RUN_BYTES).partition(b"\n")[2]
            data = data if run == RUNS else data[: data.rfind(b"\n") + 1]
            runs.append(decode_lines(data, file.encoding))
            sampled += len(data)
    return Sample(runs, sampled, whole=False)
