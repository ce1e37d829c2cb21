"""Wording that all sources share: sizes, shortened lines, and text too long for a model."""

from collections.abc import Iterable

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import counted


def size(count: float) -> str:
    """A number of bytes, such as "1.5 MB"."""
    if count < 1000:
        return counted(int(count), "byte")
    for unit in ("kB", "MB", "GB"):
        count /= 1000
        if count < 1000:
            return f"{count:.1f} {unit}"
    return f"{count / 1000:,.1f} TB"


def shortened(line: str, limit: int = 200) -> str:
    return line if len(line) <= limit else f"{line[:limit]}… ({len(line):,} characters)"


def too_long(what: str, max_chars: int, advice: str) -> SourceError:
    return SourceError(
        f"{what} is longer than the {max_chars:,} characters that fit in one call. {advice}"
    )


def joined_within(lines: Iterable[str], max_chars: int, what: str, advice: str) -> str:
    """The lines as one text. It raises `too_long` without reading past the line that overflows."""
    kept, length = [], -1  # The last line has no newline.
    for line in lines:
        kept.append(line)
        length += len(line) + 1
        if length > max_chars:
            raise too_long(what, max_chars, advice)
    return "\n".join(kept)
