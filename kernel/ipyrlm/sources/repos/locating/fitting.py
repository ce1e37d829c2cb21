"""Whether a format can have written a text, and how much that says."""

import re
from typing import NamedTuple

from ipyrlm.sources.repos.locating.formats import HOLE, Format

TELLING = 14
"""So many characters of a format's own, not counting spaces, seldom fit by chance."""
_BEFORE = (": ", "] ", "]", ") ", "> ", "| ", " - ", "* ", '"', "'", "=", "; ")
_AFTER = re.compile(r"""[:;,."']( |$)| ?[-|(\[{]| [\w.]{1,40}=""")
_LEVEL = re.compile(r"^ ?(?:debug\d?|info|warning|error|fatal): ")
_TAG = re.compile(r"\[[^\[\]]{0,200}\]")
_NAMED_VALUE = re.compile(r"""="[^"]{0,500}"|\{[^{}]{0,500}\}""")
_WORD = re.compile(r"[^\W\d_]{2,}")
_LETTERS = re.compile(r"[^\W\d_]{3}")


class Fit(NamedTuple):
    format: Format
    start: int
    end: int
    holes: list[tuple[int, int]]
    weight: int
    """How many of the text's characters the format spells out."""
    filled: int
    """How many ordinary words went into its holes."""
    stray: int
    """How many ordinary words come before and after it."""
    is_whole: bool
    """Whether nothing but tags and fields comes before and after it."""

    @property
    def is_strong(self) -> bool:
        """Whether the fit is unlikely to be chance."""
        text = self.format.text.replace(HOLE, " ")
        tag = _TAG.match(self.format.text)
        if tag and _LETTERS.search(tag[0]) and self.is_whole and len(self.holes) > 3:
            return True  # A tag and then columns, as in an access log.
        # A string that no call writes must read as prose, or it may be how a value prints itself.
        is_loose = self.format.call.role == "text"
        words = plain_words(text.lower()) if is_loose else len(_WORD.findall(text))
        # Chinese and Japanese have no spaces, and take three bytes for each character.
        words = words if text.isascii() else max(words, self.weight // 6)
        if is_loose and self.is_whole and not self.filled and not self.format.text.startswith(HOLE):
            return self.weight > TELLING * 2 / 3 and words >= 2
        if is_loose or self.stray:
            return self.weight >= TELLING and words >= 2 + bool(self.stray)
        if self.weight >= TELLING and (words >= 2 or self.weight >= 2 * TELLING):
            return True
        if self.format.text.endswith(f": {HOLE}") and words >= 2 and self.weight > TELLING / 2:
            return True  # What follows a colon is often another error, of any length.
        if words < 2 and self.format.text[0] == self.format.text[-1] == HOLE and text[1] != " ":
            return False  # It may be any part of any word.
        if self.filled or not self.is_whole:
            return self.weight >= TELLING / 2 and max(self.filled, 1) <= words
        return bool(_LETTERS.search(text))

    def surrounds(self, other: "Fit") -> bool:
        """Whether the other's own words are all in one of its holes, or after its end."""
        first = other.holes[0][1] if other.format.text.startswith(HOLE) else other.start
        last = other.holes[-1][0] if other.format.text.endswith(HOLE) else other.end
        return self.end <= first or any(a - 1 <= first and last <= b + 1 for a, b in self.holes)


def fit(format: Format, text: str, message: range | None = None) -> Fit | None:
    """`text` has single spaces. If it is a whole line, `message` is the part after its header."""
    pieces = format.text.split(HOLE)
    if not all(piece.strip() in text for piece in pieces):
        return None
    message = message or range(len(text))
    # An empty value leaves one space of two, and none at either end.
    padded = f" {text} "
    spans: list[tuple[int, int]] = []
    at = 0
    for number, piece in enumerate(pieces):
        is_first, is_last = number == 0, number == len(pieces) - 1
        if not piece:
            found = message.start + 1 if is_first else max(message.stop + 1, at)
        else:
            since = max(at - (piece[0] == " " == padded[at - 1]), 0)
            found = _find(piece, padded, since, is_first, is_last, message)
            if found < 0:
                return None
        at = found + len(piece)
        spans.append((max(found - 1, 0), at - 1))
    start, end = spans[0][0], spans[-1][1]
    own = "".join(text[max(a, message.start) : min(b, message.stop)] for a, b in spans)
    if not own.strip():
        return None
    weight = len(format.text.replace(HOLE, "").replace(" ", "").encode())
    if len(pieces) == 2 and not _TAG.sub("", format.text).strip(f"{HOLE} :"):
        weight //= 4  # Only a tag and a value, as a wrapper adds to any message.
    holes = [(spans[n][1], spans[n + 1][0]) for n in range(len(spans) - 1)]
    filled = sum(plain_words(text[max(a, message.start) : b]) for a, b in holes)
    rest = f"{_LEVEL.sub('', text[message.start : start])} {text[end : message.stop]}"
    is_whole = all("=" in token or token == token.upper() for token in _tokens(rest))
    return Fit(format, start, end, holes, weight, filled, plain_words(rest), is_whole)


def _find(
    piece: str, padded: str, since: int, is_first: bool, is_last: bool, message: range
) -> int:
    """A format starts and ends where the message does, or else at punctuation."""
    at_end = message.stop + 1 - len(piece)
    found = at_end if is_last and at_end >= since and padded.startswith(piece, at_end) else -1
    if found >= 0 and (not is_first or _may_start(padded, found, message)):
        return found
    found = padded.find(piece, since)
    while found >= 0:
        stop = found + len(piece)
        may_end = not is_last or stop == len(padded) - 1 or bool(_AFTER.match(padded, stop))
        may_end = may_end or (piece[-1] in ":." and padded[stop] == " ") or piece[-1] == ":"
        if may_end and (not is_first or _may_start(padded, found, message)):
            break
        found = padded.find(piece, found + 1)
    return found


def _may_start(padded: str, at: int, message: range) -> bool:
    if at in (1, message.start + 1) or padded.endswith(_BEFORE, 0, at):
        return True
    return padded[at - 1] == " " and not plain_words(padded[message.start + 1 : at])


def plain_words(text: str) -> int:
    """How many words read as prose, and not as values, levels, tags or fields."""
    return sum(token.isalpha() and not token.isupper() for token in _tokens(text))


def _tokens(text: str) -> list[str]:
    return [token.strip("(.,:;!?") for token in _NAMED_VALUE.sub("=", _TAG.sub("", text)).split()]
