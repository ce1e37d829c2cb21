"""From a file's bytes to clean lines of text, for logs, repositories and documents alike."""

import codecs
import re

from ipyrlm.core.errors import SourceError

TERMINAL_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\([AB0]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"
"""Colours, and the other sequences that control a terminal."""

_ESCAPES = re.compile(TERMINAL_ESCAPES.encode())
_CONTROLS = bytes([*range(0x01, 0x07), *range(0x0E, 0x1B), *range(0x1C, 0x20), 0x7F])


def choose_encoding(head: bytes, asked: str | None, name: str) -> str:
    """The codec for a file that starts with `head`. Raises if the file is not text."""
    guess = None
    # A file with a few invalid bytes is still UTF-8: most of its non-ASCII must be invalid.
    text = "" if head.isascii() else head.decode(errors="replace")
    invalid = 2 * text.count("\ufffd") > len(text) - len(text.encode("ascii", "ignore"))
    if not asked and (invalid or (0 in head and 8 * head.count(0) > len(head))):
        from charset_normalizer import from_bytes

        candidates = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
        guess = from_bytes(head, cp_isolation=candidates, threshold=1.0).best()
    try:
        encoding = codecs.lookup(asked or (guess.encoding if guess else "utf-8")).name
        text = head[:8192].decode(encoding, "replace").replace("\0", "")
    except (LookupError, UnicodeError) as error:
        raise SourceError(
            f"Cannot read {name} with encoding={asked!r}: {error}. Try 'utf-16' or 'cp1252'."
        ) from None
    # These may begin with much that is text.
    is_known = head[257:263] in (b"ustar\0", b"ustar ") or head.startswith((b"%PDF-", b"PK\3\4"))
    utf8 = text.encode(errors="replace")
    controls = len(utf8) - len(utf8.translate(None, _CONTROLS))
    if not asked and (is_known or controls > 3 + len(text) // 25):
        raise SourceError(
            f"{name} is a binary file, not text. Unpack or export it first, or pass encoding= to "
            "read it as text anyway."
        )
    return "utf-8" if encoding == "utf-8-sig" else encoding


def clean_lines(data: bytes, encoding: str, *, strip_controls: bool = False) -> bytes:
    """The same text in UTF-8, without a byte order mark or carriage returns before a newline.

    `strip_controls` also removes NULs, terminal escapes, and byte order marks past the start.
    Invalid UTF-8 is left in, so decode the result with `errors="replace"`.
    """
    if encoding != "utf-8":
        data = data.decode(encoding, "replace").encode(errors="replace")
    data = data.removeprefix(codecs.BOM_UTF8)
    # A search for one byte is many times faster than a replacement that finds nothing.
    if strip_controls:
        if b"\0" in data:
            data = data.replace(b"\0", b"")
        if b"\xef" in data:
            data = data.replace(codecs.BOM_UTF8, b"")
        if b"\x1b" in data:
            data = _ESCAPES.sub(b"", data)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
        if b"\r" in data:
            *ended, last = data.split(b"\n")
            data = b"\n".join([*(line.rstrip(b"\r") for line in ended), last])
    return data
