"""Find the one place that an edit means, though its whitespace, line ends or escapes are off."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from ipyrlm.core.errors import UsageError
from ipyrlm.core.text import one_line

_ESCAPED = re.compile(r"""\\([nrt"'\\])""")
_TAB = " " * 4


class _Place(NamedTuple):
    start: int
    end: int
    new: str


def replaced(text: str, old: str, new: str) -> str:
    """The strictest way of matching that finds anything decides, and must find one place."""
    if not old.strip():
        raise UsageError("`old` is blank. Give the text to replace, or a line next to the place.")
    given = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    for wanted, instead in (given, tuple(map(_unescaped, given))):
        for find in (_exactly, _by_lines, _by_words):
            places = list(find(text, wanted, instead))
            if len(places) > 1:
                lines = ", ".join(str(text.count("\n", 0, p.start) + 1) for p in places[:8])
                raise UsageError(
                    f"`old` fits {len(places)} places, at lines {lines}. Add the lines around it."
                )
            if places:
                return _spliced(text, places[0])
    first = old.strip().split("\n")[0].strip()
    near = get_close_matches(first[:200], [line.strip()[:200] for line in text.split("\n")], n=1)
    hint = f" The nearest line is {one_line(near[0], 200)!r}." if near else ""
    raise UsageError(f"`old` is not in the file.{hint} Read the file, and copy the text.")


def _exactly(text: str, old: str, new: str) -> Iterator[_Place]:
    pattern = r"\r?\n".join(map(re.escape, old.split("\n")))
    # A look-ahead finds overlapping places too.
    for match in re.finditer(rf"(?!(?<=\r)\n)(?=({pattern}))", text):
        yield _Place(*match.span(1), new)


def _by_lines(text: str, old: str, new: str) -> Iterator[_Place]:
    lines = [m for m in re.finditer(r"[^\r\n\ufeff][^\r\n]*", text) if m[0].strip()]
    wanted = [line for line in old.split("\n") if line.strip()]
    have, want = [m[0].split() for m in lines], [line.split() for line in wanted]
    for first in range(len(have) - len(want) + 1):
        if have[first] != want[0] or have[first : first + len(want)] != want:
            continue
        found = lines[first : first + len(want)]
        pairs = {(_indent(a), _indent(b[0])) for a, b in zip(wanted, found, strict=True)}
        if len(dict(pairs)) < len(pairs):  # The two are nested differently.
            continue
        start, end = found[0].start(), found[-1].end()
        if not new.strip():  # The lines go, and leave no empty one.
            end = text.find("\n", end) + 1 or end
        shifted = (_reindented(line, dict(pairs)) for line in new.strip("\n").split("\n"))
        yield _Place(start, end, "\n".join(shifted))


def _by_words(text: str, old: str, new: str) -> Iterator[_Place]:
    if "\n" not in old.strip() and "\n" not in new.strip():
        tokens = re.findall(r"(\w+)|(\S)", old)
        words = (rf"\b{word}\b" if word else re.escape(sign) for word, sign in tokens)
        for match in re.finditer(r"[ \t]*".join(words), text):
            yield _Place(*match.span(), new.strip())


def _reindented(line: str, indents: dict[str, str]) -> str:
    own = _indent(line)
    if not line.strip():
        return ""
    if within := [known for known in indents if own.startswith(known)]:
        known = max(within, key=len)
        deeper = own.removeprefix(known)
        if "\t" in indents[known]:
            deeper = deeper.replace(_TAB, "\t")
        elif indents[known]:
            deeper = deeper.replace("\t", _TAB)
        return indents[known] + deeper + line.lstrip()
    least = min(indents, key=len)
    shallower = len(least.expandtabs(4)) - len(own.expandtabs(4))
    dropped = shallower // 4 if "\t" in indents[least] else shallower
    return indents[least][max(dropped, 0) :] + line.lstrip()


def _spliced(text: str, place: _Place) -> str:
    line_end = text.find("\n", place.start)
    line_end = text.rfind("\n") if line_end < 0 else line_end
    ending = "\r\n" if text[line_end - 1 : line_end + 1] == "\r\n" else "\n"
    return text[: place.start] + place.new.replace("\n", ending) + text[place.end :]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: {"n": "\n", "r": "", "t": "\t"}.get(match[1], match[1]), text)
