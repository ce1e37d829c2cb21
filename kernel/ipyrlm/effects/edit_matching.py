"""Find the one place that an edit means, even if its whitespace, line ends or escapes are off."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from ipyrlm.core.errors import UsageError

_ESCAPED = re.compile(r"""\\([nrt"'\\])""")
_LITERAL = re.compile(
    r"""(?s:"{3}.*?"{3}|'{3}.*?'{3})|(?:#|//).*|("[^"]*"|\B'[^']*'|\b[bfr]'[^']*')"""
)
"""Group 1 is a string in single or double quotes. Comments and triple quotes are skipped."""
_ESCAPES = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t", "\b": r"\b"})
_LINE_NUMBER = re.compile(r"^ *\d+:(?: |$)", re.MULTILINE)
_CLOSES_A_BLOCK = re.compile(r"[)\]}]|</|(?:else|elif|except|finally|end|fi|done)\b")
_MATCHES_NAMED = 8
_TAB = " " * 4


class _Match(NamedTuple):
    start: int
    end: int
    new: str


def replaced(text: str, old: str, new: str) -> str:
    """The text with `old` replaced by `new`.

    Ways of matching are tried from the strictest to the loosest. The first that finds anything
    decides, and it must find exactly one place.
    """
    if "\r" in text and "\n" not in text:
        return replaced(text.replace("\r", "\n"), old, new).replace("\n", "\r")
    given = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old.strip():
        if text.removeprefix("\ufeff").strip():
            raise UsageError("`old` is blank. Give the text to replace, or a line next to it.")
        start = 1 if text.startswith("\ufeff") else 0
        return _spliced(text, _Match(start, len(text), given[1]))
    for found in _attempts(text, *given):
        matches = list(islice(found, _MATCHES_NAMED + 1))
        if len(matches) > 1:
            count = "many" if len(matches) > _MATCHES_NAMED else len(matches)
            lines = ", ".join(str(text.count("\n", 0, match.start) + 1) for match in matches)
            raise UsageError(
                f"`old` fits {count} places, at lines {lines}. Add the lines around it."
            )
        if matches:
            return _spliced(text, matches[0])
    raise UsageError(
        f"`old` is not in the file.{_hint(text, old)} Read the file, and copy the text."
    )


def _attempts(text: str, old: str, new: str) -> Iterator[Iterator[_Match]]:
    for fix_escapes in (str, _unescaped, _escaped_again):
        for find in (_exactly, _by_lines, _by_tokens):
            yield find(text, fix_escapes(old), fix_escapes(new))
    # `old` may have been copied with a view's line numbers. Then only whole lines may match,
    # because `1: ` could also be a key in the text.
    if all(map(_LINE_NUMBER.match, old.strip("\n").split("\n"))):
        old, new = _LINE_NUMBER.sub("", old), _LINE_NUMBER.sub("", new)
        yield _by_lines(text, old, new) if old.strip() else iter(())


def _hint(text: str, old: str) -> str:
    lines = {line.strip()[:200] for line in text.split("\n")}
    wanted = [line.strip()[:200] for line in old.split("\n") if line.strip()]
    if (absent := next((line for line in wanted if line not in lines), None)) is None:
        return " Each of its lines is, but in another order or nesting."
    near = get_close_matches(absent, lines, n=1)
    return f" The nearest line is {near[0]!r}, for {absent!r}." if near else ""


def _exactly(text: str, old: str, new: str) -> Iterator[_Match]:
    pattern = r"\r?\n".join(map(re.escape, old.split("\n")))
    # A look-ahead finds overlapping places too.
    for match in re.finditer(rf"(?!(?<=\r)\n)(?=({pattern}))", text):
        start, end = match.span(1)
        margin = text[text.rfind("\n", 0, start) + 1 : start]
        if not margin.isspace() or old.startswith("\n"):
            yield _Match(start, end, new)
        elif not new and old.endswith("\n"):
            # Delete the margin too, or it would indent the next line.
            yield _Match(start - len(margin), end, "")
        elif "\n" not in old.rstrip() and _lacks_margin(margin, new):
            first, *rest = new.split("\n")
            indents = {_indent(old): margin + _indent(old)}
            yield _Match(start, end, "\n".join([first, *(_reindented(r, indents) for r in rest)]))
        else:
            yield _Match(start, end, new)


def _lacks_margin(margin: str, new: str) -> bool:
    """Whether `new` was written as if its first line were not indented by `margin`."""
    first, second, *_ = [*new.split("\n"), ""]
    if not second.strip() or _CLOSES_A_BLOCK.match(second.lstrip()):
        return False
    if first.rstrip().endswith(tuple(":{([")):
        return len(_indent(second).expandtabs(4)) <= len((margin + _indent(first)).expandtabs(4))
    return _indent(second) == _indent(first)


def _by_lines(text: str, old: str, new: str) -> Iterator[_Match]:
    """Match whole lines, ignoring whitespace and blank lines, and indent `new` to fit."""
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
        if not new.strip():  # Delete the lines without leaving an empty one.
            end = text.find("\n", end) + 1 or end
        unchanged = {a: b[0] for a, b in zip(wanted, found, strict=True)}
        rows = new.strip("\n").split("\n")
        shifted = (unchanged.get(row) or _reindented(row, dict(pairs)) for row in rows)
        yield _Match(start, end, "\n".join(shifted))


def _by_tokens(text: str, old: str, new: str) -> Iterator[_Match]:
    """Match within one line, ignoring the spaces between words and punctuation."""
    if "\n" not in old.strip() and "\n" not in new.strip():
        tokens = re.findall(r"(\w+)|(\S)", old)
        words = (rf"\b{word}\b" if word else re.escape(sign) for word, sign in tokens)
        for match in re.finditer(r"[ \t]*".join(words), text):
            yield _Match(*match.span(), new.strip())


def _reindented(line: str, indents: dict[str, str]) -> str:
    """`indents` maps each indentation that the edit uses to the one that the file has."""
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


def _spliced(text: str, match: _Match) -> str:
    line_end = text.find("\n", match.start)
    line_end = text.rfind("\n") if line_end < 0 else line_end
    ending = "\r\n" if text[line_end - 1 : line_end + 1] == "\r\n" else "\n"
    return text[: match.start] + match.new.replace("\n", ending) + text[match.end :]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: {"n": "\n", "r": "", "t": "\t"}.get(match[1], match[1]), text)


def _escaped_again(text: str) -> str:
    """Restore the escapes that Python consumed because the cell did not use a raw string."""
    return _LITERAL.sub(lambda found: found[0].translate(_ESCAPES if found[1] else {}), text)
