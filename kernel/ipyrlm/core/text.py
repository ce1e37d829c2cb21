"""Shorten, escape and redact text on its way to a model, a notebook or a journal."""

import re
from collections.abc import Iterable, Mapping

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(r"<(?=\s{0,9}/?\s{0,9}data\b|\|\w+\|>)", re.IGNORECASE)
_SHORTEST_KEY = 8


def fair_share(sizes: Iterable[int], room: int) -> int:
    """The most that any one may take of the room, when the small leave their rest to the large."""
    waiting = sorted(sizes, reverse=True)
    while len(waiting) > 1 and waiting[-1] <= room // len(waiting):
        room -= waiting.pop()
    return room // max(len(waiting), 1)


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the start, the end, and a count of those left out between."""
    if len(text) <= limit:
        return text
    kept = max(limit - 50, 2)
    head, tail = kept - kept // 3, max(kept // 3, 1)
    return f"{text[:head]}\n… {len(text) - head - tail:,} characters left out …\n{text[-tail:]}"


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 file" or "2,000 files"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def uncoloured(text: str) -> str:
    return _ESCAPES.sub("", text)


def printable(text: str) -> str:
    """Remove the control characters with which a log or a model could drive the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", uncoloured(text).replace("\r\n", "\n"))


def inert(text: str, *, in_json: bool = False) -> str:
    """Escape whatever looks like our <data> tag, or like a special token of a chat template."""
    return _MARKUP.sub(r"<\\\\" if in_json else r"<\\", text)


def quoted(text: str, origin: str) -> str:
    """Mark text as data for a prompt, inside a tag that the text cannot close."""
    return f'<data from="{origin}">\n{inert(text)}\n</data>'


def keys_in(environment: Mapping[str, str]) -> set[str]:
    """The API keys among these environment variables."""
    return {value.strip() for name, value in environment.items() if name.endswith("_API_KEY")}


def redact(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        # Local servers take placeholders such as "none", which must not be cut out of the data.
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key removed]")
    return text
