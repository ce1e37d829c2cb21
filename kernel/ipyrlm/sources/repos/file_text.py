"""From a file's bytes to its lines, or to the reason why it has none."""

import codecs
import posixpath
from typing import NamedTuple

import msgspec

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.decoding import choose_encoding, clean_lines

MAX_BYTES = 4 * 2**20
MAX_NOTEBOOK_BYTES = 64 * 2**20
"""Most of a notebook is outputs, which are not read."""

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_IS_UTF_8 = "probably UTF-8"
_UTF_16_AND_32_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class FileText(NamedTuple):
    file: str
    blob: str
    """Equal for equal content: git's id for the bytes."""
    bytes: int
    text: str | None = None
    """Every line ends in a bare newline."""
    skipped: str | None = None
    encoding: str | None = None
    """The one that the user named, if that is the one to write this file in."""
    doubt: str | None = None
    """Why the text may not be what was written, in words that follow "it is"."""

    @property
    def lines(self) -> int | None:
        return None if self.text is None else self.text.count("\n")


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def name_of(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def size_limit(path: str) -> int:
    return MAX_NOTEBOOK_BYTES if path.endswith(".ipynb") else MAX_BYTES


def too_large(path: str, blob: str, size: int) -> FileText:
    return FileText(path, blob, size, skipped="too large")


def link(path: str, target: bytes) -> FileText:
    """Links are never followed: a target in the repository is listed under its own name."""
    leads = posixpath.normpath(posixpath.join(posixpath.dirname(path), name_of(target)))
    outside = leads.split("/")[0] in ("", "..")
    reason = "link that leads outside" if outside else f"link to {leads}"
    return FileText(path, name_of(target), 0, skipped=reason)


def decode(path: str, blob: str, data: bytes, encoding: str | None) -> FileText:
    if data.startswith(_LFS_POINTER):
        return FileText(path, blob, len(data), skipped="LFS pointer")
    if data.startswith((codecs.BOM_UTF8, *_UTF_16_AND_32_BOMS)) or path.endswith(".ipynb"):
        encoding = None  # Such a file says its own.
    text = _text(path, data, encoding)
    if text is None:
        return FileText(path, blob, len(data), skipped="binary")
    doubt = _doubt(data, text, encoding)
    if path.endswith(".ipynb"):
        text = _notebook_as_script(text)
    if len(text) > MAX_BYTES:
        return too_large(path, blob, len(data))
    if "\n" not in text:
        text = text.replace("\r", "\n")  # Lines may end in a carriage return alone.
    if text and not text.endswith("\n"):
        text = text.rstrip("\r") + "\n"
    return FileText(
        path, blob, len(data), text, None, None if doubt == _IS_UTF_8 else encoding, doubt
    )


def _text(path: str, data: bytes, encoding: str | None) -> str | None:
    if encoding:
        text = clean_lines(data, encoding).decode(errors="replace")
        return None if "\0" in text[:8000] else text
    # Git's own test for a binary file.
    if b"\0" in data[:8000] and not data.startswith(_UTF_16_AND_32_BOMS):
        return None
    try:
        encoding = "utf-8" if data.isascii() else choose_encoding(data, None, path)
    except SourceError:
        return None
    return clean_lines(data, encoding).decode(errors="replace")


def _doubt(data: bytes, text: str, encoding: str | None) -> str | None:
    if data.isascii() or data.startswith(_UTF_16_AND_32_BOMS):
        return None
    is_utf_8 = len(data.decode(errors="ignore").encode()) == len(data)
    if encoding in (None, "utf-8"):
        return None if is_utf_8 else "not UTF-8"
    if is_utf_8:
        return _IS_UTF_8
    return f"not all {encoding}" if "\ufffd" in text else None


def _notebook_as_script(text: str) -> str:
    """The cells' sources, with a marker above each. A damaged notebook stays as it is."""
    try:
        cells = msgspec.json.decode(text, type=_Notebook).cells
    except (msgspec.MsgspecError, RecursionError):
        return text
    lines = []
    for number, cell in enumerate(cells, 1):
        source = "".join(cell.source).removesuffix("\n").split("\n")
        if cell.cell_type == "code":
            lines += [f"# %% cell {number}", *source]
        else:
            lines.append(f"# %% cell {number} [{cell.cell_type}]")
            lines += [f"# {line}".rstrip() for line in source]
    return "".join(line.rstrip("\r") + "\n" for line in lines)
