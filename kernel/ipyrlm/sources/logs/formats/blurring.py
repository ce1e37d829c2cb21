"""Setting numbers and ids to zeros, on the bytes. Most lines are then repeats of a few."""

from io import BytesIO

import numpy as np
import stringzilla
from numpy.typing import NDArray

_CACHED_BYTES = 1 << 17  # Passes over so few bytes stay in the processor's cache.
_DIGITS, _HEX_LETTERS = b"0123456789", b"abcdefABCDEF"
_ID_BYTES = 8
# Summed over eight bytes, the low four bits count those that fit an id, and the rest its digits.
_SCORES = bytes(17 if byte in _DIGITS else byte in _HEX_LETTERS + b"-" for byte in range(256))
_IS_AN_ID = bytes(255 * (total % 16 == _ID_BYTES and total > 32) for total in range(256))
_ABOVE_ZERO = bytes((byte - ord("0")) * (byte in _HEX_LETTERS) for byte in range(256))

Bytes = NDArray[np.uint8]


def blurred(lines: bytes, *, ids: bool = True) -> bytes:
    """With 0 for each digit, but a single one after a letter as in ssh2, and each letter of an id.

    The first byte is left as it is.
    """
    # This gives out its bytes with no second copy, as a bytearray would not.
    copy = BytesIO(lines)
    _blur(np.frombuffer(copy.getbuffer(), np.uint8), ids)
    return copy.getvalue()


def has_many_ids(lines: bytes) -> bool:
    """Whether the first of these lines have enough of them to be worth the time of blurring."""
    before = np.frombuffer(lines, np.uint8)[:_CACHED_BYTES]
    _blur_ids(after := before.copy())
    return bool(np.count_nonzero(before != after) > len(before) / 500)


def _blur(text: Bytes, ids: bool) -> None:
    for start in range(0, len(text) if ids else 0, _CACHED_BYTES):
        _blur_ids(text[start : start + _CACHED_BYTES + _ID_BYTES])
    for start in range(0, len(text), _CACHED_BYTES):
        part = text[start : start + _CACHED_BYTES + 2]
        values = part - np.uint8(ord("0"))
        digits = values < 10
        lone = (part[:-2] >= ord("A")) > digits[2:]
        part[1:-1] -= values[1:-1] * (digits[1:-1] > lone).view(np.uint8)


def _blur_ids(part: Bytes) -> None:
    """An id is eight or more hexadecimal digits and dashes, two of which are decimal."""
    if len(part) < _ID_BYTES:
        return
    totals = _looked_up(part, _SCORES)
    for step in (1, 2, 4):
        totals = totals[:-step] + totals[step:]
    inside = np.zeros(len(part) + _ID_BYTES - 1, np.uint8)
    inside[_ID_BYTES - 1 :][: len(totals)] = _looked_up(totals, _IS_AN_ID)
    for step in (1, 2, 4):
        inside = inside[:-step] | inside[step:]
    part -= _looked_up(part, _ABOVE_ZERO) & inside


def _looked_up(values: Bytes, table: bytes) -> Bytes:
    return np.frombuffer(stringzilla.translate(values.data, table), np.uint8)
